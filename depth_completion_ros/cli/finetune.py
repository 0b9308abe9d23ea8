"""`depth-completion finetune`."""

import argparse
from pathlib import Path

from depth_completion_ros.base.files import refuse_existing
from depth_completion_ros.cli.options import positive, user_path
from depth_completion_ros.cli.sources import add_source_arguments, open_source
from depth_completion_ros.completer import Completer
from depth_completion_ros.runtime.backend import require_torch
from depth_completion_ros.runtime.catalogue import trainable_weights

# A smaller gain than this is within the noise of a few frames.
LEAST_GAIN = 0.01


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
    from depth_completion_ros.runtime.weights import load_network
    from depth_completion_ros.training import finetuning
    from depth_completion_ros.training.device import training_device
    from depth_completion_ros.training.export import export_onnx
    from depth_completion_ros.training.loop import WEIGHTS_NAME, train
    from depth_completion_ros.training.samples import samples_for

    refuse_existing(options.output)
    with open_source(options, options.model, "train") as source:
        settings = source.settings
        trainable_weights(settings.model)  # refuses an ONNX file before any frame is read
        device, original = training_device(settings.device), Completer.from_settings(settings, source.sensor)
        with (
            finetuning.stored_frames(source.trials, source.length, original.takes_scans) as parts,
            finetuning.resumable_output(options.output, parts[0] + parts[1]) as draft,
        ):
            start = trainable_weights(finetuning.model_in_use(original, parts[0]))
            _, architecture = load_network(start)
            recipe = finetuning.finetuning_recipe(
                start, architecture, options.steps, options.learning_rate, options.seed
            )
            training, validation = (
                samples_for(finetuning.examples_for(part, architecture), recipe, endless=False) for part in parts
            )
            weights = train(recipe, training, validation, draft, device)
            weights.with_suffix(".onnx").unlink(missing_ok=True)  # of an attempt that was interrupted while it scored
            export_onnx(weights, weights.with_suffix(".onnx"))
            tuned = Completer.from_settings(settings.model_copy(update={"model": str(weights), "engine": "auto"}))
            before, after = (finetuning.mean_error_m(completer, parts[1]) for completer in (original, tuned))

    print(
        f"Trained on {len(parts[0])} frames. MAE on {len(parts[1])} others: "
        f"{1000 * before:.1f} mm before, {1000 * after:.1f} mm after."
    )
    result = (options.output / WEIGHTS_NAME).with_suffix(".onnx")
    if after < before * (1 - LEAST_GAIN):
        print(f"That is {100 * (1 - after / before):.0f} % better. Use it with model:={result.resolve()}")
    else:
        print(f"That is no better: keep '{settings.model}'. The weights are in {options.output} all the same.")
