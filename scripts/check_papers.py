#!/usr/bin/env python3
"""Trains the ablations of SIUNet and DEN on procedural scenes, at one small budget, and scores them on real frames.

It prints the tables of docs/papers.md and writes its plot. Called again, it goes on where it stopped.
"""

import argparse
import io
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from tabulate import tabulate

from depth_completion_ros import Completer
from depth_completion_ros.cli.main import main
from depth_completion_ros.evaluation.report import plot_png
from depth_completion_ros.evaluation.rgbd_pairs import read_frame, rgbd_pairs
from depth_completion_ros.evaluation.tables import SWEEP_TITLES, as_text, mae_table, sweep_mae

SHORT_RUN = {
    "epochs": None,
    "optimiser": "muon",
    "learning_rate": 0.004,
    "warm_up_steps": 30,
    "decay_share": 0.7,
    "checkpoint_every": 200,
    "validation_frames": 4,
    "data.workers": 0,
}
PROCEDURAL = SHORT_RUN | {"data.kind": "procedural", "data.scenes": 200, "data.reuse": 6}
SIUNET_SIZE = {"network.widths": [8, 16, 16, 24, 32], "crop": [64, 128]}
SIUNET = PROCEDURAL | SIUNET_SIZE | {"steps": 1200, "data.outdoor_share": 1.0}
TRANSFER = SHORT_RUN | SIUNET_SIZE | {"steps": 300, "optimiser": "adam", "learning_rate": 0.001}
DEN = PROCEDURAL | {
    "steps": 700,
    "crop": [64, 80],
    "network.widths": [16, 16, 24, 32],
    "network.shared": [4, 4, 8, 8],
    "network.discriminated": [0, 1, 2, 3],
    "network.bins": 32,
    "network.relative": True,
    "network.nearest_m": 0.15,
    "network.farthest_m": 6.0,
    "data.outdoor_share": 0.0,
    "augmentation.holes_chance": 0.7,
    "loss.side_share": 0.25,
}
# Each run's recipe and seed.
SIUNET_RUNS = {
    "SIUNet": ("siunet_paper", 0),
    "SIUNet, second seed": ("siunet_paper", 1),
    "plain U-Net": ("unet_paper", 0),
    "no contour task": ("siunet_no_contours", 0),
    "L2 loss": ("siunet_l2", 0),
}
DEN_RUNS = {
    "DEN": ("den_paper", 0),
    "DEN, second seed": ("den_paper", 1),
    "regression": ("den_regression", 0),
    "no disentangling": ("den_entangled", 0),
}


def command(*arguments):
    if status := main([str(argument) for argument in arguments]):
        sys.exit(status)


def trained(recipe, seed, settings, options):
    folder = options.output / f"{recipe}_{seed}"
    settings = settings | {"seed": seed, "steps": max(1, round(settings["steps"] * options.budget))}
    if not (folder / "weights.safetensors").exists():
        command("train", recipe, "-o", folder, *(f"--set={key}={json.dumps(value)}" for key, value in settings.items()))
    return str(folder / "weights.safetensors")


def evaluated(results, models, *arguments):
    if not results.exists():
        with redirect_stdout(io.StringIO()):
            command("evaluate", *arguments, *(f"--model={path}" for path in models.values()), "--json", results)
    return json.loads(results.read_text())


def show(rows, *headings):
    print(f"\n{tabulate(rows, ['', *headings], 'github', floatfmt='.4g')}\n")


def check_siunet(options):
    models = {name: trained(*run, SIUNET, options) for name, run in SIUNET_RUNS.items()}
    baselines = list(models)[:2]
    tuned = {}
    for seed, name in enumerate(baselines):
        settings = TRANSFER | {"start": models[name], "data.path": str(options.kitti)}
        tuned |= {name: models[name], f"{name}, tuned": trained("table2_test7", seed, settings, options)}
    results = evaluated(options.output / "siunet.json", models, options.kitti)
    transfer = evaluated(options.output / "transfer.json", tuned, options.kitti, "--split=val", "--sweep-frames=0")

    for source, compared in ((results, models), (transfer, tuned)):
        scores = {
            name: source["scores"]["all"][key] for name, key in (compared | {"morphological": "morphological"}).items()
        }
        rows = [
            [name, *(round(1000 * one[key]) for key in ("mae_m", "edge_mae_m", "rmse_m"))]
            for name, one in scores.items()
        ]
        show(rows, "MAE mm", "edge MAE mm", "RMSE mm")
    sweep = sweep_mae(results["sweeps"]["dropped_percent"])
    curves = {name: sweep[models.get(name, name)] for name in (*baselines, "plain U-Net", "inverse linear")}
    print(as_text(mae_table("MAE in mm by the share of the input dropped, %", curves)))
    (options.output / "sparsity.png").write_bytes(plot_png(curves, SWEEP_TITLES["dropped_percent"], "MAE, mm"))


def imprint(model, images):
    """How far each image bends a wall at 2 m, a fifth of which is in small holes: the spread of the change, in mm."""
    completer, spreads = Completer(model, max_uncertainty=10), []
    for image in images:
        rows, columns = np.indices(image.shape[:2]) * 200 // image.shape[1]
        hole = (rows % 20 < 9) & (columns % 20 < 9)
        wall = np.where(hole, 0, np.float32(2))
        painted, plain = (completer.complete(wall, rgb).dense for rgb in (image, np.full_like(image, 128)))
        spreads.append((painted - plain)[hole].std())
    return 1000 * np.mean(spreads)


def check_den(options):
    models = {name: trained(*run, DEN, options) for name, run in DEN_RUNS.items()}
    # With every fill believed, `dense` is the network's own.
    arguments = *options.cameras, "--holes=borrowed", "--frames=2", "--max-uncertainty=10"
    results = evaluated(options.output / "den.json", models, *arguments)
    scores = [source["scores"]["all"] for source in results.get("sources", [results])]
    images = [read_frame(*next(iter(rgbd_pairs(folder).items()))).rgb for folder in options.cameras]
    rows = [
        [
            name,
            np.exp(np.mean([np.log(one[key]["error_ratio"]) for one in scores])),
            100 * np.mean([one[key]["mixed_share"] for one in scores if "mixed_share" in one[key]]),
            imprint(key, images) if name in models else 0,
        ]
        for name, key in (models | {name: name for name in ("nearest fill", "linear")}).items()
    ]
    show(rows, "error ratio", "mixed %", "imprint mm")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kitti", type=Path, help="For SIUNet. Its train split is tuned on, and its val split scored.")
    parser.add_argument("--cameras", type=Path, nargs="+", help="For DEN: folders of RGB-D pairs.")
    parser.add_argument("--budget", type=float, default=1, help="Multiplies every run's steps.")
    parser.add_argument("-o", "--output", type=Path, help="(default: runs/papers_BUDGET)")
    options = parser.parse_args()
    if not (options.kitti or options.cameras):
        parser.error("give --kitti, --cameras or both")
    options.output = options.output or Path("runs", f"papers_{options.budget:g}")
    if options.kitti:
        check_siunet(options)
    if options.cameras:
        check_den(options)
