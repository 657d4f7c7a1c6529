import pytest
import torch
from torch.testing import assert_close
from torchvision.ops import box_iou

from fdnet_d2.errors import FDNetError
from fdnet_d2.modeling import ABFI, EFPN, DCNResNet, FDNet, VFNetHead
from fdnet_d2.modeling.head import Level
from fdnet_d2.modeling.inference import top_of_each_level


def build(**options):
    torch.manual_seed(0)
    backbone = ABFI(EFPN(DCNResNet(depth=18), out_channels=16))
    head = VFNetHead(channels=16, num_classes=2, num_convs=1, box_strides=0.5)
    options = {"precision": "fp32", "score_threshold": 0.005} | options
    return FDNet(backbone=backbone, head=head, **options).eval().requires_grad_(False)


def picture(height, width):
    return {"image": torch.randint(256, (3, height, width), dtype=torch.uint8)}


def test_a_result_does_not_depend_on_its_batch():
    model = build()
    batch = [picture(60, 90), picture(130, 70), picture(50, 80)]
    for sample, together in zip(batch, model(batch), strict=True):
        alone, found = model([sample])[0]["instances"], together["instances"]
        assert found.image_size == sample["image"].shape[1:]
        assert_close(found.scores, alone.scores, atol=1e-5, rtol=0)


def test_only_the_papers_protocol_caps_detections():
    model = build()
    model.paper_protocol = True
    (result,) = model([picture(256, 256)])
    found = result["instances"]
    assert len(found) > 2000
    assert (found.scores.diff() <= 0).all()
    assert torch.equal(result["paper_instances"].scores, found.scores[:100])
    boxes = found[found.pred_classes == 0].pred_boxes.tensor
    assert box_iou(boxes, boxes).triu(1).max() <= 0.6 + 1e-4


def test_papers_protocol_keeps_a_thousand_candidates_a_level():
    scores = torch.rand(1600 + 400, 2) + 0.1
    kept = top_of_each_level(scores, [Level(40, 40, 8), Level(20, 20, 16)]) > 0
    assert (kept[:1600].sum(), kept[1600:].sum()) == (1000, 800)
    assert scores[:1600][kept[:1600]].min() >= scores[:1600][~kept[:1600]].max()


def test_an_enlarging_model_answers_in_the_images_own_pixels():
    sample = picture(48, 64)
    large = torch.nn.functional.interpolate(
        sample["image"][None].float(), scale_factor=2, mode="bilinear"
    )
    found = build(input_scale=2.0)([sample])[0]["instances"]
    expected = build()([{"image": large[0], "height": 48, "width": 64}])[0]["instances"]
    assert_close(found.pred_boxes.tensor[:5], expected.pred_boxes.tensor[:5], atol=1e-3, rtol=0)


def test_boxes_stay_fp32_under_bf16():
    exact, fast = build(), build(precision="bf16")
    images = exact.normalise(picture(32, 1100)["image"][None])
    assert fast.dense(images).boxes.dtype == torch.float32
    # bf16 itself would be 4 px out at this distance from the origin.
    assert (fast.dense(images).boxes - exact.dense(images).boxes)[:, :560].abs().max() < 0.5


def test_unknown_precision_is_named():
    with pytest.raises(FDNetError, match="'half'"):
        build(precision="half")([picture(32, 32)])
