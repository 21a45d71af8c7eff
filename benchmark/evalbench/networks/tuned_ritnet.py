"""RITnet's mathematics and parameters, rearranged to move less memory."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from evalbench.networks.fast_dropout import drop_and_activate_
from evalbench.networks.fused_conv import add_conv_, can_fuse, conv_and_activate
from evalbench.networks.ritnet import DROPOUT, SLOPE, RITnet


class TunedRITnet(RITnet):
    def forward(self, x: Tensor, batches: int = 1) -> Tensor:
        """`x` may stack several equal `batches`; each is normalised as if it came alone."""
        return self.decode(self.encode(x, batches))

    def encode(self, x: Tensor, batches: int = 1) -> list[Tensor]:
        maps: list[Tensor] = []
        for down in self.down_blocks:
            if maps:
                x = functional.avg_pool2d(maps[-1], 2)
            a = self._stage(down.conv1, x)
            b = self._stage(down.conv22, _mix(down.conv21, [x, a]))
            d = self._stage(down.conv32, _mix(down.conv31, [x, a, b]))
            maps.append(
                down.bn(d) if batches == 1 else torch.cat([*map(down.bn, d.chunk(batches))])
            )
        return maps

    def decode(self, features: list[Tensor]) -> Tensor:
        *maps, y = features
        for up in self.up_blocks:
            skip = maps.pop()
            a = self._stage(up.conv12, _mix(up.conv11, [y, skip]))
            # The head's dropout directly follows the last block's, and two are one stronger one.
            y = self._stage(up.conv22, _mix(up.conv21, [y, skip, a]), 1 if maps else 2)
        logits: Tensor = self.out_conv1(y)
        return logits

    def _stage(self, conv: nn.Conv2d, x: Tensor, dropouts: int = 1) -> Tensor:
        if can_fuse(conv, x):
            return conv_and_activate(conv, x, SLOPE)
        p = 1 - (1 - DROPOUT) ** dropouts
        return drop_and_activate_(conv(x), p if self.training else 0, SLOPE)


def _mix(conv: nn.Conv2d, parts: list[Tensor]) -> Tensor:
    """A 1x1 convolution of concatenated `parts`, as a sum over them, with no concatenation.

    It commutes with nearest-neighbour enlargement, so a half-size first part is enlarged after.
    """
    weights = conv.weight.split([part.shape[1] for part in parts], 1)
    total = functional.conv2d(parts[0], weights[0], conv.bias)
    if total.shape[2:] != parts[1].shape[2:]:
        total = functional.interpolate(total, scale_factor=2)
    for part, weight in zip(parts[1:], weights[1:], strict=True):
        if can_fuse(conv, part):
            add_conv_(total, part, weight)
        else:
            total += functional.conv2d(part, weight)
    return total
