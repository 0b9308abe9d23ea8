"""BAG_OR_DATASET, as the trials that `evaluate`, `finetune` and `train` work on."""

import argparse
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.names import Sensor, camera_of_role
from depth_completion_ros.cli.options import completion_settings, natural, user_path
from depth_completion_ros.cli.recordings import FILE_OPTIONS, add_recording_options, open_recording, refuse, replay_of
from depth_completion_ros.completer import Completer
from depth_completion_ros.evaluation import bag_trials
from depth_completion_ros.evaluation.bag_trials import (
    camera_of_truth,
    cameras_beside,
    recorded_frames,
    refuse_float_millimetres,
)
from depth_completion_ros.evaluation.dataset_trials import dataset_trials
from depth_completion_ros.evaluation.hiding import CAMERA_HOLES, DEFAULT_HOLES
from depth_completion_ros.evaluation.png_exports import INDEX_NAME, ExportedFrames
from depth_completion_ros.evaluation.rgbd_pairs import rgbd_pairs, with_borrowed_holes, with_hidden_parts
from depth_completion_ros.evaluation.trial import Trial
from depth_completion_ros.pipeline.frame import Frame
from depth_completion_ros.pipeline.messages.encoding import POINT_CLOUD
from depth_completion_ros.recordings.bags.discovery import (
    IMAGE_TYPES,
    checked,
    image_topics,
    recorded_cameras,
    sensor_topics,
)
from depth_completion_ros.recordings.bags.reading import Bag, is_bag
from depth_completion_ros.recordings.bags.replay import Replay
from depth_completion_ros.recordings.datasets.discovery import READERS, choose_split, find_dataset
from depth_completion_ros.recordings.datasets.example import Examples
from depth_completion_ros.recordings.exports.png_files import UNITS_M
from depth_completion_ros.recordings.loose_files.listing import FRAME_SUFFIXES, files_at, frame_files
from depth_completion_ros.runtime.backend import require_torch
from depth_completion_ros.runtime.catalogue import default_model
from depth_completion_ros.settings import ModelSettings

# Sensor, image size and share of streets.
PROCEDURAL: dict[str, tuple[Any, tuple[int, int], float]] = {
    "procedural-lidar": ("lidar", (256, 640), 0.75),
    "procedural-rgbd": ("depth_camera", (480, 640), 0.1),
}
PROCEDURAL_FRAMES = 100


@dataclass(frozen=True)
class Source:
    """`length` is at least the number of trials for each camera. Any model may take a `sensor` of None."""

    trials: Iterator[Trial]
    length: int
    settings: ModelSettings
    topics: dict[str, str]
    sensor: Sensor | None


def add_source_arguments(parser: argparse.ArgumentParser, without: tuple[str, ...] = ()) -> None:
    parser.add_argument(
        "path",
        type=user_path,
        metavar="BAG_OR_DATASET",
        help=f"Or a cloud, a depth image, a folder of them, a PNG export, or one of {', '.join(PROCEDURAL)}.",
    )
    parser.add_argument("--split", choices=["train", "val", "test"], help="Of a dataset.")
    parser.add_argument("--seed", type=natural, default=0, help="Seeds what is hidden (default: 0).")
    add_trial_options(parser, without)


def add_trial_options(parser: argparse.ArgumentParser, without: Iterable[str]) -> None:
    parser.add_argument("--truth", metavar="TOPIC", help="A bag's ground truth: a depth image in the output's camera.")
    parser.add_argument(
        "--holes",
        choices=[*CAMERA_HOLES, "borrowed"],
        help=f"What a depth camera's frames hide (default: {DEFAULT_HOLES}).",
    )
    parser.add_argument(
        "--swap-color", action="store_true", help="With borrowed holes, take the other frame's colour too."
    )
    add_recording_options(parser, ("depth_encoding", *without))


def dataset_source(options: argparse.Namespace, split: str | None) -> Source:
    if options.truth or options.holes or options.swap_color:
        raise BadInputError("--truth, --holes and --swap-color are for bags. Leave them out.")
    refuse(options, FILE_OPTIONS, "loose files, and this is a dataset")
    examples: Examples
    if (kind := str(options.path)) in PROCEDURAL:
        require_torch("Rendering procedural scenes")
        from depth_completion_ros.simulation.examples import ProceduralExamples

        simulated, size, outdoor_share = PROCEDURAL[kind]
        examples = ProceduralExamples(
            simulated, size, seed=f"test {options.seed}", length=PROCEDURAL_FRAMES, outdoor_share=outdoor_share
        )
    else:
        kind, splits = find_dataset(options.path)
        examples = choose_split(splits, options.split or (split if split in splits else None))
    sensor: Sensor = "depth camera" if kind in ("scannet", "procedural-rgbd") else "LiDAR"
    settings = completion_settings(options, default_model(sensor))
    # NYU's input is points that are drawn from a depth camera's image.
    return Source(
        dataset_trials(kind, examples, options.seed), len(examples), settings, {}, None if kind == "nyu" else sensor
    )


def pairs_source(pairs: dict[Path, Path], options: argparse.Namespace, holes: str) -> Source:
    if options.swap_color:
        raise BadInputError("--swap-color is for bags. Leave it out.")
    refuse(options, [*FILE_OPTIONS, "truth", "split"], "other inputs, and this is a folder of RGB-D pairs")
    if options.holes == "borrowed":
        trials = with_borrowed_holes(pairs, getattr(options, "more", None) or [options.path], options.seed)
    else:
        trials = with_hidden_parts(pairs, holes, options.seed)
    return Source(trials, len(pairs), completion_settings(options, "rgbd"), {}, "depth camera")


