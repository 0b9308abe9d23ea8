"""A guess at what a camera sees and the LiDAR does not."""

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import clamped, compiled
from depth_completion_ros.scans.nearest import closest_held

# Across a gap, inverse depth under this share is another surface, and not the same one sloping away.
OTHER_SIDE = np.float32(0.8)
# A pixel's place packs its row above its column.
COLUMN_BITS = 15


@compiled
def at_place(image: Array, place: int) -> np.float32:
    return np.float32(image[np.uint32(place >> COLUMN_BITS), np.uint32(place & (2**COLUMN_BITS - 1))])


@compiled
def place_in_blocks(inverse_depth: Array, places: Array) -> None:
    """For each block of 2x2 pixels, the place of one that is covered, or -1."""
    height, width = inverse_depth.shape
    for down in range(len(places)):
        for across in range(places.shape[1]):
            place = -1
            for row in (min(2 * down + 1, height - 1), 2 * down):
                for column in (min(2 * across + 1, width - 1), 2 * across):
                    is_covered = inverse_depth[np.uint32(row), np.uint32(column)] > 0
                    place = row << COLUMN_BITS | column if is_covered else place
            places[down, across] = place


@compiled
def take_the_farther_side(inverse_depth: Array, closest: Array, guesses: Array) -> None:
    """From each block's `closest` covered pixel, its gap is crossed to the other side."""
    height, width = closest.shape
    for row in range(height):
        for column in range(width):
            place = closest[row, column]
            down, across = row - (place >> COLUMN_BITS) // 2, column - (place & (2**COLUMN_BITS - 1)) // 2
            farthest = own = at_place(inverse_depth, place)
            if down or across:
                for reach in (1, 4, 16):
                    beyond = clamped(row + reach * down, 0, height - 1), clamped(column + reach * across, 0, width - 1)
                    farthest = min(farthest, at_place(inverse_depth, closest[beyond]))
            guesses[row, column] = farthest if farthest < OTHER_SIDE * own else own


@compiled
def merge(inverse_depth: Array, guesses: Array, filled: Array) -> None:
    for row in range(len(filled)):
        own, guessed, merged = inverse_depth[row], guesses[row // 2], filled[row]
        for column in range(len(own)):
            merged[column] = own[column] if own[column] > 0 else guessed[column >> 1]


def filled_from_behind(inverse_depth: Array) -> Array:
    """What only the camera sees lies beside a nearer object, so a gap takes the farther of its two sides.

    Gaps are 0, and are guessed at half size. At least one pixel must be covered.
    """
    places = np.empty([(side + 1) // 2 for side in inverse_depth.shape], np.int32)
    guesses, filled = np.empty(places.shape, np.float32), np.empty_like(inverse_depth)
    place_in_blocks(inverse_depth, places)
    take_the_farther_side(inverse_depth, closest_held(places), guesses)
    merge(inverse_depth, guesses, filled)
    return filled
