"""Marinas and quays, put together from real ships that were pictured on open water.

Public labels mostly show lone ships. A model that has seen only those takes a full marina for land.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from fdnet_d2.geometry.boxes import area, bounds, grown
from fdnet_d2.geometry.rotated import rotated_corners, smallest_rectangle

Image = NDArray[np.uint8]
Floats = NDArray[np.float64]

SIDE = 512
MARGIN = 12
WATER_SIDE = 192
SHORTEST_HULL = 48
# Yachts are stubbier than this, and cargo ships longer.
YACHT_ELONGATION = 4.0


@dataclass(frozen=True)
class Hull:
    """A ship that lies along x, and its outline about the middle of `pixels`."""

    pixels: Image
    outline: Floats

    @property
    def elongation(self) -> float:
        length, beam = np.ptp(self.outline, axis=0)
        return float(length / beam)


def _turn(degrees: float) -> Floats:
    return np.asarray(cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2], np.float64)


def cut_hull(image: Image, box: Floats) -> Hull | None:
    """None unless what stands out from plain water is one convex shape that fills the box."""
    left, top, right, bottom = np.rint(grown(box, MARGIN)).astype(int)
    if min(left, top) < 0 or right > image.shape[1] or bottom > image.shape[0]:
        return None
    crop = cv2.GaussianBlur(image[top:bottom, left:right], (3, 3), 0).astype(np.float32)
    is_water = np.ones(crop.shape[:2], bool)
    is_water[MARGIN - 2 : 2 - MARGIN, MARGIN - 2 : 2 - MARGIN] = False
    contrast = np.linalg.norm(crop - np.median(crop[is_water], axis=0), axis=2)
    stands_out = (contrast > max(30, 1.5 * np.quantile(contrast[is_water], 0.98))) & ~is_water
    closed = cv2.morphologyEx(stands_out.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5)))
    shapes, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not shapes:
        return None
    shape = max(shapes, key=cv2.contourArea)
    hull = cv2.convexHull(shape)
    outline = hull[:, 0] + (left + 0.5, top + 0.5)
    x, y, length, beam, degrees = smallest_rectangle(outline)
    fills_box = np.abs(bounds(outline) - box).max() < 0.06 * length
    is_convex = cv2.contourArea(shape) > 0.82 * cv2.contourArea(hull)
    if not (fills_box and is_convex and length > max(SHORTEST_HULL, 2 * beam)):
        return None
    level, size = _turn(-degrees), np.ceil([length + MARGIN, beam + MARGIN]).astype(int)
    matrix = np.column_stack([level, size / 2 - 0.5 - level @ (x - 0.5, y - 0.5)])
    pixels = cv2.warpAffine(image, matrix, size.tolist(), flags=cv2.INTER_CUBIC)
    return Hull(np.asarray(pixels, np.uint8), (outline - (x, y)) @ level.T)


def cut_water(image: Image, boxes: Floats) -> Image | None:
    """A corner of the image, if it is even in colour and far from every ship."""
    corner = image[MARGIN:WATER_SIDE, MARGIN:WATER_SIDE]
    is_even = cv2.resize(corner, (8, 8), interpolation=cv2.INTER_AREA).std(axis=(0, 1)).max() < 4
    return corner if is_even and (boxes[:, :2].max(axis=1) > WATER_SIDE + MARGIN).all() else None


@dataclass
class Scene:
    """Drawn in a frame about its middle, turned by `degrees`, where quays and piers run along x."""

    image: Image
    degrees: float
    rng: np.random.Generator
    outlines: list[Floats] = field(default_factory=list)

    def _placed(self, points: Floats) -> Floats:
        return points @ _turn(self.degrees).T + SIDE / 2

    def _blend(self, pixels: Image, linear: Floats, shift: Floats, outline: Floats) -> None:
        """Paint `pixels`, under an affine map, within `outline`."""
        box = (bounds(outline) + np.array([-2, -2, 3, 3])).clip(0, SIDE).astype(int)
        target = self.image[box[1] : box[3], box[0] : box[2]]
        if not target.size:
            return
        matrix, cover = np.column_stack([linear, shift - box[:2]]), np.zeros_like(target)
        warped = cv2.warpAffine(pixels, matrix, target.shape[1::-1], None, 1, cv2.BORDER_REPLICATE)
        corners = np.rint((outline - box[:2] - 0.5) * 16).astype(np.int32)
        cv2.fillConvexPoly(cover, corners, (255,) * 3, cv2.LINE_AA, 4)
        target[:] = target + cover / np.float32(255) * (warped.astype(np.float32) - target)

    def pave(self, pixels: Image, x: float, y: float, length: float, width: float) -> None:
        outline = self._placed(rotated_corners(np.array([x, y, length, width, 0])))
        self._blend(pixels, np.eye(2), np.zeros(2), outline)

    def moor(self, hull: Hull, x: float, y: float, length: float, degrees: float) -> None:
        centre = self._placed(np.array([x, y]))
        if np.abs(centre - SIDE / 2).max() > (SIDE + length) / 2:
            return
        scale = length / np.ptp(hull.outline[:, 0])
        turn = _turn(self.degrees + degrees + self.rng.normal(0, 1.5) + 180 * self.rng.integers(2))
        old = np.array(hull.pixels.shape[1::-1])
        size = np.ceil(old * min(1.5 * scale, 1)).astype(int)
        pixels = cv2.resize(hull.pixels, size.tolist(), interpolation=cv2.INTER_AREA)
        pixels = cv2.convertScaleAbs(pixels, alpha=self.rng.uniform(0.7, 1.15))
        linear = turn * scale * old / size
        shift = centre - 0.5 - linear @ (size / 2 - 0.5)
        outline = hull.outline @ turn.T * scale + centre
        self._blend(np.asarray(pixels, np.uint8), linear, shift, outline)
        self.outlines.append(outline)


def _marina(scene: Scene, hulls: Sequence[Hull], deck: Image, shore: float) -> None:
    rng, y = scene.rng, shore
    yachts = [hull for hull in hulls if hull.elongation < YACHT_ELONGATION]
    berth, occupied = np.exp(rng.uniform(np.log(18), np.log(90))), rng.uniform(0.5, 1)
    for _ in range(rng.integers(1, 3)):
        y += berth * rng.uniform(1.3, 2)
        pier, start, end = berth * rng.uniform(0.08, 0.25), *np.sort(rng.uniform(-350, 350, 2))
        scene.pave(deck, (start + end) / 2, y, end - start, pier)
        for side in (-1, 1):
            x, has_fingers = start, rng.random() < 0.6
            while x < end:
                hull, length = yachts[rng.integers(len(yachts))], berth * rng.uniform(0.65, 1.1)
                beam, gap = length / hull.elongation, berth * rng.uniform(0, 0.12)
                middle = y + side * (pier + length + 1) / 2
                if has_fingers:
                    scene.pave(deck, x - gap / 2, middle - side * length / 8, gap / 2, length * 0.8)
                if rng.random() < occupied:
                    scene.moor(hull, x + beam / 2, middle, length, 90)
                x += beam + gap
        y += berth * 1.1


def _quay(scene: Scene, hulls: Sequence[Hull], land: Image, shore: float) -> None:
    rng, x = scene.rng, -0.7 * SIDE
    cargo = [hull for hull in hulls if hull.elongation >= YACHT_ELONGATION]
    berth = np.exp(rng.uniform(np.log(40), np.log(300)))
    while x < 0.7 * SIDE:
        length, y = berth * rng.uniform(0.5, 1.2), shore
        if rng.random() < 0.25:
            # A jetty, or all that is long and juts into water would be a ship.
            width = length * rng.uniform(0.08, 0.3)
            scene.pave(land, x + width / 2, shore + length / 2, width, length)
            x += width * 1.2
            continue
        for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3])):
            kind = cargo if rng.random() < 0.8 else list(hulls)
            hull = kind[rng.integers(len(kind))]
            own = length * rng.uniform(0.75, 1)
            beam = own / hull.elongation
            y += beam * rng.uniform(0, 0.15) + 1
            scene.moor(hull, x + length / 2, y + beam / 2, own, 0)
            y += beam
        x += length * rng.uniform(1.02, 1.4)


def mooring(
    hulls: Sequence[Hull], water: Image, land: Image, rng: np.random.Generator
) -> tuple[Image, Floats]:
    """A picture, and the XYXY boxes of the ships that it shows a third or more of."""
    sea = np.pad(water, ((0, SIDE), (0, SIDE), (0, 0)), "reflect")[:SIDE, :SIDE].copy()
    scene, shore = Scene(sea, rng.uniform(0, 360), rng), rng.uniform(-220, 20)
    land = np.asarray(cv2.resize(land, (SIDE, SIDE), interpolation=cv2.INTER_AREA), np.uint8)
    concrete = rng.uniform(80, 215) + rng.normal(0, 7, 3) + 0.25 * (land - land.mean(axis=(0, 1)))
    deck, apron = concrete.clip(0, 255).astype(np.uint8), rng.uniform(1, 40)
    scene.pave(land, 0, shore - SIDE / 2, 2 * SIDE, SIDE)
    scene.pave(deck, 0, shore - apron / 2, 2 * SIDE, apron)
    if rng.random() < 0.22:
        _marina(scene, hulls, deck, shore)
    else:
        _quay(scene, hulls, deck if rng.random() < 0.5 else land, shore)
    whole = np.reshape([bounds(outline) for outline in scene.outlines], (-1, 4))
    boxes = whole.clip(0, SIDE)
    shown = area(boxes) / area(whole)
    softened = cv2.GaussianBlur(scene.image, (3, 3), rng.uniform(0.3, 0.8))
    return np.asarray(softened, np.uint8), boxes[shown > 1 / 3]
