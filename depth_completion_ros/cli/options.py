"""The options that the commands on bags share, and what they come to."""

import argparse
import logging
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.names import CAMERA_ROLE, COLOR_ROLE, camera_of_role
from depth_completion_ros.cli.parameter_files import read_parameter_file
from depth_completion_ros.recordings.bags import realsense
from depth_completion_ros.recordings.bags.advice import poses_outside_tf
from depth_completion_ros.recordings.bags.discovery import ROLE_TYPES, discover, main_input, option
from depth_completion_ros.recordings.bags.reading import Bag
from depth_completion_ros.recordings.bags.replay import Replay
from depth_completion_ros.runtime.catalogue import sensor_of_shipped
from depth_completion_ros.settings import NODE_ONLY, CompletionSettings, LidarSettings, RgbdSettings, make_settings

FIELDS = {
    name: field
    for kind in (RgbdSettings, LidarSettings)
    for name, field in kind.model_fields.items()
    if name not in NODE_ONLY
}
# What the pipeline says in a node's words, where a command has an option of another name.
OTHER_OPTIONS = {"use_color": "--color none", "no calibration file": "--calibration"}
REPEATED = {
    CAMERA_ROLE: "Repeat it for a LiDAR's several cameras.",
    COLOR_ROLE: "A colour image for each camera, in the same order. With files, a colour image or a folder of them.",
}

log = logging.getLogger(__name__)


def user_path(text: str) -> Path:
    return Path(text).expanduser()


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)


def natural(text: str) -> int:
    if int(text) < 0:
        raise argparse.ArgumentTypeError(f"{text} is negative")
    return int(text)


def add_settings(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    group = parser.add_argument_group("settings")
    for name in names:
        field = FIELDS[name]
        default = "none" if field.default == "" else field.default
        if RgbdSettings.model_fields.get(name, field).default != field.default:
            default = "by the input"
        choices = get_args(field.annotation) or None
        metavar = None if choices else "true|false" if field.annotation is bool else "VALUE"
        group.add_argument(
            option(name), choices=choices, metavar=metavar, help=f"{field.description} (default: {default})"
        )


def add_bag_options(parser: argparse.ArgumentParser, without: Iterable[str] = ()) -> None:
    group = parser.add_argument_group(
        "inputs", "Needed only where the bag leaves a choice. 'none' turns a camera or colour off."
    )
    for role in ROLE_TYPES:
        if role in REPEATED:
            group.add_argument(option(role), metavar="TOPIC", action="append", help=REPEATED[role])
        else:
            group.add_argument(option(role), metavar="TOPIC")
    group.add_argument("--start", type=float, default=0.0, metavar="SECONDS", help="Skip this much of the bag.")
    group.add_argument("--duration", type=float, default=math.inf, metavar="SECONDS", help="Stop after this much.")
    group.add_argument(
        "--params-file", type=user_path, metavar="FILE", help="The node's YAML parameters; options win over it."
    )
    group.add_argument("--params-node", metavar="NAME", help="Whose they are, if it has several: /front/siunet.")
    group.add_argument("--tf-namespace", metavar="NAME", help="Read only NAME/tf and NAME/tf_static.")
    add_settings(parser, [name for name in FIELDS if name not in without])


def with_options(text: str) -> str:
    """The pipeline names settings, as a node has them."""
    names = dict.fromkeys(word for word in re.findall(r"(?<![\w/-])[a-z]+_\w+", text) if word in FIELDS)
    options = [*map(option, names), *(other for words, other in OTHER_OPTIONS.items() if words in text)]
    options = [one for one in options if one not in text]
    return f"{text} (Option{'s' * (len(options) > 1)}: {', '.join(options)})" if options else text


@contextmanager
def naming_options() -> Iterator[None]:
    """In the log and in errors."""
    make_plain_record = logging.getLogRecordFactory()

    def make_record(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make_plain_record(*arguments, **keywords)
        record.msg, record.args = with_options(record.getMessage()), ()
        return record

    logging.setLogRecordFactory(make_record)
    try:
        yield
    except BadInputError as error:
        raise BadInputError(with_options(str(error))) from error
    finally:
        logging.setLogRecordFactory(make_plain_record)


def given(options: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def from_file(options: argparse.Namespace, node_name: str) -> dict[str, Any]:
    if options.params_node and not options.params_file:
        raise BadInputError("--params-node chooses from a parameter file. Add --params-file, or leave it out.")
    return read_parameter_file(options.params_file, node_name, options.params_node) if options.params_file else {}


def completion_settings(options: argparse.Namespace, default_model: str) -> CompletionSettings:
    """For input that is already an image, to which only the model's own settings apply."""
    names = CompletionSettings.model_fields
    window = ["start"] * bool(options.start) + ["duration"] * math.isfinite(options.duration)
    if misplaced := given(options, [*ROLE_TYPES, "tf_namespace", *window, *(FIELDS.keys() - names.keys())]):
        raise BadInputError(f"{', '.join(map(option, misplaced))} is for a bag of sensor messages. Leave it out.")
    values = from_file(options, "den" if default_model == "rgbd" else "siunet")
    kept = {name: value for name, value in values.items() if name in names}
    return make_settings(CompletionSettings, {"model": default_model, **kept, **given(options, names)})


def bag_replay(bag: Bag, options: argparse.Namespace, model: str | None) -> Replay:
    """`model` breaks the tie in a bag that has both a cloud and a depth image."""
    asked = given(options, ROLE_TYPES)
    prefer = {"LiDAR": "points", "depth camera": "depth", None: ""}[sensor_of_shipped(model)]
    if CAMERA_ROLE in asked:
        asked[CAMERA_ROLE] = ",".join(dict.fromkeys(asked[CAMERA_ROLE]))
    if COLOR_ROLE in asked:
        asked[COLOR_ROLE] = ",".join(asked[COLOR_ROLE])
    from_files = from_file(options, "siunet" if main_input(bag, asked, prefer)[0] == "points" else "den")
    if from_files.get("use_color") is False:
        asked.setdefault("color", "none")
    if from_files.get("camera_info_topics") and from_files.get("use_camera_info"):
        asked.setdefault(CAMERA_ROLE, from_files["camera_info_topics"])
    if from_files.get("color_topics") and options.camera_info is None:
        asked.setdefault(COLOR_ROLE, from_files["color_topics"])
    values = from_files | given(options, FIELDS)
    topics = discover(bag, asked, prefer, raw=values.get("image_geometry") == "raw")
    settings: LidarSettings | RgbdSettings
    if "points" in topics:
        cameras = ",".join(topic for role, topic in topics.items() if camera_of_role(role) is not None)
        settings = make_settings(
            LidarSettings, values | {"use_camera_info": bool(cameras), "camera_info_topics": cameras}
        )
    else:
        recorded = realsense.recorded_settings(bag, topics["depth"])
        settings = make_settings(RgbdSettings, recorded | values | {"use_color": "color" in topics})
    log.info("Reading %s.", ", ".join(f"{role} from {topic}" for role, topic in topics.items() if topic in bag.topics))
    if advice := poses_outside_tf(bag, settings.fixed_frame):
        log.warning("%s", advice)
    return Replay(bag, topics, settings, options.start, options.duration, options.tf_namespace)
