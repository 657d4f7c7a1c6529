"""A user's choices for a search."""

import math
from dataclasses import dataclass, field

from fdnet_d2.errors import FDNetError
from fdnet_d2.scenes.aoi import AreaOfInterest
from fdnet_d2.scenes.tile_detector import LOWEST_THRESHOLD, ModelDescription

OVERLAP = 128
TILE_RANGE = (64, 4096)
MIN_OVERLAP = 16


@dataclass(frozen=True)
class Options:
    """How to search. None leaves the choice to the model, or for `bands` to the scene."""

    threshold: float | None = None
    aoi: AreaOfInterest | None = None
    gsd: float | None = None
    bands: tuple[int, ...] | None = None
    tile: int | None = None
    overlap: int | None = None
    # It changes no search, so a job's journal need not know of it.
    min_length: float | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.threshold is not None and not LOWEST_THRESHOLD <= self.threshold <= 1:
            raise FDNetError(
                f"The threshold must be from {LOWEST_THRESHOLD} to 1, not {self.threshold}."
            )
        if self.gsd is not None and not 0 < self.gsd < math.inf:
            raise FDNetError(f"The ground resolution must be above 0 m a pixel, not {self.gsd}.")
        if self.min_length is not None and not 0 <= self.min_length < math.inf:
            raise FDNetError(f"The least length must be 0 m or more, not {self.min_length}.")

    @property
    def on_the_ground(self) -> list[str]:
        """The options given that need a georeference."""
        options = {"--aoi": self.aoi, "--gsd": self.gsd, "--min-length": self.min_length}
        return [name for name, value in options.items() if value]

    def check(self, model: ModelDescription) -> None:
        self.tiling(model)
        if self.min_length and model.rotated_nms is None:
            raise FDNetError(
                "--min-length needs a model that measures ships. Use --model sar, or one that was "
                "trained with --oriented."
            )

    def tiling(self, model: ModelDescription) -> tuple[int, int]:
        """The tile's longest side and the overlap, in the pixels that the network sees."""
        tile = model.tile if self.tile is None else self.tile
        overlap = min(OVERLAP, tile // 4) if self.overlap is None else self.overlap
        if not (TILE_RANGE[0] <= tile <= TILE_RANGE[1] and MIN_OVERLAP <= overlap <= tile // 2):
            raise FDNetError(
                f"Cannot use tiles of {tile} px that overlap by {overlap}. A tile must be from "
                f"{TILE_RANGE[0]} to {TILE_RANGE[1]} px, its overlap from {MIN_OVERLAP} px to half."
            )
        return tile, overlap
