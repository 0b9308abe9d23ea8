"""Objects that leave only a hole, such as glass and those inside the minimum range, beside holes that hide nothing.

This is what the hole network learns from, so a pixel here is one of its cells. The chances are its prior. Where a pale
object would not show, nearly every thick hole hides one, so that only evidence clears a hole.
"""

from collections.abc import Callable

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, quantile
from depth_completion_ros.base.masks import grown, opened, spread, square
from depth_completion_ros.recordings.datasets.holes import ragged_patches
from depth_completion_ros.simulation import silhouettes
from depth_completion_ros.simulation.camera_faults import (
    add_false_blobs,
    add_false_matches,
    cast_shadows,
    in_dots,
    reshape,
    spoil_colour,
    typical_m,
)
from depth_completion_ros.simulation.exposure import Exposure, moved
from depth_completion_ros.simulation.lost_surfaces import darken, make_transparent

# Each outline's share of the holes, the chance that it is an object's, and the chance that the colour image then
# lacks the object altogether, as when parallax has put it far aside.
OUTLINES: dict[Callable[[Exposure], Array], tuple[float, float, float]] = {
    silhouettes.block: (0.25, 0.55, 0.02),
    silhouettes.body: (0.15, 0.45, 0.01),
    silhouettes.bar: (0.15, 0.8, 0.15),
    silhouettes.hand: (0.1, 0.85, 0.15),
    silhouettes.hoop: (0.05, 0.7, 0.05),
    silhouettes.margin: (0.22, 0.42, 0.0),
    silhouettes.blotches: (0.08, 0.35, 0.0),
}
THICK = 5
# An image is blank where it varies by less than this share of its brightness.
BLANK, OBJECT_IF_BLANK = 0.014, 0.85


def make_plain(frame: Exposure) -> None:
    """Each object gets one colour, or nearly, as in a bare room or a simulator."""
    labels = cv2.distanceTransformWithLabels((frame.contour > 0).view(np.uint8), cv2.DIST_L1, 3)[1].astype(np.intp)
    sums = [np.bincount(labels.ravel(), plane.ravel()) for plane in cv2.split(frame.rgb)]
    plain = (np.stack(sums, 1) / np.maximum(np.bincount(labels.ravel()), 1)[:, None]).astype(np.float32).take(labels, 0)
    detail = frame.rgb - plain
    if frame.chance(0.2):  # all are painted alike
        plain[:] = plain[0, 0].copy()
    frame.rgb = plain + detail * np.float32(frame.log_uniform(0.05, 0.6) * frame.chance(0.55))


def add_pattern(frame: Exposure) -> None:
    """Fine blotches or crossing lines, as on stone and cloth, which are no glints of glass."""
    rng = frame.rng
    if frame.chance(0.6):
        pattern = frame.noise(frame.log_uniform(1.5, 8))
    else:
        pitch, duty = frame.log_uniform(6, 40), rng.uniform(0.08, 0.4)
        across, along = (axis / pitch - np.floor(axis / pitch) < duty for axis in silhouettes.own_axes(frame))
        pattern = (across | along & frame.chance(0.6)) * np.float32(rng.choice([-3, 2]))
    frame.rgb *= (1 + frame.log_uniform(0.015, 0.2) * pattern)[..., None]


def grain_of(rgb: Array) -> float:
    """Second differences in both directions leave little of an image but its noise, whose median they make 4."""
    return quantile(np.abs(cv2.Sobel(rgb[::3, ::3, 1].copy(), cv2.CV_32F, 2, 2)).ravel(), 0.5) / 4


