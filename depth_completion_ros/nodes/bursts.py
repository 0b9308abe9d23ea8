"""Noticing that a reliable driver's large messages are lost and sent again, which DDS does not report."""

from collections import deque

# Half of Fast DDS's default shared memory, which all of a driver's topics share.
LARGE_BYTES = 2**18
# A burst arrives this many times faster than its stamps advance.
BURST_SPEED = 10
# A busy executor makes shorter bursts too. They do harm only when they are frequent, as a camera's are at 30 Hz.
SHORTEST_BURST_S = 0.15
TOO_MANY_BURSTS, WINDOW_S = 3, 10.0
TOO_MANY_SHORT_BURSTS, OF_MESSAGES = 8, 60
# A bag's player catches up in a burst when it starts, and again with each loop.
START_S = 1.0


class Bursts:
    """A lost message is sent again only with a later one, so the two arrive together."""

    def __init__(self) -> None:
        self._last: tuple[int, float] | None = None
        self._length_s, self._started_s = 0.0, 0.0
        self._times_s: deque[float] = deque(maxlen=TOO_MANY_BURSTS)
        self._began_a_burst: deque[bool] = deque(maxlen=OF_MESSAGES)

    def add(self, stamp: int, now_s: float, size_bytes: int) -> bool:
        """Whether this message makes one burst too many."""
        if self._last is None or stamp < self._last[0]:
            self._last, self._started_s = (stamp, now_s), now_s
        (last_stamp, last_s), self._last = self._last, (stamp, now_s)
        if now_s - self._started_s < START_S:
            return False
        step_s = (stamp - last_stamp) / 1e9
        in_burst = size_bytes > LARGE_BYTES and (now_s - last_s) * BURST_SPEED < step_s
        self._began_a_burst.append(in_burst and not self._length_s)
        if sum(self._began_a_burst) == TOO_MANY_SHORT_BURSTS:
            self._began_a_burst.clear()
            return True
        self._length_s = self._length_s + step_s if in_burst else 0.0
        if self._length_s < SHORTEST_BURST_S:
            return False
        self._length_s = 0.0
        self._times_s.append(now_s)
        return len(self._times_s) == TOO_MANY_BURSTS and now_s - self._times_s[0] < WINDOW_S
