"""Reading the files of a run that its report is made from."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from fdnet_d2.errors import FDNetError
from fdnet_d2.files import check_version

# Of the ingredients, and of the evaluator's results that they embed.
FORMAT_VERSION = 1
INGREDIENTS_FOLDER = "report"
INGREDIENTS_FILE = "ingredients.json"

History = dict[str, dict[int, float]]


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise FDNetError(
            f"Cannot read {path}: {error.strerror}. Give the whole folder that training wrote."
        ) from error


def read_json(path: Path, version: int | None = FORMAT_VERSION) -> dict[str, Any]:
    try:
        content = json.loads(read_bytes(path))
        found = content["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise FDNetError(f"{path} is damaged. Restore it from a copy of the run.") from error
    if version is not None:
        check_version(path, found, version)
    return content


def read_history(path: Path) -> History:
    """Detectron2's metrics.json as {name: {step: value}}, in the order of the steps."""
    steps: dict[int, dict[str, float]] = defaultdict(dict)
    for line in read_bytes(path).splitlines() if path.exists() else []:
        # A kill can tear a line.
        with suppress(ValueError):
            values = json.loads(line)
            steps[values.pop("iteration")].update(values)
    history: History = defaultdict(dict)
    for step in sorted(steps):
        for name, value in steps[step].items():
            history[name][step] = value
    return dict(history)
