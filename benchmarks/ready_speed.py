"""The ready models beside untrained YOLOs on ONNX Runtime, on one picture at 640 px.

python benchmarks/ready_speed.py PICTURE PYTHON

PYTHON belongs to an environment with `pip install ultralytics onnx`. Our times include decoding
and suppression; YOLO's are the network's alone.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from cpu_timing import in_turns, seconds_of

from fdnet_d2 import Detector, ready
from fdnet_d2.rasters import read_image

SIDE = 640
PEERS = ("yolov8n", "yolov8m")
EXPORT = """
import sys, torch
from ultralytics.nn.tasks import DetectionModel
model = DetectionModel(sys.argv[1] + ".yaml", nc=1, verbose=False).eval().fuse(verbose=False)
model.model[-1].export, model.model[-1].format = True, "onnx"
example = torch.zeros(1, 3, 640, 640)
torch.onnx.export(model, example, sys.argv[2], input_names=["images"], dynamo=False)
"""


def main(picture: str, python: str) -> None:
    image = cv2.resize(read_image(picture), (SIDE, SIDE))
    models = {name: Detector(name).model for name in ready.NAMES}
    works = {name: partial(x, image, x.description.threshold) for name, x in models.items()}
    planes = {"images": np.float32(image.transpose(2, 0, 1)[None] / 255)}
    with tempfile.TemporaryDirectory() as folder:
        for name in PEERS:
            path, offline = Path(folder, f"{name}.onnx"), os.environ | {"YOLO_OFFLINE": "1"}
            subprocess.run([python, "-Wignore", "-c", EXPORT, name, path], check=True, env=offline)
            session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
            works[name] = partial(session.run, None, planes)
    # Five in a row, since a session's threads spin for a while, and slow the next one's first.
    timers = [partial(lambda x: min(seconds_of(x) for _ in range(5)), x) for x in works.values()]
    for name, seconds in zip(works, in_turns(timers, 5), strict=True):
        print(f"{name}: {seconds * 1000:.0f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
