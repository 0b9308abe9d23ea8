"""What a node says of itself, in the log and on /diagnostics."""

import logging
import re
import threading
import time
from collections.abc import Callable, Sequence

LEVEL_OK, LEVEL_WARN, LEVEL_ERROR = 0, 1, 2
REPEAT_AFTER_S = 10.0
MOST_REMEMBERED = 64

log = logging.getLogger(__name__)


class Health:
    """Counts frames and problems. The worker writes to it while the executor reads."""

    def __init__(self, device: str = "") -> None:
        self.device = device
        self.completed = self.refused = self.skipped = self.lost = 0
        self.last_error = ""
        self.states: dict[str, Callable[[], str]] = {}
        """What other parts say of themselves, by key."""
        self._lock = threading.Lock()
        self._said_s: dict[str, float] = {}
        self._since_s: float | None = None
        self._begin_period()

    def _begin_period(self) -> None:
        self._frames, self._error, self._note = 0, "", ""
        self._sums = {"delay_ms": 0.0, "processing_ms": 0.0, "coverage": 0.0}

    def say(self, text: str, level: int = logging.WARNING) -> None:
        """Log it, unless the same words, numbers aside, were logged a moment ago."""
        kind, now_s = re.sub(r"[-+]?[\d.,]+", "", text), time.monotonic()
        with self._lock:
            self._said_s = {said: when for said, when in self._said_s.items() if now_s - when < REPEAT_AFTER_S}
            if kind in self._said_s or len(self._said_s) >= MOST_REMEMBERED:
                return
            self._said_s[kind] = now_s
        log.log(level, "%s", text)

    def note(self, text: str) -> None:
        """Something is amiss, but output goes on."""
        self._note = text
        self.say(text)

    def refuse(self, reason: str) -> None:
        with self._lock:
            self.refused += 1
            self.last_error = self._error = reason
        self.say(reason, logging.ERROR)

    def skip(self, count: int) -> None:
        """Newer frames overtook these."""
        with self._lock:
            self.skipped += count

    def complete(self, delay_s: float, processing_s: float, coverage: float) -> None:
        with self._lock:
            self.completed += 1
            self._frames += 1
            for name, value in zip(self._sums, (1000 * delay_s, 1000 * processing_s, coverage), strict=True):
                self._sums[name] += value

    def report(self, now_s: float, stalls: Sequence[str] = ()) -> tuple[int, str, dict[str, str]]:
        """The level, summary and values for the time since the last report."""
        with self._lock:
            period_s = 1.0 if self._since_s is None else max(now_s - self._since_s, 1e-3)
            frames, problem = self._frames, " ".join(stalls) or self._error or self._note
            level = LEVEL_OK if not problem else LEVEL_ERROR if self._error and not frames else LEVEL_WARN
            values = {
                "rate_hz": f"{frames / period_s:.1f}",
                **{name: f"{total / frames:.3f}" if frames else "nan" for name, total in self._sums.items()},
                "completed": str(self.completed),
                "dropped": str(self.refused + self.skipped + self.lost),
                "dropped_refused": str(self.refused),
                "dropped_overtaken": str(self.skipped),
                "dropped_in_transport": str(self.lost),
                **{key: state() for key, state in self.states.items()},
                "device": self.device,
                "last_error": self.last_error,
            }
            self._since_s = now_s
            self._begin_period()
        return level, problem or ("Running." if frames else "Idle."), values
