"""Methods with their usual stage, on generated data."""

from torch import nn

from evalbench.progress import SILENT
from evalbench.runs.execute import build_method
from evalbench.runs.methods import find_method, named_methods
from evalbench.runs.plan import make_plan
from evalbench.runs.spec import RunSpec
from helpers import methods_as_cases

TASKS = {"few-label": "inp-4", "prompt": "cellpose"}
ONE_OF_EACH = sorted({e.target: e.name for e in reversed(named_methods().values())}.values())
TRAINED = methods_as_cases(name for name in ONE_OF_EACH if find_method(name).trains)


def plan_of(method, device="cpu", **options):
    task = TASKS[find_method(method).load().track]
    spec = RunSpec(task, method, "smoke", data="synthetic", device=device, **options)
    return make_plan(spec, SILENT)


def built(name, engine, settings=None):
    plan = plan_of(name, settings=settings or {})
    return _with_stage(build_method(plan, engine), plan)


def small(kind, engine):
    """A few-label method's class, on a network of two layers."""

    def network(self):
        layers = nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.Dropout(), nn.Conv2d(4, 3, 1)
        return self.setup.tune(nn.Sequential(*layers))

    plan = plan_of("s_l")
    setup = build_method(plan, engine).setup  # which also seeds the weights
    return _with_stage(type("Small", (kind,), {"network": network})(kind.Config(), setup), plan)


def _with_stage(method, plan):
    return method, method.stage(plan.problem.training_data(method.needs_for(method.config)))
