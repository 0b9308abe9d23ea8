"""`depth-completion run`."""

import argparse
from contextlib import nullcontext
from itertools import islice

import numpy as np

from depth_completion_ros.bags.completing import complete_bag
from depth_completion_ros.bags.reading import Bag
from depth_completion_ros.bags.replay import Replay
from depth_completion_ros.bags.writing import new_bag
from depth_completion_ros.cli.options import add_bag_options, open_replay, user_path
from depth_completion_ros.errors import BadInputError
from depth_completion_ros.files import refuse_existing
from depth_completion_ros.inference.completer import Completer
from depth_completion_ros.pipeline.outputs import Outputs
from depth_completion_ros.video import new_film


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=user_path, help="A rosbag2 folder, or a .mcap, .db3 or .bag file.")
    parser.add_argument("-o", "--output", type=user_path, metavar="OUT_BAG", help="The rosbag2 folder to write.")
    parser.add_argument("--storage", choices=["mcap", "sqlite3"], default="mcap", help="Its format (default: mcap).")
    parser.add_argument(
        "--video", type=user_path, metavar="FILE.mp4", help="Also, or instead, write a side-by-side film."
    )
    add_bag_options(parser)


def frame_rate_hz(replay: Replay) -> float:
    times_ns = [record.time_ns for record in islice(replay.bag.records([replay.main_topic]), 10)]
    return float(np.clip(np.rint(1e9 / max(np.median(np.diff(times_ns)), 1)), 1, 60)) if len(times_ns) > 1 else 1.0


def execute(options: argparse.Namespace) -> None:
    if not (options.output or options.video):
        raise BadInputError("Say where to write: -o OUT_BAG, --video FILE.mp4, or both.")
    refuse_existing(options.output, options.video)
    with Bag(options.bag) as bag:
        replay = open_replay(bag, options, options.model)
        completer = Completer.from_settings(replay.settings, replay.settings.sensor)
        with new_film(options.video, frame_rate_hz(replay)) if options.video else nullcontext(lambda _: None) as film:
            if options.output:
                with new_bag(options.output, options.storage) as writer:
                    count = complete_bag(replay, completer, writer, film)
            else:
                count = 0
                for frame in replay.frames("Filming"):
                    film(Outputs(frame, completer))
                    count += 1
    written = " and ".join(str(path) for path in (options.output, options.video) if path)
    print(
        f"Wrote {count} frame{'s' * (count != 1)} to {written}, "
        f"with '{replay.settings.model}' on {completer.backend.description}."
    )
