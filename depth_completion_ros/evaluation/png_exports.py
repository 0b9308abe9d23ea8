"""Trials from a folder that `run --format png` wrote."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.evaluation.dataset_trials import trial_of
from depth_completion_ros.evaluation.hiding import hold_out
from depth_completion_ros.evaluation.trial import Trial
from depth_completion_ros.pipeline.frame import ImageFrame
from depth_completion_ros.recordings.datasets.example import Example, read_colour, read_depth
from depth_completion_ros.recordings.exports.folder import EXPORT_FORMAT_VERSION
from depth_completion_ros.recordings.loose_files.listing import reading

INDEX_NAME = "frames.json"
# The first of these that an export has is read. Each holds more of a model's fills than the one before.
READ_LAYERS = ("measured", "depth", "likely", "dense")

log = logging.getLogger(__name__)


class ExportedFrames:
    def __init__(self, folder: Path) -> None:
        with reading(folder / INDEX_NAME):
            index = json.loads((folder / INDEX_NAME).read_bytes())
            if index["format_version"] != EXPORT_FORMAT_VERSION:
                raise BadInputError(f"It has format version {index['format_version']}. Upgrade depth_completion_ros.")
            layers = [layer for layer in READ_LAYERS if any(layer in frame for frame in index["frames"][:1])]
            if not layers:
                raise BadInputError("It lists no depth image. Give a folder of its clouds, or export --format png.")
            self.layer, self.unit_m = layers[0], float(index["depth_unit_m"])
            self._files = [(frame[self.layer], frame.get("color")) for frame in index["frames"]]
        self._folder = folder
        if self.layer != "measured":
            log.warning(
                "%s holds a model's fills, which will count as truth. For the sensor's own measurements, export "
                "with --layers measured.",
                folder / self.layer,
            )

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> Example:
        depth, colour = self._files[index]
        rgb = read_colour(self._folder / colour) if colour else None
        return Example(depth, read_depth(self._folder / depth, 1 / self.unit_m), rgb=rgb)

    def trials(self, holes: str | None, seed: int) -> Iterator[Trial]:
        """`holes` is as in `hold_out`. A LiDAR's filled image has lost its returns, so points are drawn from it."""
        for index in tqdm(range(len(self)), "Evaluating", unit="frame", disable=None):
            example, rng = self[index], np.random.default_rng([seed, index])
            if holes or self.layer == "measured":
                yield hold_out(example.name, ImageFrame(0, "", None, example.truth, (), example.rgb), holes, rng)
            else:
                yield trial_of("export", example, rng)
