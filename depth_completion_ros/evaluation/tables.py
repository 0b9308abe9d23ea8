"""Results as tables, for the terminal and the report alike."""

import statistics
from typing import Any, NamedTuple

from tabulate import tabulate

from depth_completion_ros.evaluation.baselines import BASELINES
from depth_completion_ros.evaluation.comparison import ALL

# Key, heading, factor and decimals.
ACCURACY = (
    ("error_ratio", "error ratio", 1, 3),
    ("mae_m", "MAE mm", 1000, 1),
    ("rmse_m", "RMSE mm", 1000, 1),
    ("median_error_m", "median mm", 1000, 1),
    ("imae_per_km", "iMAE 1/km", 1, 2),
    ("irmse_per_km", "iRMSE 1/km", 1, 2),
    ("rel", "REL %", 100, 2),
    ("median_rel", "median REL %", 100, 2),
    ("delta1", "d1 %", 100, 1),
    ("delta2", "d2 %", 100, 1),
    ("delta3", "d3 %", 100, 1),
)
LAYER_SHARES = (
    ("filled", "filled %", 100, 1),
    ("found", "found %", 100, 1),
    ("phantom", "phantom %", 100, 1),
    ("too_far", "too far %", 100, 1),
)
# Where a table mixes layers, each heading names its own.
COVERAGE, WRONG_THERE = (
    ("coverage", "depth:\ncoverage %", 100, 1),
    ("published_wrong_share", "depth:\nwrong there %", 100, 1),
)
ON_A_ROBOT = (
    COVERAGE,
    WRONG_THERE,
    ("published_mae_m", "depth:\nMAE there mm", 1000, 1),
    ("edge_mae_m", "dense:\nedge MAE mm", 1000, 0),
    ("mixed_share", "dense:\nmixed %", 100, 1),
    ("rmse_left_share", "dense:\nRMSE left %", 100, 0),
    ("contour_f_score", "\ncontour F", 1, 2),
    ("time_ms", "\nms a frame", 1, 0),
)
SUMMARY = (
    ("error_ratio", "dense:\nerror ratio", 1, 3),
    COVERAGE,
    WRONG_THERE,
    ("depth_too_far", "depth:\ntoo far %", 100, 1),
    ("likely_found", "likely:\nfound %", 100, 1),
    ("likely_phantom", "likely:\nphantom %", 100, 1),
)
VOXELS = (("voxels_missing", "missing", 1, 0), ("voxels_found", "found", 1, 0), ("voxels_false", "false", 1, 0))
SWEEP_TITLES = {"dropped_percent": "share of the input dropped, %", "rings": "rings of the scanner"}


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]


def score_table(title: str, scores: dict[str, Any], columns: tuple[tuple[str, str, int, int], ...]) -> Table:
    columns = tuple(column for column in columns if any(column[0] in figures for figures in scores.values()))
    rows = [
        [
            name,
            *(
                f"{figures[key] * factor:.{decimals}f}" if key in figures else "-"
                for key, _, factor, decimals in columns
            ),
        ]
        for name, figures in scores.items()
    ]
    return Table(title, ["", *(column[1] for column in columns)], rows)


def mae_table(title: str, mae_m: dict[str, dict[str, float]]) -> Table:
    levels = list(next(iter(mae_m.values())))
    return Table(
        title, ["", *levels], [[name, *(f"{1000 * row[level]:.1f}" for level in levels)] for name, row in mae_m.items()]
    )


def sweep_mae(sweep: dict[str, Any]) -> dict[str, dict[str, float]]:
    return {name: {level: figures["mae_m"] for level, figures in levels.items()} for name, levels in sweep.items()}


def range_mae(results: dict[str, Any]) -> dict[str, dict[str, float]]:
    return {name: figures["mae_by_range_m"] for name, figures in results["scores"][ALL].items()}


