"""`losses.csv`: each term's mean over a few steps. It is also where a NaN is first noticed."""

import csv
import math
from collections import defaultdict
from pathlib import Path

import torch
from torch import Tensor

from evalbench.files import as_cell, naming
from evalbench.training.divergence import DivergedError, loss_fault


class LossLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._pending: list[dict[str, Tensor]] = []

    def add(self, terms: dict[str, Tensor]) -> None:
        """Does not read the values: that would make the host wait for the device."""
        self._pending.append(terms)

    def rewind(self, length: int) -> None:
        """Forget what an interrupted run logged after its last checkpoint."""
        with naming(self._path), self._path.open("ab") as file:
            file.truncate(min(length, file.tell()))

    def flush(self, step: int) -> int:
        """Returns the file's length, for `rewind`."""
        pending, self._pending = self._pending, []
        series = defaultdict[str, list[Tensor]](list)
        for terms in pending:
            for name, value in terms.items():
                series[name].append(value)
        means = {name: float(torch.stack(values).mean()) for name, values in series.items()}
        with naming(self._path), self._path.open("a", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            if file.tell() == 0:
                writer.writerow(["step", "term", "loss"])
            writer.writerows([step, as_cell(name), f"{mean:.6g}"] for name, mean in means.items())
        if not all(map(math.isfinite, means.values())):
            for number, terms in enumerate(pending, step + 1 - len(pending)):
                if fault := loss_fault(terms, number):
                    raise DivergedError(f"{fault}, unless a gradient did in the step before.")
        return self._path.stat().st_size
