"""A side-by-side video of input and result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.files import atomic_output
from depth_completion_ros.base.pictures import Span, depth_span, panels, tiled
from depth_completion_ros.pipeline.outputs import Outputs

WIDEST_PX = 1280
# Of the codecs that browsers play, OpenCV's wheels write only these. VP8 is the faster, and has no place in an MP4.
CODECS = {".mp4": "vp09", ".webm": "VP80"}


class Video:
    """The first frame fixes the size, and the colour scale follows the scene only slowly."""

    def __init__(self, path: Path, rate_hz: float) -> None:
        self._path, self._rate_hz = path, rate_hz
        self._writer: cv2.VideoWriter | None = None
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
        picture: Array = tiled(panels(outputs.frame.measured, outputs.completion, scale, outputs.frame.rgb), columns=2)
        if self._writer is None:
            shrink = min(1, WIDEST_PX / picture.shape[1])
            self._size = int(picture.shape[1] * shrink) // 2 * 2, int(picture.shape[0] * shrink) // 2 * 2
            codec = cv2.VideoWriter.fourcc(*CODECS[self._path.suffix.lower()])
            self._writer = cv2.VideoWriter(str(self._path), codec, self._rate_hz, self._size)
        self._writer.write(
            cv2.resize(np.ascontiguousarray(picture[..., ::-1]), self._size, interpolation=cv2.INTER_AREA)
        )
        self.frames += 1

    def close(self) -> None:
        if self._writer:
            self._writer.release()


@contextmanager
def new_video(path: Path, rate_hz: float) -> Iterator[Callable[[Outputs], None]]:
    if path.suffix.lower() not in CODECS:
        raise BadInputError(f"{path} must end in .mp4 or .webm.")
    with atomic_output(path) as draft:
        video = Video(draft, rate_hz)
        try:
            yield video.add
        finally:
            video.close()
        # OpenCV's writer reports no errors, so the video is read back.
        if cv2.VideoCapture(str(draft)).get(cv2.CAP_PROP_FRAME_COUNT) != video.frames:
            raise OSError(f"Cannot write {path}: the disk is full, or OpenCV has no libvpx.")