def voxel_table(results: dict[str, Any]) -> Table:
    table = score_table("Obstacle voxels of 10 cm that depth marks, in a frame", results["scores"][ALL], VOXELS)
    if sweep := results["sweeps"].get("rings"):
        table.headings.extend(f"{count} rings: found, false" for count in sweep[BASELINES[0]])
        for row in table.rows:
            levels = sweep.get(row[0], {}).values()
            cells = [f"{level['voxels_found']:.0f}, {level['voxels_false']:.0f}" for level in levels]
            row.extend(cells or ["-"] * len(sweep[BASELINES[0]]))
    return table


def tables(results: dict[str, Any]) -> list[Table]:
    made = [
        score_table("Accuracy of dense" + f" on {region}" * (region != ALL), scores, ACCURACY)
        for region, scores in results["scores"].items()
    ]
    layers = {
        f"{name}: {layer}": shares
        for name, figures in results["scores"][ALL].items()
        for layer, shares in figures["layers"].items()
    }
    made += [
        score_table("Each layer, in shares of the scored pixels", layers, LAYER_SHARES),
        score_table("On a robot", results["scores"][ALL], ON_A_ROBOT),
        mae_table("MAE of dense in mm by range", range_mae(results)),
    ]
    if "voxels_found" in results["scores"][ALL][BASELINES[0]]:
        made.append(voxel_table(results))
    for name, sweep in results["sweeps"].items():
        title = f"MAE of dense in mm by {SWEEP_TITLES[name]} (first {results['swept_frames']} frames)"
        made.append(mae_table(title, sweep_mae(sweep)))
    return made


def as_text(table: Table) -> str:
    alignment = ["left", *["right"] * (len(table.headings) - 1)]
    return f"{table.title}\n{tabulate(table.rows, table.headings, disable_numparse=True, colalign=alignment)}\n"


def conclusion(results: dict[str, Any], models: list[str]) -> str:
    """Each model against the best of the fills."""
    mae, ratio = ({name: row[key] for name, row in results["scores"][ALL].items()} for key in ("mae_m", "error_ratio"))
    best = min(BASELINES, key=mae.__getitem__)

    def one(model: str) -> str:
        change = mae[model] / max(mae[best], 1e-9) - 1
        side = "below" if change < 0 else "above"
        return (
            f"{model}: dense has an error ratio of {ratio[model]:.2f} over the best classical fill "
            f"({min(BASELINES, key=ratio.__getitem__)}), and an MAE {100 * abs(change):.0f} % {side} the best ({best})."
        )

    return " ".join(map(one, models))


def flattened(figures: dict[str, Any]) -> dict[str, Any]:
    layers = figures["layers"].items()
    return figures | {f"{layer}_{name}": share for layer, shares in layers for name, share in shares.items()}


def summary(sources: list[dict[str, Any]], model: str) -> dict[str, float]:
    """Of one model's results on several sources, each of which counts the same."""
    scores = [flattened(results["scores"][ALL][model]) for results in sources if model in results["scores"][ALL]]
    ratios = [max(figures["error_ratio"], 1e-9) for figures in scores]
    shares = {key: [figures[key] for figures in scores if key in figures] for key, *_ in SUMMARY[1:]}
    return {"error_ratio": statistics.geometric_mean(ratios)} | {
        key: statistics.fmean(values) for key, values in shares.items() if values
    }


def summary_table(sources: list[dict[str, Any]], model: str) -> Table:
    """With a mean for each way of scoring, since LiDARs with rings and without are scored differently."""
    sources = [results for results in sources if model in results["scores"][ALL]]
    rows = {results["source"]: summary([results], model) for results in sources}
    protocols = dict.fromkeys(results["scored_on"] for results in sources)
    for protocol in protocols if len(protocols) > 1 else ():
        alike = [results for results in sources if results["scored_on"] == protocol]
        rows[f"{len(alike)} on {protocol}"] = summary(alike, model)
    return score_table(model, rows | {f"all {len(sources)}": summary(sources, model)}, SUMMARY)
