"""Building the model that a config describes."""

from pathlib import Path

import torch
from detectron2.config import CfgNode
from detectron2.modeling import build_model
from torch import nn

from fdnet_d2.engine.weights import load_trained, read_weights


def build_network(cfg: CfgNode) -> nn.Module:
    # CUDA graphs and seeds act on the current GPU.
    if (device := torch.device(cfg.MODEL.DEVICE)).type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)
    return build_model(cfg).to(memory_format=torch.channels_last)


def load_model(cfg: CfgNode, weights: str | Path) -> nn.Module:
    state, model = read_weights(weights)["model"], build_network(cfg)
    load_trained(model, state, weights)
    return model.eval()
