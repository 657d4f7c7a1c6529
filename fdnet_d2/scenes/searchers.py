"""Where the tiles of a job are searched. This is the plain way; `cluster` has the other."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from fdnet_d2.scenes.plan import Plan, Sighting
from fdnet_d2.scenes.scan import scan
from fdnet_d2.scenes.tile_detector import TileDetector


class Searcher(Protocol):
    def __call__(self, plans: Iterable[Plan]) -> Iterator[tuple[Plan, Iterator[Sighting]]]:
        """The plans in order, each with its tiles' detections, which raise its scene's errors."""


class LocalSearcher:
    def __init__(self, detector: TileDetector) -> None:
        self._detector = detector

    def __call__(self, plans: Iterable[Plan]) -> Iterator[tuple[Plan, Iterator[Sighting]]]:
        for plan in plans:
            yield plan, scan(self._detector, plan)
