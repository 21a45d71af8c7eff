"""Telling on a CPU whether a GPU could capture a method's steps."""

from dataclasses import dataclass, field, replace

from evalbench.networks.fast_dropout import as_on_a_gpu
from evalbench.progress import Progress
from evalbench.runs.execute import build_method
from evalbench.runs.plan import Plan
from evalbench.training.engine import Engine
from evalbench.training.loop import Trainer


@dataclass(frozen=True)
class _Heard(Progress):
    lines: list[str] = field(default_factory=list)

    def say(self, message: str) -> None:
        self.lines.append(message)


def capture_notes(plan: Plan) -> list[str]:
    """What training on a GPU would say. The rules are watched, but no graph is made."""
    engine, heard = replace(Engine.start("cpu", "float32"), record=lambda work: work), _Heard()
    method = build_method(plan, engine)
    trainer = Trainer(method, plan.budget, engine, 0, plan.folder, lambda: 0.0, (), heard)
    with as_on_a_gpu():
        method.fit(plan.problem.training_data(method.needs_for(method.config)), trainer)
    return list(dict.fromkeys(heard.lines))
