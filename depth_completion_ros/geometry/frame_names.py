"""What a frame's name says of it, by REP 103, REP 105 and the habits of drivers. A hint, never proof."""

import re

# camera_init is the map frame of LOAM and its descendants.
WORLD = re.compile(r"(^|[/_])(map|odom|odometry|world|earth|utm|enu|camera_init)($|[_\d])")
ODOMETRY = re.compile(r"(^|[/_])odom")
VEHICLE = re.compile(r"(^|[/_])(base_link|base_footprint|base|body|vehicle|chassis|ego)$")
LIDAR = re.compile(r"lidar|laser|velo|ouster|(^|[/_])os\d?(_|$)|livox|hesai|pandar|luminar|robosense|vlp|vls|hdl")


def names_world(frame: str) -> bool:
    return bool(WORLD.search(frame.lower()))


def names_odometry(frame: str) -> bool:
    return bool(ODOMETRY.search(frame.lower()))


def names_lidar(frame: str) -> bool:
    return bool(LIDAR.search(frame.lower().rpartition("/")[2])) and not names_world(frame)


def names_vehicle(frame: str) -> bool:
    return bool(VEHICLE.search(frame.lower())) and not names_lidar(frame)


def names_optical(frame: str) -> bool:
    return "optical" in frame.lower()


def names_right_camera(frame: str) -> bool:
    """The last side counts: `right_stereo_left_optical` is the left camera of a pair that looks right."""
    return re.findall("left|right", frame.lower())[-1:] == ["right"]
