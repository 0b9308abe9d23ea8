"""The launch arguments of each node, and the check of their names."""

import difflib
import json
from collections.abc import Iterable

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.names import CONFIG

# Written from the settings classes, which need pydantic.
SETTINGS_FILE = CONFIG / "launch_settings.json"
TOPICS = {
    "siunet": {
        "points": "The PointCloud2 topic; 'points' if left out.",
        "camera_info": "The CameraInfo of a camera to render into, or several with commas; a virtual one if left out.",
        "color": "Each camera's colour image, raw or ending in /compressed, to colour the clouds and the preview.",
    },
    "den": {
        "depth": "The depth image, raw or ending in /compressed or /compressedDepth; 'depth' if left out.",
        "color": "The colour image, raw or ending in /compressed; 'color' if left out, 'none' for depth alone.",
        "depth_camera_info": "The depth's CameraInfo, if it is not beside the image.",
        "color_camera_info": "The colour's CameraInfo, if it is not beside the image.",
    },
}
LAUNCH_OPTIONS = {
    "params_file": "A YAML file of parameters.",
    "namespace": "The node's namespace.",
    "use_sim_time": "true or false; true by itself when a bag is played.",
    "bag": "A bag to play in a loop.",
    "rviz": "true opens RViz on the outputs.",
}
# The parameter that takes the settings to the node, as JSON. Under their own names they could lose to a parameter
# file: where two sources give one parameter values of different types, rcl keeps both, and the type decides.
SETTINGS_PARAMETER = "launch_arguments"
READ_BY_LAUNCH = ("launch-prefix", "launch-prefix-filter", "sigterm_timeout", "sigkill_timeout", "emulate_tty")


def settings_of(node: str) -> dict[str, str]:
    return json.loads(SETTINGS_FILE.read_text())[node]


def arguments_of(node: str) -> dict[str, str]:
    """The description of each argument, by name."""
    return TOPICS[node] | LAUNCH_OPTIONS | settings_of(node)


def unknown_names(node: str, names: Iterable[str]) -> list[str]:
    """Those that nothing reads. A near miss raises, because the node would run with a value that was not meant."""
    known = arguments_of(node)
    unknown = [name for name in names if name not in known and name not in READ_BY_LAUNCH]
    for name in unknown:
        if meant := difflib.get_close_matches(name.lower(), known, 1, 0.8):
            raise BadInputError(f"{node}.launch.py has no argument '{name}'. Did you mean '{meant[0]}'?")
    return unknown
