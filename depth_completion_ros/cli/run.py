"""`depth-completion run`."""

import argparse
import math
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.files import atomic_output, refuse_existing
from depth_completion_ros.base.names import COLOR_ROLE, listed
from depth_completion_ros.cli.options import user_path
from depth_completion_ros.cli.recordings import add_recording_options, open_replay, refuse
from depth_completion_ros.completer import Completer
from depth_completion_ros.pipeline.publishing import Publication
from depth_completion_ros.recordings.bags.completing import complete_bag
from depth_completion_ros.recordings.bags.replay import Replay
from depth_completion_ros.recordings.bags.writing import new_bag
from depth_completion_ros.recordings.exports.cloud_files import CLOUD_LAYERS, CloudExport
from depth_completion_ros.recordings.exports.folder import FolderExport
from depth_completion_ros.recordings.exports.nerfstudio import training_command
from depth_completion_ros.recordings.exports.png_files import LAYERS, PngExport
from depth_completion_ros.recordings.video import new_video

CLOUD_FORMATS = ("ply", "pcd")
FORMATS = ("bag", "png", *CLOUD_FORMATS)
# The formats that each option goes with.
FORMAT_OPTIONS = {
    "storage": ("bag",),
    "with_color": ("bag",),
    "png_unit_m": ("png",),
    "layers": FORMATS[1:],
    "world_frame": FORMATS[1:],
}


def unit(text: str) -> float:
    if not (math.isfinite(float(text)) and 1e-6 <= float(text) <= 1):
        raise argparse.ArgumentTypeError(f"{text} is not metres in one unit, such as 0.001")
    return float(text)


def layers(text: str) -> tuple[str, ...]:
    names = listed(text.lower())
    if not names or not set(names) <= {*LAYERS, "all"}:
        raise argparse.ArgumentTypeError(f"'{text}' must be all, or some of {','.join(LAYERS)}")
    return tuple(layer for layer in LAYERS if layer in names or "all" in names)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path",
        type=user_path,
        metavar="BAG_FILE_OR_FOLDER",
        help="A rosbag2 folder; a .mcap, .db3 or .bag file; a cloud or a depth image, or a folder of them.",
    )
    parser.add_argument(
        "-o", "--output", type=user_path, metavar="OUT", help="The folder to write; for one frame, also a .ply or .pcd."
    )
    parser.add_argument("--format", choices=FORMATS, help="What it holds (default: bag).")
    parser.add_argument("--storage", choices=["mcap", "sqlite3"], help="A bag's format (default: mcap).")
    parser.add_argument(
        "--with-color",
        action="store_true",
        default=None,
        help="Put the colour images into the bag too, for an RGB-D SLAM.",
    )
    parser.add_argument(
        "--layers",
        type=layers,
        metavar="NAME,...",
        help=f"For PNGs: {', '.join(LAYERS)}, or all. For clouds, one of {', '.join(CLOUD_LAYERS)} (default: depth).",
    )
    parser.add_argument("--png-unit-m", type=unit, metavar="METRES", help="(default: one that holds the range)")
    parser.add_argument("--world-frame", metavar="FRAME", help="Of the poses (default: map, or else the root of TF).")
    parser.add_argument(
        "--video",
        type=user_path,
        metavar="FILE.mp4",
        help="Also, or instead, write a video: .mp4, which needs ffmpeg, or .webm.",
    )
    add_recording_options(parser)


def frame_rate_hz(replay: Replay) -> float:
    times_ns = [record.time_ns for record in islice(replay.bag.records([replay.main_topic]), 10)]
    return float(np.clip(np.rint(1e9 / max(np.median(np.diff(times_ns)), 1)), 1, 60)) if len(times_ns) > 1 else 1.0


def suffix_of(output: Path | None) -> str:
    return output.suffix.lower()[1:] if output else ""


