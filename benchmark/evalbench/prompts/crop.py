"""A box of an image, which may reach past its edge, and the way back from it."""

from dataclasses import dataclass

import cv2
import numpy as np

from evalbench.arrays import Array, Size, resize_image, resize_labels


@dataclass(frozen=True)
class Crop:
    left: int
    top: int
    width: int
    height: int

    @classmethod
    def around(cls, points: Array, margin: float = 0) -> "Crop":
        """The pixels that hold `points`, ends included, and `margin` more on each side."""
        left, top = np.floor(points.min(0) + 0.5 - margin).astype(int).tolist()
        right, bottom = np.floor(points.max(0) + 0.5 + margin).astype(int).tolist()
        return cls(left, top, right - left + 1, bottom - top + 1)

    @classmethod
    def whole(cls, image: Array) -> "Crop":
        return cls(0, 0, image.shape[1], image.shape[0])

    def cut(self, array: Array) -> Array:
        """The box at its own size, with zeros beyond the image."""
        piece = np.zeros((self.height, self.width, *array.shape[2:]), array.dtype)
        in_image, in_crop = self._overlap(array.shape[:2])
        piece[in_crop] = array[in_image]
        return piece

    def image(self, image: Array, size: Size, cubic: bool = False) -> Array:
        return resize_image(self.cut(image), size, cubic)

    def mask(self, mask: Array, size: Size) -> Array:
        return resize_labels(self.cut(mask), size)

    def points(self, points: Array, size: Size) -> Array:
        """Image pixels to pixels of the crop at `size`."""
        scale = np.array([size[1] / self.width, size[0] / self.height])
        moved: Array = (points - np.array([self.left, self.top]) + 0.5) * scale - 0.5
        return moved

    def paste(self, values: Array, image_size: Size, cubic: bool = False) -> Array:
        """An (h, w) map over the crop, back in its place in an otherwise empty image."""
        mode = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
        piece = cv2.resize(values.astype(np.float32), (self.width, self.height), interpolation=mode)
        image = np.zeros(image_size, np.float32)
        in_image, in_crop = self._overlap(image_size)
        image[in_image] = piece[in_crop]
        return image

    def _overlap(self, size: Size) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
        in_image, in_crop = [], []
        for start, length, limit in zip(
            (self.top, self.left), (self.height, self.width), size, strict=True
        ):
            low = max(start, 0)
            high = max(low, min(start + length, limit))
            in_image.append(slice(low, high))
            in_crop.append(slice(low - start, high - start))
        return tuple(in_image), tuple(in_crop)
