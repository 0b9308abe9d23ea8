"""Working out which of a bag's topics are the inputs."""

import logging
import shlex
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from depth_completion_ros.bags.reading import Bag
from depth_completion_ros.errors import BadInputError
from depth_completion_ros.messages.encoding import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, POINT_CLOUD
from depth_completion_ros.messages.headers import frame_of
from depth_completion_ros.messages.images import DEPTH_TYPES, is_compressed
from depth_completion_ros.pipeline.topics import camera_info_beside

IMAGES = (IMAGE, COMPRESSED_IMAGE)
ROLE_TYPES = {
    "points": (POINT_CLOUD,),
    "camera_info": (CAMERA_INFO,),
    "depth": IMAGES,
    "color": IMAGES,
    "depth_camera_info": (CAMERA_INFO,),
    "color_camera_info": (CAMERA_INFO,),
}
NONE = "none"
# 16-bit images that LiDAR and camera drivers publish beside the real thing.
NOT_DEPTH = ("range_image", "signal", "noise", "intensity", "reflec", "nearir", "infra", "/ir/", "confidence")

log = logging.getLogger(__name__)


def option(role: str) -> str:
    return "--" + role.replace("_", "-")


def recorded_nodes(bag: Bag) -> list[str]:
    """The names of the completion nodes whose outputs the bag holds."""
    marks = ("/sparse/image", "/contour/image", "/uncertainty/image")
    named = ("/siunet/depth/image", "/den/depth/image")
    return sorted({topic.rsplit("/", 2)[0] for topic in bag.topics if topic.endswith((*marks, *named))})


def sensor_topics(bag: Bag, kinds: Sequence[str]) -> list[str]:
    ours = tuple(f"{node}/" for node in recorded_nodes(bag) if node)
    fitting = {name for name, topic in bag.topics.items() if topic.type in kinds and not name.startswith(ours)}
    return sorted(fitting - bag.not_inputs)


def one_transport_each(topics: list[str]) -> list[str]:
    """The raw image wins over its compressed copies, and compressedDepth over compressed."""
    return [
        topic
        for topic in topics
        if topic.rpartition("/")[0] not in topics and not (topic.endswith("/compressed") and f"{topic}Depth" in topics)
    ]


def image_topics(bag: Bag) -> tuple[list[str], list[str]]:
    """Those that hold depth, and those that hold pictures."""
    depths, pictures = [], []
    for topic in one_transport_each(sensor_topics(bag, IMAGES)):
        if (message := bag.first(topic)) is None:
            continue
        encoding = message.format.partition(";")[0] if is_compressed(message) else message.encoding
        if encoding not in DEPTH_TYPES and not topic.endswith("compressedDepth"):
            pictures.append(topic)
        elif not any(word in topic.lower() for word in NOT_DEPTH):
            depths.append(topic)
    return depths, pictures


def only(choices: Sequence[tuple[str, str]], what: str) -> tuple[str, str]:
    """The one (role, topic); or an error that gives the option for each."""
    if len(choices) > 1:
        options = "".join(f"\n  {option(role)} {shlex.quote(topic)}" for role, topic in choices)
        raise BadInputError(f"The bag has several {what}. Add one of:{options}")
    return choices[0]


def at_most_one(choices: list[tuple[str, str]], what: str) -> str:
    """The topic of an optional input, which the user may also turn off."""
    if len(choices) > 1:
        choices = [*choices, (choices[0][0], NONE)]
    return only(choices, what)[1] if choices else NONE


def checked(bag: Bag, role: str, topic: str, kinds: Sequence[str]) -> str:
    name = next((name for name in (topic, f"/{topic}", topic.lstrip("/")) if name in bag.topics), None)
    if name is None or bag.topics[name].type not in kinds:
        fitting = [name for name, found in bag.topics.items() if found.type in kinds]
        raise BadInputError(
            f"{option(role)} {topic}: the bag has no such {kinds[0].rpartition('/')[2]} topic. "
            f"It has: {', '.join(fitting) or 'none'}."
        )
    return name


