"""`losses.csv`: each term's mean over a few steps. It is also where a NaN is caught."""

import csv
import math
from collections import defaultdict
from pathlib import Path

import torch
from torch import Tensor

from evalbench.errors import RunFailedError
from evalbench.files import as_cell, naming


class LossLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._pending: defaultdict[str, list[Tensor]] = defaultdict(list)

    def add(self, terms: dict[str, Tensor]) -> None:
        """Does not read the values: that would make the host wait for the device."""
        for name, value in terms.items():
            self._pending[name].append(value.detach())

    def rewind(self, length: int) -> None:
        """Forget what an interrupted run logged after its last checkpoint."""
        with naming(self._path), self._path.open("ab") as file:
            file.truncate(min(length, file.tell()))

    def flush(self, step: int) -> int:
        """Returns the file's length, for `rewind`."""
        means = {name: float(torch.stack(values).mean()) for name, values in self._pending.items()}
        self._pending.clear()
        with naming(self._path), self._path.open("a", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            if file.tell() == 0:
                writer.writerow(["step", "term", "loss"])
            writer.writerows([step, as_cell(name), f"{mean:.6g}"] for name, mean in means.items())
        for name, mean in means.items():
            if not math.isfinite(mean):
                raise RunFailedError(f"The loss {name!r} became {mean} by step {step}.")
        return self._path.stat().st_size
