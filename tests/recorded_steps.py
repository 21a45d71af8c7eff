"""A few steps of every built-in method, as test_recorded_steps.py holds them.

After raising a method's version, record it anew: python tests/recorded_steps.py
A recording is never replaced under an unchanged version.
"""

import json
import os
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from torch.nn import functional

import evalbench
from evalbench.networks.network import Network
from evalbench.runs.execute import Predictor
from evalbench.runs.methods import named_methods
from evalbench.training.stage import Stepper
from evalbench.training.step import Step
from helpers import ROOT, blob, save, write, write_inp

FILE = Path(__file__).with_suffix(".json")
KIT = "the manual's method"  # stands for evalbench.kit, on which users' methods are built
# Rounding sends training down another path within a few steps. So the first steps learn, and
# the rest only draw batches, enough of them to meet every augmentation.
LEARNING_STEPS = 2
STEPS = {"few-label": 12, "prompt": 4}


def versions():
    from evalbench.version import KIT_VERSION

    return {name: e.version for name, e in named_methods().items() if e.built_in} | {
        KIT: KIT_VERSION
    }


def observe(name):
    """Runs the method in the working folder, through the runner."""
    seen = {"batches": [], "inputs": [], "losses": [], "prediction": []}
    track = "few-label" if name == KIT else named_methods()[name].track
    take_step, pick, run, predict = Stepper.__call__, Step.pick, Network._run, Predictor.__call__

    def stepping(stepper, step):
        seen["inputs"].append([])
        if step.index >= LEARNING_STEPS:
            for group in stepper._stage.optimizer.param_groups:
                group["initial_lr"] = 0.0
        terms = take_step(stepper, step)
        seen["losses"].append({term: float(value.detach()) for term, value in terms.items()})
        return terms

    def picking(*arguments):
        seen["batches"].append(chosen := pick(*arguments))
        return chosen

    def running(network, compute, x):
        if network.training:
            seen["inputs"][-1] += projections(x.detach().numpy(), 1)
        return run(network, compute, x)

    def predicting(predictor, inputs):
        result = predict(predictor, inputs)
        seen["prediction"] = seen["prediction"] or projections(np.array(result[0], float), 4)
        return result

    with (
        patch.object(Stepper, "__call__", stepping),
        patch.object(Step, "pick", picking),
        patch.object(Network, "_run", running),
        patch.object(Predictor, "__call__", predicting),
        patch.object(functional, "dropout", portable_dropout),
        patch.object(functional, "dropout2d", lambda x, p: portable_dropout(x, p, whole_maps=True)),
    ):
        budget = {"steps": STEPS[track], "batch": 4, "test_limit": 1, "train_limit": 1}
        options = {"budget": "smoke", "engine": "float32", "device": "cpu"}
        options["settings"] = {"task.budgets": {"smoke": budget | {"decay": 0.95}}}
        task, data = ("inp-4", write_inp(Path("inp"))) if track == "few-label" else (blobs(), None)
        evalbench.run(task, manuals_method() if name == KIT else name, data=data, **options)
    return json.loads(json.dumps(seen), parse_float=lambda text: float(f"{float(text):.5g}"))


def projections(values, count):
    """The root mean square, then sums with random weights, at the scale of a single value."""
    weights = np.random.default_rng(0).uniform(-1, 1, (count, values.size)) / values.size**0.5
    return [float(np.sqrt(np.mean(values**2))), *(weights @ values.ravel()).tolist()]


def portable_dropout(x, p=0.5, training=True, inplace=False, whole_maps=False):
    """torch's own draws from MKL where it has it, so its masks differ between CPUs."""
    shape = (*x.shape[:2], 1, 1) if whole_maps else x.shape
    return x * (torch.rand(shape) >= p) / (1 - p) if training and p else x


def blobs():
    for index in range(8):
        image, mask = blob(np.random.default_rng(index))
        save(Path(f"images/{index}.png"), image)
        save(Path(f"objects/{index}.png"), mask.astype(np.uint8))
    return write("blobs.toml", 'track = "prompt"\n[files]\nimages = "images"\nmasks = "objects"')


def manuals_method():
    page = (ROOT / "docs/own-method.md").read_text(encoding="utf-8")
    return write("noisy.py", page.split("```python\n")[1].split("```")[0])


def record_new_versions():
    recorded = json.loads(FILE.read_bytes()) if FILE.exists() else {}
    for name, version in versions().items():
        if recorded.get(name, {}).get("version", 0) < version:
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                os.environ["EVALBENCH_CACHE"] = str(Path("cache").resolve())
                recorded[name] = {"version": version} | observe(name)
            print(f"Recorded version {version} of {name}")
    lines = (f" {json.dumps(name)}: {json.dumps(recorded[name])}" for name in versions())
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    record_new_versions()
