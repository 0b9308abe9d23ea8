"""What the usual tools and people's own scripts call each part of a calibration, and which camera it belongs to."""

import re
import shlex
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.recordings.loose_files.entries import Entry, flat

OPENCV_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4", "taux", "tauy")
PINHOLE = ("fx", "fy", "cx", "cy")
CAM, VELO = "cam(era)?", "(lidar|velo(dyne)?)"
# Every format: each part of a calibration, and its names without case, underscores and spaces.
NAMES = {
    "camera_matrix": r"cameramat(rix)?|(camera)?intrinsics?(matrix)?|(cam)?k|mtx",
    "distortion_coefficients": r"(camera|lens)?dist(ortion)?(coef\w*|param\w*)?|coeffs|coefficients|d|kc",
    "distortion_model": r"dist(ortion)?(model|type)|(lens)?model",
    "camera_model": r"camera(model|type)|modeltype|projectiontype",
    "fisheye_model": r"(is|use)?fisheye(model)?",
    "rectification_matrix": r"rectification(matrix)?",
    "r": "r",
    "projection_matrix": r"projection(matrix)?|p",
    "image_width": r"(image|img)?(width|w)",
    "image_height": r"(image|img)?(height|h)",
    "fx": r"f[xu]|flx|focal(length)?x",
    "fy": r"f[yv]|fly|focal(length)?y",
    "cx": r"c[xu]|ppx|u0|(principalpoint|center)x",
    "cy": r"c[yv]|ppy|v0|(principalpoint|center)y",
    "skew": "skew",
    **{term: term for term in OPENCV_TERMS},
    "image_size": r"(image|img)?(size|shape)|resolution",
    "focal_length": r"focal(lengths?)?",
    "principal_point": r"principalpoint",
    "radial": r"radial(distortion)?(coef\w*)?",
    "tangential": r"tangential(distortion)?(coef\w*)?",
    "lidar_from_camera": rf"t{VELO}{CAM}|{VELO}from{CAM}|(tr?)?{CAM}(to|2){VELO}|cameraextrinsicmat",
    "camera_from_lidar": rf"t{CAM}{VELO}|{CAM}from{VELO}|(tr?)?{VELO}(to|2){CAM}",
    "depth_scale": r"(png)?depth(map)?(scale|scalefactor|factor|shift|units?|unitm)|factordepth",
    "format_version": "formatversion",
}
# Lists that stand for several names.
PARTS = {
    "image_size": ("image_width", "image_height"),
    "focal_length": ("fx", "fy"),
    "principal_point": ("cx", "cy"),
    "radial": ("k1", "k2", "k3", "k4", "k5", "k6"),
    "tangential": ("p1", "p2"),
}
# The parts that show where a camera is described, and how many numbers they then have.
CAMERA_MARKS: dict[str | None, tuple[int, ...]] = {"camera_matrix": (4, 5, 6, 9, 16), "fx": (1,), "focal_length": (2,)}
# Headings that group one camera's parts. Any other heading is a camera's name, or is about something else.
GROUPS = re.compile(r"(camera|lens|intrinsics?|extrinsics?|distortion|projection|image|ros|param(eter)?s|results)+")
# A value under such a name changes the result, so it is never passed over.
LENS_WORDS = re.compile(
    r"(?!.*(undist|err|std|intrinsic))(dist(?!ance).*|.*(distort|radial|tangential|prism|coef).*)"
    r"|[kpsbd]\d|xi|beta|omega|cod[xy]|[xy]offset"
)
SCALE_WORDS = re.compile(r".*depth.*(scale|unit|factor|shift).*|factordepth|scale(factor)?|units?|unitscale")


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


@lru_cache(256)
def part_named(name: str) -> str | None:
    return next((part for part, pattern in NAMES.items() if re.fullmatch(pattern, plain(name))), None)


def part_of(entry: Entry) -> str | None:
    """With its heading first, as in `Camera.type` or `principal_point: {x: ...}`."""
    return part_named("".join(entry.path[-2:])) or part_named(entry.path[-1])


