"""Precision against recall, for an evaluation's folder and for the report."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes


def legend_above(axes: Axes) -> None:
    """Where it can hide no curve."""
    columns = 3 if len(axes.get_legend_handles_labels()[1]) == 3 else 2
    place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderpad": 0}
    axes.legend(ncols=columns, frameon=False, columnspacing=1, handlelength=1.4, **place)


def plot_precision_recall(axes: Axes, results: dict[str, Any]) -> None:
    curves = results["curves"]
    for index, (iou, uncapped) in enumerate(curves["bbox_uncapped"].items()):
        recall, capped = np.linspace(0, 100, len(uncapped)), curves["bbox"][iou]
        axes.plot(recall, np.array(uncapped, float), f"C{index}", label=f"IoU {iou}")
        axes.plot(recall, np.array(capped, float), f"C{index}:")
    if curves["bbox"] != curves["bbox_uncapped"]:
        axes.plot([], [], "k:", label="100 an image")
    axes.set(xlabel="Recall (%)", ylabel="Precision (%)", xlim=(0, 100), ylim=(0, 102))
    axes.grid(alpha=0.3)
    legend_above(axes)