def add_harmless_holes(frame: Exposure, hidden: Array) -> None:
    """Cracks, small drop-outs, a surface's speckles, and the narrow holes of another scene."""
    rng, hole = frame.rng, np.zeros(frame.shape, np.uint8)
    if frame.chance(0.4):
        other = np.ascontiguousarray((frame.measured == 0)[::-1, ::-1])
        rows, columns = np.indices(frame.shape, np.float32)
        narrow = (other & ~grown(opened(other, 9), 1)).view(np.uint8)
        hole = cv2.remap(narrow, columns + 2 * frame.noise(16), rows + 2 * frame.noise(16), cv2.INTER_NEAREST)
    if frame.chance(0.3):
        size_px, share = frame.log_uniform(1.5, 9), frame.log_uniform(0.02, 0.5)
        speckles = ragged_patches(frame.shape, share, size_px, rng)
        if frame.chance(0.6):  # stereo matching leaves round ones
            speckles = cv2.medianBlur(speckles.view(np.uint8), 3).view(bool)
        hole |= speckles & (frame.noise(frame.log_uniform(60, 200)) > rng.uniform(-1.5, 0.7))
    if frame.chance(0.25):
        streaks = np.abs(frame.noise(rng.uniform(15, 50)) + 0.15 * frame.noise(3))
        streaks = streaks < rng.uniform(0.05, 0.2) * (frame.noise(25) - 0.3)
        hole |= streaks & ~opened(streaks, THICK)
    for _ in range(rng.integers(2, 12) * frame.chance(0.7)):
        start, size = np.array(frame.place()), rng.permutation([rng.integers(3), rng.integers(32)])
        if frame.chance(0.7):
            cv2.rectangle(hole, start.tolist(), (start + (size if frame.chance(0.7) else size % 4)).tolist(), 1, -1)
        else:
            cv2.line(hole, start.tolist(), (start + rng.integers(-25, 25, 2)).tolist(), 1, int(rng.integers(1, 3)))
    frame.measured[hole > 0] = 0
    if frame.chance(0.4):  # a near object comes from the border, and what has come in of it may look like a speckle
        thick = opened(hole, THICK)
        at_border = thick.copy()
        at_border[1:-1, 1:-1] = False
        hidden |= spread(at_border, thick, 20)


def is_blank(frame: Exposure, mask: Array) -> bool:
    mean, deviation = cv2.meanStdDev(cv2.blur(frame.rgb[..., 1], (5, 5)), mask=mask)
    return bool(deviation.item() < BLANK * mean.item() + 0.3 * grain_of(frame.rgb))


def look_of(frame: Exposure, mask: Array) -> Array:
    """An object has the colour of what it covers, any other, or a pattern. It has the image's noise too."""
    rng, look = frame.rng, frame.rng.choice(["pale", "coloured", "patterned"], p=[0.6, 0.27, 0.13])
    if look == "patterned":
        other = np.roll(cv2.flip(frame.rgb, int(rng.integers(-1, 2))), frame.place(), (1, 0))
        return other if frame.chance(0.6) else cv2.blur(other, (3, 3))
    if look == "pale":
        colour = np.median(frame.rgb.reshape(-1, 3)[np.flatnonzero(mask > 0)[::7]], 0) * (
            1 + rng.normal(0, 0.06) * frame.chance(0.3)
        )
    else:
        grey = rng.uniform(0, 50) if frame.chance(0.3) else rng.uniform(0, 255)
        colour = grey + rng.uniform(-1, 1, 3) * grey * rng.random()
    plain = frame.grain(3) * np.float32(grain_of(frame.rgb) * rng.uniform(0.3, 1.3))
    plain = cv2.add(plain, (*map(float, colour), 0.0))  # type: ignore[call-overload]
    if frame.chance(0.3):
        plain *= (1 + frame.log_uniform(0.005, 0.2) * frame.noise(frame.log_uniform(8, 80)))[..., None]
    return np.asarray(plain)


def show(frame: Exposure, mask: Array) -> None:
    """The colour camera stands aside, and sees a near object in another place."""
    rng = frame.rng
    aside = rng.choice([-1, 1]) * frame.log_uniform(1, 22) * frame.chance(0.55)
    shifted = moved(mask, aside, rng.normal(0, 0.15) * aside)
    if not shifted.any() or (mask[:, [0, -1]].any() and shifted.sum() < mask.sum() / 2):
        shifted = mask
    softness = rng.choice([1, 2, 3, 5], p=[0.4, 0.3, 0.2, 0.1])
    frame.paint(look_of(frame, mask), cv2.blur(shifted.astype(np.float32), (softness, softness)))


def moved_to_an_edge(frame: Exposure, mask: Array) -> Array:
    """There, an object's hole must be told from a projector's shadow."""
    jumps = np.flatnonzero(np.abs(frame.truth[:, 2:] - frame.truth[:, :-2]) > 0.15 * frame.truth[:, 2:])
    left, top, width, height = cv2.boundingRect(mask)
    if not len(jumps) or not (0 < left < frame.shape[1] - width and 0 < top < frame.shape[0] - height):
        return mask
    row, column = divmod(frame.rng.choice(jumps), frame.shape[1] - 2)
    return moved(mask, column - left - width * frame.rng.random(), row - top - height / 2)


