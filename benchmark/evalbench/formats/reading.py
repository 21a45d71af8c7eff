"""How an image file becomes pixels. Imports nothing heavy, since tasks hold one."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How an image file becomes 8-bit pixels. It is stored with the model."""

    channels: Literal[1, 3] = 3
    black: float = 0.0  # for data deeper than 8 bits: the values that become 0 and 255
    white: float | None = None
    clip: bool = False  # that range is meant, even for frames that exceed it or fill little of it
    planes: tuple[int, ...] = ()  # of a TIFF with many pages or channels: one or three, from 0
    volumes: bool = False  # NIfTI or HDF5 files, each scaled on its own unless `white` is set
    white_percentile: float | None = None  # then from its minimum to this, if given

    def __post_init__(self) -> None:
        if self.white is not None and self.white <= self.black:
            raise ValueError("white must be above black")
        if self.white_percentile is not None and not 0 < self.white_percentile <= 100:
            raise ValueError("white_percentile must be above 0 and at most 100")
        if len(self.planes) not in (0, 1, 3) or min(self.planes, default=0) < 0:
            raise ValueError("planes must name one plane or three, counted from 0")
