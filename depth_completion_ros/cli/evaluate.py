"""`depth-completion evaluate`."""

import argparse
import json
from functools import partial
from itertools import islice
from typing import Any

from depth_completion_ros import __version__
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.files import atomic_output, refuse_existing, write_text
from depth_completion_ros.cli.options import natural, positive, user_path
from depth_completion_ros.cli.sources import Source, add_source_arguments, is_dataset, open_source
from depth_completion_ros.completer import Completer
from depth_completion_ros.evaluation.comparison import RESULTS_FORMAT_VERSION, Comparison, Shown
from depth_completion_ros.evaluation.methods import REALSENSE, Method, realsense_filter
from depth_completion_ros.evaluation.tables import as_text, conclusion, summary, summary_table, tables
from depth_completion_ros.evaluation.trial import Trial
from depth_completion_ros.recordings.datasets.kitti import submission_png

SWEEP_FRAMES = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", dest="models", action="append", metavar="MODEL", help="Repeat it to compare several."
    )
    parser.add_argument("--json", type=user_path, metavar="FILE", help="Write every figure and setting.")
    parser.add_argument("--report", type=user_path, metavar="FILE.html", help="Write a report with plots and images.")
    parser.add_argument("--frames", type=positive, metavar="N", help="Stop after this many frames.")
    parser.add_argument(
        "--sweep-frames", type=natural, metavar="N", help="Frames to thin (default: 5, or 0 with several sources)."
    )
    parser.add_argument(
        "--kitti-png", type=user_path, metavar="FOLDER", help="Write PNGs for KITTI's server, and score nothing."
    )
    add_source_arguments(parser, without=("model",))
    parser.add_argument("more", nargs="*", type=user_path, metavar="MORE", help="Further sources, for a row each.")


def open_models(options: argparse.Namespace, source: Source) -> dict[str, Completer]:
    return {
        name: Completer.from_settings(source.settings.model_copy(update={"model": name}), source.sensor)
        for name in options.models or [source.settings.model]
    }


def write_submission(options: argparse.Namespace) -> None:
    if options.json or options.report or options.more or len(options.models or ()) > 1:
        raise BadInputError(
            "--kitti-png takes one model and dataset, and scores nothing. Leave out --json and --report."
        )
    if not is_dataset(options.path):
        raise BadInputError(
            "--kitti-png is for a dataset, whose every pixel KITTI's server wants filled. For labels from a recording, "
            "use `depth-completion run BAG -o FOLDER --format png`."
        )
    with open_source(options, None, "test") as source, atomic_output(options.kitti_png) as draft:
        (completer,) = open_models(options, source).values()
        draft.mkdir()
        for trial in islice(source.trials, options.frames):
            (draft / f"{trial.name}.png").write_bytes(submission_png(trial.complete(completer).dense))
    print(f"Wrote {options.kitti_png}.")


def score(options: argparse.Namespace) -> tuple[dict[str, Any], list[Shown]]:
    """The results for `options.path`, and the first model's best and worst frames."""
    with open_source(options, options.models and options.models[0]) as source:
        completers = open_models(options, source)
        methods: dict[str, Method] = {name: partial(Trial.complete, completer=one) for name, one in completers.items()}
        if source.sensor == "depth camera":
            methods[REALSENSE] = realsense_filter
        default_sweep_frames = 0 if options.more else SWEEP_FRAMES
        sweep_frames = default_sweep_frames if options.sweep_frames is None else options.sweep_frames
        comparison = Comparison(methods, sweep_frames, options.seed)
        for trial in islice(source.trials, options.frames):
            comparison.add(trial)
    settings = source.settings.model_dump(exclude={"model"}) | {
        **next(iter(completers.values())).settings.model_dump(include={"max_hole_fraction", "smoothing"}),
        "models": {name: completer.backend.description for name, completer in completers.items()},
        "topics": source.topics,
        "package_version": __version__,
        **{name: getattr(options, name) for name in ("seed", "frames", "split", "start")},
        "duration": options.duration if options.duration < float("inf") else None,
    }
    return {**comparison.result(), "source": str(options.path), "settings": settings}, comparison.shown


def score_several(options: argparse.Namespace) -> dict[str, Any]:
    """A source that cannot be scored is named and left out, so that it does not cost the others' results."""
    sources, failed, paths = [], {}, list(dict.fromkeys([options.path, *options.more]))
    for path in paths:
        try:
            sources.append(score(argparse.Namespace(**vars(options) | {"path": path, "more": paths}))[0])
        except BadInputError as error:
            failed[str(path)] = str(error)
    models = dict.fromkeys(model for results in sources for model in results["settings"]["models"])
    for model in models:
        print(f"\n{as_text(summary_table(sources, model))}")
    summaries = {model: summary(sources, model) for model in models}
    return {"format_version": RESULTS_FORMAT_VERSION, "summary": summaries, "sources": sources, "failed": failed}


def execute(options: argparse.Namespace) -> None:
    refuse_existing(options.json, options.report, options.kitti_png)
    if options.kitti_png:
        write_submission(options)
        return
    if options.more and options.report:
        raise BadInputError("--report shows one source. Give one, or use --json.")
    if options.more:
        results = score_several(options)
    else:
        results, shown = score(options)
        models = list(results["settings"]["models"])
        print(f"\n{results['frames']} frames of {options.path}, scored on {results['scored_on']}.\n")
        print(*map(as_text, tables(results)), conclusion(results, models), sep="\n")
    if options.json:
        write_text(options.json, json.dumps(results, indent=2) + "\n")
    if options.report:
        from depth_completion_ros.evaluation.report import render_report  # matplotlib is slow to import

        write_text(options.report, render_report(results, models, shown))
    if failed := results.get("failed"):
        raise BadInputError("These are left out:" + "".join(f"\n{path}: {why}" for path, why in failed.items()))
