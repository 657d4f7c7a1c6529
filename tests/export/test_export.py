from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from detectron2.modeling import build_model
from torch import nn
from torchvision.ops import box_iou
from typer.testing import CliRunner

import fdnet_d2
from fdnet_d2.cli import app
from fdnet_d2.data.synthetic import harbour_scene
from fdnet_d2.engine.configs import load_config
from fdnet_d2.engine.predictor import load_tile_detector
from fdnet_d2.engine.run import CONFIG, WEIGHTS, Run
from fdnet_d2.errors import FDNetError
from fdnet_d2.export import export_onnx, int8
from fdnet_d2.ops import DeformConv2d
from fdnet_d2.scenes.onnx_detector import OnnxTileDetector
from fdnet_d2.scenes.tile_detector import ModelDescription
from tests.report.models import small_fdnet

CLASSES = ["ship", "货船"]
SMALL = "MODEL.FPN.OUT_CHANNELS 16 MODEL.VFNET.NUM_CONVS 1 MODEL.VFNET.NUM_CLASSES 2"
VARIANTS = {
    "fdnet": "MODEL.VFNET.INPUT_SCALE 1.5 MODEL.VFNET.GROUP_NORM True "
    "MODEL.RESNETS.DEFORM_ON_PER_STAGE [False,True,False,False]",
    "vfnet": "MODEL.EFPN.ENABLED False MODEL.ABFI.ENABLED False INPUT.FORMAT BGR "
    "MODEL.RESNETS.DEFORM_ON_PER_STAGE [False,False,False,False] MODEL.VFNET.IN_FEATURES ['p3']",
    "oriented": "MODEL.VFNET.ORIENTED True MODEL.EFPN.ENABLED False MODEL.ABFI.ENABLED False "
    "MODEL.RESNETS.DEFORM_ON_PER_STAGE [False,False,False,False] MODEL.VFNET.IN_FEATURES ['p3'] "
    "MODEL.VFNET.INPUT_SCALE 1.5",
}


def write_run(folder, overrides):
    """A run whose offsets, norms and scores are all far from their starting values."""
    cfg = load_config("presets/small.yaml", f"{SMALL} MODEL.PRECISION fp32 {overrides}".split())
    cfg.MODEL.DEVICE = "cpu"
    torch.manual_seed(0)
    state = build_model(cfg).state_dict()
    for name, tensor in state.items():
        if name.endswith("running_var"):
            tensor.uniform_(1, 3)
        elif tensor.ndim == 1:
            tensor += 0.2 * torch.randn_like(tensor)
        elif ".offset." in name or name.startswith("head."):
            tensor.normal_(std=0.15 if name.startswith("head.score") else 0.02)
    torch.save({"model": state}, folder / WEIGHTS)
    (folder / CONFIG).write_text(cfg.dump())
    Run(folder, CLASSES, threshold=0.37, finished=True).save()


@pytest.fixture(scope="module", params=VARIANTS)
def exported(request, tmp_path_factory):
    """The PyTorch detector, the ONNX one, and the file."""
    folder = tmp_path_factory.mktemp(request.param)
    write_run(folder, VARIANTS[request.param])
    path = folder / "deployed/model.onnx"
    CliRunner().invoke(app, ["export", str(folder), "-o", str(path)], catch_exceptions=False)
    reference = load_tile_detector(folder)
    reference.model.cpu()
    return reference, OnnxTileDetector(path), path


