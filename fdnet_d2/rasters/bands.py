"""What a scene's bands are, by their names: which to show, and whether they are radar."""

import logging
import math
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import rasterio

from fdnet_d2.errors import FDNetError, unreadable

_COLOURS = ("red", "green", "blue")
_NUMBERED_COLOURS = (("b4", "b3", "b2"), ("b04", "b03", "b02"))  # Sentinel-2's and Landsat 8's
POLARISATIONS = ("vv", "hh", "vh", "hv")  # the first two show hulls best
_POWERS = {"sigma0", "gamma0", "beta0"}
_RADAR_FILE_WORDS = {*POLARISATIONS, *_POWERS, "s1a", "s1b", "s1c", "s1d"}

logger = logging.getLogger(__name__)


def _words(text: str) -> set[str]:
    return set(re.findall(f"{'|'.join(_POWERS)}|[a-z0-9]+", text.lower()))


def _file_words(dataset: rasterio.DatasetReader) -> set[str]:
    # Products give a polarisation after their name. An HH in front is Hamburg.
    return _words(re.sub("(?i)^hh[ _-]", "", Path(dataset.name).stem))


def band_words(dataset: rasterio.DatasetReader) -> list[set[str]]:
    """The words of each band's description, with any polarisation that it is tagged with."""
    try:
        return [
            _words(f"{text or ''} {dataset.tags(band).get('POLARIZATION', '')}")
            for band, text in enumerate(dataset.descriptions, 1)
        ]
    except UnicodeDecodeError as error:
        raise unreadable(dataset.name, "its band descriptions are not UTF-8") from error


def is_radar(dataset: rasterio.DatasetReader) -> bool:
    """False also where nothing says so."""
    return (
        "complex" in dataset.dtypes[0]
        or any(words & {*POLARISATIONS, *_POWERS} for words in band_words(dataset))
        or (dataset.count < 3 and bool(_file_words(dataset) & _RADAR_FILE_WORDS))
    )


def power_below(dataset: rasterio.DatasetReader, band: int) -> float:
    """The band holds radar power, and not amplitude, if its median is under this."""
    words = band_words(dataset)[band - 1] | _file_words(dataset)
    is_real = "complex" not in dataset.dtypes[band - 1]
    if not is_real or not is_radar(dataset) or words & {"amp", "amplitude", "db"}:
        return 0.0
    # Calibrated backscatter is under one, and is delivered as power.
    is_named = words & {*_POWERS, "intensity"} and "float" in dataset.dtypes[band - 1]
    return math.inf if is_named else 1.0


def choose_bands(
    name: str, asked: Sequence[int] | None, roles: list[str], words: list[set[str]], red_first: bool
) -> list[int]:
    """One band or three, numbered from 1. `red_first` orders four or more that have no names."""
    if asked is not None:
        if len(asked) not in (1, 3) or not all(1 <= band <= len(roles) for band in asked):
            raise FDNetError(
                f"{name} has {len(roles)} band(s), so bands {list(asked)} cannot be used. "
                "Give one band, or red, green and blue, counting from 1."
            )
        return list(asked)
    # The shortest name, so that "red" comes before "red edge".
    by_length = sorted(enumerate(words, 1), key=lambda band: len(band[1]))
    named = {word: band for band, own in reversed(by_length) for word in own}
    by_role = {role: band for band, role in enumerate(roles, 1)}
    # b1 to b4 only count the bands, as Earth Engine does for any upload.
    numbered = () if len(roles) == 4 and "b1" in named else _NUMBERED_COLOURS
    by_number, by_tag = [(named, x) for x in numbered], [(by_role, _COLOURS)]
    # GDAL tags three or four bands of 8 bits as colours unasked. On more, someone meant it.
    guesses = by_tag + by_number if len(roles) > 4 else by_number + by_tag
    for bands, colours in [(named, _COLOURS), *guesses]:
        if all(colour in bands for colour in colours):
            return [bands[colour] for colour in colours]
    if polarised := [named[word] for word in POLARISATIONS if word in named]:
        return polarised[:1]
    data = [band for band, role in enumerate(roles, 1) if role != "alpha"] or [1]
    if len(data) <= 3:
        return data if len(data) == 3 else data[:1]
    chosen = data[:3] if red_first else data[2::-1]
    _warn_once_of_unnamed_bands(name, len(data), ",".join(map(str, chosen)))
    return chosen


@cache
def _warn_once_of_unnamed_bands(name: str, count: int, chosen: str) -> None:
    logger.warning(
        "%s does not say which of its %d bands are red, green and blue: using %s. "
        "Choose others with --bands, or tag them: gdal_edit -colorinterp_1 red and so on.",
        *(name, count, chosen),
    )