def measure_falsely(frame: Exposure, within: Array, false: Array) -> None:
    before = frame.measured.copy()
    if frame.chance(0.5):
        add_false_matches(frame, within, frame.log_uniform(3e-4, 1.5e-2))
    else:
        add_false_blobs(frame, within)
    false |= frame.measured != before


def measure_in_dots(frame: Exposure, mask: Array, false: Array) -> None:
    """These are true: the object is dark, and stands at any depth."""
    uneven = frame.log_uniform(0.003, 0.1) * frame.noise(frame.log_uniform(40, 150))
    depth_m = (
        typical_m(frame)
        * frame.log_uniform(0.15, 1.3)
        * (1 + uneven + 0.01 * frame.grain(1)[..., 0] * frame.rng.random())
    )
    dots = mask & in_dots(frame)
    frame.measured[dots], false[dots] = depth_m[dots], False


def lose_what_is_too_near(frame: Exposure, hidden: Array, false: Array) -> None:
    ragged_m = np.where(frame.truth > 0, frame.truth, np.inf) * (1 + 0.01 * frame.noise(frame.log_uniform(3, 20)))
    too_near = ragged_m < np.quantile(ragged_m[::4, ::4], frame.rng.uniform(0.05, 0.4), method="lower")
    frame.measured[too_near] = 0
    hidden |= too_near
    if frame.chance(0.7):
        measure_falsely(frame, too_near, false)
    else:  # or the surfaces there are only dark
        np.copyto(frame.measured, frame.truth, where=too_near & in_dots(frame))


def add_outlined_hole(frame: Exposure, hidden: Array, false: Array) -> None:
    rng, outlines = frame.rng, list(OUTLINES)
    outline = outlines[rng.choice(len(outlines), p=[share for share, _, _ in OUTLINES.values()])]
    mask, (_, is_object, is_missing) = outline(frame), OUTLINES[outline]
    if frame.chance(0.3):
        mask = moved_to_an_edge(frame, mask)
    if not mask.any() or mask.mean() > 0.5:
        return
    hole = frame.frayed(mask, rng.uniform(0.8, 2.5) * frame.chance(0.45)) | (mask & ~opened(mask, 3)).view(bool)
    frame.measured[hole] = 0
    if frame.chance(is_object):
        hidden |= hole
        if not frame.chance(is_missing):
            show(frame, mask)
        if frame.chance(0.2):  # its shadow, beside it
            frame.measured[moved(hole.view(np.uint8), rng.uniform(-15, 15), 0) > 0] = 0
        if frame.chance(0.15):
            measure_in_dots(frame, hole, false)
            return
    elif frame.chance(OBJECT_IF_BLANK) and is_blank(frame, mask):
        hidden |= hole
    if frame.chance(0.15):
        measure_falsely(frame, hole, false)
        hidden |= hole


def add_small_objects(frame: Exposure, hidden: Array) -> None:
    """Their holes are no larger than drop-outs, so only their colour gives them away."""
    rng = frame.rng
    for _ in range(rng.integers(1, 6)):
        mask, size = np.zeros(frame.shape, np.uint8), frame.log_uniform(3.5, 9)
        column, row = frame.place()
        column = int(rng.choice([0, frame.shape[1] - 1])) if frame.chance(0.15) else column
        box = (column, row), (size, size * rng.uniform(1, 2.5)), rng.uniform(0, 180)
        cv2.ellipse(mask, box, 1, -1)  # type: ignore[call-overload]
        mask = moved_to_an_edge(frame, mask) if frame.chance(0.3) else mask
        opacity = moved(mask, rng.normal(0, size / 2) * frame.chance(0.5), 0).astype(np.float32)
        frame.paint(rng.uniform(0, 255, 3), cv2.blur(opacity, (2, 2)))
        frame.measured[mask > 0] = 0
        hidden |= mask > 0


