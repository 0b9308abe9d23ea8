"""Depth, error and uncertainty as RGB images."""

import math
from functools import cache

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array, is_measured, zero_holes
from depth_completion_ros.base.completion import Completion
from depth_completion_ros.base.masks import square

Span = tuple[float, float]
ERROR_SPAN: Span = (0.003, 0.3)


def depth_span(depth_m: Array) -> Span:
    """The depths that the two ends of the colour scale stand for."""
    values = depth_m[is_measured(depth_m)]
    if not len(values):
        return 1.0, 10.0
    near, far = np.percentile(values, [1, 99])
    return float(near), float(max(far, near * 1.2))


@cache
def palette(colour_map: int) -> Array:
    """RGB for each of 256 levels. The first is black, and the darkest ends of the map are left out."""
    colours = cv2.applyColorMap(np.linspace(8, 247, 255).astype(np.uint8)[:, None], colour_map)[..., ::-1]
    return np.vstack([np.zeros((1, 1, 3), np.uint8), colours])


def on_log_scale(values: Array, span: Span, colour_map: int) -> Array:
    """Black where there is no value. The span may run downwards."""
    gain = 254 / math.log(span[1] / span[0])
    logs = np.log(np.clip(values, min(span), max(span), dtype=np.float32))
    levels = cv2.convertScaleAbs(logs, alpha=gain, beta=1 - gain * math.log(span[0])) * is_measured(values)
    return np.asarray(cv2.applyColorMap(levels, palette(colour_map)))


def colourised_depth(depth_m: Array, span: Span) -> Array:
    """Near is red and far is blue."""
    return on_log_scale(depth_m, (span[1], span[0]), cv2.COLORMAP_TURBO)


def colourised_error(relative_error: Array) -> Array:
    return on_log_scale(relative_error, ERROR_SPAN, cv2.COLORMAP_PLASMA)


def thickened(sparse: Array) -> Array:
    """Single pixels grown until they can be seen; an image that is mostly filled stays as it is."""
    if np.count_nonzero(sparse > 0) > sparse.size / 4:
        return sparse
    values, size = zero_holes(sparse), max(2, round(max(sparse.shape) / 380))
    return np.where(values > 0, values, cv2.dilate(values, square(size)))


def over_colour(depth_m: Array, rgb: Array | None, span: Span, opacity: float = 0.5, brightness: float = 1) -> Array:
    """The colour image turns grey under the depth, so that its own colours are not read as distances."""
    coloured = colourised_depth(depth_m, span)
    if rgb is None:
        return coloured
    grey = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    mixed = cv2.addWeighted(coloured, opacity, grey, 1 - opacity, 0)
    in_holes = cv2.convertScaleAbs(rgb, alpha=brightness)
    return np.asarray(cv2.copyTo(mixed, is_measured(depth_m).view(np.uint8), in_holes))


def preview(depth_m: Array, contour_m: Array | None, rgb: Array | None, span: Span, longest_side_px: int) -> Array:
    """Depth with light contours, over the colour image if there is one. Holes are dark, and no contour covers one."""
    shrink = min(1, longest_side_px / max(depth_m.shape))
    size = [max(1, round(side * shrink)) for side in depth_m.shape[::-1]]
    small_m = cv2.resize(depth_m, size, interpolation=cv2.INTER_NEAREST_EXACT)
    image = over_colour(small_m, None if rgb is None else cv2.resize(rgb, size), span, 0.65, brightness=0.35)
    if contour_m is None:
        return image
    light = cv2.resize(((contour_m > 0) & (depth_m > 0)) * np.uint8(60), size)
    return np.asarray(cv2.add(image, cv2.cvtColor(light, cv2.COLOR_GRAY2RGB)))


def scale_text(span: Span) -> str:
    return f"red {span[0]:.3g} m, blue {span[1]:.3g} m"


def with_footnote(image: Array, text: str) -> Array:
    """In the lower left corner, drawn in place."""
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 1)
    image[-height - 10 :, : width + 10] //= 4
    cv2.putText(image, text, (5, len(image) - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (235, 235, 235), 1, cv2.LINE_AA)
    return image


def before_and_after(
    measured_m: Array, completed_m: Array, name: str, contour_m: Array, rgb: Array | None, longest_side_px: int
) -> Array:
    """The measurements above the completed depth, on one colour scale. Upright images stand side by side."""
    height, width = measured_m.shape
    side_px = min(longest_side_px, longest_side_px // 2 * max(height, width) // min(height, width))
    span = depth_span(completed_m[::4, ::4])
    before = preview(thickened(measured_m), None, rgb, span, side_px)
    after = preview(completed_m, contour_m, rgb, span, side_px)
    halves = with_footnote(before, "measured"), with_footnote(after, f"{name}: {scale_text(span)}")
    return np.concatenate(halves, axis=int(height > width))


def captioned(image: Array, caption: str) -> Array:
    bar = np.full((26, image.shape[1], 3), 24, np.uint8)
    cv2.putText(bar, caption, (8, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (235, 235, 235), 1, cv2.LINE_AA)
    return np.vstack([bar, image])


def panels(measured_m: Array, result: Completion, span: Span, rgb: Array | None = None) -> dict[str, Array]:
    """Input, depth, contour and uncertainty, by caption. The depth lies over `rgb`."""
    depth_caption = f"Depth: {scale_text(span)}" + ", black unknown" * (rgb is None)
    return {
        "Input": colourised_depth(thickened(measured_m), span),
        depth_caption: over_colour(result.depth, rgb, span),
        "Contour": colourised_depth(result.contour, span),
        "Uncertainty: dark 0.3 %, bright 30 %": colourised_error(result.uncertainty),
    }


def tiled(images: dict[str, Array], columns: int) -> Array:
    tiles = [
        np.pad(captioned(image, caption), ((0, 0), (1, 1), (0, 0)), constant_values=24)
        for caption, image in images.items()
    ]
    return np.vstack([np.hstack(tiles[first : first + columns]) for first in range(0, len(tiles), columns)])


def encoded(image: Array, suffix: str) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, 80] if suffix == ".jpg" else []
    return cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1].tobytes()
