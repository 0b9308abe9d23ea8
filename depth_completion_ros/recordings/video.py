"""A side-by-side video of input and result."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.files import atomic_output
from depth_completion_ros.base.visualisation import Span, depth_span, panels, tiled
from depth_completion_ros.pipeline.outputs import Outputs

WIDEST_PX = 1280
FFMPEG_FAILED = "Cannot write the video: the disk is full, or ffmpeg has no H.264 encoder. A .webm needs none."


class FfmpegWriter:
    """H.264, through the system's ffmpeg: OpenCV's wheels have no such encoder, and those that do carry GPL code."""

    def __init__(self, path: Path, rate_hz: float, size: tuple[int, int]) -> None:
        source = f"-f rawvideo -pix_fmt bgr24 -s {size[0]}x{size[1]} -r {rate_hz} -i pipe:"
        encoding = "-c:v h264 -preset veryfast -pix_fmt yuv420p -movflags +faststart"
        command = ["ffmpeg", "-loglevel", "error", *source.split(), *encoding.split(), f"file:{path}"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE)

    def write(self, bgr: Array) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(bgr.data)
        except BrokenPipeError as error:
            raise OSError(FFMPEG_FAILED) from error

    def release(self) -> None:
        self._process.communicate()
        if self._process.returncode and sys.exc_info()[0] is None:
            raise OSError(FFMPEG_FAILED)


def vp8_writer(path: Path, rate_hz: float, size: tuple[int, int]) -> Any:
    return cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"VP80"), rate_hz, size)


WRITERS = {".mp4": FfmpegWriter, ".webm": vp8_writer}


class Video:
    """The first frame fixes the size, and the colour scale follows the scene only slowly."""

    def __init__(self, path: Path, rate_hz: float) -> None:
        self._path, self._rate_hz = path, rate_hz
        self._writer: Any = None
        self._size, self._span = (0, 0), np.zeros(2)
        self._camera: str | None = None
        self.frames = 0

    def add(self, outputs: Outputs) -> None:
        """Of several cameras, only the first is shown."""
        self._camera = outputs.frame.name if self._camera is None else self._camera
        if outputs.frame.name != self._camera:
            return
        span = np.array(depth_span(outputs.frame.measured))
        self._span = 0.8 * self._span + 0.2 * span if self.frames else span
        scale: Span = (float(self._span[0]), float(self._span[1]))
        mosaic: Array = tiled(panels(outputs.frame.measured, outputs.completion, scale, outputs.frame.rgb), columns=2)
        if self._writer is None:
            shrink = min(1, WIDEST_PX / mosaic.shape[1])
            self._size = int(mosaic.shape[1] * shrink) // 2 * 2, int(mosaic.shape[0] * shrink) // 2 * 2
            self._writer = WRITERS[self._path.suffix.lower()](self._path, self._rate_hz, self._size)
        self._writer.write(
            cv2.resize(np.ascontiguousarray(mosaic[..., ::-1]), self._size, interpolation=cv2.INTER_AREA)
        )
        self.frames += 1

    def close(self) -> None:
        if self._writer:
            self._writer.release()


@contextmanager
def new_video(path: Path, rate_hz: float) -> Iterator[Callable[[Outputs], None]]:
    if (writer := WRITERS.get(path.suffix.lower())) is None:
        raise BadInputError(f"{path} must end in .mp4 or .webm.")
    if writer is FfmpegWriter and not shutil.which("ffmpeg"):
        raise BadInputError(f"{path} needs ffmpeg. Run `sudo apt install ffmpeg`, or name a .webm file.")
    with atomic_output(path) as draft:
        video = Video(draft, rate_hz)
        try:
            yield video.add
        finally:
            video.close()
        if not video.frames:
            raise BadInputError(
                f"No camera gave a frame for {path}. Mend what the log says of it, or leave --video out."
            )
        # OpenCV's writer reports no errors, so the video is read back.
        if cv2.VideoCapture(str(draft)).get(cv2.CAP_PROP_FRAME_COUNT) != video.frames:
            raise OSError(
                FFMPEG_FAILED
                if writer is FfmpegWriter
                else f"Cannot write {path}: the disk is full, or OpenCV has no libvpx."
            )
