"""Working out which of a bag's topics are the inputs."""

import logging
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.names import CAMERA_ROLE, COLOR_ROLE, NONE, camera_roles, color_roles, listed
from depth_completion_ros.pipeline.messages.encoding import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, POINT_CLOUD
from depth_completion_ros.pipeline.messages.headers import frame_of
from depth_completion_ros.pipeline.messages.images import DEPTH_TYPES, encoding_of
from depth_completion_ros.pipeline.topics import TRANSPORTS, camera_info_beside, names_rectified, raw_topic
from depth_completion_ros.recordings.bags.advice import IMAGE_REMEDIES, INPUT_REMEDIES, unread_topics
from depth_completion_ros.recordings.bags.reading import Bag
from depth_completion_ros.recordings.bags.tf_topics import is_within, other_robots

IMAGE_TYPES = (IMAGE, COMPRESSED_IMAGE)
ROLE_TYPES = {
    "points": (POINT_CLOUD,),
    "camera_info": (CAMERA_INFO,),
    "depth": IMAGE_TYPES,
    "color": IMAGE_TYPES,
    "depth_camera_info": (CAMERA_INFO,),
    "color_camera_info": (CAMERA_INFO,),
}
# 16-bit images that LiDAR and camera drivers publish beside the real thing.
NOT_DEPTH = ("range_image", "signal", "noise", "intensity", "reflec", "nearir", "infra", "/ir/", "confidence")
COLOUR_WORDS = re.compile("colou?r|rgb(?!d)|mono|gr[ae]y|left|right|thermal")
RECORDED_IMAGE = re.compile(
    r"(.*)/(?:sparse|contour|uncertainty)/image|(.*/(?:den|siunet(?:/[^/]+)?))/(?:depth|likely|preview)/image"
)
BESIDE_CAMERAS = ("scan/points", "scan/image", "input/points")

log = logging.getLogger(__name__)


def option(role: str) -> str:
    return "--" + role.replace("_", "-")


def recorded_cameras(bag: Bag) -> list[str]:
    """What the recorded images of a completion node lie under: its name, or with several cameras each one's."""
    return sorted({match[1] or match[2] or "" for topic in bag.topics if (match := RECORDED_IMAGE.fullmatch(topic))})


def sensor_topics(bag: Bag, kinds: Sequence[str]) -> list[str]:
    cameras = [camera for camera in recorded_cameras(bag) if camera]
    # The 360-degree cloud and the echoed input lie beside a node's several cameras.
    beside = {f"{camera.rpartition('/')[0]}/{topic}" for camera in cameras for topic in BESIDE_CAMERAS}
    ours = (*(f"{camera}/" for camera in cameras), *beside)
    fitting = {name for name, topic in bag.topics.items() if topic.type in kinds and not name.startswith(ours)}
    return sorted(fitting - bag.not_inputs)


def one_transport_each(topics: list[str]) -> list[str]:
    """The raw image wins over its compressed copies, and a lossless copy over the rest."""
    best = (
        next(copy for copy in (raw, *(f"{raw}/{transport}" for transport in TRANSPORTS)) if copy in topics)
        for raw in map(raw_topic, topics)
    )
    return list(dict.fromkeys(best))


def named_content(topic: str) -> str:
    """'depth', 'colour' or nothing. The last part that tells counts, as in /depth_camera/color/image_raw."""
    for part in reversed(raw_topic(topic).lower().split("/")):
        if "depth" in part or COLOUR_WORDS.search(part):
            return "depth" if "depth" in part else "colour"
    return ""


def image_topics(bag: Bag) -> tuple[list[str], list[str]]:
    """Those that hold depth, and those that hold colour images."""
    firsts = {topic: bag.first(topic) for topic in one_transport_each(sensor_topics(bag, IMAGE_TYPES))}
    encodings = {topic: encoding_of(message) for topic, message in firsts.items() if message is not None}
    deep = [topic for topic in encodings if encodings[topic] in DEPTH_TYPES or topic.endswith("compressedDepth")]
    depths = [topic for topic in deep if not any(word in topic.lower() for word in NOT_DEPTH)]
    grey = []
    # Only its name tells a 16-bit grey image from depth, and only beside a topic that is named as depth.
    if "depth" in map(named_content, depths):
        kinds = {("mono16", ""), ("mono16", "colour"), ("16UC1", "colour")}
        grey = [topic for topic in depths if (encodings[topic], named_content(topic)) in kinds]
    colours = [topic for topic in encodings if topic in grey or topic not in deep]
    return [topic for topic in depths if topic not in grey], colours


def of_same_robot(bag: Bag, main: str, topics: list[str]) -> list[str]:
    others = other_robots(bag, main)
    return [topic for topic in topics if not any(is_within(topic, namespace) for namespace in others)]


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
        if advice := [line for line in unread_topics(bag, INPUT_REMEDIES) if line.startswith(f"{name} ")]:
            raise BadInputError(f"{option(role)} {advice[0]}")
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


def frames_from_images(bag: Bag, topics: Iterable[str]) -> dict[str, str]:
    """For each CameraInfo topic that has no frame, that of the images beside it, if they agree."""
    found = {}
    for topic in topics:
        if topic in bag.topics and bag.topics[topic].type == CAMERA_INFO and frame_on(bag, topic) == "":
            beside = [image for image in sensor_topics(bag, IMAGE_TYPES) if camera_info_beside(image) == topic]
            if len(frames := {frame for image in beside if (frame := frame_on(bag, image))}) == 1:
                found[topic] = frames.pop()
    return found


