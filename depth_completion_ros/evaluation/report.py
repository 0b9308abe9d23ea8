"""The results as one HTML file that needs nothing else."""

import base64
import io
import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import cv2
import jinja2
import numpy as np
from matplotlib.figure import Figure

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.visualisation import (
    colourised_depth,
    colourised_error,
    depth_span,
    encoded,
    over_colour,
    preview,
    scale_text,
    thickened,
)
from depth_completion_ros.evaluation.comparison import ALL, Shown
from depth_completion_ros.evaluation.tables import SWEEP_TITLES, conclusion, range_mae, sweep_mae, tables

WIDEST_IMAGE_PX = 900
LAYER_CAPTIONS = {
    "depth": "depth: black is withheld",
    "likely": "likely: with each unmeasured surface where it probably is",
    "dense": "dense: with guesses everywhere else",
}


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def plot_png(curves_m: Mapping[str, Mapping[str, float]], x_label: str, y_label: str) -> bytes:
    figure = Figure(figsize=(5.6, 3.6), dpi=130, layout="constrained")
    axes = figure.subplots()
    lines = [
        axes.plot(list(curve), [1000 * value for value in curve.values()], "o-", markersize=4)[0]
        for curve in curves_m.values()
    ]
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.set_ylim(bottom=0)
    axes.grid(alpha=0.3)
    axes.tick_params(labelsize=8)
    # A model's path is the user's text, which matplotlib would otherwise read as mathematics.
    axes.legend(lines, [name.replace("$", r"\$") for name in curves_m], fontsize=8)
    figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()


def plots(results: dict[str, Any]) -> dict[str, str]:
    made = {"Error by range": plot_png(range_mae(results), "true depth", "MAE of dense, mm")}
    percents = [f"{100 * share:.0f}" for share in results["uncertainty_dropped_shares"]]
    curves = {
        f"{name}, {order}": dict(zip(percents, figures[key], strict=True))
        for name, figures in results["scores"][ALL].items()
        for key, order in (
            ("rmse_by_uncertainty_m", "by its uncertainty"),
            ("rmse_by_true_error_m", "by the true error"),
        )
        if key in figures
    }
    made["Does the uncertainty rank the errors?"] = plot_png(
        curves, "share of the pixels dropped, %", "RMSE of the rest of dense, mm"
    )
    for name, sweep in results["sweeps"].items():
        made[f"Error by {SWEEP_TITLES[name]}"] = plot_png(sweep_mae(sweep), SWEEP_TITLES[name], "MAE of dense, mm")
    return {title: data_url(content, "png") for title, content in made.items()}


def frame_images(shown: Shown) -> dict[str, str]:
    trial, answer = shown.trial, shown.answer
    assert answer.contour is not None and answer.uncertainty is not None
    span = depth_span(trial.measured)
    error = np.divide(
        np.abs(answer.dense - trial.truth) + 1e-6, trial.truth, out=np.zeros_like(trial.truth), where=trial.truth > 0
    )

    def url(image: Array, kind: str = "png") -> str:
        shrink = min(1, WIDEST_IMAGE_PX / image.shape[1])
        small = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        return data_url(encoded(small, ".png" if kind == "png" else ".jpg"), kind)

    overlays = {}
    if (rgb := trial.cloud.frame.rgb if trial.cloud else trial.rgb) is not None:
        returns = over_colour(thickened(trial.measured), rgb, span, opacity=0.9 if trial.cloud else 0.5)
        result = preview(answer.depth, answer.contour, rgb, span, WIDEST_IMAGE_PX)
        overlays = {
            "Input over the colour image: edges that do not meet show a bad calibration": url(returns, "jpeg"),
            "depth and contours over the colour image": url(result, "jpeg"),
        }
    return overlays | {
        f"Input: {scale_text(span)}": url(colourised_depth(thickened(trial.measured), span)),
        "What is scored": url(colourised_depth(thickened(trial.truth), span)),
        **{LAYER_CAPTIONS[name]: url(colourised_depth(layer, span)) for name, layer in answer.layers().items()},
        "Contour": url(colourised_depth(answer.contour, span)),
        "Uncertainty: dark 0.3 %, bright 30 %": url(colourised_error(answer.uncertainty)),
        "Error of dense, on the same scale": url(colourised_error(thickened(error))),
    }


def render_report(results: dict[str, Any], models: list[str], shown: Sequence[Shown]) -> str:
    frames = [
        ("Best" if index < len(shown) / 2 else "Worst", one.trial.name, 100 * one.rel, frame_images(one))
        for index, one in enumerate(shown)
    ]
    template = jinja2.Template(
        (files("depth_completion_ros.evaluation") / "report.html").read_text("utf-8"), autoescape=True
    )
    settings = json.dumps(results["settings"], indent=2, ensure_ascii=False)
    return template.render(
        results=results,
        conclusion=conclusion(results, models),
        model=models[0],
        tables=tables(results),
        plots=plots(results),
        frames=frames,
        settings=settings,
    )
