"""A small U-Net with normalisation after every convolution, which learns in few steps."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate


def _layer(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Encoder(nn.Module):
    """One map a width. Each level halves the size; the first does so only with `stride` 2."""

    def __init__(self, channels: int, widths: Sequence[int], stride: int) -> None:
        super().__init__()
        self.entries = nn.ModuleList([_layer(channels, widths[0], stride, 2 + stride)])
        self.entries.extend(_layer(inputs, outputs, 2, 4) for inputs, outputs in pairwise(widths))
        self.bodies = nn.ModuleList(_layer(width, width) for width in widths)

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = []
        for entry, body in zip(self.entries, self.bodies, strict=True):
            x = entry(x)
            maps.append(x := x + body(x))
        return maps


class UNet(nn.Module):
    """Any `encoder` that gives maps of `channels`, finest first, under a decoder of `widths`."""

    def __init__(
        self,
        encoder: nn.Module,
        channels: Sequence[int],
        widths: Sequence[int],
        classes: int,
        stride: int,
    ) -> None:
        super().__init__()
        self.encoder, self.stride = encoder, stride
        deeper = [*widths[1:], channels[-1]]
        self.narrow = nn.ModuleList(nn.Conv2d(d, w, 1) for d, w in zip(deeper, widths, strict=True))
        self.fuse = nn.ModuleList(_layer(w + c, w) for w, c in zip(widths, channels, strict=False))
        self.head = nn.Conv2d(widths[0], classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.decode(self.encode(x))

    def encode(self, x: Tensor) -> list[Tensor]:
        return list(self.encoder(x))

    def decode(self, features: list[Tensor]) -> Tensor:
        y = features[-1]
        for level in reversed(range(len(self.fuse))):
            enlarged = interpolate(self.narrow[level](y), scale_factor=2)
            y = self.fuse[level](torch.cat([enlarged, features[level]], 1))
        logits: Tensor = self.head(y).float()
        if self.stride == 1:
            return logits
        return interpolate(logits, scale_factor=self.stride, mode="bilinear")
