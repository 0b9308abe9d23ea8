"""Holding the main input until its transforms, calibration and colour are there."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError, NotReadyError
from depth_completion_ros.base.history import Past
from depth_completion_ros.base.limits import MAX_WAITING_FRAMES
from depth_completion_ros.completer import Completer
from depth_completion_ros.geometry.transforms import CLOCK_JUMP_NS, TransformBuffer
from depth_completion_ros.pipeline.frame import Frame
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.messages.headers import Message, link_of, stamp_ns
from depth_completion_ros.pipeline.odometry import Placing, PosedHistory
from depth_completion_ros.pipeline.outputs import Outputs
from depth_completion_ros.pipeline.publishing import Publication
from depth_completion_ros.settings import SensorSettings

# An input that has been silent for this long is no longer waited for.
SILENCE_S = 1.0
# An input still counts as in step after this many frames without a message, as when transport loses a run of them.
MOST_MISSES_IN_STEP = 15
# Closer stamps than this are one exposure, so no better colour image can follow.
SAME_EXPOSURE_NS = 5 * 10**6
# For this long, frames wait for an input that has a publisher but has sent nothing yet.
FIRST_MESSAGES_S = 3.0
# A node that has had no pause for this long is too slow for its input.
LONGEST_BUSY_S = 1.0

Made = TypeVar("Made")


class Recent:
    """The last messages of a side input, in their order of arrival."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.messages: deque[Message] = deque(maxlen=length)
        self.heard_s = -float("inf")
        self._frames_in_step, self._misses = 1, MOST_MISSES_IN_STEP + 1

    def add(self, message: Message, now_s: float) -> None:
        self.messages.append(message)
        self.heard_s = now_s

    def nearest(self, stamp: int) -> Message | None:
        """By stamp; but the last to arrive if none is near, as when their clocks differ."""
        best = min(reversed(self.messages), key=lambda message: abs(stamp_ns(message) - stamp), default=None)
        return best if best is None or abs(stamp_ns(best) - stamp) <= CLOCK_JUMP_NS else self.messages[-1]

    def is_flowing(self, now_s: float) -> bool:
        return now_s - self.heard_s < SILENCE_S

    def may_improve(self, stamp: int, now_s: float) -> bool:
        """Whether a message that is nearer to the stamp is likely to be on its way."""
        if not self.is_flowing(now_s):
            return False
        behind_ns = stamp - stamp_ns(self.messages[-1])
        return behind_ns > 0 and (behind_ns <= CLOCK_JUMP_NS or self.was_in_step)

    @property
    def was_in_step(self) -> bool:
        """Whether it came with a frame lately, which shows that the two share a clock."""
        return self._misses <= MOST_MISSES_IN_STEP

    def note_frame(self, stamp: int, tolerance_ns: int) -> None:
        in_step = any(abs(stamp_ns(message) - stamp) <= tolerance_ns for message in self.messages)
        self._frames_in_step = self._frames_in_step + 1 if in_step else 0
        self._misses = 0 if in_step else self._misses + 1

    def is_due(self, stamp: int, tolerance_ns: int) -> bool:
        """Whether it has come with each frame lately, at whatever rate, but has not come for this one yet."""
        offsets = [stamp_ns(message) - stamp for message in self.messages]
        return (
            self._frames_in_step > 1 and min(map(abs, offsets)) > tolerance_ns and not 0 < offsets[-1] <= CLOCK_JUMP_NS
        )

    def clock_jumped_to(self, stamp: int) -> None:
        # The last stays, because a latched CameraInfo never comes again.
        while len(self.messages) > 1 and stamp_ns(self.messages[0]) > stamp + CLOCK_JUMP_NS:
            self.messages.popleft()


@dataclass(eq=False)
class Waiting:
    message: Message
    arrived_s: float
    role: str = ""
    went_ahead: bool = False
    results: dict[object, Any] = field(default_factory=dict)

    def once(self, stage: Callable[..., Made], *arguments: Any) -> Made:
        """However often the message is tried. A stage that raises is run again."""
        if stage not in self.results:
            self.results[stage] = stage(*arguments)
        return self.results[stage]