def main_input(bag: Bag, asked: Mapping[str, str], prefer: str) -> tuple[str, str]:
    given = [(role, asked[role]) for role in ("points", "depth") if role in asked]
    if len(given) == 2:
        raise BadInputError("Give --points or --depth, not both.")
    if given:
        return given[0]
    found = [("points", topic) for topic in sensor_topics(bag, [POINT_CLOUD])]
    found += [("depth", topic) for topic in image_topics(bag)[0]]
    if CAMERA_ROLE in asked or COLOR_ROLE in asked:
        prefer = "points" if CAMERA_ROLE in asked else prefer or "depth"
    found = [choice for choice in found if choice[0] == prefer] or found
    if found:
        return only(found, "inputs")
    if advice := unread_topics(bag, INPUT_REMEDIES):
        raise BadInputError("\n".join(["The bag has no PointCloud2 and no depth image from a sensor.", *advice[:10]]))
    names = ", ".join(f"{name} ({topic.type})" for name, topic in sorted(bag.topics.items())[:30])
    raise BadInputError(f"The bag has no PointCloud2 and no depth image from a sensor. It has: {names}.")


def names_grey(topic: str) -> bool:
    return any(word in topic.lower() for word in (*NOT_DEPTH, "mono", "gray"))


def colour_for(bag: Bag, depth: str) -> str:
    """A colour image that the depth is registered to, or can be."""
    colours, frame = of_same_robot(bag, depth, image_topics(bag)[1]), frame_on(bag, depth)
    calibrated = [topic for topic in colours if info_for(bag, topic) in bag.topics]
    usable = [topic for topic in colours if topic in calibrated or frame_on(bag, topic) == frame]
    in_colour = [topic for topic in usable if not names_grey(topic)] or usable
    best = [topic for topic in in_colour if frame_on(bag, topic) == frame] or in_colour
    if colours and not best:
        log.warning("Working from depth alone: none of %s shares its frame or has a CameraInfo.", ", ".join(colours))
    shared = [len(set(PurePosixPath(topic).parents) & set(PurePosixPath(depth).parents)) for topic in best]
    nearest = [("color", topic) for topic, length in zip(best, shared, strict=True) if length == max(shared)]
    return at_most_one(nearest, "colour images")


def colour_beside(bag: Bag, info_topic: str, colours: list[str], raw: bool) -> str:
    """A camera's best colour image. Any will do, because a LiDAR's depth does not depend on it."""

    def faults(topic: str) -> tuple[bool, ...]:
        is_grey = names_grey(topic) or encoding_of(bag.first(topic)).startswith("mono")
        return is_grey, names_rectified(topic) == raw

    return min((topic for topic in colours if info_for(bag, topic) == info_topic), key=faults, default=NONE)


def lidar_cameras(bag: Bag, main: str, asked: Mapping[str, str], raw: bool) -> dict[str, str]:
    """The CameraInfos and their colour images, by role. Either is found from the other."""
    infos, colours = (
        [one if one == NONE else checked(bag, role, one, ROLE_TYPES[role]) for one in listed(asked.get(role, ""))]
        for role in (CAMERA_ROLE, COLOR_ROLE)
    )
    if NONE in infos and len(infos) > 1:
        raise BadInputError("--camera-info none asks for the virtual camera alone. Leave it out, or the others.")
    if not infos and colours and all(info_for(bag, topic) in bag.topics for topic in set(colours) - {NONE}):
        infos = [info_for(bag, topic) for topic in colours if topic != NONE]
    if not infos:
        found = [(CAMERA_ROLE, topic) for topic in of_same_robot(bag, main, sensor_topics(bag, [CAMERA_INFO]))]
        infos = [at_most_one(found, "cameras")]
    cameras = {} if infos == [NONE] else camera_roles(infos)
    if cameras and not colours:
        available = image_topics(bag)[1]
        colours = [colour_beside(bag, info, available, raw) for info in infos]
    return cameras | color_roles(cameras, colours)


def discover(bag: Bag, asked: Mapping[str, str], prefer: str = "", raw: bool = False) -> dict[str, str]:
    """Topics by role. `asked` holds the user's choices, in which 'none' turns an optional input off.

    `raw` prefers a LiDAR's colour images that are not rectified.
    """
    role, main = main_input(bag, asked, prefer)
    main = checked(bag, role, main, ROLE_TYPES[role])
    topics, has_colour_choice = {role: main}, COLOR_ROLE in asked
    if role == "points":
        topics |= lidar_cameras(bag, main, asked, raw)
        asked = {name: topic for name, topic in asked.items() if name not in (CAMERA_ROLE, COLOR_ROLE)}
    else:
        if len(listed(asked.get(COLOR_ROLE, ""))) > 1:
            raise BadInputError(f"--color is given twice, as {asked[COLOR_ROLE]}. A depth camera takes one.")
        asked = {
            name: topic if topic == NONE else checked(bag, name, topic, ROLE_TYPES[name])
            for name, topic in asked.items()
        }
        topics["color"] = asked.get("color") or colour_for(bag, main)
        if raw_topic(topics["color"]) == raw_topic(main):
            raise BadInputError(
                f"--color {topics['color']} is the depth itself. Name the camera's colour image, or none."
            )
        for image in ("depth", "color"):
            if topics[image] != NONE:
                topics[f"{image}_camera_info"] = asked.get(f"{image}_camera_info") or info_for(bag, topics[image])
    if unused := asked.keys() - topics.keys():
        raise BadInputError(
            f"{', '.join(map(option, sorted(unused)))} does not go with {option(role)} {main}. Leave it out."
        )
    if not has_colour_choice and not any(name.endswith(COLOR_ROLE) and topics[name] != NONE for name in topics):
        for advice in unread_topics(bag, IMAGE_REMEDIES):
            log.warning("No colour. %s", advice)
    return {role: topic for role, topic in topics.items() if topic != NONE or role == "depth_camera_info"}
