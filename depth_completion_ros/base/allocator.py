"""Tuning glibc's allocator for a stream of large frames. Only the standard library is imported here."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
LARGEST_KEPT_BLOCK = 30 * 2**20


def set_option(option: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(option, value)


def keep_freed_memory() -> None:
    """Or each frame would pay to map its pages anew."""
    set_option(M_MMAP_THRESHOLD, LARGEST_KEPT_BLOCK)
    set_option(M_TRIM_THRESHOLD, 2 * LARGEST_KEPT_BLOCK)


def share_one_heap() -> None:
    """Each thread would get a heap of its own, and messages that pass between them leave hundreds of MB unused."""
    set_option(M_ARENA_MAX, 1)