# At 4,220 px, ABFI enlarges 50 cells to 198, where ONNX's own Resize differs from PyTorch's.
@pytest.mark.parametrize("size", [(1, 1), (21, 85), (128, 128), (333, 247), (20, 4220)], ids=str)
def test_detections_equal_pytorchs_at_any_size(exported, size):
    reference, deployed, _ = exported
    image = harbour_scene(0, *size)[0]
    expected, found = reference(image, 0.01), deployed(image, 0.01)
    assert len(found) == len(expected)
    assert (np.diff(found.scores) <= 0).all()
    if min(size) > 100:
        assert len(found) > 50
        assert set(found.classes) == {0, 1}
    # Scores that all but tie may change places.
    distance = np.abs(expected.boxes[:, None] - found.boxes).max(axis=2)
    if reference.model.oriented:
        turned = np.abs(expected.rotated[:, None] - found.rotated).max(axis=(2, 3))
        distance = np.maximum(distance, turned)
    distance[expected.classes[:, None] != found.classes] = np.inf
    for row, score in zip(distance, expected.scores, strict=True):
        assert row.min() < 0.1
        assert found.scores[row.argmin()] == pytest.approx(score, abs=1e-4)


def test_a_score_that_equals_the_threshold_is_kept_and_none_may_be(exported):
    _, deployed, _ = exported
    image = harbour_scene(0, 128, 128)[0]
    assert len(deployed(image, deployed(image, 0.01).scores[4])) == 5
    assert deployed(image, 1.1).boxes.shape == (0, 4)


def test_one_file_holds_all_that_detection_needs_and_no_local_path(exported):
    _, deployed, path = exported
    assert list(deployed.description.classes) == CLASSES
    assert deployed.description.threshold == 0.37
    assert list(path.parent.iterdir()) == [path]
    assert bytes(Path(fdnet_d2.__file__).parent) not in path.read_bytes()
    onnx.checker.check_model(path)


def test_each_deformable_layer_is_one_node_and_norms_are_folded(exported):
    reference, _, path = exported
    modules = Counter(type(module).__name__ for module in reference.model.modules())
    stars = modules[DeformConv2d.__name__] * len(reference.model.in_features)
    nodes = Counter(node.op_type for node in onnx.load(path).graph.node)
    assert nodes["DeformConv"] == modules["DCNv2"] + stars
    assert nodes["BatchNormalization"] == 1  # of the image


@pytest.mark.parametrize(
    ("build", "name", "message"),
    [
        (small_fdnet, "model_final.pth", r"does not end in \.onnx"),
        (small_fdnet, "model_final.pth/model.onnx", "Cannot write"),
        (nn.Identity, "model.onnx", "only FD-Net and VFNet"),
    ],
)
def test_a_refusal_damages_nothing(build, name, message, tmp_path):
    (tmp_path / "model_final.pth").write_text("weights")
    with pytest.raises(FDNetError, match=message):
        export_onnx(build(), ModelDescription(CLASSES, 0.5), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["weights"]


def test_int8_quantizes_all_but_the_predictions_and_stays_close(exported):
    _, deployed, path = exported
    images = [harbour_scene(seed, 128, 128)[0] for seed in range(3)]
    model = int8.quantize(onnx.load(path), images)
    floats = [x for x in model.graph.initializer if x.data_type == x.FLOAT and len(x.dims) == 4]
    deformed = {node.input[1] for node in model.graph.node if node.op_type == "DeformConv"}
    assert {x.name for x in floats if x.dims[0] >= 16} == deformed
    onnx.save(model, small := path.parents[1] / "int8.onnx")
    expected, found = (
        deployed(images[0], 0.01)[np.arange(20)],
        OnnxTileDetector(small)(images[0], 0.01),
    )
    overlaps = box_iou(torch.from_numpy(expected.boxes), torch.from_numpy(found.boxes))
    assert overlaps.amax(dim=1).median() > 0.9
    assert found.scores[:20] == pytest.approx(expected.scores, abs=0.05)


def test_int8_leaves_the_scores_alone_however_many_classes_there_are(exported, monkeypatch):
    monkeypatch.setattr(int8, "FEWEST_CHANNELS", 1)
    model = int8.quantize(onnx.load(exported[2]), [harbour_scene(0, 128, 128)[0]])
    floats = [x for x in model.graph.initializer if x.data_type == x.FLOAT and len(x.dims) == 4]
    assert [len(CLASSES), 16, 3, 3] in [list(x.dims) for x in floats]
