"""What a run shows of itself: validation scores in the log, and curves and images in TensorBoard."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from depth_completion_ros.base.visualisation import colourised_depth, depth_span, thickened
from depth_completion_ros.recordings.datasets.example import LIDAR_REACH_M
from depth_completion_ros.training.losses import Objective
from depth_completion_ros.training.samples import Samples

STEPS_A_POINT = 20
SHOWN_IMAGES = 4

log = logging.getLogger(__name__)


def tensorboard_writer(folder: Path) -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        log.warning("This run keeps no curves or images. For those, `pip install tensorboard`.")
        return None
    return SummaryWriter(str(folder / "tensorboard"))


class Monitor:
    """Does nothing unless `active`, so that only one of several processes writes."""

    def __init__(self, folder: Path, validation: Samples | None, objective: Objective, active: bool) -> None:
        self._validation, self._objective = validation, objective
        self._writer = tensorboard_writer(folder) if active else None
        self._losses: list[float] = []

    def __enter__(self) -> "Monitor":
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer:
            self._writer.close()

    def record(self, step: int, loss: float, rate: float) -> None:
        self._losses.append(loss)
        if step % STEPS_A_POINT == 0:
            if self._writer:
                self._writer.add_scalar("train/loss", np.mean(self._losses), step)
                self._writer.add_scalar("train/learning_rate", rate, step)
            self._losses.clear()

    @torch.no_grad()
    def validate(self, step: int, device: torch.device) -> None:
        if self._validation is None:
            return
        scores = []
        for index in range(min(self._validation.recipe.validation_frames, len(self._validation.examples))):
            measured, depth, truth = self._validation.preview(index, self._objective, device)
            scored = (truth > 0) & (truth < LIDAR_REACH_M)
            if scored.any() and measured.any():
                error = np.abs(depth - truth)[scored]
                scores.append((error.mean(), (error / truth[scored]).mean()))
            if self._writer and index < SHOWN_IMAGES:
                panels = [colourised_depth(image, depth_span(truth)) for image in (thickened(measured), depth, truth)]
                self._writer.add_image(f"input, result, truth/{index}", np.hstack(panels), step, dataformats="HWC")
        if scores:
            mae_m, relative = np.mean(scores, 0)
            if self._writer:
                self._writer.add_scalar("validation/mae_m", mae_m, step)
                self._writer.add_scalar("validation/relative_error", relative, step)
            with tqdm.external_write_mode():
                log.info("Step %d: validation MAE %.3f m, relative error %.2f %%.", step, mae_m, 100 * relative)
