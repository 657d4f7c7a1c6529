"""FD-Net-R50's training step at 800 px, on our kernels and on torchvision's."""

import gc
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any
from unittest.mock import patch

import torch
import torchvision
from detectron2.structures import Boxes, Instances
from gpu_timing import milliseconds

from fdnet_d2.engine.configs import load_config
from fdnet_d2.engine.trainer import FDNetTrainer
from fdnet_d2.ops import DCNv2, dcn

SIDE, SHIPS = 800, 100
# (MODEL.PRECISION, images, CUDA graphs). The paper has a batch of 4. Several GPUs use no graphs.
CASES = [("auto", 4, False), ("auto", 4, True), ("fp32", 4, True)]


def sample() -> dict[str, Any]:
    corners = torch.rand(SHIPS, 2) * (SIDE - 70)
    boxes = Boxes(torch.cat([corners, corners + 10 + torch.rand(SHIPS, 2) * 60], dim=1))
    ships = Instances((SIDE, SIDE), gt_boxes=boxes, gt_classes=torch.zeros(SHIPS, dtype=torch.long))
    image = torch.randint(256, (SIDE, SIDE, 3), dtype=torch.uint8).permute(2, 0, 1)
    return {"image": image, "instances": ships}


def build(precision: str, images: int) -> tuple[Any, Callable[[], float]]:
    """The model, and a step from images in host memory to updated weights."""
    torch.manual_seed(0)
    # Untrained weights would diverge at the recipe's rate.
    cfg = load_config("fdnet_dior.yaml", ["MODEL.PRECISION", precision, "SOLVER.BASE_LR", "1e-6"])
    model = FDNetTrainer.build_model(cfg).train()
    for layer in model.modules():
        if isinstance(layer, DCNv2):
            torch.nn.init.normal_(layer.get_parameter("offset.bias"))
    optimizer = FDNetTrainer.build_optimizer(cfg, model)
    batch = [sample() for _ in range(images)]

    def step() -> float:
        optimizer.zero_grad()
        loss = torch.stack(list(model(batch).values())).sum()
        loss.backward()
        value = loss.item()
        optimizer.step()
        return value

    return model, step


def measure(precision: str, images: int, graphs: bool, ours: bool) -> tuple[float, float]:
    """Milliseconds a step, and peak gigabytes."""
    model, step = build(precision, images)
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    theirs = patch.object(dcn, "deform_conv2d", torchvision.ops.deform_conv2d)
    with (
        nullcontext() if ours else theirs,
        model.captured(images, SIDE) if graphs else nullcontext(),
    ):
        return milliseconds(step, calls=3), torch.cuda.max_memory_allocated() / 1e9


def main() -> None:
    print("\nTraining step: ours / torchvision's\n")
    print("| precision | images | CUDA graphs | ms | peak GB |\n|---|---|---|---|---|")
    for precision, images, graphs in CASES:
        ours, our_peak = measure(precision, images, graphs, True)
        theirs, their_peak = measure(precision, images, graphs, False)
        print(
            f"| {precision} | {images} | {'both' if graphs else 'neither'} "
            f"| {ours:.1f} / {theirs:.1f} = {theirs / ours:.1f}x "
            f"| {our_peak:.1f} / {their_peak:.1f} |"
        )


if __name__ == "__main__":
    main()
