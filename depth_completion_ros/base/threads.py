"""A few large jobs on a few threads. The caller works too, so when the other cores are busy it waits for none."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")
Other = TypeVar("Other")


def thread_count(wanted: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return wanted or min(cores, 4)


@cache
def pool(process_id: int) -> ThreadPoolExecutor:
    """Starting a thread takes as long as a small job. A forked process has none of its parent's."""
    return ThreadPoolExecutor(thread_name_prefix="depth completion")


def in_parallel(work: Callable[[Job], Result], jobs: Sequence[Job], threads: int) -> list[Result]:
    waiting, results = deque(enumerate(jobs)), dict[int, Result]()

    def take_jobs() -> None:
        while True:
            try:
                number, job = waiting.popleft()
            except IndexError:
                return
            results[number] = work(job)

    helpers = [pool(os.getpid()).submit(take_jobs) for _ in range(min(threads, len(jobs)) - 1)]
    try:
        take_jobs()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[number] for number in range(len(jobs))]


def side_by_side(main: Callable[[], Result], beside: Callable[[], Other], threads: int) -> tuple[Result, Other]:
    jobs: list[Callable[[], Any]] = [main, beside]
    first, second = in_parallel(lambda job: job(), jobs, threads)
    return first, second
