"""A few large jobs on a few threads. Unlike many small ones, that costs nothing when the cores are busy."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")
Other = TypeVar("Other")


def thread_count(wanted: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return wanted or min(cores, 4)


def side_by_side(main: Callable[[], Result], beside: Callable[[], Other], threads: int) -> tuple[Result, Other]:
    if threads < 2:
        return main(), beside()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(beside)
        return main(), other.result()


def in_parallel(work: Callable[[Job], Result], jobs: Sequence[Job], threads: int) -> list[Result]:
    """The threads end with the call, so a process may fork at any time."""
    if threads < 2 or len(jobs) < 2:
        return [work(job) for job in jobs]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, jobs))
