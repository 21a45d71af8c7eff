"""A dilated backbone and a head: FCN and DeepLabv3 as in torchvision, and DEXTR's PSP."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.segmentation.deeplabv3 import DeepLabHead
from torchvision.models.segmentation.fcn import FCNHead

from evalbench.networks.backbones import Backbone

PYRAMID_BINS = (1, 2, 3, 6)


class DilatedNetwork(nn.Module):
    def __init__(self, head: str, backbone: str, classes: int, pretrained: bool) -> None:
        super().__init__()
        self.backbone = Backbone(backbone, pretrained)
        kind = {"fcn": FCNHead, "deeplab": DeepLabHead, "psp": PyramidHead}[head]
        self.head = kind(self.backbone.channels, classes)
        self.aligned_corners = head == "psp"
        if head == "psp":
            _as_in_dextr(self.backbone)
            for layer in (self.head if pretrained else self).modules():
                if isinstance(layer, nn.Conv2d):
                    nn.init.normal_(layer.weight, 0, 0.01)

    def forward(self, x: Tensor) -> Tensor:
        return self.decode(self.encode(x))

    def encode(self, x: Tensor) -> list[Tensor]:
        return [x, self.backbone(x)]

    def decode(self, features: list[Tensor]) -> Tensor:
        image, deep = features
        return _enlarged(self.head(deep).float(), image, self.aligned_corners)


class PyramidHead(nn.Module):
    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        width = channels // len(PYRAMID_BINS)
        self.levels = nn.ModuleList(_pointwise(channels, width) for _ in PYRAMID_BINS)
        self.fuse = _pointwise(channels + width * len(PYRAMID_BINS), width)
        self.classify = nn.Conv2d(width, classes, 1)

    def forward(self, features: Tensor) -> Tensor:
        context = [
            _enlarged(level(functional.adaptive_avg_pool2d(features, bins)), features, True)
            for level, bins in zip(self.levels, PYRAMID_BINS, strict=True)
        ]
        logits: Tensor = self.classify(self.fuse(torch.cat([*context, features], 1)))
        return logits


def _pointwise(inputs: int, outputs: int) -> nn.Module:
    layers = (nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True))
    return nn.Sequential(*layers)


def _enlarged(x: Tensor, like: Tensor, aligned_corners: bool) -> Tensor:
    return functional.interpolate(x, like.shape[2:], mode="bilinear", align_corners=aligned_corners)


def _as_in_dextr(backbone: Backbone) -> None:
    """Freeze BatchNorm's scale and shift; in a ResNet, also move the dilation and the stride."""
    for layer in backbone.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.requires_grad_(False)
    if not hasattr(backbone.body, "layer4"):
        return
    for stage, dilation in ((backbone.body.layer3, 2), (backbone.body.layer4, 4)):
        for layer in stage.modules():
            if isinstance(layer, nn.Conv2d) and layer.kernel_size == (3, 3):
                layer.dilation = layer.padding = (dilation, dilation)
    first = backbone.body.layer2[0]
    if first.conv1.kernel_size == (1, 1):
        first.conv1.stride, first.conv2.stride = first.conv2.stride, first.conv1.stride
