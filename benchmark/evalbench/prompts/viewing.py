"""How objects are shown to a viewer. Imports nothing heavy, since tasks hold one."""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Viewing:
    style: Literal["free", "trace"] = "free"
    screen: tuple[int, int] = (1080, 1920)  # pixels, height first
    millimetres_per_pixel: float = 0.275
    distance_mm: float = 565.0
    smallest_object: int = 200  # screen pixels; anything smaller is zoomed in on
    largest_zoom: float = 8.0

    def __post_init__(self) -> None:
        if min(*self.screen, self.millimetres_per_pixel, self.distance_mm, self.largest_zoom) <= 0:
            raise ValueError("the screen's size and distance, and the zoom, must be above 0")

    @property
    def pixels_per_degree(self) -> float:
        return self.distance_mm * math.tan(math.radians(1)) / self.millimetres_per_pixel

    def zoom(self, image_size: tuple[int, ...], object_side: float) -> float:
        """Screen pixels for each image pixel: the image fills the screen, or the object is seen."""
        fit = min(self.screen[0] / image_size[0], self.screen[1] / image_size[1])
        return max(fit, min(self.smallest_object / object_side, self.largest_zoom))
