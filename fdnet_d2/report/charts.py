"""The report's plots, each as SVG."""

import io
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator

from fdnet_d2.evaluation.plots import legend_above
from fdnet_d2.report.stored import History

Plot = Callable[[Axes, Any], None]

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=["#0b6fa4", "#e08a00", "#2a9d72", "#b8508c"]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.axisbelow": True,
    "grid.alpha": 0.3,
    "svg.fonttype": "none",
    "svg.hashsalt": "fdnet",  # the same run gives the same page
    "text.parse_math": False,
}
HALF_PAGE, THIRD_OF_PAGE = 5.6, 3.8  # inches
MOST_POINTS = 400
PROTOCOLS = {"bbox_uncapped": "all detections", "bbox": "100 an image"}


def as_svg(plot: Plot, data: Any, width: float) -> bytes:
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(width, 3.7))
        figure.subplots_adjust(left=0.65 / width, right=0.96, bottom=0.14, top=0.86)
        plot(figure.subplots(), data)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def losses_in(history: History) -> History:
    names = sorted(history, key=lambda name: name != "total_loss")
    return {name: history[name] for name in names if name.startswith(("total_loss", "loss_"))}


def scores_in(history: History) -> History:
    """AP and AP50, uncapped."""
    return {
        name.replace("bbox_uncapped/", ""): values
        for name, values in history.items()
        if name.endswith(("bbox_uncapped/AP", "bbox_uncapped/AP50"))
    }


def _over_steps(axes: Axes, label: str) -> None:
    axes.set(xlabel="Training step", ylabel=label, xlim=(0, 1.02 * max(axes.dataLim.xmax, 1)))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set_ylim(bottom=0)
    axes.grid()
    legend_above(axes)


def plot_losses(axes: Axes, losses: History) -> None:
    for name, values in losses.items():
        parts = np.array_split(list(values.items()), min(len(values), MOST_POINTS))
        steps, means = np.transpose([part.mean(axis=0) for part in parts])
        colour = "#333333" if name == "total_loss" else None
        axes.plot(steps, means, label=name, color=colour, marker="o" if len(steps) < 10 else "")
    _over_steps(axes, "Loss")


def plot_scores(axes: Axes, scores: History) -> None:
    for name, values in scores.items():
        axes.plot(list(values), list(values.values()), "o-", label=name, clip_on=False)
    axes.set_ylim(top=100)
    _over_steps(axes, "AP (%)")


def plot_sizes(axes: Axes, results: dict[str, Any]) -> None:
    sizes = {"APs": "Small", "APm": "Medium", "APl": "Large"}
    differ = results["bbox"] != results["bbox_uncapped"]
    protocols = list(PROTOCOLS)[: 1 + differ]
    for index, protocol in enumerate(protocols):
        values = np.array([results[protocol][size] for size in sizes], float)
        places = np.arange(len(sizes)) + 0.38 * (index - differ / 2)
        bars = axes.bar(places, values, 0.36, label=PROTOCOLS[protocol])
        axes.bar_label(bars, fmt="%.1f", padding=2)
    names = [f"{name}\n{results['ships'][size]:,} labelled" for size, name in sizes.items()]
    axes.set_xticks(range(len(sizes)), names)
    axes.set(ylabel="AP (%)", xlim=(-0.6, 2.6), ylim=(0, 108))
    axes.grid(axis="y")
    if differ:
        legend_above(axes)


def plot_thresholds(axes: Axes, results: dict[str, Any]) -> None:
    sweep, best = results["by_threshold"], results["best"]
    # With nothing kept, precision has no value.
    kept = np.array(sweep["recall"]) > 0
    for name in ("precision", "recall", "F1"):
        axes.plot(sweep["threshold"], np.where(kept, sweep[name], np.nan), label=name)
    axes.axvline(best["threshold"], color="#333333", linestyle="--", linewidth=1, label="best")
    axes.set(xlabel="Score threshold", ylabel="%", xlim=(0, 1), ylim=(0, 102))
    axes.grid()
    legend_above(axes)


def plot_level_weights(axes: Axes, levels: list[dict[str, Any]]) -> None:
    weights = np.array([level["weights"] for level in levels])  # (level, image, source)
    for source, name in enumerate(("finest of the three", "middle", "coarsest")):
        mean, values = weights[..., source].mean(axis=1), weights[..., source]
        spread = np.abs([mean - values.min(axis=1), values.max(axis=1) - mean])
        places = np.arange(len(levels)) + 0.28 * (source - 1)
        bars = axes.bar(places, mean, 0.26, yerr=spread, label=name)
        sources = [level["sources"][source].upper() for level in levels]
        axes.bar_label(bars, sources, label_type="center", color="white", fontsize=8)
    axes.axhline(1 / 3, color="#333333", linestyle="--", linewidth=1, zorder=0.9)
    axes.set_xticks(range(len(levels)), [level["level"].upper() for level in levels])
    axes.set(xlabel="Level, from fine to coarse", ylabel="Weight", ylim=(0, 0.6))
    legend_above(axes)
