import cv2
import pytest
import torch
from detectron2.config import LazyConfig, instantiate
from detectron2.data import DatasetCatalog
from detectron2.engine import DefaultPredictor
from detectron2.modeling import build_backbone
from torch.testing import assert_close

from examples.stock_detectron2 import Trainer, configure
from fdnet_d2.engine.configs import CONFIGS, default_config, load_config
from fdnet_d2.engine.datasets import Datasets
from fdnet_d2.engine.evaluate import _detect
from fdnet_d2.engine.networks import build_network
from fdnet_d2.errors import FDNetError
from tests.engine.tiny import TINY


@pytest.mark.parametrize("detector", ["faster_rcnn", "retinanet"])
def test_our_parts_train_in_a_stock_trainer(detector, harbours, tmp_path):
    short = ["SOLVER.MAX_ITER", "6", "SOLVER.STEPS", "()", "SOLVER.IMS_PER_BATCH", "1"]
    short += ["MODEL.ROI_BOX_HEAD.FC_DIM", "16", "INPUT.JITTER.ENABLED", "False"]
    trainer = Trainer(configure(detector, harbours, [*TINY, *short, "OUTPUT_DIR", str(tmp_path)]))
    trainer.train()
    swa = trainer._hooks[-1]
    saved = torch.load(tmp_path / "model_final.pth")["model"]
    names = [name for name, value in trainer.model.named_parameters() if value.requires_grad]
    assert swa.averaged == 2
    assert all(torch.equal(saved[n], mean) for n, mean in zip(names, swa.average, strict=True))
    assert saved["backbone.pyramid.top_down_convs.0.offset.weight"].abs().max() > 0
    assert (tmp_path / "results.json").exists()


def test_lazy_config_builds_the_papers_model():
    lazy = instantiate(LazyConfig.load(str(CONFIGS / "lazy/fdnet_r50.py")).model)
    plain = build_network(load_config("fdnet_dior.yaml", ["MODEL.DEVICE", "cpu"]))
    lazy.load_state_dict(plain.state_dict())
    image = torch.randn(1, 3, 64, 64)
    with torch.no_grad():
        assert_close(lazy.dense(image).boxes, plain.dense(image).boxes, rtol=0.02, atol=0.5)
    assert lazy.loss == plain.loss


def test_default_predictor_gives_our_evaluations_boxes(finished_run):
    cfg = finished_run.cfg.clone()
    cfg.MODEL.WEIGHTS = str(finished_run.folder / "model_final.pth")
    cfg.MODEL.VFNET.SCORE_THRESH_TEST = 0.001
    record = DatasetCatalog.get(Datasets.from_config(cfg).test["val"])[0]
    model = finished_run.load_model().requires_grad_(False)
    model.score_threshold = 0.001
    ours = _detect(cfg, model, record)["instances"]
    predictor, image = DefaultPredictor(cfg), cv2.imread(record["file_name"])
    theirs = predictor(image)["instances"]
    assert len(ours) > 0
    assert_close(theirs.pred_boxes.tensor, ours.pred_boxes.tensor, rtol=0, atol=1e-4)
    assert_close(theirs.scores, ours.scores)
    # Only the kernels' layout differs, which in fp32 changes the rounding.
    predictor.model.to(memory_format=torch.channels_last)
    theirs = predictor(image)["instances"]
    assert torch.equal(theirs.pred_boxes.tensor, ours.pred_boxes.tensor)
    assert torch.equal(theirs.scores, ours.scores)


def test_the_backbone_names_the_keys_that_detectron2s_defaults_leave_unfit():
    cfg = default_config()
    cfg.MODEL.BACKBONE.NAME, cfg.MODEL.RESNETS.DEPTH = "build_fdnet_backbone", 18
    with pytest.raises(FDNetError, match=r"MODEL\.FPN\.IN_FEATURES"):
        build_backbone(cfg)
