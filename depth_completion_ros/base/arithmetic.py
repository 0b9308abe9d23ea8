"""Functions of one float32 in a compiled loop, and of a whole tensor in training.

So a formula that needs gradients in one place and speed in the other is written once, and marked `@formula`. In a loop
these are polynomials, which run on eight values at once where the C library's take one. They are good to about 2e-7.
Constants in a formula are float32, or the loop would compute in doubles.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable
from numpy import float32 as f32

from depth_completion_ros.base.compiled import OPTIONS, Function

INLINED = OPTIONS | {"forceinline": True}
ZERO, HALF, ONE, TWO = f32(0), f32(0.5), f32(1), f32(2)
LN_2 = f32(math.log(2))
MANTISSA_BITS = 23
ROOT_OF_HALF_BITS = int(f32(math.sqrt(0.5)).view(np.int32))


def formula(function: Function) -> Function:
    register_jitable(**INLINED)(function)
    return function


def in_loops(on_tensors: Callable[..., Any]) -> Callable[[Any], Any]:
    def register(on_floats: Any) -> Any:
        overload(on_tensors, jit_options=INLINED, strict=False)(lambda *_: on_floats)
        return on_floats

    return register


def clip(value: Any, low: Any, high: Any) -> Any:
    return value.clamp(float(low), float(high))


def sqrt(value: Any) -> Any:
    return value.sqrt()


def exp(value: Any) -> Any:
    return value.exp()


def log(value: Any) -> Any:
    return value.log()


@in_loops(clip)
def _clip(value: Any, low: Any, high: Any) -> Any:
    """NaN becomes `low`."""
    value = value if value > low else low
    return value if value < high else high


@in_loops(sqrt)
def _sqrt(value: Any) -> Any:
    return np.sqrt(value)


@in_loops(exp)
def _exp(value: Any) -> Any:
    value = clip(value, f32(-80), f32(80))
    doublings = np.rint(value * f32(1 / math.log(2)))
    x = value - doublings * LN_2
    series = ONE + x * (ONE + x * (HALF + x * (f32(1 / 6) + x * (f32(1 / 24) + x * (f32(1 / 120) + x * f32(1 / 720))))))
    return series * np.int32((np.int32(doublings) + 127) << MANTISSA_BITS).view(f32)


@in_loops(log)
def _log(value: Any) -> Any:
    """Of a positive number."""
    bits = f32(value).view(np.int32)
    doublings = np.int32(np.int32(bits - ROOT_OF_HALF_BITS) >> MANTISSA_BITS)
    rest = np.int32(bits - (doublings << MANTISSA_BITS)).view(f32)
    x = (rest - ONE) / (rest + ONE)
    square = x * x
    return f32(doublings) * LN_2 + x * (TWO + square * (f32(2 / 3) + square * (f32(2 / 5) + square * f32(2 / 7))))


@formula
def arctan2(y: Any, x: Any) -> Any:
    """In loops only."""
    lesser, greater = min(abs(x), abs(y)), max(max(abs(x), abs(y)), f32(1e-30))
    # Beyond a sixteenth of a turn, the angle is measured from the diagonal.
    is_steep = lesser > f32(math.tan(math.pi / 8)) * greater
    t = (lesser - greater if is_steep else lesser) / (lesser + greater if is_steep else greater)
    s = t * t
    tail = f32(-1 / 7) + s * (f32(1 / 9) + s * (f32(-1 / 11) + s * f32(1 / 15)))
    angle = t * (ONE + s * (f32(-1 / 3) + s * (f32(1 / 5) + s * tail))) + (f32(math.pi / 4) if is_steep else ZERO)
    angle = f32(math.pi / 2) - angle if abs(y) > abs(x) else angle
    return np.copysign(f32(math.pi) - angle if x < 0 else angle, y)
