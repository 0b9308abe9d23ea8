"""A bag or loose files as a replay, for every command that reads one."""

import argparse
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.names import CAMERA_ROLE, COLOR_ROLE, NONE, Sensor
from depth_completion_ros.cli.options import (
    FIELDS,
    add_bag_options,
    bag_replay,
    from_file,
    given,
    naming_options,
    user_path,
)
from depth_completion_ros.completer import Completer
from depth_completion_ros.recordings.bags.discovery import ROLE_TYPES, option
from depth_completion_ros.recordings.bags.reading import Bag, is_bag
from depth_completion_ros.recordings.bags.replay import Replay
from depth_completion_ros.recordings.loose_files.file_bag import FileBag, FileOptions
from depth_completion_ros.recordings.loose_files.posed_file_bag import PosedFileBag
from depth_completion_ros.runtime.catalogue import sensor_of_shipped
from depth_completion_ros.settings import CompletionSettings, LidarSettings, ModelSettings, RgbdSettings, make_settings

FILE_OPTIONS = (
    "calibration",
    "calibration_camera",
    "camera_pose",
    "kitti_camera",
    "poses",
    "bin_fields",
    "color_in_order",
)
FOR_PROJECTED_SCANS = ModelSettings.model_fields.keys() - {"memory_s"} | {"depth_encoding", "depth_unit_m"}
FOR_A_CALIBRATION = {"image_geometry", "camera_axes", "baseline_source", "check_principal_point"}

log = logging.getLogger(__name__)


def bin_fields(text: str) -> tuple[str, ...]:
    names = tuple(text.lower().replace(",", " ").split())
    if any(names.count(axis) != 1 for axis in "xyz"):
        raise argparse.ArgumentTypeError(f"'{text}' must name each column, as in 'x y z intensity _ _'")
    return names


def add_recording_options(parser: argparse.ArgumentParser, without: Iterable[str] = ()) -> None:
    group = parser.add_argument_group("files", "For clouds and depth images in loose files. Also see --color.")
    group.add_argument(
        "--calibration",
        type=user_path,
        metavar="FILE",
        help="From ROS, Kalibr, OpenCV, KITTI and others, or a 3x3 matrix.",
    )
    group.add_argument("--calibration-camera", metavar="NAME", help="Which, if the file has several: cam0.")
    group.add_argument(
        "--camera-pose", metavar="'X Y Z QX QY QZ QW'", help="The camera's optical frame in the LiDAR's."
    )
    group.add_argument(
        "--kitti-camera", type=int, choices=range(10), metavar="N", help="(default: 2, the left colour one)"
    )
    group.add_argument("--poses", type=user_path, metavar="FILE", help="The sensor's, in TUM's or KITTI's format.")
    group.add_argument(
        "--bin-fields", type=bin_fields, metavar="'X Y Z ...'", help="A .bin's float32 columns, with _ for one to skip."
    )
    group.add_argument(
        "--color-in-order", action="store_true", default=None, help="Pair colour images by order, whatever their names."
    )
    add_bag_options(parser, without)


def refuse(options: argparse.Namespace, names: list[str] | tuple[str, ...], what_for: str) -> None:
    if misplaced := given(options, names):
        raise BadInputError(f"{', '.join(map(option, misplaced))} is for {what_for}. Leave it out.")


@contextmanager
def open_recording(path: Path, options: argparse.Namespace, model: str | None) -> Iterator[Bag]:
    if is_bag(path):
        refuse(options, FILE_OPTIONS, "loose files, and a bag has its CameraInfo and TF")
    with naming_options(), Bag(path) if is_bag(path) else loose_files(path, options, model) as recording:
        yield recording


