"""Weight files: written atomically, read without running code, and loaded whole or not at all."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from fdnet_d2.errors import FDNetError
from fdnet_d2.files import check_version, write_atomically
from fdnet_d2.modeling import DCNResNet, imagenet

FORMAT_VERSION = 1
# Their shapes follow from the classes, or from whether boxes are rotated.
_OUTPUT_LAYERS = re.compile(
    r"head\.(score|first_box|refinement)\.|\.cls_score\.|box_predictor\.bbox_pred\."
)


def save_weights(path: Path, model: nn.Module, **extras: Any) -> None:
    """Detectron2's checkpointer reads the result too."""
    state = model.state_dict()
    if not all(value.isfinite().all() for value in state.values()):
        raise FloatingPointError("The weights became NaN or infinite")
    # torch.save would report a full disk as an obscure RuntimeError.
    buffer = io.BytesIO()
    torch.save({"format_version": FORMAT_VERSION, "model": state, **extras}, buffer)
    write_atomically(path, buffer.getbuffer())


def read_weights(source: str | Path) -> dict[str, Any]:
    """The file's entries. Its tensors are under "model"."""
    if str(source).startswith(imagenet.PREFIX):
        source = imagenet.fetch_imagenet_weights(str(source).removeprefix(imagenet.PREFIX))
    path = Path(source).expanduser()
    if not path.is_file():
        raise FDNetError(f"There is no weights file {path}. Give the path of a model_final.pth.")
    stored: dict[str, Any]
    try:
        if path.suffix.lower() == ".safetensors":
            stored = load_file(path)
        else:
            stored = torch.load(path, map_location="cpu", weights_only=True)
        stored = stored if "model" in stored else {"model": stored}
        if not all(isinstance(value, Tensor) for value in stored["model"].values()):
            raise TypeError("not all are tensors")
    except Exception as error:  # A damaged pickle can raise anything.
        raise FDNetError(
            f"Cannot read {path}: it is damaged, or holds more than tensors (a .pkl file can run "
            "code, and is never loaded). Use a whole .pth or .safetensors file."
        ) from error
    check_version(path, stored.get("format_version", FORMAT_VERSION), FORMAT_VERSION)
    return stored


def load_trained(model: nn.Module, state: Mapping[str, Tensor], source: str | Path) -> None:
    own = model.state_dict()
    problems = {
        "missing": [key for key in own if key not in state],
        "left over": [key for key in state if key not in own],
        "of another shape": [k for k in own if k in state and state[k].shape != own[k].shape],
    }
    if found := [
        f"{len(keys)} {kind}, such as {keys[0]}" for kind, keys in problems.items() if keys
    ]:
        raise FDNetError(
            f"The weights in {source} do not fit the model: {'; '.join(found)}. "
            "Use a trained model, with the config and the classes that it was trained with."
        )
    model.load_state_dict(state)


def load_start(model: nn.Module, source: str) -> None:
    """Start training from an ImageNet ResNet, or from a detector, even one of other classes."""
    state = read_weights(source)["model"]
    resnet = next((module for module in model.modules() if isinstance(module, DCNResNet)), None)
    if resnet is not None and imagenet.is_imagenet_resnet(state):
        imagenet.load_imagenet_weights(resnet, state, source)
        return
    fresh = {
        key: value
        for key, value in model.state_dict().items()
        if _OUTPUT_LAYERS.search(key) and key in state and state[key].shape != value.shape
    }
    load_trained(model, {**state, **fresh}, source)
