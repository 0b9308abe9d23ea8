"""Results as tables, for the terminal and the report alike."""

from typing import Any, NamedTuple

from tabulate import tabulate

from depth_completion_ros.evaluation.baselines import BASELINES
from depth_completion_ros.evaluation.comparison import ALL

# Key, heading, factor and decimals.
ACCURACY = (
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
ON_A_ROBOT = (
    ("coverage", "coverage %", 100, 1),
    ("published_mae_m", "MAE there mm", 1000, 1),
    ("edge_mae_m", "edge MAE mm", 1000, 0),
    ("mixed_share", "mixed %", 100, 1),
    ("too_far_share", "too far %", 100, 2),
    ("rmse_left_share", "RMSE left %", 100, 0),
    ("contour_f_score", "contour F", 1, 2),
    ("time_ms", "ms a frame", 1, 0),
)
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


def tables(results: dict[str, Any]) -> list[Table]:
    made = [
        score_table(
            "Accuracy, withheld pixels included" if region == ALL else f"Accuracy on {region}", scores, ACCURACY
        )
        for region, scores in results["scores"].items()
    ]
    made += [
        score_table("On a robot", results["scores"][ALL], ON_A_ROBOT),
        mae_table("MAE in mm by range", range_mae(results)),
    ]
    for name, sweep in results["sweeps"].items():
        made.append(
            mae_table(f"MAE in mm by {SWEEP_TITLES[name]} (first {results['swept_frames']} frames)", sweep_mae(sweep))
        )
    return made


def as_text(table: Table) -> str:
    alignment = ["left", *["right"] * (len(table.headings) - 1)]
    return f"{table.title}\n{tabulate(table.rows, table.headings, disable_numparse=True, colalign=alignment)}\n"


def verdict(results: dict[str, Any], models: list[str]) -> str:
    """Each model against the best of the fills."""
    mae = {name: figures["mae_m"] for name, figures in results["scores"][ALL].items()}
    best = min(BASELINES, key=mae.__getitem__)

    def one(model: str) -> str:
        change = mae[model] / max(mae[best], 1e-9) - 1
        side = "below" if change < 0 else "above"
        return f"{model}: MAE {100 * abs(change):.0f} % {side} the best classical fill's ({best})."

    return " ".join(map(one, models))