class Assembler(Generic[SensorSettings]):
    """Takes messages by role, and gives publications. `now_s` is any steady time: the wall's or the bag's."""

    main_role: str

    def __init__(self, settings: SensorSettings, node_name: str, topics: dict[str, str], health: Health) -> None:
        self.settings, self.node_name, self.topics, self.health = settings, node_name, topics, health
        self.completer: Completer | None = None
        """Without one, only a publication's frames can be read."""
        self.tf = TransformBuffer()
        self.recent: dict[str, Recent] = {}
        self.offered: set[str] = set()
        """The roles that are known to have a publisher, and so are worth waiting for."""
        self.gives_frames = True
        """While it is false, messages only serve other frames."""
        self._waiting: dict[str, deque[Waiting]] = {self.main_role: deque()}
        self._last_stamp: int | None = None
        self._blocker, self._memory = "", PosedHistory(self.tf)
        self._idle_s = self._remembered_s = -float("inf")
        health.states["memory"] = lambda: self._memory.history.status

    @property
    def waits_for_odometry(self) -> bool:
        return False

    def decode(self, message: Message) -> Any:
        raise NotImplementedError

    def stages(self, waiting: Waiting, now_s: float, may_wait: bool) -> Publication:
        """Raise `NotReadyError` for what is missing. Unless it `may_wait`, do without what is optional."""
        raise NotImplementedError

    def outputs_of(self, frames: Iterable[Frame]) -> list[Outputs]:
        return [Outputs(frame, self.completer, self.settings.depth_encoding) for frame in frames]

    def remember(self, waiting: Waiting, measured: Array, placing: Placing, calibration: Hashable) -> Past:
        """Once for each frame. Gives those before it, unless a later one has gone ahead."""
        if waiting.arrived_s < self._remembered_s:
            return Past()
        self._remembered_s = waiting.arrived_s
        return self._memory.step(measured, placing, calibration, self.settings)

    def ahead(self, waiting: Waiting, now_s: float) -> Publication | None:
        """What a live node can publish of a frame that must still wait."""
        return None

    def receive(self, role: str, message: Message, now_s: float) -> None:
        if role == self.main_role:
            self._receive_main(message, now_s)
        elif role in self.recent:
            self.recent[role].add(message, now_s)
        else:
            for stamped in message.transforms:
                try:
                    self.tf.add(link_of(stamped), None if role == "tf_static" else stamp_ns(stamped))
                except BadInputError as error:
                    self.health.note(str(error))

    def _receive_main(self, message: Message, now_s: float) -> None:
        stamp = stamp_ns(message)
        if self._last_stamp is not None and stamp < self._last_stamp - CLOCK_JUMP_NS:
            for queue in self._waiting.values():
                self.health.skip(len(queue))
                queue.clear()
            self.tf.clock_jumped_to(stamp)
            for recent in self.recent.values():
                recent.clock_jumped_to(stamp)
        self._last_stamp = stamp
        self.enqueue(self.main_role, message, now_s)

    def enqueue(self, role: str, message: Message, now_s: float) -> None:
        """A message that is to give outputs."""
        if not self.gives_frames:
            return
        queue = self._waiting.setdefault(role, deque())
        if len(queue) == MAX_WAITING_FRAMES:
            queue.popleft()
            self.health.refuse(self._blocker or "More frames arrived than can wait.")
        queue.append(Waiting(message, now_s, role=role))

    def _attempt(self, waiting: Waiting, now_s: float) -> Publication | None:
        """A message stays in its queue only while waiting may help."""
        queue = self._waiting[waiting.role]
        crowded = len(queue) == MAX_WAITING_FRAMES and waiting is queue[0]
        may_wait = now_s - waiting.arrived_s < self.settings.max_wait_s and not crowded
        keep = False
        if not may_wait:
            self.tf.settle()
        try:
            publication = self.stages(waiting, now_s, may_wait)
            return publication._replace(scan=None, follows_scan=True) if waiting.went_ahead else publication
        except NotReadyError as error:
            self._blocker, keep = str(error), may_wait
            if not keep:
                self.health.refuse(str(error))
        except BadInputError as error:
            self.health.refuse(str(error))
        finally:
            if not keep:
                queue.remove(waiting)
        return None

    def newest(self, now_s: float) -> Iterator[Publication]:
        """For a live node: of each queue, the newest that is ready. Older ones are dropped.

        But one pose may release several frames at once, and those all go out while the node has time for them.
        """
        keeps_all, is_idle = self.waits_for_odometry and now_s - self._idle_s < LONGEST_BUSY_S, True
        for queue in self._waiting.values():
            for publication in self._oldest_first(queue, now_s) if keeps_all else self._newest_only(queue, now_s):
                is_idle = False
                yield publication
            yield from self._parts_ahead(queue, now_s, keeps_all)
        if is_idle:
            self._idle_s = now_s

    def _newest_only(self, queue: deque[Waiting], now_s: float) -> Iterator[Publication]:
        older = list(queue)
        while older:
            if publication := self._attempt(older.pop(), now_s):
                for overtaken in older:
                    queue.remove(overtaken)
                self.health.skip(len(older))
                yield publication
                return

    def _oldest_first(self, queue: deque[Waiting], now_s: float) -> Iterator[Publication]:
        while queue:
            first = queue[0]
            if publication := self._attempt(first, now_s):
                yield publication
            elif queue and queue[0] is first:
                return

    def _parts_ahead(self, queue: deque[Waiting], now_s: float, keeps_all: bool) -> Iterator[Publication]:
        held = list(queue)
        for index in range(len(held))[:: 1 if keeps_all else -1]:
            if not held[index].went_ahead and (part := self.ahead(held[index], now_s)):
                for waiting in held[: index + 1]:  # so that none follows out of order
                    waiting.went_ahead = True
                yield part

    def in_order(self, now_s: float) -> Iterator[Publication]:
        """For a bag: of each queue every one, oldest first, up to one that must still wait."""
        for queue in self._waiting.values():
            yield from self._oldest_first(queue, now_s)

    @property
    def is_waiting(self) -> bool:
        return any(self._waiting.values())
