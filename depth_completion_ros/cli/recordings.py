"""BAG_FILE_OR_FOLDER, as a replay."""

import argparse
import logging
from pathlib import Path

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.names import CAMERA_ROLE, COLOR_ROLE, NONE
from depth_completion_ros.cli.options import FIELDS, from_file, given, open_replay, user_path
from depth_completion_ros.recordings.bags.discovery import ROLE_TYPES, option
from depth_completion_ros.recordings.bags.reading import Bag, is_bag
from depth_completion_ros.recordings.bags.replay import Replay
from depth_completion_ros.recordings.loose_files.file_bag import CameraOptions, FileBag
from depth_completion_ros.settings import CompletionSettings, LidarSettings, RgbdSettings, make_settings

FILE_OPTIONS = ("calibration", "camera_pose", "kitti_camera")

log = logging.getLogger(__name__)


def add_file_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("files", "For .pcd, .ply, .bin, .npy and 16-bit .png files. Also see --color.")
    group.add_argument(
        "--calibration", type=user_path, metavar="FILE", help="KITTI's text or its folder, or ROS's camera YAML."
    )
    group.add_argument(
        "--camera-pose", metavar="'X Y Z QX QY QZ QW'", help="The camera's optical frame in the LiDAR's, for a YAML."
    )
    group.add_argument(
        "--kitti-camera", type=int, choices=range(10), metavar="N", help="(default: 2, the left colour one)"
    )


def refuse(options: argparse.Namespace, names: list[str] | tuple[str, ...], what_for: str) -> None:
    if misplaced := given(options, names):
        raise BadInputError(f"{', '.join(map(option, misplaced))} is for {what_for}. Leave it out.")


def open_recording(path: Path, options: argparse.Namespace) -> Bag:
    """To be entered."""
    if is_bag(path):
        refuse(options, FILE_OPTIONS, "loose files, and a bag has its CameraInfo and TF")
        return Bag(path)
    colors = [color for color in options.color or () if color != NONE]
    if len(colors) > 1:
        raise BadInputError("--color is given twice. Files have one camera: run once for each.")
    camera = CameraOptions(
        user_path(colors[0]) if colors else None,
        options.calibration,
        options.camera_pose,
        **given(options, ["kitti_camera"]),
    )
    files = FileBag(path, camera)
    refuse(options, [*(role for role in ROLE_TYPES if role != COLOR_ROLE), "tf_namespace", "truth"], "a bag's topics")
    return files


def file_settings(files: FileBag, options: argparse.Namespace) -> LidarSettings | RgbdSettings:
    values = given(options, FIELDS)
    if "points" in files.roles:
        camera = {"use_camera_info": CAMERA_ROLE in files.roles}
        return make_settings(LidarSettings, from_file(options, "siunet") | values | camera)
    if not files.holds_projected_scans:
        values = from_file(options, "den") | values
    elif files.holds_whole_numbers and "depth_unit_m" not in values:
        raise BadInputError(
            f"{files.path} holds a LiDAR's returns, and such images have no usual unit. Add --depth-unit-m: "
            "0.00390625 for KITTI's 1/256 m, or 0.001 for millimetres."
        )
    else:
        shared = {
            name: value
            for name, value in from_file(options, "siunet").items()
            if name in CompletionSettings.model_fields
        }
        values = CompletionSettings().model_dump() | shared | values
    return make_settings(RgbdSettings, values | {"use_color": COLOR_ROLE in files.roles})


def replay_of(recording: Bag, options: argparse.Namespace, model: str | None) -> Replay:
    if not isinstance(recording, FileBag):
        return open_replay(recording, options, model)
    settings = file_settings(recording, options)
    sensor = "LiDAR" if recording.holds_projected_scans else settings.sensor
    count = len(recording.frame_names)
    log.info("Reading %d file%s of a %s from %s.", count, "s" * (count != 1), sensor, recording.path)
    return Replay(recording, recording.roles, settings, options.start, options.duration, sensor=sensor)
