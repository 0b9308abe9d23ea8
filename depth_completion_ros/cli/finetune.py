"""`depth-completion finetune`."""

import argparse
from pathlib import Path

from depth_completion_ros.base.files import refuse_existing
from depth_completion_ros.base.interrupts import uninterrupted
from depth_completion_ros.cli.options import positive, user_path
from depth_completion_ros.cli.sources import add_source_arguments, open_source
from depth_completion_ros.completer import Completer
from depth_completion_ros.runtime.backend import require_torch
from depth_completion_ros.runtime.catalogue import default_model, trainable_weights

MOST_TUNING_FRAMES = 400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=user_path,
        default=Path("runs/finetuned"),
        metavar="FOLDER",
        help="(default: runs/finetuned)",
    )
    parser.add_argument("--steps", type=positive, default=600, help="(default: 600)")
    parser.add_argument("--learning-rate", type=float, default=1e-4, help="(default: 0.0001)")
    add_source_arguments(parser)


def execute(options: argparse.Namespace) -> None:
    require_torch("Fine-tuning")
    with uninterrupted():
        from depth_completion_ros.runtime.weights import load_network
        from depth_completion_ros.training.device import training_device
        from depth_completion_ros.training.export import export_onnx
        from depth_completion_ros.training.finetuning import (
            advice,
            errors_m,
            finetuning_recipe,
            model_in_use,
            model_to_beat,
        )
        from depth_completion_ros.training.loop import train
        from depth_completion_ros.training.recorded_frames import examples_for, stored_frames
        from depth_completion_ros.training.samples import samples_for
        from depth_completion_ros.training.unfinished import UnfinishedRun

    refuse_existing(options.output)
    run = UnfinishedRun(options.output)
    # The model only tells which sensor to read, and the file of a stored run's may be gone.
    model = default_model(run.recipe.network.sensor) if run.recipe else options.model
    with open_source(options, model, "train", run.default_holes) as source:
        settings, device = source.settings, training_device(source.settings.device)
        original = model_to_beat(settings, source.sensor, run.recipe)
        asked = {name: getattr(options, name) for name in ("steps", "learning_rate", "seed")}
        recipe = run.resumed_recipe([settings.model, *original.models.values()], asked)
        as_scans = recipe.network.traits.takes == "scan" if recipe else original.takes_scans
        with (
            stored_frames(source.trials, source.length, MOST_TUNING_FRAMES, as_scans) as frames,
            run.working_on(frames),
        ):
            if recipe is None:
                start = trainable_weights(model_in_use(original, frames.training))
                recipe = finetuning_recipe(start, load_network(start)[1], **asked)
            training = samples_for(examples_for(frames.training, recipe.network), recipe, endless=False)
            weights = train(recipe, training, None, run.folder, device)
            weights.with_suffix(".onnx").unlink(missing_ok=True)  # of an attempt that was interrupted while it scored
            export_onnx(weights, weights.with_suffix(".onnx"))
            tuned = Completer.from_settings(settings.model_copy(update={"model": str(weights), "engine": "auto"}))
            before_m, after_m = (errors_m(completer, frames.validation) for completer in (original, tuned))

    print(
        f"Trained on {len(frames.training)} frames. MAE of dense on the last {len(frames.validation)}, not trained on: "
        f"{1000 * before_m.mean():.1f} mm with {original.settings.model}, {1000 * after_m.mean():.1f} mm after tuning."
    )
    print(advice(before_m, after_m, original.settings.model, options.output))
