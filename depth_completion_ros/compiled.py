"""Loops that NumPy cannot express, compiled by Numba on their first call.

They check no bounds, so an index that comes from a float passes through `clamped`. Each new combination of argument
types is compiled anew, so callers pass contiguous arrays of fixed types.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    jit: Callable[..., Callable[[Function], Function]] = numba.njit
    try:
        return jit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # a read-only install, and no home folder to keep the code in
        return jit(nogil=True, error_model="numpy")(function)


@compiled
def clamped(value: Any, low: Any, high: Any) -> Any:
    """NaN becomes `low`."""
    value = value if value > low else low
    return value if value < high else high
