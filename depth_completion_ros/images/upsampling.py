"""A completion at a larger colour image's size: exact on planes, and with its edges on that image's."""

import math
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from depth_completion_ros.base.arrays import NAN, Array
from depth_completion_ros.base.completion import Completion
from depth_completion_ros.base.masks import grown
from depth_completion_ros.base.threads import in_parallel

# A step between two samples is an edge when it is this share of their inverse depth above twice the slope beside it.
LEAST_EDGE = 0.025
# A sample's vote falls with its distance, in samples, and with its difference in luma and chroma, in 255ths.
SPREAD, OWN_PLACE, COLOUR_SCALE, LEAST_VOTE = 0.8, 0.2, 12, 0.01
CHANNEL_WEIGHTS = np.array([[2, 4, 4, 0]], np.float32) / 3
VOTES = (np.exp(-np.arange(256) / COLOUR_SCALE) + LEAST_VOTE).astype(np.float32)
# The rows of the four samples round a pixel, among the sixteen that vote.
CORNERS = [5, 6, 9, 10]
# So many pixels' votes stay within the CPU's cache.
BATCH = 8192
# A contour reaches this share of the image to each side of a jump, and needs depth to bend by this share.
LINES_ACROSS, LEAST_BEND = 400, 0.006


class Edges(NamedTuple):
    """The pixels between samples of two surfaces, and for each the closest sample of its own. Indices are flat."""

    pixels: Array
    depth_m: Array
    sample: Array


def upsampled(
    coarse: Completion, sample_rgb: Array | None, rgb: Array | None, shape: tuple[int, ...], threads: int
) -> Completion:
    """`sample_rgb` has the colour of each of the coarse pixels, and `rgb` is of this `shape`. Both cover one view."""
    details = Upsampling(coarse, sample_rgb, rgb, shape, threads)
    return Completion(details.layer(coarse.depth), details)


class Upsampling:
    def __init__(
        self, coarse: Completion, sample_rgb: Array | None, rgb: Array | None, shape: tuple[int, ...], threads: int
    ) -> None:
        self._coarse, self._sample_rgb, self._rgb, self._shape = coarse, sample_rgb, rgb, shape
        self._inverse, self._threads = 1 / coarse.dense, threads

    def layer(self, coarse_m: Array) -> Array:
        published, edges = np.isfinite(coarse_m), self._edges
        depth_m = self._raised(np.where(published, coarse_m, NAN))
        sure = published.take(edges.sample) & published[self._samples_under(edges.pixels)]
        depth_m.ravel()[edges.pixels[~sure]] = NAN
        if (flags := np.isinf(coarse_m)).any():
            cv2.copyTo(self._blocks(coarse_m), self._blocks(flags.view(np.uint8)), depth_m)
        return depth_m

    def likely(self, depth: Array) -> Array:
        return np.where(np.isnan(depth), self.layer(self._coarse.likely), depth)

    def dense(self) -> Array:
        return self._dense_m

    def uncertainty(self) -> Array:
        return cv2.resize(self._coarse.uncertainty, self._shape[::-1])

    def contour(self, depth: Array) -> Array:
        """The coarse contour is a wide band, of which only the line along which depth bends is drawn."""
        (height, width), nearer_m, dense_m = self._shape, self._coarse.contour, self._dense_m
        pixels = np.flatnonzero(self._blocks(np.isfinite(nearer_m).view(np.uint8)).view(bool))
        samples = self._samples_under(pixels)
        at_a_jump = grown(self._on_edge[1:, 1:].copy(), 2)[samples]
        sample_px = width // nearer_m.shape[1]
        reach = np.where(at_a_jump, math.ceil(max(self._shape) / LINES_ACROSS), sample_px)
        own, bends = dense_m.take(pixels), np.zeros(len(pixels), bool)
        for place, side, stride in zip(np.divmod(pixels, width), (height, width), (width, 1), strict=True):
            # Depth is level beyond the outermost samples, which is no bend of the scene's.
            step = np.clip(np.minimum(place, side - 1 - place) - sample_px, 0, reach) * stride
            bends |= np.abs(own / dense_m.take(pixels - step) + own / dense_m.take(pixels + step) - 2) > LEAST_BEND
        known, image = depth.take(pixels), np.full(self._shape, NAN)
        image.ravel()[pixels[bends]] = np.where(np.isfinite(known), known, nearer_m[samples])[bends]
        return image

    def _blocks(self, image: Array) -> Array:
        return cv2.resize(image, self._shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)

    def _samples_under(self, pixels: Array) -> tuple[Array, Array]:
        (rows, columns) = np.divmod(pixels, self._shape[1])
        (down, across) = map(middles, self._shape, self._inverse.shape)
        return down[rows], across[columns]

    @cached_property
    def _dense_m(self) -> Array:
        return self._raised(self._coarse.dense)

    def _raised(self, coarse_m: Array) -> Array:
        """Inverse depth is linear across a plane."""
        depth_m = cv2.resize(1 / coarse_m, self._shape[::-1])
        np.reciprocal(depth_m, out=depth_m)
        depth_m.ravel()[self._edges.pixels] = self._edges.depth_m
        # An object of a single sample may lose the vote, and must stay.
        near = np.flatnonzero(
            self._on_edge[1:, 1:] & (self._inverse > cv2.blur(self._inverse, (3, 3)) * (1 + LEAST_EDGE))
        )
        (rows, columns), (down, across) = np.divmod(near, coarse_m.shape[1]), map(middles, coarse_m.shape, self._shape)
        depth_m[down[rows], across[columns]] = coarse_m.take(near)
        return depth_m

    @cached_property
    def _on_edge(self) -> Array:
        """Of each square between four samples."""
        inverse = cv2.copyMakeBorder(self._inverse, 2, 2, 2, 2, cv2.BORDER_REFLECT_101)  # which keeps the slopes
        return np.asarray(jumps_across(inverse) | jumps_across(cv2.transpose(inverse)).T)

    @cached_property
    def _edges(self) -> Edges:
        (height, width), inverse = self._inverse.shape, bordered(self._inverse)
        samples = bordered(np.arange(height * width, dtype=np.int32).reshape(height, width))
        (top, down), (left, across) = map(places, self._inverse.shape, self._shape)
        pixels = np.flatnonzero(self._on_edge.take(left, 1).take(top, 0))
        offsets = (np.arange(4)[:, None] * (width + 4) + np.arange(4)).reshape(16, 1)
        colours = None if self._sample_rgb is None else packed(bordered(self._sample_rgb))
        (row_votes, row_shares), (column_votes, column_shares) = axis_weights(down), axis_weights(across)
        found, sample = np.empty(len(pixels), np.float32), np.empty(len(pixels), np.int32)

        def vote(start: int) -> None:
            batch = slice(start, start + BATCH)
            rows, columns = np.divmod(pixels[batch], self._shape[1])
            voters = top[rows] * (width + 4) + left[columns] + offsets
            votes = outer(row_votes.take(rows, 1), column_votes.take(columns, 1))
            if colours is not None and self._rgb is not None:
                votes *= likeness(colours.take(voters), packed(self._rgb.reshape(-1, 3).take(pixels[batch], 0)[None]))
            shares = outer(row_shares.take(rows, 1), column_shares.take(columns, 1))
            found[batch], corner = elected(inverse.take(voters), votes, shares)
            sample[batch] = samples.take(voters[0] + offsets[CORNERS, 0][corner])

        in_parallel(vote, range(0, len(pixels), BATCH), self._threads)
        return Edges(pixels, 1 / found, sample)


