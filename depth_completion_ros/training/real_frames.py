"""Real RGB-D frames among the procedural views, as views of the same size."""

from pathlib import Path

import cv2
import numpy as np

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.recordings.datasets.example import Example, Examples, read_colour, read_depth, visible
from depth_completion_ros.recordings.datasets.holes import surface_labels

REAL_SHARE = 0.3


def real_view(colour_file: Path, size: tuple[int, int], rng: np.random.Generator) -> Example:
    """There are few such frames, so each view has a crop, a roll and colours of its own."""
    depth_file = colour_file.with_name(colour_file.name.rpartition("_")[0] + "_depth.png")
    frame = Example(str(colour_file), read_depth(depth_file, 1000), rgb=read_colour(colour_file))
    assert frame.rgb is not None
    own, wanted = np.array(frame.truth.shape[::-1]), np.array(size[::-1])
    zoom = (wanted / own).max() * 1.8 ** (rng.random() ** 2)
    middle = own / 2 + (own - wanted / zoom) * rng.uniform(-0.5, 0.5, 2)
    turn = cv2.getRotationMatrix2D(middle.tolist(), rng.normal(0, 7) * (rng.random() < 0.5), zoom)
    turn[:, 2] += wanted / 2 - middle
    depth_m = cv2.warpAffine(frame.truth, turn, size[::-1], flags=cv2.INTER_NEAREST)
    rgb = cv2.warpAffine(frame.rgb, turn, size[::-1], borderMode=cv2.BORDER_REPLICATE)
    labels = surface_labels(depth_m, rgb, rng.uniform(8, 28))
    mixed = cv2.transform(rgb / np.float32(255), np.eye(3) + rng.normal(0, 0.15, (3, 3))).clip(0, 1)
    rgb = (mixed ** np.float32(rng.uniform(0.7, 1.4)) * 255).astype(np.uint8)
    return Example(frame.name, depth_m, depth_m, rgb, regions=labels[..., None].astype(np.uint16))


class WithRealFrames:
    """`folder` has a folder for each camera, with N_color.jpg or .png, and N_depth.png in millimetres."""

    def __init__(self, procedural: Examples, folder: Path, size: tuple[int, int], seed: int) -> None:
        self._procedural, self._size, self._seed = procedural, size, seed
        self._files = visible(folder, "**/*_color.[jp][pn]g")
        if not self._files:
            raise BadInputError(f"{folder} has no N_color.jpg with an N_depth.png beside it. Check data.real_frames.")
        # Frames from one folder are much alike.
        weights = np.array([sum(other.parent == file.parent for other in self._files) ** -0.5 for file in self._files])
        self._chances = weights / weights.sum()

    def __len__(self) -> int:
        return len(self._procedural)

    def __getitem__(self, index: int) -> Example:
        rng = np.random.default_rng([self._seed, index, 3])
        if rng.random() >= REAL_SHARE:
            return self._procedural[index]
        return real_view(self._files[rng.choice(len(self._files), p=self._chances)], self._size, rng)