def lose_an_object(frame: Exposure, hidden: Array) -> None:
    """One of the scene's own is too dark, too shiny or clear."""
    labels = cv2.connectedComponents((frame.contour == 0).view(np.uint8), connectivity=4)[1]
    areas = np.bincount(labels.ravel())
    fitting = np.flatnonzero((areas > 30) & (areas < labels.size / 8))
    if len(fitting := fitting[fitting > 0]):
        mask = grown(labels == frame.rng.choice(fitting), 1)
        hole = mask | frame.frayed(mask.view(np.uint8), frame.rng.uniform(0, 2.5))
        if frame.chance(0.3) and mask.mean() < 0.03:
            hole = make_transparent(frame, mask)
        elif frame.chance(0.4):
            darken(frame, mask)
            hole &= ~(in_dots(frame) & frame.chance(0.6))
        frame.measured[hole] = 0
        hidden |= mask & hole


def add_glass(frame: Exposure, hidden: Array) -> None:
    """A bottle shows by its outline and highlights. Parts of it return nothing, the rest what lies behind."""
    rng, mask = frame.rng, silhouettes.body(frame, (14, 60))
    outline = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, square(int(rng.integers(2, 4))))
    glints, strength = np.abs(frame.noise(frame.log_uniform(3, 14))) < 0.15, frame.log_uniform(0.15, 1)
    haze = mask * strength * (rng.uniform(0, 0.25) + rng.uniform(0.1, 0.6) * glints).astype(np.float32)
    frame.paint(np.full(3, rng.uniform(120, 255)), haze)
    frame.paint(np.full(3, rng.uniform(0, 255)), outline * strength * (0.45 + 0.25 * frame.noise(6)).clip(0, 1))
    hole = frame.frayed(grown(mask, 1).view(np.uint8), 2) & (frame.noise(12) > rng.uniform(-2, 0.3))
    if frame.chance(0.5):
        hole &= grown(outline, int(rng.integers(1, 5)))
    if frame.chance(0.5):  # refraction
        frame.measured *= 1 + mask * frame.log_uniform(0.005, 0.06) * frame.noise(8)
    frame.measured[hole] = 0
    hidden |= hole & grown(mask, 1)


def photograph_again(frame: Exposure) -> None:
    """Sharpening, noise and compression come last, so that they say nothing of what was painted in."""
    rng, rgb = frame.rng, frame.rgb
    if frame.chance(0.4):
        rgb = rgb + (rgb - cv2.blur(rgb, (3, 3))) * np.float32(rng.uniform(0.3, 1.5))
    if frame.chance(0.75):
        noise = frame.grain(int(rng.choice([1, 3])))
        if frame.chance(0.35):
            noise = 2 * cv2.blur(noise, (2, 2)).reshape(noise.shape)
        rgb = rgb + noise * np.float32(frame.log_uniform(0.3, 4))
    frame.rgb = rgb
    spoil_colour(frame, most_slip_px=3)
    encoded = frame.rgb.round().astype(np.uint8)
    if frame.chance(0.3):
        jpeg = cv2.imencode(".jpg", encoded, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 98))])[1]
        encoded = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    frame.rgb = encoded


def add_holes_and_objects(frame: Exposure) -> tuple[Array, Array, Array]:
    """The pixels in which an object is hidden, those of which that is known, and the false measurements.

    Of the scene's own wide holes, nothing is known.
    """
    if frame.chance(0.15):  # a flawless camera, as a simulator has
        frame.measured[:] = frame.truth
    (hidden, false), unknown = np.zeros((2, *frame.shape), bool), grown(opened(frame.measured == 0, THICK), 1)
    reshape(frame)
    if frame.chance(0.35):
        make_plain(frame)
    if frame.chance(0.15):
        add_pattern(frame)
    if frame.chance(0.65):
        cast_shadows(frame, (3, 32))
    add_harmless_holes(frame, hidden)
    if frame.chance(0.12):
        lose_what_is_too_near(frame, hidden, false)
    for _ in range(frame.rng.integers(1, 4) * frame.chance(0.3)):
        lose_an_object(frame, hidden)
    for _ in range(frame.rng.integers(1, 4) * frame.chance(0.3)):
        add_glass(frame, hidden)
    for _ in range(frame.rng.integers(1, 8) * frame.chance(0.93)):
        add_outlined_hole(frame, hidden, false)
    if frame.chance(0.3):
        add_small_objects(frame, hidden)
    photograph_again(frame)
    return hidden, hidden | ~unknown, false & (frame.measured > 0)
