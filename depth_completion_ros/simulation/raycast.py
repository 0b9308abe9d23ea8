"""Ray casting over a table of solids. One Numba source serves the CPU and CUDA.

Neighbouring rays travel as a bundle, so that most solids are ruled out once for all of them.
"""

import math
from functools import cache
from typing import Any

import numba
import torch
from numba import float32 as f32
from torch import Tensor

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.simulation.solids import BOUND, FILL, GLASS, GRAIN, ROUNDING, TO_UNIT

MISS_M = 1000.0
BUNDLE = 32

Vector = tuple[Any, Any, Any]
# Without its runtime, Numba does not count references to the arrays on every call.
# No fastmath: cached code would round differently from new code, and a resumed run would see other samples.
compiled = numba.njit(error_model="numpy", cache=True, _nrt=False)
inlined = numba.njit(inline="always", error_model="numpy")


@inlined
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def triple(table: Array, row: int, column: int) -> Vector:
    return table[row, column], table[row, column + 1], table[row, column + 2]


@inlined
def along(start: Vector, direction: Vector, distance: Any) -> Vector:
    return start[0] + distance * direction[0], start[1] + distance * direction[1], start[2] + distance * direction[2]


@inlined
def lattice_noise(point: Vector, frequency: Any) -> Any:
    x, y, z = math.floor(point[0] * frequency), math.floor(point[1] * frequency), math.floor(point[2] * frequency)
    mixed = (int(x) * 73856093) ^ (int(y) * 19349663) ^ (int(z) * 83492791)
    mixed = ((mixed ^ (mixed >> 13)) & 0xFFFFFF) * 1274126177
    return f32((mixed >> 16) & 1023) / f32(1024)


@inlined
def span_in_box(solids: Array, solid: int, start: Vector, direction: Vector, margin: Any, far: Any) -> Any:
    """Where a ray enters and leaves the solid's box, grown by `margin` metres."""
    near = f32(-MISS_M)
    for axis in range(3):
        to_unit = triple(solids, solid, TO_UNIT + 3 * axis)
        half = f32(1)
        if margin > 0:
            half += margin * f32(math.sqrt(dot(to_unit, to_unit)))
        position, pace = dot(to_unit, start), f32(1) / (dot(to_unit, direction) + f32(1e-12))
        a, b = (-half - position) * pace, (half - position) * pace
        near, far = max(near, min(a, b)), min(far, max(a, b))
    return near, far


@inlined
def in_ellipsoid_space(solids: Array, solid: int, vector: Vector) -> Vector:
    return (
        dot(triple(solids, solid, TO_UNIT), vector) * solids[solid, ROUNDING],
        dot(triple(solids, solid, TO_UNIT + 3), vector) * solids[solid, ROUNDING + 1],
        dot(triple(solids, solid, TO_UNIT + 6), vector) * solids[solid, ROUNDING + 2],
    )


@compiled
def hit_distance(solids: Array, solid: int, start: Vector, direction: Vector, limit: Any) -> Any:
    """The distance to the solid from `start`, which is relative to its centre; `limit` for a miss."""
    near, far = span_in_box(solids, solid, start, direction, f32(0), limit)
    if near >= far:
        return limit
    # Solved from the box's entry point, which keeps float32 precise.
    entry = in_ellipsoid_space(solids, solid, along(start, direction, near))
    heading = in_ellipsoid_space(solids, solid, direction)
    a, b = dot(heading, heading), dot(entry, heading)
    if a > 0:
        discriminant = b * b - a * (dot(entry, entry) - f32(1))
        if discriminant <= 0:
            return limit
        root = f32(math.sqrt(discriminant))
        near, far = near + max(f32(0), (-b - root) / a), min(far, near + (root - b) / a)
    if near < f32(0.05):
        return limit
    fill, grain = solids[solid, FILL], solids[solid, GRAIN]
    if grain < 0:
        point = along(start, direction, near)
        phase = (point[0] + point[2]) / grain
        if phase - math.floor(phase) > fill:
            return limit
    elif grain > 0:
        for _ in range(20):
            point = along(start, direction, near)
            clump = f32(1.6) * lattice_noise(point, f32(0.23) / grain)
            if near >= far or lattice_noise(point, f32(1) / grain) < fill * clump:
                break
            near += grain
    return near if near < far else limit


@compiled
def trace_bundle(
    first: int, solids: Array, origins: Array, directions: Array, through_glass: bool, distances: Array, hits: Array
) -> None:
    end = min(first + BUNDLE, len(directions))
    origin, axis = triple(origins, (first + end) // 2, 0), triple(directions, (first + end) // 2, 0)
    offset, opening = f32(0), f32(0)
    for ray in range(first, end):
        apart = along(triple(origins, ray, 0), origin, f32(-1))
        turned = along(triple(directions, ray, 0), axis, f32(-1))
        offset, opening = max(offset, dot(apart, apart)), max(opening, dot(turned, turned))
    offset, opening = f32(math.sqrt(offset)) + f32(1e-3), f32(math.sqrt(opening))

    for solid in range(len(solids)):
        centre, bound = triple(solids, solid, 0), solids[solid, BOUND]
        start = along(origin, centre, f32(-1))
        squared = dot(start, start)
        margin = offset + opening * (f32(math.sqrt(squared)) + bound + offset)
        if squared - dot(start, axis) ** 2 > (bound + margin) ** 2 or (through_glass and solids[solid, GLASS] > 0):
            continue
        near, far = span_in_box(solids, solid, start, axis, margin, f32(MISS_M))
        if near >= far or far < 0:
            continue
        for ray in range(first, end):
            if near < distances[ray]:
                start = along(triple(origins, ray, 0), centre, f32(-1))
                distance = hit_distance(solids, solid, start, triple(directions, ray, 0), distances[ray])
                if distance < distances[ray]:
                    distances[ray], hits[ray] = distance, solid


@numba.njit(cache=True)
def trace_on_cpu(
    solids: Array, origins: Array, directions: Array, through_glass: bool, distances: Array, hits: Array
) -> None:
    for first in range(0, len(directions), BUNDLE):
        trace_bundle(first, solids, origins, directions, through_glass, distances, hits)


@cache
def cuda_kernel() -> Any:
    from numba import cuda

    @cuda.jit
    def trace_on_cuda(
        solids: Array, origins: Array, directions: Array, through_glass: bool, distances: Array, hits: Array
    ) -> None:
        first = cuda.grid(1) * BUNDLE
        if first < len(directions):
            trace_bundle(first, solids, origins, directions, through_glass, distances, hits)

    return trace_on_cuda


def cast(solids: Tensor, origins: Tensor, directions: Tensor, through_glass: bool = False) -> tuple[Tensor, Tensor]:
    """Unit rays [..., 3] to the distance of their first hit (`MISS_M` for none) and that solid's row."""
    shape = directions.shape[:-1]
    rays = [part.expand_as(directions).reshape(-1, 3).contiguous() for part in (origins, directions)]
    distances = directions.new_full((len(rays[0]),), MISS_M)
    hits = torch.zeros_like(distances, dtype=torch.long)
    if solids.is_cuda:
        # Numba and torch both use the default stream, which orders their work.
        blocks = len(distances) // (64 * BUNDLE) + 1
        cuda_kernel()[blocks, 64](solids, *rays, through_glass, distances, hits)
    else:
        trace_on_cpu(solids.numpy(), rays[0].numpy(), rays[1].numpy(), through_glass, distances.numpy(), hits.numpy())
    return distances.view(shape), hits.view(shape)
