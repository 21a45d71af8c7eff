"""A short working method, to edit into your own."""

import re
from pathlib import Path

from evalbench.errors import UserError
from evalbench.runs.methods import find_method
from evalbench.supervision import Supervision
from evalbench.training.method import StepMethod

HEAD = '''"""Starts as {like}. Try it: evalbench check {file}"""

from dataclasses import dataclass

from {module} import {base}


class {name}({base}):
    tuning = "None."  # say how you chose the settings; boards show it

    @dataclass(frozen=True)
    class Config({base}.Config):
        """Each field can be changed with --set."""
{settings}
'''
SEMI_SUPERVISED = '''
    def prepare(self, batch, step):
        """On the host: named arrays of fixed shapes. Draw random numbers from `step.rng`."""
        return super().prepare(batch, step) | {"plain": self.prepare_weak_view(batch, step)}

    def device_loss(self, inputs, step):
        """On the device, from those arrays: named terms, whose sum is minimised."""
        terms = super().device_loss(inputs, step)
        # An example to replace: make predictions on unlabelled images more certain.
        logs = self.net(self.as_weak_view(inputs["plain"])).log_softmax(1)
        entropy = -(logs.exp() * logs).sum(1).mean()
        return terms | {"entropy": self.config.entropy_weight * step.ramp(0.5) * entropy}
'''
SPLIT = '''
    def prepare(self, batch, step):
        """On the host: named arrays of fixed shapes. Draw random numbers from `step.rng`."""
        return super().prepare(batch, step)

    def device_loss(self, inputs, step):
        """On the device, from those arrays: named terms, whose sum is minimised."""
        return super().device_loss(inputs, step)
'''
TRAINED = '''
    def loss(self, batch, step):
        """Named terms, whose sum is minimised. Draw random numbers from `step.rng`."""
        return super().loss(batch, step)
'''
UNTRAINED = '''
    def predict(self, inputs):
        """For each input, a map of probabilities at its image's size."""
        return super().predict(inputs)
'''


def method_source(file: Path, like: str) -> str:
    entry = find_method(like)
    if entry.is_file or file.suffix != ".py":
        raise UserError("Give a new FILE that ends in .py, and a method's name for --like.")
    kind = entry.load()
    config = entry.configure(kind, {})
    settings = {key: getattr(config, key) for key in entry.settings}
    body = (SPLIT if kind.is_split() else TRAINED) if issubclass(kind, StepMethod) else UNTRAINED
    if body is SPLIT and Supervision.UNLABELLED in kind.needs_for(config):
        settings["entropy_weight"], body = 0.1, SEMI_SUPERVISED
    lines = "".join(f"\n        {k}: {type(v).__name__} = {v!r}" for k, v in settings.items())
    name = re.sub(r"[^A-Za-z0-9]", "", file.stem.title())
    name = (
        name
        if name.isidentifier() and name not in (kind.__name__, "None", "True", "False")
        else f"My{name}"
    )
    facts = {"like": entry.name, "file": re.sub(r'["\\]', "", file.name), "module": kind.__module__}
    return HEAD.format(**facts, base=kind.__name__, name=name, settings=lines) + body
