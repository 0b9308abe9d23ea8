"""`depth-completion evaluate`."""

import argparse
import json
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path

from depth_completion_ros import __version__
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.files import atomic_output, refuse_existing, write_text
from depth_completion_ros.cli.options import natural, positive, user_path
from depth_completion_ros.cli.sources import add_source_arguments, is_dataset, open_source
from depth_completion_ros.completer import Completer
from depth_completion_ros.evaluation.comparison import Comparison
from depth_completion_ros.evaluation.tables import as_text, tables, verdict
from depth_completion_ros.evaluation.trial import Trial
from depth_completion_ros.recordings.datasets.kitti import submission_png


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", dest="models", action="append", metavar="MODEL", help="Repeat it to compare several."
    )
    parser.add_argument("--json", type=user_path, metavar="FILE", help="Write every figure and setting.")
    parser.add_argument("--report", type=user_path, metavar="FILE.html", help="Write a report with plots and pictures.")
    parser.add_argument("--frames", type=positive, metavar="N", help="Stop after this many frames.")
    parser.add_argument(
        "--sweep-frames", type=natural, default=5, metavar="N", help="Frames in the sweeps (default: 5)."
    )
    parser.add_argument(
        "--kitti-png", type=user_path, metavar="FOLDER", help="Write PNGs for KITTI's server, and score nothing."
    )
    add_source_arguments(parser, without=("model",))


def write_submission(folder: Path, trials: Iterable[Trial], completer: Completer) -> None:
    with atomic_output(folder) as draft:
        draft.mkdir()
        for trial in trials:
            (draft / f"{trial.name}.png").write_bytes(submission_png(trial.complete(completer).dense))
    print(f"Wrote {folder}.")


def execute(options: argparse.Namespace) -> None:
    refuse_existing(options.json, options.report, options.kitti_png)
    if options.kitti_png and (options.json or options.report or len(options.models or ()) > 1):
        raise BadInputError("--kitti-png takes one model and scores nothing. Leave out --json and --report.")
    if options.kitti_png and not is_dataset(options.path):
        raise BadInputError(
            "--kitti-png is for a dataset, whose every pixel KITTI's server wants filled. For labels from a recording, "
            "use `depth-completion run BAG -o FOLDER --format png`."
        )
    with open_source(options, options.models and options.models[0], "test" if options.kitti_png else None) as source:
        names = options.models or [source.settings.model]
        completers = {
            name: Completer.from_settings(source.settings.model_copy(update={"model": name}), source.sensor)
            for name in names
        }
        trials = islice(source.trials, options.frames)
        if options.kitti_png:
            write_submission(options.kitti_png, trials, completers[names[0]])
            return
        methods = {name: partial(Trial.complete, completer=completer) for name, completer in completers.items()}
        comparison = Comparison(methods, options.sweep_frames, options.seed)
        for trial in trials:
            comparison.add(trial)

    settings = source.settings.model_dump(exclude={"model"}) | {
        "max_hole_fraction": completers[names[0]].settings.max_hole_fraction,
        "models": {name: completer.backend.description for name, completer in completers.items()},
        "topics": source.topics,
        "package_version": __version__,
        **{name: getattr(options, name) for name in ("seed", "frames", "split", "start")},
        "duration": options.duration if options.duration < float("inf") else None,
    }
    results = {**comparison.result(), "source": str(options.path), "settings": settings}
    print(f"\n{results['frames']} frames of {options.path}, scored on {results['scored_on']}.\n")
    print(*map(as_text, tables(results)), verdict(results, list(completers)), sep="\n")
    if options.json:
        write_text(options.json, json.dumps(results, indent=2) + "\n")
    if options.report:
        from depth_completion_ros.evaluation.report import render_report  # matplotlib is slow to import

        write_text(options.report, render_report(results, list(completers), comparison.shown))
