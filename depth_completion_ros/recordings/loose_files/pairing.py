"""What files' names say: when each frame was taken, and which colour image or calibration goes with it."""

import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from depth_completion_ros.base.errors import BadInputError

# Seconds since 1970 and their fraction, wherever the point is: that covers milli-, micro- and nanoseconds.
TIME_IN_NAME = re.compile(r"(?<!\d)(1\d{9})(\d*)(?:([._])(\d+))?")
FIRST_STAMP_NS, ASSUMED_PERIOD_NS = 10**9, 10**8
Key = tuple[int | str, ...]

log = logging.getLogger(__name__)


def frame_name(path: Path) -> str:
    return path.stem.removesuffix(".pcd")


def stamps_of(times: Sequence[tuple[str, ...]]) -> list[int]:
    """Empty for a recording's start with a counter after it."""
    if all(mark == "_" for _, _, mark, _ in times):
        if len({time[:2] for time in times}) == 1 < len(times):
            return []
        if len({len(fraction) for *_, fraction in times}) > 1:  # nanoseconds without their leading zeros
            times = [(*time[:3], time[3].zfill(9)) for time in times]
    return [int(seconds + (more + fraction).ljust(9, "0")[:9]) for seconds, more, _, fraction in times]


def stamps_in_names(files: Sequence[Path]) -> list[int] | None:
    """Of several times in a name, the first that tells the files apart."""
    places = zip(*(TIME_IN_NAME.findall(frame_name(file)) for file in files), strict=False)
    return next((stamps for stamps in map(stamps_of, places) if len(set(stamps)) == len(files)), None)


def by_stamp(files: Sequence[Path]) -> dict[int, Path]:
    stamps = stamps_in_names(files) or [FIRST_STAMP_NS + index * ASSUMED_PERIOD_NS for index in range(len(files))]
    return dict(sorted(zip(stamps, files, strict=True)))


def words_of(file: Path) -> Key:
    return tuple(int(word) if word.isdecimal() else word for word in re.findall(r"\d+|[^\W\d_]+", frame_name(file)))


def whole_names(files: Sequence[Path]) -> list[Key]:
    return [words_of(file) for file in files]


def numbers(files: Sequence[Path]) -> list[Key]:
    return [tuple(word for word in words_of(file) if isinstance(word, int)) for file in files]


def varying_words(files: Sequence[Path]) -> list[Key]:
    """Without those that all names have in one place, such as `cam` and `0` in cam0_17."""
    names = whole_names(files)
    fixed = [len(set(words)) == 1 for words in zip(*names, strict=False)]
    return [tuple(word for at, word in enumerate(name) if at >= len(fixed) or not fixed[at]) for name in names]


KEYS: tuple[Callable[[Sequence[Path]], list[Key]], ...] = (whole_names, numbers, varying_words)


def start_apart(own: Sequence[Key], other: Sequence[Key]) -> bool:
    """Whether one counter both starts and ends after the other. The same number may then be a neighbour's."""
    first, second = ([[word for word in key if isinstance(word, int)] for key in keys] for keys in (own, other))
    return (min(first) < min(second) and max(first) < max(second)) or (
        min(second) < min(first) and max(second) < max(first)
    )


def by_name(frames: Sequence[Path], others: Sequence[Path]) -> dict[Path, Path]:
    """The one of `others` for each frame that has one."""
    if len(frames) == len(others) == 1:
        return {frames[0]: others[0]}
    for keys_of in KEYS:
        own, other = keys_of(frames), keys_of(others)
        named = dict(zip(other, others, strict=True))
        pairs = {frame: named[key] for frame, key in zip(frames, own, strict=True) if key and key in named}
        if pairs and len(named) == len(others) and len(set(own)) == len(frames):
            return {} if start_apart(own, other) else pairs
    return {}


def colours_by_stamp(colours: Sequence[Path], frames: dict[int, Path], in_order: bool) -> dict[int, Path]:
    """Paired by the times in their names, or else by the rest of those. Order alone would hide a dropped frame."""
    files = list(frames.values())
    if in_order:
        if len(colours) != len(files):
            raise BadInputError(
                f"--color-in-order has {len(colours)} colour images for {len(files)} frames. Give as many."
            )
        return dict(zip(frames, colours, strict=True))
    if stamps_in_names(files) and stamps_in_names(colours):
        return by_stamp(colours)
    if pairs := by_name(files, colours):
        if missing := [file.name for file in files if file not in pairs]:
            log.warning("%d of %d frames have no colour image, the first %s.", len(missing), len(files), missing[0])
        return {stamp: pairs[file] for stamp, file in frames.items() if file in pairs}
    raise BadInputError(
        f"The names do not show which colour image is whose: the frames run from {files[0].name} to {files[-1].name}, "
        f"and the images from {colours[0].name} to {colours[-1].name}. Give each its frame's number or "
        "time, and let both start with the same one. Or add --color-in-order, if neither has lost a file."
    )
