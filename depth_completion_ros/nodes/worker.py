"""The thread that assembles and completes frames, so that the executor never waits for the network."""

import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from typing import Any

from depth_completion_ros.base.errors import DepthCompletionError
from depth_completion_ros.base.limits import MAX_TF_HISTORY, MAX_WAITING_FRAMES
from depth_completion_ros.pipeline.assembler import Assembler
from depth_completion_ros.pipeline.messages.headers import Message
from depth_completion_ros.pipeline.publishing import Publication

# While a frame waits, its time limit is checked this often.
POLL_S = 0.02


class Worker:
    """Only its thread touches the assembler's queues and TF. `publish` also gets the time at which work began."""

    def __init__(self, assembler: Assembler[Any], publish: Callable[[Publication, float], None]) -> None:
        self._assembler, self._publish = assembler, publish
        lengths = {"tf_static": MAX_TF_HISTORY, "tf": MAX_TF_HISTORY}
        lengths |= {role: recent.length for role, recent in assembler.recent.items()}
        lengths[assembler.main_role] = MAX_WAITING_FRAMES // 2
        self._inbox: dict[str, deque[tuple[Message, float]]] = {
            role: deque(maxlen=length) for role, length in lengths.items()
        }
        self._wake, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="depth completion")
        self._thread.start()

    def post(self, role: str, message: Message) -> None:
        queue = self._inbox[role]
        if role == self._assembler.main_role and len(queue) == queue.maxlen:
            self._assembler.health.skip(1)
        queue.append((message, time.monotonic()))
        self._wake.set()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join()

    def _run(self) -> None:
        health = self._assembler.health
        while True:
            self._wake.wait(POLL_S if self._assembler.is_waiting else None)
            self._wake.clear()
            if self._stopping:
                return
            try:
                self._step()
            except DepthCompletionError as error:
                health.refuse(str(error))
            except MemoryError:
                health.refuse("Out of memory on this frame. Lower the resolution, or give the node more.")
            except Exception:  # a message must never end the node
                health.refuse(f"A frame was dropped on an internal error. Please report it:\n{traceback.format_exc()}")

    def _step(self) -> None:
        began_s = time.monotonic()
        for role, queue in self._inbox.items():
            for _ in range(len(queue)):
                self._assembler.receive(role, *queue.popleft())
        for publication in self._assembler.newest(time.monotonic()):
            self._publish(publication, began_s)
            began_s = time.monotonic()
