"""What scene detection asks of a model, whichever runtime it runs on."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from fdnet_d2.errors import FDNetError
from fdnet_d2.files import check_version

FORMAT_VERSION = 1
# The key under which an ONNX file's metadata holds `ModelDescription.to_json()`.
METADATA_KEY = "fdnet"
LOWEST_THRESHOLD = 0.01


@dataclass(frozen=True)
class Detections:
    boxes: NDArray[np.floating[Any]]  # (N, 4): x_min, y_min, x_max, y_max, in pixels
    scores: NDArray[np.floating[Any]]  # (N,)
    classes: NDArray[np.int64]  # (N,): indices into the model's class names
    # (N, 4, 2): an oriented model's corners, which unlike an angle survive uneven scaling.
    rotated: NDArray[np.floating[Any]] | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        rotated = None if self.rotated is None else self.rotated[rows]
        return type(self)(self.boxes[rows], self.scores[rows], self.classes[rows], rotated)

    def moved(self, scale: tuple[float, float], shift: tuple[int, int]) -> Self:
        """In the pixels of a scene, where the tile is `scale` times as large and at `shift`."""
        rotated = None if self.rotated is None else self.rotated * np.array(scale) + shift
        boxes = self.boxes * np.tile(scale, 2) + shift * 2
        return replace(self, boxes=boxes, rotated=rotated)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        rotated = [part.rotated for part in parts if part.rotated is not None]
        return cls(
            np.concatenate([np.empty((0, 4)), *(part.boxes for part in parts)]),
            np.concatenate([np.empty(0), *(part.scores for part in parts)]),
            np.concatenate([np.empty(0, np.int64), *(part.classes for part in parts)]),
            np.concatenate(rotated) if rotated else None,
        )


@dataclass(frozen=True)
class ModelDescription:
    classes: Sequence[str]
    threshold: float  # chosen on held-out data
    gsd_range: Sequence[float] | None = None  # the finest and coarsest metres a pixel that suit it
    tile: int = 1024  # the longest side that the network is given
    rotated_nms: float | None = None  # an oriented model's limit on the overlap of two ships
    sensor: str | None = None  # "optical" or "SAR", if it is known

    @property
    def suits(self) -> str:
        """In words, or empty if the model does not say."""
        if self.gsd_range is None:
            return ""
        return "{} scenes of {:g} to {:g} m a pixel".format(self.sensor, *self.gsd_range)

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str, source: str) -> Self:
        try:
            fields = json.loads(text)
            check_version(source, fields.pop("format_version"), FORMAT_VERSION)
            return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise FDNetError(
                f"{source} has no valid FD-Net description. Write the model with `fdnet export`."
            ) from error


class TileDetector(Protocol):
    @property
    def description(self) -> ModelDescription: ...

    def __call__(self, tile: NDArray[np.uint8], threshold: float) -> Detections:
        """Every ship that scores `threshold` or more in a (height, width, 3) RGB tile.

        The tile may have any size, and the threshold may be as low as `LOWEST_THRESHOLD`.
        Boxes are suppressed within the tile, clipped to it, and never capped in number.
        """
