"""What the readers share: files, rows, numbers and line numbers."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fdnet_d2.data.faults import Faults

MAX_FILE_BYTES = 2**30
LARGEST_NUMBER = 1e12
_COMMENT = re.compile(r"(^|\s)#.*")
_PARTING_COMMA = re.compile(r"\.|\D,|,\D")
_COLUMN_NAME = re.compile(
    r"(class|cls|category|label|name)(_?(id|name))?|id|difficult\w*|[xy]\d|w|h|width|height"
    r"|c?[xy]c?|[xy]_?cent(er|re)|cent(er|re)_?[xy]",
    re.IGNORECASE,
)


class BrokenLabelError(Exception):
    """A label that cannot be understood. The reader adds its file and line."""


def read_bytes(path: Path, faults: Faults) -> bytes | None:
    try:
        if path.stat().st_size <= MAX_FILE_BYTES:
            return path.read_bytes()
        faults.stop("unreadable file", path, None, "is larger than 1 GiB. Split it.")
    except OSError as error:
        faults.stop("unreadable file", path, None, f"cannot be read: {error.strerror}.")
    return None


def read_text(path: Path, faults: Faults) -> str:
    try:
        return (read_bytes(path, faults) or b"").decode("utf-8-sig")
    except UnicodeDecodeError:
        faults.stop("unreadable file", path, None, "is not UTF-8 text. Save it as UTF-8.")
        return ""


def rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and fields of each row that is not blank, a comment or column names."""
    first = True
    for line, row in enumerate(text.splitlines(), start=1):
        if "#" in row:
            row = _COMMENT.sub("", row)
        fields = row.replace(";", " ").replace('"', " ").split()
        if "," in row:
            # Where spaces already part the fields, a comma inside one is a decimal comma.
            decimal = len(fields) >= 5 and not _PARTING_COMMA.search(row)
            fields = " ".join(fields).replace(",", "." if decimal else " ").split()
        if fields and not (first and all(map(_COLUMN_NAME.fullmatch, fields))):
            first = False
            yield line, fields


def number(value: Any) -> float:
    try:
        parsed = float(value)
    except (TypeError, ValueError, OverflowError):
        parsed = math.nan
    if not math.isfinite(parsed):
        raise BrokenLabelError(f"{value!r:.40} is not a number")
    if abs(parsed) > LARGEST_NUMBER:
        raise BrokenLabelError(f"{parsed:g} is too large for any image")
    return parsed


def numbers(values: Iterable[Any]) -> list[float]:
    return [number(value) for value in values]


def is_number(value: Any) -> bool:
    try:
        number(value)
    except BrokenLabelError:
        return False
    return True


def is_set(flag: Any) -> bool:
    """Whether a flag is on, as 1, 1.0, "2", true or "yes". Anything else is off."""
    if not flag or flag == "0":
        return False
    return number(flag) > 0 if is_number(flag) else str(flag).strip().lower() in ("true", "yes")


def stated_size(height: Any, width: Any) -> tuple[int, int] | None:
    """The size that a file gives its image. It is redundant, so nonsense counts as none."""
    try:
        size = round(number(height)), round(number(width))
    except BrokenLabelError:
        return None
    return size if min(size) > 0 else None


def lines_of(marker: re.Pattern[bytes], content: bytes, count: int) -> list[int | None]:
    """The line of each of `count` entries that hold a marker once. Parsers do not keep lines."""
    lines: list[int | None] = []
    line, position = 1, 0
    for match in marker.finditer(content):
        line += content.count(b"\n", position, match.start())
        position = match.start()
        lines.append(line)
    return lines if len(lines) == count else [None] * count
