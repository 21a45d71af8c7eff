"""The base of few-label methods: batches, and the network, optimiser and loss of the domain."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Tensor
from torch.optim import Optimizer

from evalbench.arrays import Array, Size, resize_image, resize_labels
from evalbench.domains.augment import random_flip
from evalbench.domains.domain import Domain
from evalbench.domains.registry import find_domain
from evalbench.errors import UserError, unknown
from evalbench.networks.factory import NetworkChoice
from evalbench.networks.network import Network
from evalbench.supervision import Supervision
from evalbench.tracks.few_label.problem import FewLabelData
from evalbench.tracks.few_label.task import FewLabelTask
from evalbench.training.method import Method, Rated, Setup, StepMethod
from evalbench.training.prepared import Inputs, Prepared, pack
from evalbench.training.step import Step

DomainSettings = Mapping[type[Domain], Mapping[str, object]]


@dataclass(frozen=True)
class FewLabelBatch:
    """At the task's frame size, not yet augmented."""

    images: Array  # (N, H, W, channels) uint8
    masks: Array  # (N, H, W) int16
    unlabelled: Array  # like `images`; empty unless the method needs them


class FewLabelMethod(StepMethod[FewLabelData, FewLabelBatch, Array, Tensor]):
    track = FewLabelTask.track
    needs = frozenset({Supervision.MASKS})
    equalises = True  # frames get the domain's preprocessing before `infer`
    moves_labelled = False  # labelled images get all the geometry that unlabelled ones get
    input_range: ClassVar[tuple[float, float] | None] = (-1, 1)
    # Other defaults in a domain. It takes those of the nearest class that it derives from.
    domain_settings: ClassVar[DomainSettings] = {}

    @dataclass(frozen=True)
    class Config(Rated, NetworkChoice, Method.Config):
        pass

    config: Config

    @classmethod
    def defaults_in(cls, domain: str, budget: str = "quick") -> dict[str, object]:
        """The domain's and `domain_settings`, but for defaults that a subclass states anew."""
        kind, shared = find_domain(domain), FewLabelMethod.Config.__dataclass_fields__
        settings = {**kind.settings, **(kind.paper_settings if budget == "paper" else {})}
        if strange := settings.keys() - shared.keys():
            raise UserError(f"In the domain {domain}: {unknown('setting', min(strange), shared)}")
        if cls.optimizer is not FewLabelMethod.optimizer:
            settings.pop("rate", None)  # a rate for SGD would wreck Adam
        defaults = cls._inherited(settings, FewLabelMethod)
        for owner in (one for one in reversed(cls.__mro__) if issubclass(one, FewLabelMethod)):
            stated: DomainSettings = vars(owner).get("domain_settings", {})
            nearest = next((stated[one] for one in kind.__mro__ if one in stated), {})
            defaults |= cls._inherited(nearest, owner)
        return defaults

    @classmethod
    def _inherited(
        cls, settings: Mapping[str, object], owner: "type[FewLabelMethod]"
    ) -> dict[str, object]:
        own, theirs = cls.Config.__dataclass_fields__, owner.Config.__dataclass_fields__
        return {key: value for key, value in settings.items() if own.get(key) is theirs.get(key)}

    def __init__(self, config: Any, setup: Setup) -> None:
        super().__init__(config, setup)
        self.domain = find_domain(setup.domain)(setup.budget)
        self.net = self.network()

    def network(self) -> Network:
        return self.setup.network(self.config)

    def optimizer(self) -> Optimizer:
        return self.domain.optimizer(self.trainable(), self.config.rate, self.setup.engine.tuned)

    def rate_factor(self, fraction: float) -> float:
        return self.domain.rate_factor(fraction)

    def batch(self, data: FewLabelData, step: Step) -> FewLabelBatch:
        size = self.setup.budget.batch
        chosen = step.pick(len(data.images), size, "labelled")
        images = data.images.take(chosen)
        unlabelled = images[:0]
        if len(data.unlabelled):
            unlabelled = data.unlabelled.take(step.pick(len(data.unlabelled), size, "unlabelled"))
        return FewLabelBatch(images, data.masks.take(chosen), unlabelled)

    def prepare(self, batch: FewLabelBatch, step: Step) -> Prepared:
        labelled = self.prepare_labelled(batch, step)
        return (
            labelled | self.prepare_unlabelled(batch, step) if len(batch.unlabelled) else labelled
        )

    def prepare_labelled(self, batch: FewLabelBatch, step: Step) -> Prepared:
        """`images` after the domain's augmentation, their `masks`, and what else its loss needs."""
        if type(self).labelled is FewLabelMethod.labelled:
            images, masks = self._augmented(batch, step)
        else:
            own, masks = self.labelled(batch, step)
            images = ((own + 1) * 127.5).permute(0, 2, 3, 1).numpy(force=True)
        return {"images": images} | self.domain.targets(masks, self.setup.classes)

    def prepare_unlabelled(self, batch: FewLabelBatch, step: Step) -> dict[str, Array]:
        """`weak`, after the domain's geometric augmentation, and which pixels are `valid`."""
        images, valid = self.domain.weak_view(batch.unlabelled, step.rng)
        return {"weak": self.resized(images), "valid": self.resized_valid(valid)}

    def prepare_weak_view(self, batch: FewLabelBatch, step: Step) -> Array:
        """The unlabelled images as at test time, with half of them mirrored. No pixel is void."""
        return self.resized(self.domain.preprocess(*random_flip(step.rng, batch.unlabelled)))

    def resized(self, images: Array, size: Size | None = None) -> Array:
        """uint8 frames at the budget's size, or at `size`."""
        return np.stack([resize_image(image, size or self.setup.budget.size) for image in images])

    def resized_valid(self, valid: Array) -> Array:
        """(N, 1, h, w) booleans at the budget's size."""
        return resize_labels(valid, self.setup.budget.size)[:, None]

    def as_input(self, images: Array | Tensor) -> Tensor:
        """uint8 frames as (N, channels, h, w) in [-1, 1], at the budget's size, on the device."""
        return self.pixels(images, self.setup.budget.size) / 127.5 - 1

    def as_weak_view(self, images: Array | Tensor) -> Tensor:
        """What `prepare_weak_view` gave, as the network takes it."""
        return self.as_input(images)

    def pixels(self, images: Array | Tensor, size: Size) -> Tensor:
        """uint8 frames as (N, channels, *size) floats. A tensor was resized as it was prepared."""
        resized = images if isinstance(images, Tensor) else self.resized(images, size)
        return self.setup.tensor(resized).permute(0, 3, 1, 2).float()

    def labelled_loss(self, logits: Tensor, inputs: Inputs) -> Tensor:
        """The supervised loss, against what `prepare_labelled` gave."""
        if type(self).supervised_loss is FewLabelMethod.supervised_loss:
            return self.domain.loss(logits, inputs)
        return self.supervised_loss(logits, inputs["masks"].numpy(force=True))

    def labelled(self, batch: FewLabelBatch, step: Step) -> tuple[Tensor, Array]:
        """The labelled images after the domain's augmentation, and masks of the same size."""
        images, masks = self._augmented(batch, step)
        return self.as_input(images), masks

    def unlabelled(self, batch: FewLabelBatch, step: Step) -> tuple[Tensor, Tensor]:
        """The images of `prepare_unlabelled`, and weights that are 0 at void pixels, else 1."""
        prepared = self.prepare_unlabelled(batch, step)
        return self.as_input(prepared["weak"]), self.setup.tensor(prepared["valid"]).float()

    def weak_view(self, batch: FewLabelBatch, step: Step) -> Tensor:
        return self.as_weak_view(self.prepare_weak_view(batch, step))

    def supervised_loss(self, logits: Tensor, masks: Array) -> Tensor:
        targets = pack(self.domain.targets(masks, logits.shape[1]))
        return self.domain.loss(logits, targets.to(logits.device).inputs())

    def _augmented(self, batch: FewLabelBatch, step: Step) -> tuple[Array, Array]:
        augment = self.domain.augment_and_move if self.moves_labelled else self.domain.augment
        images, masks = augment(batch.images, batch.masks, step.rng)
        return self.resized(images), resize_labels(masks, self.setup.budget.size)

    def predict(self, inputs: Array) -> Tensor:
        """uint8 frames to (N, classes, h, w) scores of any size. The scorer enlarges them."""
        frames = self.domain.preprocess(inputs) if self.equalises else inputs
        return self.infer(self.pixels(frames, self.inference_size))

    def infer(self, pixels: Tensor) -> Tensor:
        """The part of `predict` that `export` puts in the graph: from pixels in [0, 255] on."""
        logits: Tensor = self.net(pixels / 127.5 - 1)
        return logits

    @property
    def inference_size(self) -> Size:
        return self.setup.budget.size
