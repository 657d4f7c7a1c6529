"""The files that an evaluation leaves in its folder."""

import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from fdnet_d2.evaluation.plots import plot_precision_recall
from fdnet_d2.files import atomic_path, write_atomically

FORMAT_VERSION = 1
RESULTS_FILE = "results.json"
CURVE_FILE = "pr_curve.png"


def write_results(folder: Path, results: dict[str, Any]) -> None:
    # JSON has no NaN: a figure that has no ship to be measured on becomes null.
    results = json.loads(json.dumps(results), parse_constant=lambda _: None)
    content = json.dumps({"format_version": FORMAT_VERSION, **results})
    write_atomically(folder / RESULTS_FILE, content)
    figure = Figure(figsize=(6, 4.5), dpi=120)
    plot_precision_recall(figure.subplots(), results)
    with atomic_path(folder / CURVE_FILE) as partial:
        figure.savefig(partial)
