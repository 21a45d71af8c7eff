"""The method interface. A method owns its loss and its prediction; the runner owns the rest."""

from abc import ABCMeta
from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, TypeVar

from torch import Tensor, nn
from torch.optim import Optimizer

from evalbench.arrays import Array
from evalbench.networks.factory import NetworkChoice, NetworkShape, build_network
from evalbench.networks.network import Network
from evalbench.supervision import Supervision
from evalbench.tasks.budgets import Budget
from evalbench.training.engine import Engine, to_device
from evalbench.training.loop import Trainer
from evalbench.training.prepared import Inputs, Prepared
from evalbench.training.stage import SplitLoss, Stage, Terms
from evalbench.training.step import Step

Data = TypeVar("Data")  # what a track gives a method to learn from
Batch = TypeVar("Batch")
Samples = TypeVar("Samples")
Outputs = TypeVar("Outputs")


@dataclass(frozen=True)
class Setup:
    """What a method is told before it sees any data."""

    channels: int  # of the images
    classes: int
    budget: Budget
    engine: Engine
    domain: str = "eye"
    input_range: tuple[float, float] | None = None  # the method's own, filled in for it

    def network(self, choice: NetworkChoice, extra_channels: int = 0) -> Network:
        """A fresh network for this task, with `extra_channels` stacked after the image's."""
        shape = NetworkShape(self.channels, extra_channels, self.classes, self.input_range)
        return self.tune(*build_network(choice, self.budget.backbone, shape, self.engine.tuned))

    def tune(self, module: nn.Module, multiple: int = 1, advice: str = "") -> Network:
        """Your own module on the tuned path. Samples are padded to a `multiple` of pixels.

        If settings choose the module's parts, `advice` says what to set when they do not fit.
        """
        engine = self.engine
        return Network(module, engine.dtype, engine.tuned, multiple, advice).to(engine.device)

    def tensor(self, array: Array | Tensor) -> Tensor:
        """A copy of `array` on the run's device. Doubles become float32, which every device has."""
        if isinstance(array, Tensor):
            return array.to(self.engine.device)
        return to_device(array, self.engine.device)


@dataclass(frozen=True)
class Rated:
    rate: float = 1e-3

    def __post_init__(self) -> None:
        if self.rate <= 0:
            raise ValueError("rate must be above 0")


class _WithOwnSetup(ABCMeta):
    """Completes the setup before any `__init__` sees it, so every `setup.network` has the range."""

    def __call__(cls: Any, config: Any, setup: Setup, *more: Any, **named: Any) -> Any:
        own = replace(setup, input_range=cls.input_range)
        return type.__call__(cls, config, own, *more, **named)


class Method(nn.Module, Generic[Data, Samples, Outputs], metaclass=_WithOwnSetup):
    """The whole contract. Submodules and buffers are checkpointed; other attributes are not."""

    track: ClassVar[str]
    needs: ClassVar[Set[Supervision]] = frozenset()
    random: ClassVar[bool] = True  # False if every seed gives the same predictions
    tuning: ClassVar[str] = ""  # how the defaults were chosen; shown beside the scores
    # Black and white in what it feeds its networks, from which a pretrained backbone converts.
    # None: it standardises images itself, as for ImageNet.
    input_range: ClassVar[tuple[float, float] | None] = None

    @dataclass(frozen=True)
    class Config:
        """Settings, each with a default. `--set` and the run's key derive from them."""

    def __init__(self, config: Any, setup: Setup) -> None:
        super().__init__()
        self.config, self.setup = config, setup

    @classmethod
    def defaults_in(cls, domain: str, budget: str = "quick") -> dict[str, object]:
        """Settings whose defaults are others in this domain, at this budget."""
        return {}

    @classmethod
    def needs_for(cls, config: Any) -> frozenset[Supervision]:
        """Override where a setting changes what the method needs."""
        return frozenset(cls.needs)

    @classmethod
    def is_pretrained(cls, config: Any) -> bool:
        return bool(getattr(config, "pretrained", False))

    @property
    def threshold(self) -> float:
        """On the prompt track, the probability above which a pixel belongs to the object."""
        return float(getattr(self.config, "threshold", 0.5))

    def fit(self, data: Data, trainer: Trainer) -> None:
        """Learn from `data`, calling `trainer.train` once a stage. The default learns nothing."""

    def predict(self, inputs: Samples) -> Outputs:
        """Called in evaluation mode, without gradients. `inputs` never hold a mask."""
        raise NotImplementedError(f"{type(self).__name__} must define predict()")


class StepMethod(Method[Data, Samples, Outputs], Generic[Data, Batch, Samples, Outputs]):
    """A method that takes one optimiser step a batch, for the whole budget."""

    def batch(self, data: Data, step: Step) -> Batch:
        raise NotImplementedError

    def prepare(self, batch: Batch, step: Step) -> Prepared:
        """The host's part of the step: named arrays and numbers, of the same shapes each time."""
        raise NotImplementedError(f"{type(self).__name__} must define loss() or prepare()")

    def device_loss(self, inputs: Inputs, step: Step) -> Terms:
        """Named terms from those arrays as tensors; the step minimises their sum."""
        raise NotImplementedError(f"{type(self).__name__} must define loss() or device_loss()")

    def loss(self, batch: Batch, step: Step) -> Terms:
        """Both parts in one. A method that overrides it gets no workers and no graph."""
        return self._split_loss(lambda step: batch)(step)

    def optimizer(self) -> Optimizer:
        raise NotImplementedError

    def rate_factor(self, fraction: float) -> float:
        return self.setup.budget.rate_factor(fraction)

    def after_step(self, step: Step) -> None:
        """Runs after the weights have moved."""

    def trainable(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def stage(self, data: Data) -> Stage:
        split = self._split_loss(lambda step: self.batch(data, step))
        return Stage(
            split if self.is_split() else lambda step: self.loss(self.batch(data, step), step),
            self.optimizer(),
            rate_factor=self.rate_factor,
            after_step=self.after_step,
        )

    def fit(self, data: Data, trainer: Trainer) -> None:
        trainer.train(self.stage(data))

    @classmethod
    def is_split(cls) -> bool:
        return cls.loss is StepMethod.loss

    def _split_loss(self, batch: Callable[[Step], Batch]) -> SplitLoss:
        device = self.setup.engine.device
        return SplitLoss(lambda step: self.prepare(batch(step), step), self.device_loss, device)


# For the runner, which pairs a problem with a method of its own track and looks into neither.
AnyMethod = Method[Any, Any, Any]
AnyStepMethod = StepMethod[Any, Any, Any, Any]
