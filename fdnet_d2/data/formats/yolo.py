"""YOLO text: a class index, then a box or a polygon in fractions of the image, on each line."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from fdnet_d2.data.faults import Faults
from fdnet_d2.data.formats import fields
from fdnet_d2.data.formats.fields import BrokenLabelError
from fdnet_d2.data.labels import Label, Sheet, bounds

_FORM = "A line is: class x_centre y_centre width height, or a class and 3 or more x y points"
# A box may stray outside its image, but a fraction this large is a number of pixels.
_LARGEST_FRACTION = 5


@dataclass(frozen=True)
class Description:
    """What a data.yaml, classes.txt or obj.names says."""

    source: Path | None = None
    names: Mapping[int, str] = field(default_factory=dict)
    has_keypoints: bool = False
    splits: Mapping[str, list[str]] = field(default_factory=dict)  # paths, as written
    base: str = ""  # the folder that those paths start from


def recognises(row: list[str]) -> bool:
    if len(row) < 5 or not all(map(fields.is_number, row)):
        return False
    return max(fields.numbers(row[1:])) <= _LARGEST_FRACTION


def read(path: Path, description: Description, faults: Faults) -> Sheet:
    sheet = Sheet(path, relative=True, classes=description.names.values())
    for line, row in fields.rows(fields.read_text(path, faults)):
        try:
            sheet.labels.append(
                _label(row[:5] if description.has_keypoints else row, line, description)
            )
        except BrokenLabelError as error:
            faults.stop("broken label", path, line, f"{error}.")
    return sheet


def read_names(path: Path, faults: Faults) -> Description:
    """A class on each line."""
    names = filter(None, map(str.strip, fields.read_text(path, faults).splitlines()))
    return Description(path, dict(enumerate(names)))


def read_yaml(path: Path, faults: Faults) -> Description | None:
    """Ultralytics' data.yaml; None for YAML of another kind."""
    content = fields.read_bytes(path, faults) or b""
    try:
        # Every value stays text, so that classes named "no" or "007" keep their names.
        document = yaml.load(content.replace(b"\t", b"  "), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        if b"names" in content:
            mark = getattr(error, "problem_mark", None)
            message = f"is not valid UTF-8 YAML ({getattr(error, 'problem', error)}). Correct it."
            faults.stop("unreadable file", path, mark.line + 1 if mark else None, message)
        return None
    if not isinstance(document, dict):
        return None
    document = {str(key).lower(): value for key, value in document.items()}
    if "names" not in document:
        return None
    try:
        names = _names(document["names"])
    except BrokenLabelError as error:
        faults.stop("unreadable file", path, None, f'"names": {error}. Write names: [ship, ...].')
        return None
    splits = {
        key: [entry for entry in _as_list(document[key]) if _is_path(entry)]
        for key in ("train", "val", "valid", "validation", "test")
        if key in document
    }
    base = document["path"] if _is_path(document.get("path")) else ""
    return Description(path, names, "kpt_shape" in document, splits, base)


def _is_path(value: Any) -> bool:
    return isinstance(value, str) and value.lower() not in ("", "~", "null", "none")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _names(value: Any) -> dict[int, str]:
    pairs = list(value.items() if isinstance(value, dict) else enumerate(_as_list(value)))
    if not all(isinstance(name, str) and name.strip() for _, name in pairs):
        raise BrokenLabelError("each class needs a name")
    return dict(sorted((int(fields.number(index)), name.strip()) for index, name in pairs))


def _label(row: list[str], line: int, description: Description) -> Label:
    if len(row) < 5 or len(row) % 2 == 0:
        raise BrokenLabelError(f"the line has {len(row)} fields. {_FORM}")
    name, values = _class_name(row[0], description), fields.numbers(row[1:])
    if max(values) > _LARGEST_FRACTION:
        raise BrokenLabelError(
            f"{max(values):g} is no fraction of the image. Divide pixels by its width and height"
        )
    if len(values) > 4:
        return Label(name, bounds([values]), [values], line=line)
    x, y, width, height = values
    return Label(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2), line=line)


def _class_name(text: str, description: Description) -> str:
    if not fields.is_number(text) and text in description.names.values():
        return text
    index = fields.number(text)
    if index < 0 or not index.is_integer():
        raise BrokenLabelError(f"the class {text} is not a whole number from 0 up")
    if not description.names:
        return str(int(index))
    if index not in description.names:
        raise BrokenLabelError(
            f"class {text} has no name in {description.source}. Add it there, or correct the line"
        )
    return description.names[int(index)]