def output_format(options: argparse.Namespace) -> str:
    """Empty for a video alone."""
    if not options.output and (options.format or not options.video):
        raise BadInputError("Say where to write: -o OUT, --video FILE.mp4, or both.")
    suffix = suffix_of(options.output)
    chosen = options.format or (suffix if suffix in CLOUD_FORMATS else "bag" if options.output else "")
    if suffix == "png" or (suffix in CLOUD_FORMATS and suffix != chosen):
        raise BadInputError(f"-o {options.output}: name a folder for --format {options.format or suffix} to fill.")
    if options.output and options.video and options.video.resolve().is_relative_to(options.output.resolve()):
        raise BadInputError(
            f"--video {options.video} lies in the output, which appears only once whole. Put it beside."
        )
    for name, formats in FORMAT_OPTIONS.items():
        if chosen not in formats:
            refuse(options, [name], f"-o with --format {' or '.join(formats)}")
    if chosen in CLOUD_FORMATS and options.layers and ",".join(options.layers) not in CLOUD_LAYERS:
        raise BadInputError(f"A .{chosen} cloud holds one layer. Give --layers one of {', '.join(CLOUD_LAYERS)}.")
    return str(chosen)


def exported(
    publications: Iterator[Publication], replay: Replay, kind: str, options: argparse.Namespace, draft: Path
) -> Iterator[Publication]:
    is_one_file, world = suffix_of(draft) in CLOUD_FORMATS, options.world_frame or ""
    root, names = draft.with_name("frames") if is_one_file else draft, options.layers or ("depth",)
    export: FolderExport = (
        PngExport(root, replay, world, options.png_unit_m, names)
        if kind == "png"
        else CloudExport(root, replay, world, f".{kind}", names[0])
    )
    for index, publication in enumerate(publications):
        if is_one_file and index:
            raise BadInputError(
                f"{options.output} holds one frame, and there are more. Name a folder, with --format {kind}."
            )
        export.add(publication)
        yield publication
    if is_one_file and isinstance(export, CloudExport):
        export.first_file.rename(draft)
    else:
        export.finish()
    if isinstance(export, PngExport) and export.is_for_nerfstudio:
        print(f"To train Nerfstudio on it: {training_command(options.output, export.unit_m)}")


def written(
    replay: Replay, completer: Completer, kind: str, options: argparse.Namespace, outputs: ExitStack
) -> Iterator[Publication]:
    """Each frame, once it is in the output."""
    if kind == "bag":
        if options.with_color and not any(role.rpartition("/")[2] == COLOR_ROLE for role in replay.topics):
            raise BadInputError("--with-color finds no colour image to carry along. Name it with --color.")
        writer = outputs.enter_context(new_bag(options.output, options.storage or "mcap"))
        return complete_bag(replay, completer, writer, bool(options.with_color))
    # Guesses are made only for a camera's pixels, so the 360-degree cloud has no such layer.
    with_scans = completer.takes_scans and kind in CLOUD_FORMATS and options.layers != ("dense",)
    publications = replay.publications("Completing", completer, with_scans)
    if not kind:
        return publications
    return exported(publications, replay, kind, options, outputs.enter_context(atomic_output(options.output)))


def execute(options: argparse.Namespace) -> None:
    kind, frames, scans = output_format(options), 0, 0
    refuse_existing(options.output, options.video)
    with open_replay(options.path, options) as replay, ExitStack() as outputs:
        completer = Completer.from_settings(replay.settings, replay.sensor)
        show = outputs.enter_context(new_video(options.video, frame_rate_hz(replay))) if options.video else None
        for publication in written(replay, completer, kind, options, outputs):
            frames, scans = frames + bool(publication.cameras), scans + bool(publication.scan)
            if show:
                for camera in publication.cameras:
                    show(camera)
    where = " and ".join(str(path) for path in (options.output, options.video) if path)
    count, noun = (frames, "frame") if frames else (scans, "360-degree cloud")
    print(
        f"Wrote {count} {noun}{'s' * (count != 1)} to {where}, "
        f"with '{replay.settings.model}' on {completer.backend.description}."
    )
