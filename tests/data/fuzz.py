"""Damages labelled folders at random: python -m tests.data.fuzz CASES [FIRST_SEED].

Each must give a summary or an FDNetError, within a cap on memory and time.
"""

import json
import random
import re
import resource
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from fdnet_d2.data.folder import read_folder
from fdnet_d2.data.folder.summary import summarise
from fdnet_d2.errors import FDNetError
from tests.data import layouts

MEMORY_BYTES, SECONDS = 3 << 30, 10
BOXES = [(10, 20, 40, 30), (50, 5, 60, 45)]
SHIPS = [("ship", box) for box in BOXES]
POLYGON = "".join(f"<x{n}>{n * 9}</x{n}><y{n}>{n * n}</y{n}>" for n in range(1, 5))
FOLDERS = [
    {
        "a.txt": "0 0.25 0.5 0.125 0.25\n0 0.1 0.1 0.6 0.2 0.5 0.9\n",
        "data.yaml": "path: .\ntrain: train.txt\nval: [b.png]\nnames:\n  0: ship\n",
        "train.txt": "a.png\n",
    },
    {"a.txt": layouts.yolo_text([(0, box) for box in BOXES]), "classes.txt": "ship\n"},
    {"a.txt": layouts.dota_text(SHIPS)},
    {
        "a.xml": layouts.voc_text(SHIPS, "a.png").replace(
            "</bndbox>", f"</bndbox><polygon>{POLYGON}</polygon>", 1
        )
    },
    {"train.json": json.dumps(layouts.coco_document({"a.png": BOXES, "b.png": BOXES}), indent=1)},
]
ALIASES = "[&a0 [x, x]" + "".join(f", &a{n + 1} [*a{n}, *a{n}]" for n in range(40)) + "]"
WORDS = [
    *[
        "1e308",
        "-1e308",
        "1e-320",
        "1e18",
        "NaN",
        "-0",
        "null",
        "true",
        "[]",
        "{}",
        "[[]]",
        "''",
        "..",
        "/",
        "~",
        "²",
        "٣",
    ],
    *('""', "\0", '"\\u0000"', '"\\ud800"', "\n", ALIASES, "9" * 5000, "x" * 5000, "[" * 5000),
    *("x" + "9" * 5000, "<a>" * 5000, "0.5 " * 20000, "/" * 5000),
]
_TOKEN = re.compile(r'"[^"\n]*"|[\w.]+')


def damaged(text, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        spans = [found.span() for found in _TOKEN.finditer(text)] or [(0, 0)]
        (start, end), other = rng.choice(spans), text[slice(*rng.choice(spans))]
        middle = rng.choice([rng.choice(WORDS)] * 4 + [other, ""])
        text = text[:start] + middle + text[end + rng.choice([0] * 8 + [9, 999]) :]
    return text


def try_folder(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    signal.alarm(SECONDS)
    try:
        with suppress(FDNetError):
            json.dumps(summarise(read_folder(folder)), allow_nan=False)
    finally:
        signal.alarm(0)
        for name in files:
            (folder / name).unlink()


def main(cases, first=0):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    failures = 0
    with tempfile.TemporaryDirectory() as name:
        layouts.write_image(Path(name, "a.png"), boxes=BOXES)
        layouts.write_image(Path(name, "b.png"), boxes=BOXES[:1])
        for seed in range(first, first + cases):
            rng = random.Random(seed)
            files = dict(rng.choice(FOLDERS))
            target = rng.choice(list(files))
            files[target] = damaged(files[target], rng)
            try:
                try_folder(Path(name), files)
            except (Exception, KeyboardInterrupt) as error:
                failures += 1
                print(f"seed {seed}, {target}: {error!r:.150}", flush=True)
    print(f"{failures} of {cases} cases failed")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
