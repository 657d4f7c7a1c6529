"""Labels in the one shape that every format is read into."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Box = tuple[float, float, float, float]
Polygon = list[float]  # x1, y1, x2, y2, ...


@dataclass(slots=True)
class Label:
    """One object. Pixel (0, 0) covers the box (0, 0, 1, 1)."""

    name: str
    box: Box
    polygons: Sequence[Polygon] = ()
    difficult: bool = False
    line: int | None = None

    def moved(self, move: Callable[[float, float], tuple[float, float]]) -> "Label":
        """The label under a scaling, shift, flip or quarter turn of its points."""
        box = bounds([[*move(*self.box[:2]), *move(*self.box[2:])]])
        polygons = [
            [value for point in map(move, polygon[0::2], polygon[1::2]) for value in point]
            for polygon in self.polygons
        ]
        return Label(self.name, box, polygons, self.difficult, self.line)


@dataclass(slots=True)
class Sheet:
    """What a label file says about one image, before that image has been found."""

    source: Path
    labels: list[Label] = field(default_factory=list)
    image_name: str | None = None
    size: tuple[int, int] | None = None  # height, width, as the file states them
    relative: bool = False  # coordinates are fractions of the image
    classes: Iterable[str] = ()  # in the order that the format declares, if it does
    line: int | None = None
    image_id: int | None = None


@dataclass(slots=True)
class Picture:
    """An image file, with labels that lie inside it, in its stored pixels."""

    path: Path
    height: int
    width: int
    labels: list[Label] = field(default_factory=list)
    image_id: int | None = None


def bounds(polygons: Sequence[Polygon]) -> Box:
    points = polygons[0] if len(polygons) == 1 else [v for polygon in polygons for v in polygon]
    xs, ys = points[0::2], points[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def turned_corners(box: Box, radians: float) -> Polygon:
    """The corners of a box turned about its centre, clockwise on the screen."""
    x1, y1, x2, y2 = box
    x, y, cos, sin = (x1 + x2) / 2, (y1 + y2) / 2, math.cos(radians), math.sin(radians)
    offsets = ((x1 - x, y1 - y), (x2 - x, y1 - y), (x2 - x, y2 - y), (x1 - x, y2 - y))
    return [v for dx, dy in offsets for v in (x + dx * cos - dy * sin, y + dx * sin + dy * cos)]
