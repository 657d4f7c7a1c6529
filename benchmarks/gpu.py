"""Runs every GPU test, then the GPU benchmarks: `python benchmarks/gpu.py`."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import gpu_operator
import gpu_training
import torch

ROOT = Path(__file__).parents[1]
# A test process spends most of its time compiling, and needs about this much GPU memory.
BYTES_PER_PROCESS = 7e9


def run_tests() -> int:
    fitting = torch.cuda.get_device_properties().total_memory // BYTES_PER_PROCESS
    processes = max(1, min(int(fitting), os.cpu_count() or 1))
    # Each process collects its tests anew, so only folders with GPU tests are named.
    marked = {file.parent for file in ROOT.glob("tests/*/*.py") if b"mark.gpu" in file.read_bytes()}
    command = [sys.executable, "-m", "pytest", "-m", "gpu", f"-n{processes}", *map(str, marked)]
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    return subprocess.run(command, cwd=ROOT, env=environment).returncode


def main() -> int:
    if not torch.cuda.is_available():
        sys.exit("This needs a CUDA GPU, and torch sees none.")
    status = run_tests()
    versions = (f"{name} {version(name)}" for name in ("torch", "torchvision", "triton"))
    print("\n" + torch.cuda.get_device_name(), *versions, sep=", ")
    gpu_operator.main()
    gpu_training.main()
    return status


if __name__ == "__main__":
    sys.exit(main())
