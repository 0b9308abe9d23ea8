"""A few large jobs on a few threads. The caller works too, so when the other cores are busy it waits for none."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache, partial
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")
Other = TypeVar("Other")


def thread_count(wanted: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return wanted or min(cores, 4)


@cache
def inbox_of_helper(number: int, process_id: int) -> SimpleQueue[Callable[[], None]]:
    """Starting a thread takes as long as a small job. `ThreadPoolExecutor` can hang when Ctrl-C lands in its locks."""
    inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def serve() -> None:
        while True:
            inbox.get()()

    Thread(target=serve, name=f"depth completion {number}", daemon=True).start()
    return inbox


def in_parallel(work: Callable[[Job], Result], jobs: Sequence[Job], threads: int) -> list[Result]:
    waiting, results, errors = deque(enumerate(jobs)), dict[int, Result](), list[Exception]()

    def take_jobs(is_at_work: Any) -> None:
        with is_at_work:
            while True:
                try:
                    number, job = waiting.popleft()
                except IndexError:
                    return
                try:
                    results[number] = work(job)
                except Exception as error:
                    errors.append(error)

    locks = [Lock() for _ in range(min(threads, len(jobs)) - 1)]
    try:
        for number, lock in enumerate(locks):
            inbox_of_helper(number, os.getpid()).put(partial(take_jobs, lock))
        take_jobs(Lock())
    finally:
        waiting.clear()
        for lock in locks:  # a helper that has not begun finds nothing left
            with lock:
                pass
    if errors:
        raise errors[0]
    return [results[number] for number in range(len(jobs))]


def side_by_side(first: Callable[[], Result], second: Callable[[], Other], threads: int) -> tuple[Result, Other]:
    """`threads` is the setting, in which 0 leaves the count open."""
    jobs: list[Callable[[], Any]] = [first, second]
    one, other = in_parallel(lambda job: job(), jobs, thread_count(threads))
    return one, other
