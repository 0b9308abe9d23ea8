"""Recognising a dataset by its layout, and choosing a split."""

from pathlib import Path
from typing import Any

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.recordings.datasets import kitti, nyu, scannet, synthia
from depth_completion_ros.recordings.datasets.example import LazyExamples, Splits

# ScanNet comes before NYU, whose plainest layout a ScanNet scene also has.
READERS: dict[str, Any] = {"kitti": kitti, "scannet": scannet, "synthia": synthia, "nyu": nyu}
VALIDATION_SHARE = 0.2


def find_dataset(path: Path, kind: str | None = None) -> tuple[str, Splits]:
    if not path.exists():
        raise BadInputError(f"{path} does not exist.")
    candidates = [kind] if kind else list(READERS)
    for name in candidates:
        if splits := READERS[name].find(path):
            return name, splits
    layouts = "".join(f"\n{name}:\n{READERS[name].LAYOUT}" for name in candidates)
    raise BadInputError(
        f"{path} is {f'no {kind} dataset' if kind else 'no bag and no known dataset'}. Expected below it:{layouts}"
    )


def choose_split(splits: Splits, split: str | None) -> LazyExamples:
    """None is what to evaluate on. A folder without splits keeps its last fifth for validation."""
    if split is None:
        return LazyExamples(next(splits[name] for name in ("val", "", "test", "train") if name in splits))
    if split in splits:
        return LazyExamples(splits[split])
    whole = splits.get("", [])
    if len(whole) < 2 or split not in ("train", "val"):
        found = ", ".join(name or "one without a name" for name in splits)
        raise BadInputError(f"The dataset has no {split} split. It has: {found}. Unpack the missing part beside them.")
    cut = len(whole) - max(1, round(len(whole) * VALIDATION_SHARE))
    return LazyExamples(whole[:cut] if split == "train" else whole[cut:])


def open_dataset(path: Path, kind: str, split: str) -> LazyExamples:
    return choose_split(find_dataset(path, kind)[1], split)