def is_sparse(measured_m: Array) -> bool:
    return int(np.count_nonzero(measured_m)) < measured_m.size / 4


def export_source(options: argparse.Namespace, model: str | None, holes: str) -> Source:
    refuse(options, [*FILE_OPTIONS, "truth", "split"], "other inputs, and this is a PNG export")
    frames = ExportedFrames(options.path)
    # An export does not name its sensor. A LiDAR's returns are sparse, and its images never get the finest unit.
    from_lidar = is_sparse(frames[0].truth) if frames.layer == "measured" else frames.unit_m > UNITS_M[0]
    if model and (from_lidar or frames.layer != "measured"):
        from_lidar = Completer(model, "cpu").sensor == "LiDAR"
    if options.holes == "borrowed" or options.swap_color or (options.holes and from_lidar):
        raise BadInputError("An export takes no --swap-color, and only a depth camera's --holes surfaces or patches.")
    sensor: Sensor = "LiDAR" if from_lidar else "depth camera"
    trials = frames.trials(None if from_lidar else holes, options.seed)
    return Source(trials, len(frames), completion_settings(options, default_model(sensor)), {}, sensor)


def bag_source(bag: Bag, options: argparse.Namespace, model: str | None, holes: str) -> Source:
    refuse(options, ["split"], "a dataset, and this is a recording")
    truth = checked(bag, "truth", options.truth, IMAGE_TYPES) if options.truth else None
    cameras = [
        camera
        for camera in recorded_cameras(bag)
        if {f"{camera}/depth/image", f"{camera}/sparse/image"} & bag.topics.keys()
    ]
    if truth:
        refuse_float_millimetres(bag, truth)
        cameras = cameras and [camera_of_truth(bag, cameras, truth)]
    recorded = next((topic for camera in cameras if (topic := f"{camera}/depth/image") in bag.topics), None)
    with_inputs = [camera for camera in cameras if f"{camera}/sparse/image" in bag.topics]
    frames: Iterator[Frame]
    settings: ModelSettings
    if with_inputs and not set(sensor_topics(bag, [POINT_CLOUD]) + image_topics(bag)[0]) - {truth}:
        node = with_inputs[0]
        first = next(bag_trials.recorded_inputs(bag, node))
        from_lidar = is_sparse(first.measured) and not node.endswith("/den")
        inputs = [f"{camera}/sparse/image" for camera in cameras_beside(node, with_inputs)]
        frames, length = recorded_frames(bag, cameras_beside(node, with_inputs)), bag.topics[inputs[0]].count
        settings, topics = completion_settings(options, "lidar" if from_lidar else "rgbd"), {"input": ",".join(inputs)}
    else:
        bag.not_inputs = {truth} if truth else set()
        replay = replay_of(bag, options, model)
        frames, from_lidar, length = replay.frames("Evaluating"), replay.sensor == "LiDAR", replay.length
        if bag.frame_names:
            frames = (replace(frame, name=bag.frame_names.get(frame.stamp, "")) for frame in frames)
        settings, topics = replay.settings, replay.topics
        if truth and from_lidar and sum(camera_of_role(role) is not None for role in topics) > 1:
            raise BadInputError("--truth is one camera's image. Give only that camera's --camera-info.")
        if options.holes == "borrowed" and not from_lidar and not truth:
            lender = Replay(bag, replay.topics, replay.settings, tf_namespace=options.tf_namespace)
            return Source(
                bag_trials.with_borrowed_holes(replay, lender, options.swap_color),
                length,
                settings,
                topics,
                "depth camera",
            )
    if options.holes == "borrowed" or options.swap_color or (options.holes and (from_lidar or truth)):
        raise BadInputError(
            "--holes is for a depth camera's bag without --truth, and --swap-color goes with --holes borrowed."
        )
    trials = (
        bag_trials.against_truth(frames, bag, truth, recorded)
        if truth
        else bag_trials.held_out(frames, None if from_lidar else holes, options.seed)
    )
    return Source(trials, length, settings, topics, "LiDAR" if from_lidar else "depth camera")


def is_export(path: Path) -> bool:
    return (path / INDEX_NAME).is_file()


def is_dataset(path: Path) -> bool:
    """Also whatever is nothing at all, since that error lists the datasets' layouts."""
    if str(path) in PROCEDURAL:
        return True
    if is_bag(path) or path.is_file() or is_export(path):
        return False
    if not files_at(path, FRAME_SUFFIXES):
        return True
    return any(reader.find(path) for reader in READERS.values()) or not frame_files(path)


@contextmanager
def open_source(
    options: argparse.Namespace, model: str | None, split: str | None = None, holes: str = DEFAULT_HOLES
) -> Iterator[Source]:
    """`split` and `holes` are taken where the source has them and the user names none."""
    holes = options.holes or holes
    if is_dataset(options.path):
        yield dataset_source(options, split)
    elif is_export(options.path):
        yield export_source(options, model, holes)
    elif not (options.color or options.calibration) and (pairs := rgbd_pairs(options.path)):
        yield pairs_source(pairs, options, holes)
    else:
        with open_recording(options.path, options, model) as recording:
            yield bag_source(recording, options, model, holes)