def section_of(entry: Entry) -> tuple[str, ...]:
    above = entry.path[: -2 if part_named("".join(entry.path[-2:])) and not part_named(entry.path[-1]) else -1]
    return tuple(name for name in above if not (GROUPS.fullmatch(plain(name)) or part_named(name)))


def is_within(section: Sequence[str], outer: Sequence[str]) -> bool:
    return section[: len(outer)] == outer


def own_entries(entries: Sequence[Entry], name: str | None) -> tuple[list[Entry], list[Entry]]:
    """Those of the one camera or of the named one, and those that are no camera's."""
    sections = [
        section_of(entry) for entry in entries if len(flat(entry.value)) in CAMERA_MARKS.get(part_of(entry), ())
    ]
    cameras = {".".join(section): section for section in sections}
    if name is not None and name not in cameras:
        raise BadInputError(f"It has no --calibration-camera {name}. It names: {', '.join(cameras)[:200] or 'none'}.")
    if name is None and len(cameras) > 1:
        options = "".join(f"\n  --calibration-camera {shlex.quote(camera)}" for camera in list(cameras)[:30])
        raise BadInputError(f"It has several cameras. Add that of the images:{options}")
    chosen = cameras[name] if name is not None else next(iter(cameras.values()), ())
    rivals = [section for section in cameras.values() if not is_within(chosen, section)]
    own = [entry for entry in entries if is_within(chosen, section_of(entry))]
    others = [entry for entry in entries if not is_within(chosen, section_of(entry))]
    return own, [entry for entry in others if not any(is_within(section_of(entry), rival) for rival in rivals)]


def spelt_out(part: str, values: list[Any]) -> Iterable[tuple[str, list[Any]]]:
    """Kalibr's camera matrix is four numbers. A lone focal length or size is in millimetres, or a mode's name."""
    names = PINHOLE if part == "camera_matrix" and len(values) == 4 else PARTS.get(part)
    if names is None:
        return [(part, values)]
    values = values[:2] if part == "image_size" else values
    if len(values) > len(names) or (part == "tangential" and len(values) == 1):
        raise BadInputError(f"{part} must be {len(names)} numbers, and is {len(values)}. Correct it.")
    return zip(names, ([value] for value in values), strict=False) if len(values) > 1 or part == "radial" else []


def is_zero(value: Any) -> bool:
    """Also a switch or a word, which is no term."""
    return not re.search("[1-9]", " ".join(str(one).lower().partition("e")[0] for one in flat(value)))


def refuse_lens_terms(unused: Iterable[Entry]) -> None:
    for entry in unused:
        if any(LENS_WORDS.fullmatch(plain(name)) for name in entry.path[-2:]) and not is_zero(entry.value):
            raise BadInputError(
                f"The lens term {entry.label} is not understood. Give OpenCV's as distortion_coefficients, beside the "
                "camera matrix and with their distortion_model; or remove it, if the images are rectified."
            )


def parts_of(own: Sequence[Entry]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    named = set(map(part_of, own))
    for entry in own:
        # Beside the names, such a list may be in another order or in millimetres.
        is_repeat = (part := part_of(entry)) in ("image_size", "focal_length") and PARTS[part][0] in named
        is_switch = isinstance(entry.value, bool) and part != "fisheye_model"
        if part and part != "depth_scale" and not (is_repeat or is_switch):
            for name, values in spelt_out(part, flat(entry.value)):
                if found.setdefault(name, values) != values:
                    raise BadInputError(f"It gives {name} twice, with different values. Keep one.")
    return found


def scales_among(own: Sequence[Entry], everything: Sequence[Entry]) -> tuple[Entry, ...]:
    """The depth's may stand under another camera than the one that it is registered to."""
    found = [
        entry for entry in own if any(SCALE_WORDS.fullmatch(plain(name)) for name in (entry.label, entry.path[-1]))
    ]
    return tuple(found or (entry for entry in everything if SCALE_WORDS.fullmatch(plain(entry.label))))
