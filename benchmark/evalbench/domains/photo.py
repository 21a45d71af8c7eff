"""Colour photos, as UniMatch (Yang et al. 2023) trains on them.

Departures: the network is a U-Net on the budget's backbone, from scratch, and the optimiser is
AdamW, as in UniMatch V2. The crop is as large as the frame. Labelled images get a colour jitter.
"""

from numpy.random import Generator

from evalbench.arrays import Array
from evalbench.domains.augment import colour_jitter, rescale_crop_and_flip, warp_each
from evalbench.domains.domain import Domain


class Photo(Domain):
    def move(self, images: Array, masks: Array, rng: Generator) -> tuple[Array, Array]:
        return warp_each(images, masks, lambda size: rescale_crop_and_flip(size, self.budget, rng))

    def augment(self, images: Array, masks: Array, rng: Generator) -> tuple[Array, Array]:
        return super().augment(colour_jitter(images, rng), masks, rng)
