"""FD-Net's side of benchmarks/cpu.py."""

import argparse

import torch
from cpu_timing import CANDIDATES, lift_candidates, random_ships, serve
from detectron2.structures import Boxes, Instances

from fdnet_d2.engine.configs import load_config
from fdnet_d2.engine.networks import build_network
from fdnet_d2.engine.optimizer import build_optimizer
from fdnet_d2.modeling import FDNet
from fdnet_d2.modeling.head import HeadOutput
from fdnet_d2.modeling.losses import Targets
from fdnet_d2.modeling.resnet import FrozenStatsNorm
from fdnet_d2.ops import DCNv2


def unsettle(model: FDNet) -> None:
    """As after training: offsets of a few pixels, and no branch that is all zeros."""
    for layer in model.modules():
        if isinstance(layer, DCNv2):
            torch.nn.init.normal_(layer.offset.bias, std=2.0)
        if isinstance(layer, FrozenStatsNorm):
            torch.nn.init.constant_(layer.weight, 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["inference", "training", "losses"])
    parser.add_argument("--config", default="fdnet_dior.yaml")
    parser.add_argument("--precision", default="fp32")
    for name, default in {"side": 800, "ships": 100, "images": 1, "candidates": CANDIDATES}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--oriented", action="store_true")
    args = parser.parse_args()

    torch.manual_seed(0)
    # Untrained weights would diverge at the recipe's rate.
    overrides = ["MODEL.DEVICE", "cpu", "MODEL.PRECISION", args.precision, "SOLVER.BASE_LR", "1e-6"]
    cfg = load_config(args.config, [*overrides, "MODEL.VFNET.ORIENTED", str(args.oriented)])
    model = build_network(cfg).train(args.work == "training")
    assert isinstance(model, FDNet)
    unsettle(model)
    optimizer = build_optimizer(cfg.SOLVER, model)
    size = args.side, args.side
    image = torch.randint(256, (*size, 3), dtype=torch.uint8).permute(2, 0, 1)
    boxes, classes = random_ships(args.ships, args.side), torch.zeros(args.ships, dtype=torch.long)
    ships = Instances(size, gt_boxes=Boxes(boxes), gt_classes=classes)
    batch = [{"image": image, "instances": ships}] * args.images

    def step() -> None:
        optimizer.zero_grad()
        sum(model(batch).values()).backward()
        optimizer.step()

    if args.work == "training":
        serve(step)
        return
    with torch.no_grad():
        output = model.dense(model.normalise(image[None]))
        if args.work == "inference":
            lift_candidates(model.head.score.bias, output.logits, args.candidates)
            serve(lambda: model(batch))
            return

    def assign_and_score() -> None:
        logits, first, refined = (tensor.detach().requires_grad_() for tensor in output[:3])
        leaves = HeadOutput(logits, first, refined, output.levels)
        losses = model.loss(leaves, [Targets(boxes, classes, boxes[:0])])
        torch.autograd.backward(list(losses.values()))

    serve(assign_and_score)


if __name__ == "__main__":
    main()
