"""RITnet (Chaudhary et al. 2019) in stock layers, named as in the released checkpoint."""

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 32
DROPOUT = 0.2
SLOPE = 0.01


def _conv(inputs: int, kernel: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, WIDTH, kernel, padding=kernel // 2)


def _activate(x: Tensor, training: bool) -> Tensor:
    return functional.leaky_relu(functional.dropout(x, DROPOUT, training), SLOPE)


class DownBlock(nn.Module):
    """Three densely connected stages, then the network's only kind of normalisation."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.conv1 = _conv(inputs, 3)
        self.conv21, self.conv22 = _conv(inputs + WIDTH, 1), _conv(WIDTH, 3)
        self.conv31, self.conv32 = _conv(inputs + 2 * WIDTH, 1), _conv(WIDTH, 3)
        self.bn = nn.BatchNorm2d(WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        a = _activate(self.conv1(x), self.training)
        b = _activate(self.conv22(self.conv21(torch.cat([x, a], 1))), self.training)
        d = _activate(self.conv32(self.conv31(torch.cat([x, a, b], 1))), self.training)
        normalised: Tensor = self.bn(d)
        return normalised


class UpBlock(nn.Module):
    """Two densely connected stages on the enlarged deeper map and its skip."""

    def __init__(self) -> None:
        super().__init__()
        self.conv11, self.conv12 = _conv(2 * WIDTH, 1), _conv(WIDTH, 3)
        self.conv21, self.conv22 = _conv(3 * WIDTH, 1), _conv(WIDTH, 3)

    def forward(self, deeper: Tensor, skip: Tensor) -> Tensor:
        z = torch.cat([functional.interpolate(deeper, scale_factor=2), skip], 1)
        a = _activate(self.conv12(self.conv11(z)), self.training)
        return _activate(self.conv22(self.conv21(torch.cat([z, a], 1))), self.training)


class RITnet(nn.Module):
    """(N, channels, H, W) to (N, classes, H, W) logits; H and W are multiples of 16.

    Departure: weights start from a fan-in rule. The released fan-out rule gives first logits in
    the hundreds, and short runs then never learn the pupil.
    """

    def __init__(self, channels: int = 1, classes: int = 4) -> None:
        super().__init__()
        self.down_block1 = DownBlock(channels)
        self.down_block2, self.down_block3 = DownBlock(WIDTH), DownBlock(WIDTH)
        self.down_block4, self.down_block5 = DownBlock(WIDTH), DownBlock(WIDTH)
        self.up_block1, self.up_block2 = UpBlock(), UpBlock()
        self.up_block3, self.up_block4 = UpBlock(), UpBlock()
        self.out_conv1 = nn.Conv2d(WIDTH, classes, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                activated = layer.kernel_size == (3, 3)
                nn.init.kaiming_normal_(
                    layer.weight, nonlinearity="relu" if activated else "linear"
                )
                nn.init.zeros_(layer.bias)
        with torch.no_grad():
            self.out_conv1.weight *= 0.1

    @property
    def down_blocks(self) -> list[DownBlock]:
        return [block for block in self.children() if isinstance(block, DownBlock)]

    @property
    def up_blocks(self) -> list[UpBlock]:
        return [block for block in self.children() if isinstance(block, UpBlock)]

    def forward(self, x: Tensor) -> Tensor:
        return self.decode(self.encode(x))

    def encode(self, x: Tensor) -> list[Tensor]:
        maps: list[Tensor] = []
        for down in self.down_blocks:
            maps.append(down(functional.avg_pool2d(maps[-1], 2) if maps else x))
        return maps

    def decode(self, features: list[Tensor]) -> Tensor:
        *maps, y = features
        for up in self.up_blocks:
            y = up(y, maps.pop())
        logits: Tensor = self.out_conv1(functional.dropout(y, DROPOUT, self.training))
        return logits
