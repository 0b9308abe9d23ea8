"""KITTI depth completion (Uhrig et al. 2017)."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.recordings.datasets.example import Example, Splits, read_depth, visible

LAYOUT = """\
  [data_depth_velodyne/]train|val/DRIVE/proj_depth/velodyne_raw/image_0N/*.png
  [data_depth_annotated/]train|val/DRIVE/proj_depth/groundtruth/image_0N/*.png
  or [depth_selection/val_selection_cropped/]velodyne_raw/*.png and groundtruth_depth/*.png"""
UNITS_A_METRE = 256
KITTI_FOCAL_PX = 721.5
SELECTIONS = {"val_selection_cropped": "val", "test_depth_completion_anonymous": "test"}


def load(name: str, scan: Path, truth: Path | None) -> Example:
    measured = read_depth(scan, UNITS_A_METRE)
    return Example(
        name, read_depth(truth, UNITS_A_METRE) if truth else np.zeros_like(measured), measured, focal_px=KITTI_FOCAL_PX
    )


def find(root: Path) -> Splits:
    splits: Splits = {}
    for above in ("", "*/", "*/*/", "*/*/*/"):
        for folder in visible(root, f"{above}velodyne_raw"):
            split = SELECTIONS.get(folder.parent.name, "") if above else ""
            truths = folder.with_name("groundtruth_depth")
            for scan in visible(folder, "*.png"):
                truth = truths / scan.name.replace("velodyne_raw", "groundtruth_depth") if truths.is_dir() else None
                splits.setdefault(split, []).append(partial(load, scan.stem, scan, truth))
    # The benchmark validates on its selection, so that wins over the whole val drives.
    taken = set(splits)
    for above in ("", "*/", "*/*/"):
        for folder in visible(root, f"{above}*/proj_depth/velodyne_raw/image_0*"):
            drive = folder.parents[2]
            split = drive.parent.name if above and drive.parent.name in ("train", "val") else ""
            annotated = Path("data_depth_annotated".join(str(drive.resolve()).rsplit("data_depth_velodyne", 1)))
            truths = next((base for base in (drive, annotated) if (base / "proj_depth/groundtruth").is_dir()), drive)
            for scan in visible(folder, "*.png") if split not in taken else ():
                truth = truths / "proj_depth/groundtruth" / folder.name / scan.name
                splits.setdefault(split, []).append(
                    partial(load, f"{drive.name}_{scan.stem}_{folder.name}", scan, truth)
                )
    return splits


def submission_png(dense_m: Array) -> bytes:
    """As the test server wants it: 16 bits, with no pixel left at 0."""
    units = np.clip(np.rint(np.nan_to_num(dense_m) * UNITS_A_METRE), 1, 65535).astype(np.uint16)
    return cv2.imencode(".png", units)[1].tobytes()
