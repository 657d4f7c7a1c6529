"""What sets runs apart."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

from fdnet_d2.engine.configs import flatten, load_config
from fdnet_d2.engine.run import CONFIG, EVALUATION, METRICS, Run
from fdnet_d2.evaluation.results import RESULTS_FILE
from fdnet_d2.report.stored import read_history, read_json

Rows = dict[str, list[str]]  # a cell for each run

_PROTOCOLS = {"bbox_uncapped": "", "rbox": "rotated "}


def compare(folders: Sequence[Path]) -> tuple[Rows, Rows]:
    """The settings that differ, and the figures."""
    runs = [Run.open(folder).folder for folder in folders]
    settings = _rows([dict(flatten(load_config(run / CONFIG))) for run in runs])
    del settings["OUTPUT_DIR"]
    differing = {key: cells for key, cells in settings.items() if len(set(cells)) > 1}
    return differing, _rows([_figures(run) for run in runs])


def _figures(run: Path) -> dict[str, object]:
    times = read_history(run / METRICS).get("time", {})
    figures: dict[str, object] = {"steps": max(times, default=-1) + 1}
    if times:
        figures["seconds a step"] = f"{median(times.values()):.3f}"
    for path in sorted(run.glob(f"{EVALUATION}/*/{RESULTS_FILE}")):
        results = read_json(path)
        for protocol, kind in _PROTOCOLS.items():
            for name, value in results.get(protocol, {}).items():
                if name.startswith("AP") and value is not None:
                    figures[f"{path.parent.name} {kind}{name}"] = f"{value:.1f}"
    return figures


def _rows(columns: Sequence[dict[str, object]]) -> Rows:
    names = dict.fromkeys(name for column in columns for name in column)
    return {name: [str(column.get(name, "-")) for column in columns] for name in names}