def loose_files(path: Path, options: argparse.Namespace, model: str | None) -> FileBag:
    colors = [color for color in options.color or () if color != NONE]
    if len(colors) > 1:
        raise BadInputError("--color is given twice. Files have one camera: run once for each.")
    if not colors:
        refuse(options, ["color_in_order"], "the colour images that --color names")
    if not options.calibration:
        refuse(options, ["calibration_camera"], "the file that --calibration names")
    file_options = FileOptions(
        colours=user_path(colors[0]) if colors else None,
        own_color=not options.color,
        as_lidar=sensor_of_shipped(model) == "LiDAR",
        **given(options, set(FILE_OPTIONS) - {"poses"}),
    )
    files = PosedFileBag(path, file_options, options.poses) if options.poses else FileBag(path, file_options)
    refuse(options, [*(role for role in ROLE_TYPES if role != COLOR_ROLE), "tf_namespace", "truth"], "a bag's topics")
    return files


def sensor_of(files: FileBag, options: argparse.Namespace, model: str | None) -> Sensor:
    """Coarse depth that was registered to a finer image lies in dots as a LiDAR's does, so there the model decides."""
    if not files.holds_projected_scans:
        return "LiDAR" if "points" in files.roles else "depth camera"
    for node in ("siunet", "den"):
        with suppress(BadInputError):  # the file may have a section for only one of the two
            model = model or from_file(options, node).get("model")
            break
    return Completer(model, "cpu").sensor if model else "LiDAR"


def file_settings(files: FileBag, options: argparse.Namespace, sensor: Sensor) -> LidarSettings | RgbdSettings:
    values = given(options, FIELDS)
    if "points" in files.roles:
        camera = {"use_camera_info": CAMERA_ROLE in files.roles}
        return make_settings(LidarSettings, from_file(options, "siunet") | values | camera)
    if "depth_unit_m" not in values and (unit_m := files.stated_unit_m()):
        log.info("%s gives the depth's scale: %g m a unit.", options.calibration, unit_m)
        values["depth_unit_m"] = unit_m
    if files.cloud_camera:
        unit = {"float_depth_unit_m": values.pop("cloud_unit_m")} if "cloud_unit_m" in values else {}
        values = from_file(options, "den") | {"check_principal_point": False} | unit | values
    elif sensor == "depth camera":
        values = from_file(options, "den") | values
    elif files.holds_whole_numbers and "depth_unit_m" not in values:
        raise BadInputError(
            f"{files.path} holds a LiDAR's returns, and such images have no usual unit. Add --depth-unit-m: "
            "0.00390625 for KITTI's 1/256 m, or 0.001 for millimetres. If it is a depth camera's, add --model rgbd."
        )
    else:
        acting = FOR_PROJECTED_SCANS | (FOR_A_CALIBRATION if options.calibration else set())
        acting |= set() if files.holds_whole_numbers else {"float_depth_unit_m"}
        for name in sorted(values.keys() & RgbdSettings.model_fields.keys() - acting - {"smoothing"}):
            log.warning("%s has no effect on an image of a LiDAR's returns.", name)
        shared = {
            name: value
            for name, value in from_file(options, "siunet").items()
            if name in CompletionSettings.model_fields
        }
        values = CompletionSettings().model_dump() | shared | values
    return make_settings(RgbdSettings, values | {"use_color": COLOR_ROLE in files.roles})


def replay_of(recording: Bag, options: argparse.Namespace, model: str | None) -> Replay:
    if not isinstance(recording, FileBag):
        return bag_replay(recording, options, model)
    settings = file_settings(recording, options, sensor := sensor_of(recording, options, model))
    # A frame whose colour image is missing must not get its neighbour's.
    if COLOR_ROLE in recording.roles and options.sync_tolerance_s is None:
        tolerance_s = min(settings.sync_tolerance_s, recording.period_s / 2)
        settings = settings.model_copy(update={"sync_tolerance_s": tolerance_s})
    count = len(recording.frame_names)
    log.info("Reading %d file%s of a %s from %s.", count, "s" * (count != 1), sensor, recording.path)
    if isinstance(recording, PosedFileBag):
        recording.offer_poses(settings, options.start, options.duration)
    return Replay(recording, recording.roles, settings, options.start, options.duration, sensor=sensor)


@contextmanager
def open_replay(path: Path, options: argparse.Namespace) -> Iterator[Replay]:
    with open_recording(path, options, options.model) as recording:
        yield replay_of(recording, options, options.model)
