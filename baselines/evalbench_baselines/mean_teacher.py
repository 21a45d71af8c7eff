"""Mean Teacher (Tarvainen and Valpola 2017), in SSL4MIS's form. The student is scored."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch.nn.functional import mse_loss

from evalbench.kit import (
    DomainSettings,
    FewLabelBatch,
    FewLabelMethod,
    Inputs,
    Medical,
    Prepared,
    Setup,
    Step,
    Supervision,
    Teacher,
    Terms,
)

WARM_UP = 1 / 30


class MeanTeacher(FewLabelMethod):
    needs = frozenset({Supervision.MASKS, Supervision.UNLABELLED})
    moves_labelled = True
    domain_settings: ClassVar[DomainSettings] = {Medical: {"weight": 0.1}}  # the source's
    tuning = "weight: the source's on scans; else the best of five over two InP validation runs."

    @dataclass(frozen=True)
    class Config(FewLabelMethod.Config):
        weight: float = 30.0
        decay: float = 0.99

    config: Config

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__(config, setup)
        self.teacher = Teacher(self.net, config.decay)

    def prepare(self, batch: FewLabelBatch, step: Step) -> Prepared:
        if step.fraction < WARM_UP:
            return self.prepare_labelled(batch, step)
        weight = self.config.weight * gaussian_ramp(step.fraction)
        return super().prepare(batch, step) | {"weight": weight}

    def device_loss(self, inputs: Inputs, step: Step) -> Terms:
        images = self.as_input(inputs["images"])
        if "weak" not in inputs:
            return {"supervised": self.labelled_loss(self.net(images), inputs)}
        plain, valid = self.as_input(inputs["weak"]), inputs["valid"].float()
        target = self.teacher(plain + (0.1 * torch.randn_like(plain)).clamp(-0.2, 0.2)).softmax(1)
        logits, student = self.net(torch.cat([images, plain])).chunk(2)
        error = mse_loss(student.softmax(1) * valid, target * valid) / valid.mean()
        return {
            "supervised": self.labelled_loss(logits, inputs),
            "consistency": inputs["weight"] * error,
        }

    def after_step(self, step: Step) -> None:
        self.teacher.follow(self.net, step.index)


def gaussian_ramp(fraction: float) -> float:
    return math.exp(-5 * (1 - fraction) ** 2)
