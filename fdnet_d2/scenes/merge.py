"""Joining the detections of overlapping tiles, so that no ship is lost or doubled.

Boxes of moored ships overlap as much as two sightings of one ship do, so overlap alone cannot tell
them apart. Two rules can: sightings are compared only where both tiles looked, and a ship has at
most one sighting in each tile.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from fdnet_d2.geometry.boxes import INWARDS, area, intersection
from fdnet_d2.geometry.rotated import join_rectangles
from fdnet_d2.rasters import Window
from fdnet_d2.scenes.tile_detector import Detections

Boxes = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]

SAME_SHIP_IOU = 0.45
OTHER_CLASS_IOU = 0.7
# A cut through a diagonal ship shrinks its box along the cut too, which spoils the IoU.
PIECE_INSIDE_WHOLE = 0.7
PIECES_IN_COMMON = 0.2


def merge_tiles(sightings: Sequence[tuple[Window, Detections]], overlap: float) -> Detections:
    """One detection a ship, best first. Boxes and `overlap` are in scene pixels."""
    found = Detections.join([detections for _, detections in sightings])
    if not len(found):
        return found
    tiles = np.array([(x, y, x + w, y + h) for (x, y, w, h), _ in sightings], float)
    tile_of = np.repeat(np.arange(len(tiles)), [len(detections) for _, detections in sightings])
    tile_tree = shapely.STRtree(_shapes(tiles))
    shapes = _shapes(found.boxes)
    shared = np.flatnonzero(np.bincount(tile_tree.query(shapes)[0], minlength=len(found)) > 1)
    # The scene's own border cuts nothing that another tile could show.
    inwards = tiles * INWARDS
    tiles = np.where(inwards == inwards.min(axis=0), -np.inf * INWARDS, tiles)
    # Closer than this to a tile's edge, a model lacks context and may be seeing part of a ship.
    edge = overlap / 4

    pairs = shared[shapely.STRtree(shapes[shared]).query(shapes[shared])]
    pairs = pairs[:, tile_of[pairs[0]] < tile_of[pairs[1]]]
    ship_of = _group(_rank_matches(found, tiles, tile_of, pairs, edge / 2), tile_of)
    ships, margins = _best_views(found, tiles[tile_of], ship_of, edge)

    # A scrap at one tile's edge is no ship if another tile saw that place clearly and found none.
    doubtful = np.flatnonzero(margins < edge / 2)
    rows, others = tile_tree.query(_shapes(ships.boxes[doubtful]))
    is_clear = _margins(ships.boxes[doubtful[rows]], tiles[others]) >= edge
    ships = ships[np.delete(np.arange(len(ships)), doubtful[rows[is_clear]])]
    return ships[np.argsort(-ships.scores, kind="stable")]


def _rank_matches(
    found: Detections, tiles: Boxes, tile_of: Indices, pairs: Indices, touching: float
) -> Indices:
    """Of (2, P) pairs of sightings, those that may be one ship, the likeliest first."""
    boxes, tiles = found.boxes[pairs], tiles[tile_of[pairs]]  # (2, P, 4)
    common = intersection(tiles[0], tiles[1])
    seen = intersection(boxes, common)
    areas, both = area(seen), area(intersection(seen[0], seen[1]))
    iou = both / np.maximum(areas.sum(axis=0) - both, 1e-12)
    inside = both / np.maximum(areas, 1e-12)
    other_sees_on = tiles[::-1] * INWARDS < tiles * INWARDS
    is_cut = (((boxes - tiles) * INWARDS < touching) & other_sees_on).any(axis=2)

    same_class = found.classes[pairs[0]] == found.classes[pairs[1]]
    plausible = np.where(
        same_class,
        (iou >= SAME_SHIP_IOU)
        | (is_cut & (inside >= PIECE_INSIDE_WHOLE)).any(axis=0)
        | (is_cut.all(axis=0) & (inside.max(axis=0) >= PIECES_IN_COMMON)),
        iou >= OTHER_CLASS_IOU,
    )
    # Tiles that meet at a corner share little, and a faint echo must not take a ship's partner.
    at_corner = (tiles[0, :, :2] != tiles[1, :, :2]).all(axis=1)
    scores = found.scores[pairs]
    unlike = ~same_class | (scores.min(axis=0) * 3 < scores.max(axis=0))
    # Where two ships look alike in a strip, clearer matches elsewhere settle which is which.
    contests = pairs * (tile_of.max() + 1) + tile_of[pairs[::-1]]
    rival = np.maximum(*(_best_of_the_others(iou * ~unlike, contest) for contest in contests))
    order = np.lexsort((-both, rival - iou, unlike, at_corner))
    return pairs[:, order[plausible[order]]]


def _best_of_the_others(values: Boxes, groups: Indices) -> Boxes:
    """For each value, the largest of the others in its group, or 0."""
    order = np.lexsort((-values, groups))
    _, firsts, group_of, sizes = np.unique(
        groups[order], return_index=True, return_inverse=True, return_counts=True
    )
    ranked = np.append(values[order], 0)
    others = ranked[firsts][group_of]
    others[firsts] = np.where(sizes > 1, ranked[firsts + 1], 0)
    return others[np.argsort(order)]


def _group(matches: Indices, tile_of: Indices) -> Indices:
    """Each sighting's ship. A match is passed over if it would give a ship two in one tile."""
    ship_of = list(range(len(tile_of)))
    by_tile = {row: {int(tile_of[row]): row} for row in np.unique(matches).tolist()}
    for first, second in matches.T.tolist():
        kept, joining = ship_of[first], ship_of[second]
        if by_tile[kept].keys().isdisjoint(by_tile[joining]):
            for row in by_tile[joining].values():
                ship_of[row] = kept
            by_tile[kept].update(by_tile.pop(joining))
    return np.unique(ship_of, return_inverse=True)[1]


def _best_views(
    found: Detections, tiles: Boxes, ship_of: Indices, edge: float
) -> tuple[Detections, NDArray[np.float64]]:
    """Each ship as its best-placed tile saw it, and its margin there; if none saw all, joined."""
    extents = np.full((ship_of.max() + 1, 4), np.inf)
    np.minimum.at(extents, ship_of, found.boxes * INWARDS)
    extents *= INWARDS
    margins = _margins(extents[ship_of], tiles).clip(0, edge)
    order = np.lexsort((-found.scores, -margins, ship_of))
    best = order[np.unique(ship_of[order], return_index=True)[1]]
    ships, in_pieces = found[best], margins[best] == 0
    ships.boxes[in_pieces] = extents[in_pieces]
    # Any whole view may vouch for it. Else a faint one, kept by a low threshold, would hide it.
    np.maximum.at(ships.scores, ship_of, np.where(margins > 0, found.scores, 0))
    if found.rotated is not None and ships.rotated is not None:
        pieces = np.split(found.rotated[order], np.flatnonzero(np.diff(ship_of[order])) + 1)
        for ship in np.flatnonzero(in_pieces & (np.bincount(ship_of) > 1)):
            ships.rotated[ship] = join_rectangles(pieces[ship])
    return ships, margins[best]


def _margins(boxes: Boxes, tiles: Boxes) -> Boxes:
    return ((boxes - tiles) * INWARDS).min(axis=-1)


def _shapes(boxes: Boxes) -> NDArray[Any]:
    return shapely.box(*boxes.T)