def info_for(bag: Bag, image_topic: str) -> str:
    """The CameraInfo beside it; else the only one under its grandparent, where librealsense keeps it."""
    beside = camera_info_beside(image_topic)
    device = beside.rsplit("/", 2)[0]
    nearby = [topic for topic in sensor_topics(bag, [CAMERA_INFO]) if topic == f"{device}/info/camera_info"]
    return beside if beside in bag.topics or not nearby else nearby[0]


def frame_on(bag: Bag, topic: str) -> str | None:
    return None if (message := bag.first(topic)) is None else frame_of(message)


def main_input(bag: Bag, asked: Mapping[str, str], prefer: str) -> tuple[str, str]:
    given = [(role, asked[role]) for role in ("points", "depth") if role in asked]
    if len(given) == 2:
        raise BadInputError("Give --points or --depth, not both.")
    if given:
        return given[0]
    found = [("points", topic) for topic in sensor_topics(bag, [POINT_CLOUD])]
    found += [("depth", topic) for topic in image_topics(bag)[0]]
    if "camera_info" in asked or "color" in asked:
        prefer = "points" if "camera_info" in asked else "depth"
    found = [choice for choice in found if choice[0] == prefer] or found
    if found:
        return only(found, "inputs")
    if any("livox" in topic.type and topic.type.endswith("CustomMsg") for topic in bag.topics.values()):
        raise BadInputError("The bag has only Livox CustomMsg points. Set the driver's xfer_format to 0 (PointCloud2).")
    listed = ", ".join(f"{name} ({topic.type})" for name, topic in sorted(bag.topics.items())[:30])
    raise BadInputError(f"The bag has no PointCloud2 and no depth image from a sensor. It has: {listed}.")


def colour_for(bag: Bag, depth: str) -> str:
    """A picture that the depth is registered to, or can be."""
    pictures, frame = image_topics(bag)[1], frame_on(bag, depth)
    calibrated = [topic for topic in pictures if info_for(bag, topic) in bag.topics]
    usable = [topic for topic in pictures if topic in calibrated or frame_on(bag, topic) == frame]
    in_colour = [
        topic for topic in usable if not any(word in topic.lower() for word in (*NOT_DEPTH, "mono", "gray"))
    ] or usable
    best = [topic for topic in in_colour if frame_on(bag, topic) == frame] or in_colour
    if pictures and not best:
        log.warning("Working from depth alone: none of %s shares its frame or has a CameraInfo.", ", ".join(pictures))
    shared = [len(set(PurePosixPath(topic).parents) & set(PurePosixPath(depth).parents)) for topic in best]
    nearest = [("color", topic) for topic, length in zip(best, shared, strict=True) if length == max(shared)]
    return at_most_one(nearest, "colour images")


def discover(bag: Bag, asked: Mapping[str, str], prefer: str = "") -> dict[str, str]:
    """Topics by role. `asked` holds the user's choices, in which 'none' turns an optional input off."""
    asked = {
        role: topic if topic == NONE else checked(bag, role, topic, ROLE_TYPES[role]) for role, topic in asked.items()
    }
    role, main = main_input(bag, asked, prefer)
    topics = {role: checked(bag, role, main, ROLE_TYPES[role])}
    if role == "points":
        cameras = [("camera_info", topic) for topic in sensor_topics(bag, [CAMERA_INFO])]
        topics["camera_info"] = asked.get("camera_info") or at_most_one(cameras, "cameras")
    else:
        topics["color"] = asked.get("color") or colour_for(bag, main)
        for image in ("depth", "color"):
            if topics[image] != NONE:
                topics[f"{image}_camera_info"] = asked.get(f"{image}_camera_info") or info_for(bag, topics[image])
    if unused := asked.keys() - topics.keys():
        raise BadInputError(
            f"{', '.join(map(option, sorted(unused)))} does not go with {option(role)} {main}. Leave it out."
        )
    return {role: topic for role, topic in topics.items() if topic != NONE or role == "depth_camera_info"}
