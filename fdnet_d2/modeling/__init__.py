"""The paper's network, a part to a file."""

from fdnet_d2.modeling.abfi import ABFI
from fdnet_d2.modeling.assigner import ATSSAssigner
from fdnet_d2.modeling.backbone import build_fdnet_backbone
from fdnet_d2.modeling.efpn import EFPN
from fdnet_d2.modeling.head import VFNetHead
from fdnet_d2.modeling.imagenet import load_imagenet_weights
from fdnet_d2.modeling.losses import VFNetLoss
from fdnet_d2.modeling.meta_arch import FDNet
from fdnet_d2.modeling.oriented_head import OrientedHead
from fdnet_d2.modeling.oriented_loss import OrientedLoss
from fdnet_d2.modeling.resnet import DCNResNet, build_dcn_resnet_backbone

__all__ = [
    "ABFI",
    "EFPN",
    "ATSSAssigner",
    "DCNResNet",
    "FDNet",
    "OrientedHead",
    "OrientedLoss",
    "VFNetHead",
    "VFNetLoss",
    "build_dcn_resnet_backbone",
    "build_fdnet_backbone",
    "load_imagenet_weights",
]