def middles(count: int, other_count: int) -> Array:
    """Along one axis of a view: the pixel of the other image in which the middle of each of this one's lies."""
    return ((np.arange(count) + 0.5) * (other_count / count)).astype(np.intp)


def bordered(image: Array) -> Array:
    return cv2.copyMakeBorder(image, 2, 2, 2, 2, cv2.BORDER_REPLICATE)


def places(samples: int, pixels: int) -> tuple[Array, Array]:
    """Along one axis: each pixel's first voter in the `bordered` samples, and how far it lies past the second."""
    place = (np.arange(pixels) + 0.5) * samples / pixels + 0.5
    return place.astype(np.intp), (place % 1).astype(np.float32)


def jumps_across(inverse: Array) -> Array:
    """Of each square between four of the `bordered` samples."""
    steps = cv2.absdiff(inverse[:, 1:], inverse[:, :-1])
    jumps = steps[:, 1:-1] > LEAST_EDGE * inverse[:, 1:-2] + 2 * np.minimum(steps[:, :-2], steps[:, 2:])
    return np.asarray(jumps[1:-2] | jumps[2:-1])


def axis_weights(fraction: Array) -> tuple[Array, Array]:
    """Along one axis: the four voters' weights, and the two corners' bilinear shares."""
    squared = (np.arange(-1, 3, dtype=np.float32)[:, None] - fraction) ** 2
    votes = np.exp(squared / (-2 * SPREAD**2)) + 0.5 * np.exp(squared / (-2 * OWN_PLACE**2))
    return votes, np.stack([1 - fraction, fraction]) + np.float32(1e-3)


def outer(down: Array, across: Array) -> Array:
    return np.asarray(down[:, None] * across).reshape(-1, down.shape[1])


def packed(rgb: Array) -> Array:
    """Luma and chroma in one number for each pixel, which is quick to gather."""
    return cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb), cv2.COLOR_RGB2RGBA).view(np.uint32)[..., 0]


def likeness(voters: Array, own: Array) -> Array:
    pair = (image.view(np.uint8).reshape(*voters.shape, 4) for image in (voters, np.repeat(own, len(voters), 0)))
    return cv2.LUT(cv2.transform(cv2.absdiff(*pair), CHANNEL_WEIGHTS), VOTES)


def elected(inverse: Array, votes: Array, shares: Array) -> tuple[Array, Array]:
    """The nearer or the farther surface, whichever has more votes, interpolated between its own corners alone."""
    corners = inverse[CORNERS]
    is_near = inverse > np.sqrt(corners.min(0) * corners.max(0))
    near_wins = 2 * (votes * is_near).sum(0) >= votes.sum(0)
    shares = shares * (is_near[CORNERS] == near_wins) + np.float32(1e-12)
    return (shares * corners).sum(0) / shares.sum(0), shares.argmax(0)
