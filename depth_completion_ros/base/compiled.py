"""Loops that NumPy cannot express, compiled by Numba on their first call.

They check no bounds, so an index that comes from a float passes through `clamped`. Each new combination of argument
types is compiled anew, so callers pass contiguous arrays of fixed types.
"""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])
# No check for division by zero, and multiplications fused with additions.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
# Numba notices a change only in a loop's own file, and a loop holds copies of what it takes from these.
SOURCES = ("base/compiled.py", "base/arithmetic.py", "geometry/spherical.py", "scans/*.py")
SOURCES_DIGEST = hashlib.sha256(
    b"".join(file.read_bytes() for pattern in SOURCES for file in sorted(Path(__file__).parents[1].glob(pattern)))
).hexdigest()

log = logging.getLogger(__name__)


@cache
def announce_compiling() -> None:
    log.info("Compiling the loops for a LiDAR's scans. This takes a while, once after each install.")


class ForgivingCache(FunctionCache):
    """Only speed depends on it. So a file that a power cut emptied is written anew, and a full disk is passed over."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # unpickling raises anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        announce_compiling()
        with suppress(Exception):
            super().save_overload(*arguments)

    def _index_key(self, *arguments: Any) -> Any:
        return super()._index_key(*arguments), SOURCES_DIGEST


def compiled(function: Function) -> Function:
    loop: Any = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    with suppress(RuntimeError):  # a read-only install, and no home folder to keep the code in
        loop._cache = ForgivingCache(function)
    return loop


@compiled
def clamped(value: Any, low: Any, high: Any) -> Any:
    """NaN becomes `low`."""
    value = value if value > low else low
    return value if value < high else high
