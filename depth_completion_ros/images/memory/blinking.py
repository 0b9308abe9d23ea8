"""Surfaces that a depth camera measures on and off, told from things of their colour that move before a surface.

All sizes are in cells. A cell is confirmed on strong evidence and stays so on less, or its fill would blink too.
"""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.images.cells import Cells, grown, opened, share_around
from depth_completion_ros.images.memory.sightings import Sightings

# A patch of a hole starts to blink when the first share of its cells did, and stops below the second.
PATCH, STARTS_BLINKING, STOPS_BLINKING = 25, 0.2, 0.05
# Fewer cells may be a small thing that trembles, or the edge of a larger one, which look just the same.
SMALLEST_BLINKING = 300
# A thing may be there when a square of this size never blinked.
NEVER_BLINKED, THING_REACH = 5, 2
# So it may when this share of a patch's sightings were long pieces. The second holds once it is confirmed.
IN_PIECES, IN_PIECES_IF_CONFIRMED, LONG_PIECE = 0.3, 0.9, 13
# The same in a small patch, so that a blinking surface does not vouch for a pale thing beside it.
SMALL_PATCH, ALL_IN_PIECES = 9, 0.85
# A surface is speckled when every frame has a measurement within this reach.
SPECKLE_REACH = 3


def blinking(sightings: Sightings, cells: Cells, was_confirmed: Array) -> Array:
    """The cells in which the fill's surface comes and goes, piecemeal."""
    agrees = sightings.agrees
    blinks = sightings.came_back(agrees) & (2 * agrees.sum(0) > (sightings.ratios > 0).sum(0))
    share, of_holes = (share_around(mask, PATCH) for mask in (sightings.as_image(blinks, cells), cells.empty))
    never = grown(opened(sightings.as_image(~blinks, cells), NEVER_BLINKED), THING_REACH)
    starts = cells.empty & (share > STARTS_BLINKING * of_holes) & ~never
    stays = was_confirmed & (share > STOPS_BLINKING * of_holes)
    if not (starts | stays).any():
        return np.asarray(starts)
    things = uncovered_in_pieces(sightings, cells, was_confirmed) | gone_blank(sightings, cells)
    clear = (starts | stays) & ~grown(things, THING_REACH)
    kept = clear & stays
    return np.asarray(kept | cv2.filterSpeckles(clear.view(np.uint8), 0, SMALLEST_BLINKING, 0)[0].view(bool))


def gone_blank(sightings: Sightings, cells: Cells) -> Array:
    """Where a surface's speckles have stopped, as when a thing comes before it."""
    near = [grown(sightings.as_image(seen, cells), SPECKLE_REACH).take(sightings.holes) for seen in sightings.agrees]
    stopped = sightings.as_image(sightings.was_steady(np.array(near)), cells) & ~grown(
        sightings.measured_now, SPECKLE_REACH
    )
    return grown(opened(stopped, NEVER_BLINKED), SPECKLE_REACH)


def uncovered_in_pieces(sightings: Sightings, cells: Cells, was_confirmed: Array) -> Array:
    """Where a thing may be moving to and fro. That uncovers long pieces of what lies behind it, and not speckles."""
    holes, count, in_long = sightings.holes, sightings.agrees.sum(0), np.zeros(len(sightings.holes), np.float32)
    places = np.divmod(holes, cells.empty.shape[1])
    for agrees in sightings.agrees:
        seen, mask = np.flatnonzero(agrees), sightings.as_image(agrees, cells).view(np.uint8)
        labels = cv2.connectedComponents(mask)[1].take(holes[seen])
        in_long[seen] += np.maximum(*(extents(labels, place[seen]) for place in places)) > LONG_PIECE

    def more_than(share: Array | float, patch: int) -> Array:
        excess = sightings.as_image((in_long - share * count).astype(np.float32), cells)
        return np.asarray(cv2.blur(excess, (patch, patch)) > 1e-6)

    widely = more_than(np.where(was_confirmed.take(holes), IN_PIECES_IF_CONFIRMED, IN_PIECES), PATCH)
    return np.asarray(cells.empty & (widely | more_than(ALL_IN_PIECES, SMALL_PATCH)))


def extents(labels: Array, places: Array) -> Array:
    """For each place, the length of an even run with the spread of all the places that have its label."""
    count = np.maximum(np.bincount(labels), 1)
    mean, mean_square = (np.bincount(labels, values) / count for values in (places, places**2))
    return np.asarray(np.sqrt(12 * np.abs(mean_square - mean**2)).take(labels))
