"""Rendering RUN/report.html from the run's own files."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from fdnet_d2.evaluation.plots import plot_precision_recall
from fdnet_d2.evaluation.results import RESULTS_FILE
from fdnet_d2.files import write_atomically
from fdnet_d2.report import charts
from fdnet_d2.report.stored import (
    INGREDIENTS_FILE,
    INGREDIENTS_FOLDER,
    read_bytes,
    read_history,
    read_json,
)


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def render_report(run_folder: str | Path) -> Path:
    """Write the page and return its path. What the run does not hold yet is left out."""
    folder = Path(run_folder)
    run = read_json(folder / "run.json", version=None)
    history = read_history(folder / "metrics.json")
    evaluations = {
        path.parent.name: read_json(path)
        for path in sorted(folder.glob(f"evaluation/*/{RESULTS_FILE}"))
    }
    ingredients: dict[str, Any] = {}
    if (path := folder / INGREDIENTS_FOLDER / INGREDIENTS_FILE).exists():
        ingredients = read_json(path)
    elif evaluations:
        name = "val" if "val" in evaluations else min(evaluations)
        ingredients = {"evaluation": name, "results": evaluations[name]}

    results = ingredients.get("results")
    plots: dict[str, tuple[charts.Plot, Any, float]] = {
        "losses": (charts.plot_losses, charts.losses_in(history), charts.HALF_PAGE),
        "scores": (charts.plot_scores, charts.scores_in(history), charts.HALF_PAGE),
        "curves": (plot_precision_recall, results, charts.THIRD_OF_PAGE),
        "sizes": (charts.plot_sizes, results, charts.THIRD_OF_PAGE),
        "thresholds": (charts.plot_thresholds, results, charts.THIRD_OF_PAGE),
        "abfi": (charts.plot_level_weights, ingredients.get("abfi"), charts.HALF_PAGE),
    }

    def picture(name: str) -> str:
        # Only the name counts: a run from a stranger must not pull other files into the page.
        return _data_url("image/jpeg", read_bytes(folder / INGREDIENTS_FOLDER / Path(name).name))

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"picture": picture, "base_name": lambda path: Path(path).name}
    page = environment.get_template("report.html").render(
        ingredients,
        name=folder.resolve().name,
        run=run,
        steps=max(history.get("total_loss", ()), default=-1) + 1,
        evaluations=evaluations,
        charts={
            name: _data_url("image/svg+xml", charts.as_svg(plot, data, width))
            for name, (plot, data, width) in plots.items()
            if data
        },
    )
    # A file's name need not be valid Unicode.
    write_atomically(folder / "report.html", page.encode(errors="replace"))
    return folder / "report.html"
