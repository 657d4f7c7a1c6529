"""Pascal VOC XML, with the rotated boxes and polygons that DIOR-R, SSDD and labelling tools add."""

import math
import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from fdnet_d2.data.faults import Faults
from fdnet_d2.data.formats import fields
from fdnet_d2.data.formats.fields import BrokenLabelError
from fdnet_d2.data.labels import Box, Label, Polygon, Sheet, bounds, turned_corners

OTHER_XML = "XML of another kind"

_OBJECT = re.compile(rb"<object[\s/>]", re.IGNORECASE)
_VOC_TAG = re.compile(rb"<(annotation|object)[\s>]", re.IGNORECASE)
_DIOR_R_CORNERS = [
    f"{axis}_{corner}"
    for corner in ("left_top", "right_top", "right_bottom", "left_bottom")
    for axis in "xy"
]


def read(path: Path, faults: Faults, *, expected: bool = True) -> Sheet | None:
    """The file's sheet. XML of another kind gives None, and is a fault where VOC is `expected`."""
    content = fields.read_bytes(path, faults)
    if content is None:
        return None
    try:
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        if expected or _VOC_TAG.search(content):
            line = getattr(error, "position", [None])[0]
            message = f"is not valid XML ({error}). Correct it, and save it as UTF-8."
            faults.stop("unreadable file", path, line, message)
        return None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        if expected:
            message = f"starts with <{root.tag}>, not VOC's <annotation>. Export it as Pascal VOC."
            faults.stop(OTHER_XML, path, None, message)
        return None

    size = fields.stated_size(root.findtext("size/height"), root.findtext("size/width"))
    sheet = Sheet(path, [], (root.findtext("filename") or "").strip() or None, size)
    objects = list(root.iter("object"))
    for line, element in zip(fields.lines_of(_OBJECT, content, len(objects)), objects, strict=True):
        try:
            sheet.labels.append(_label(element, line))
        except BrokenLabelError as error:
            faults.stop("broken label", path, line, f"{error}. Correct or remove this <object>.")
    return sheet


def _label(element: Element, line: int | None) -> Label:
    name = (element.findtext("name") or "").strip()
    if not name:
        raise BrokenLabelError("the class, <name>, is missing")
    plain = element.find("bndbox")
    outline = _outline(element)
    if plain is not None and (outline is None or plain.find("xmin") is not None):
        x1, y1, x2, y2 = _numbers(plain, ["xmin", "ymin", "xmax", "ymax"])
        box: Box = (x1, y1, x2, y2)
        if degrees := _cvat_rotation(element):
            outline = turned_corners(box, math.radians(degrees))
            box = bounds([outline])
        elif x1 < x2 and y1 < y2 and all(map(float.is_integer, box)):
            # Whole numbers count pixels from 1 and include the last. Fractions are positions.
            box = (x1 - 1 if x1 else 0.0, y1 - 1 if y1 else 0.0, x2, y2)
    elif outline is not None:
        box = bounds([outline])
    else:
        raise BrokenLabelError("the box, <bndbox>, is missing")
    difficult = fields.is_set(element.findtext("difficult"))
    return Label(name, box, [outline] if outline else (), difficult, line)


def _outline(element: Element) -> Polygon | None:
    rotated = element.find("robndbox")
    if rotated is not None:
        if rotated.find("cx") is None:
            return _numbers(rotated, _DIOR_R_CORNERS)
        x, y, width, height, radians = _numbers(rotated, ["cx", "cy", "w", "h", "angle"])
        box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        return turned_corners(box, radians)  # roLabelImg
    for tag in ("polygon", "rotated_bndbox", "bndbox"):
        points = element.find(tag)
        if points is not None and points.find("x3") is not None:
            indices = [child.tag[1:] for child in points if re.fullmatch(r"x\d{1,9}", child.tag)]
            return _numbers(points, [axis + i for i in sorted(indices, key=int) for axis in "xy"])
    return None


def _cvat_rotation(element: Element) -> float:
    for attributes in element.findall("attributes"):
        for attribute in attributes:
            if attribute.findtext("name") == "rotation":
                return fields.number(attribute.findtext("value") or 0)
    return 0


def _numbers(element: Element, tags: list[str]) -> list[float]:
    text_of = {child.tag: child.text or "" for child in reversed(element)}
    texts = [text_of.get(tag) for tag in tags]
    if None in texts:
        raise BrokenLabelError(f"<{element.tag}> has no <{tags[texts.index(None)]}>")
    return fields.numbers(texts)
