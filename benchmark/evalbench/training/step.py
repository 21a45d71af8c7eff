"""One training step's place in the run, and its randomness."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from evalbench.arrays import Array
from evalbench.hashing import seed_from


@dataclass(frozen=True)
class Step:
    """Everything random follows from the seed and the index, so a resumed run repeats exactly."""

    index: int
    total: int
    seed: int

    @property
    def fraction(self) -> float:
        """The share of the stage that is done, from 0 to just under 1."""
        return self.index / self.total

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(seed_from(self.seed, "step", self.index))

    def ramp(self, share: float) -> float:
        """Rises from 0 to 1 over the first `share` of the stage."""
        return min(1.0, self.fraction / share) if share else 1.0

    def pick(self, count: int, batch: int, stream: str) -> list[int]:
        """This step's `batch` indices below `count`, from an endless series of shuffles."""
        places = (divmod(self.index * batch + slot, count) for slot in range(batch))
        return [int(_shuffle(self.seed, stream, count, epoch)[place]) for epoch, place in places]


@lru_cache(maxsize=16)
def _shuffle(seed: int, stream: str, count: int, epoch: int) -> Array:
    return np.random.default_rng(seed_from(seed, stream, epoch)).permutation(count)
