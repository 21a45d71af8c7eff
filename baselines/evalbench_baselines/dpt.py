"""A vision transformer under the DPT head (Ranftl et al. 2021), at UniMatch V2's small size."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.functional import interpolate, relu

PATCH = 14
WIDTH = 64
LEVEL_WIDTHS = (48, 96, 192, 384)  # at 4, 2, 1 and 1/2 times the grid of patches


class DPT(nn.Module):
    """`encoder` gives four maps. Images are enlarged so that a patch covers `patch` pixels."""

    def __init__(
        self, encoder: nn.Module, channels: Sequence[int], classes: int, patch: int
    ) -> None:
        super().__init__()
        self.encoder, self.patch = encoder, patch
        finest, fine, _, coarse = LEVEL_WIDTHS
        resamplers = (
            nn.ConvTranspose2d(finest, finest, 4, 4),
            nn.ConvTranspose2d(fine, fine, 2, 2),
            nn.Identity(),
            nn.Conv2d(coarse, coarse, 3, 2, 1),
        )
        self.levels = nn.ModuleList(
            nn.Sequential(nn.Conv2d(given, width, 1), resample, _conv(width, bias=False))
            for given, width, resample in zip(channels, LEVEL_WIDTHS, resamplers, strict=True)
        )
        self.skips = nn.ModuleList(_Residual() for _ in LEVEL_WIDTHS[:-1])
        self.refiners = nn.ModuleList(
            nn.Sequential(_Residual(), nn.Conv2d(WIDTH, WIDTH, 1)) for _ in LEVEL_WIDTHS
        )
        self.head = nn.Sequential(_conv(WIDTH), nn.ReLU(), nn.Conv2d(WIDTH, classes, 1))

    def forward(self, x: Tensor, channel_gains: Tensor | float = 1.0) -> Tensor:
        """`channel_gains` multiply every map of the encoder."""
        size = x.shape[2:]
        maps = self.encoder(_resized(x, [side // self.patch * PATCH for side in size]))
        maps = [level(one * channel_gains) for level, one in zip(self.levels, maps, strict=True)]
        y = self.refiners[-1](maps[-1])
        for level in reversed(range(len(self.skips))):
            y = _resized(y, maps[level].shape[2:]) + self.skips[level](maps[level])
            y = self.refiners[level](y)
        return _resized(self.head(y).float(), size)


class _Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = _conv(WIDTH), _conv(WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = self.second(relu(self.first(relu(x))))
        return x + change


def _conv(inputs: int, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, WIDTH, 3, padding=1, bias=bias)


def _resized(maps: Tensor, size: Sequence[int]) -> Tensor:
    return interpolate(maps, list(size), mode="bilinear")
