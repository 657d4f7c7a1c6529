"""COCO JSON: one file holds the labels of many images."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fdnet_d2.data.faults import Faults
from fdnet_d2.data.formats import fields
from fdnet_d2.data.formats.fields import BrokenLabelError
from fdnet_d2.data.labels import Box, Label, Polygon, Sheet, bounds, turned_corners

_COCO_KEY = re.compile(rb'"(images|annotations)"\s*:\s*\[')
_LABEL_FILE_NAME = re.compile(r"train|val|test|instances|annotations|coco", re.IGNORECASE)
# A key that each entry of a list has, and no other list has: it gives the entry's line.
_MARKERS = {
    "categories": re.compile(rb'"supercategory"\s*:'),
    "images": re.compile(rb'"file_name"\s*:'),
    "annotations": re.compile(rb'"image_id"\s*:'),
}


def read(path: Path, faults: Faults) -> list[Sheet]:
    """A sheet for each image; none if the file is JSON of another kind."""
    content = fields.read_bytes(path, faults)
    document: Any = None if content is None else _parse(path, content, faults)
    if not _holds_objects(document):
        return []
    for section in _MARKERS:
        if not isinstance(document.setdefault(section, []), list):
            faults.stop("unreadable file", path, None, f'"{section}" is no list. Export it again.')
            return []

    names: dict[Any, str] = {}
    sheets: dict[Any, Sheet] = {}
    for section, line, position, entry in _entries(document, content or b""):
        try:
            if not isinstance(entry, dict):
                raise BrokenLabelError("it is not an object")
            if section == "categories":
                _add_category(entry, names)
            elif section == "images":
                _add_image(entry, Sheet(path, line=line), sheets)
            else:
                _add_annotation(entry, line, names, sheets)
        except BrokenLabelError as error:
            message = f'entry {position} of "{section}": {error}. Correct it or remove it.'
            faults.stop("broken label", path, line, message)
    classes = list(names.values())
    for sheet in sheets.values():
        sheet.classes = classes
    return list(sheets.values())


def _parse(path: Path, content: bytes, faults: Faults) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        if _COCO_KEY.search(content) or _LABEL_FILE_NAME.search(path.stem):
            message = f"is not valid UTF-8 JSON ({error}). Export it again."
            faults.stop("unreadable file", path, getattr(error, "lineno", None), message)
        return None


def _holds_objects(document: Any) -> bool:
    """Not predictions, captions, panoptic masks, a list of unlabelled images or other JSON."""
    if not isinstance(document, dict) or "annotations" not in document:
        return False
    annotations = document["annotations"]
    first = annotations[0] if isinstance(annotations, list) and annotations else None
    keys = set(first) if isinstance(first, dict) else set()
    return ("images" in document or "image_id" in keys) and not keys & {"caption", "segments_info"}


def _entries(
    document: dict[str, Any], content: bytes
) -> Iterator[tuple[str, int | None, int, Any]]:
    for section, marker in _MARKERS.items():
        entries = document[section]
        lines = fields.lines_of(marker, content, len(entries))
        for position, (line, entry) in enumerate(zip(lines, entries, strict=True), start=1):
            yield section, line, position, entry


def _id(entry: dict[str, Any], key: str) -> int | str:
    """An id, the same whether it is written 7, 7.0 or "7"."""
    value = entry.get(key)
    if type(value) is int:
        return value
    if value is None:
        raise BrokenLabelError(f'it has no "{key}"')
    text = str(value).strip()
    whole = re.fullmatch(r"(-?\d{1,30})(\.0*)?", text)
    return int(whole[1]) if whole else text


def _text(entry: dict[str, Any], key: str) -> str:
    value = entry.get(key)
    if value is None or not str(value).strip():
        raise BrokenLabelError(f'it has no "{key}"')
    return str(value).strip()


def _add_category(entry: dict[str, Any], names: dict[Any, str]) -> None:
    key, name = _id(entry, "id"), _text(entry, "name")
    if names.setdefault(key, name) != name:
        raise BrokenLabelError(f"id {key} is both {names[key]!r} and {name!r}")


def _add_image(entry: dict[str, Any], sheet: Sheet, sheets: dict[Any, Sheet]) -> None:
    key = _id(entry, "id")
    sheet.image_name = _text(entry, "file_name")
    sheet.size = fields.stated_size(entry.get("height"), entry.get("width"))
    sheet.image_id = key if isinstance(key, int) else len(sheets)
    earlier = sheets.setdefault(key, sheet).image_name
    if earlier != sheet.image_name:
        raise BrokenLabelError(f"id {key} is both {earlier} and {sheet.image_name}")


def _add_annotation(
    entry: dict[str, Any], line: int | None, names: dict[Any, str], sheets: dict[Any, Sheet]
) -> None:
    # The annotation's own id is not read: tools start it at 0, repeat it or leave it out.
    image, category = _id(entry, "image_id"), _id(entry, "category_id")
    if image not in sheets:
        raise BrokenLabelError(f'no entry of "images" has the id {image}')
    if category not in names:
        raise BrokenLabelError(f'no entry of "categories" has the id {category}')
    box, polygons = _shape(entry)
    difficult = any(fields.is_set(entry.get(key)) for key in ("iscrowd", "ignore", "difficult"))
    sheets[image].labels.append(Label(names[category], box, polygons, difficult, line))


def _shape(entry: dict[str, Any]) -> tuple[Box, list[Polygon]]:
    polygons = _polygons(entry.get("segmentation"))
    values = entry.get("bbox")
    if not isinstance(values, list) or len(values) != 4:
        if polygons:
            return bounds(polygons), polygons
        raise BrokenLabelError(f'"bbox" is {values!r:.60}, not [x, y, width, height]')
    x, y, width, height = fields.numbers(values)
    if entry.get("bbox_mode") == 0:  # Detectron2's mark of two corners
        width, height = width - x, height - y
    box = (x, y, x + width, y + height)
    if polygons:
        return (box if width > 0 and height > 0 else bounds(polygons)), polygons
    attributes = entry.get("attributes")
    if isinstance(attributes, dict) and (degrees := fields.number(attributes.get("rotation") or 0)):
        polygons = [turned_corners(box, math.radians(degrees))]  # CVAT's rotated box
        box = bounds(polygons)
    return box, polygons


def _polygons(segmentation: Any) -> list[Polygon]:
    """Outlines of three points or more. A run-length mask has none, so its box stands alone."""
    if not isinstance(segmentation, list) or not segmentation:
        return []
    outlines = segmentation if isinstance(segmentation[0], list) else [segmentation]
    polygons = [
        fields.numbers(outline)
        for outline in outlines
        if isinstance(outline, list) and len(outline) >= 6
    ]
    if any(len(polygon) % 2 for polygon in polygons):
        raise BrokenLabelError("a polygon has an odd number of coordinates")
    return polygons
