"""From a run's description to its data, its key and its folder, refusing what cannot work."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalbench import schema
from evalbench.datasets.catalogue import SYNTHETIC, find_source
from evalbench.domains.registry import domain_code
from evalbench.errors import UserError
from evalbench.files import file_name
from evalbench.hashing import digest
from evalbench.metrics.metric import MetricInfo
from evalbench.metrics.registry import ALWAYS, find_metrics, require_classes, require_trusted, trust
from evalbench.progress import Progress
from evalbench.runs.methods import Entry, find_method
from evalbench.runs.pretrained import pretrained_hashes
from evalbench.runs.record import RECORD_FILE, Record, read_record, run_key
from evalbench.runs.spec import TASK_PREFIX, RunSpec
from evalbench.source import suite_hash
from evalbench.tasks.budgets import Budget, BudgetRule
from evalbench.tasks.registry import find_task, with_settings
from evalbench.tasks.task import Task
from evalbench.tasks.track import find_track, track_code
from evalbench.version import KIT_VERSION

if TYPE_CHECKING:
    from evalbench.datasets.samples import Listing
    from evalbench.tasks.problem import Problem
    from evalbench.training.method import AnyMethod

# An edit to any of these can change a score, so local runs start afresh. Boards go by versions.
SUITE_CODE = (
    *("arrays", "datasets", "domains", "formats", "hashing", "kit", "metrics", "networks"),
    *("prompts", "run_lengths", "runs", "schema", "tasks", "tracks", "training", "version"),
)


@dataclass(frozen=True)
class Plan:
    spec: RunSpec
    task: Task
    entry: Entry
    budget: Budget
    problem: "Problem[Any]"
    changed_settings: dict[str, Any]
    overrides: dict[str, Any]
    method_code: str
    suite_code: str
    pretrained_files: dict[str, str] = field(default_factory=dict)

    @cached_property
    def description(self) -> dict[str, Any]:
        """The fields of the record that are known before the run."""
        spec, task, data = self.spec, self.task, self.problem.provenance
        dataset = self.problem.dataset
        values = {
            "task": task.name,
            "task_version": task.version,
            "track": task.track,
            "protocol_hash": task.protocol_hash(spec.budget),
            "budget": spec.budget,
            "limits": asdict(self.budget),
            "split": spec.split,
            "overrides": self.overrides,
            "conditions": task.conditions,
            "dataset": dataset.name,
            "data": SYNTHETIC if dataset.synthetic else dataset.name,
            "data_fingerprint": data.fingerprint,
            "split_hash": data.split_hash,
            "draw_hash": data.draw_hash,
            "labelled": data.labelled,
            "unlabelled": data.unlabelled,
            "tested": data.tested,
            "folds": data.folds,
            "method": self.entry.name,
            "built_in": self.entry.built_in,
            "method_version": self.entry.version or KIT_VERSION,
            "method_code": self.method_code,
            "suite_code": digest(self.suite_code, self.pretrained_files),
            "pretrained_files": self.pretrained_files,
            "changed_settings": self.changed_settings,
            "seed": spec.seed,
            "engine": spec.engine,
        }
        return values | {"key": run_key(values), "limits": self.budget}

    @cached_property
    def metric_info(self) -> dict[str, MetricInfo]:
        """Of the metrics that are asked for, the ranking one first."""
        from evalbench.metrics.geometry import spacings

        has_spacing = bool(spacings(self.problem.dataset))
        return {one.name: one.info(has_spacing) for one in find_metrics(self.task.metrics)}

    @property
    def key(self) -> str:
        return str(self.description["key"])

    @property
    def folder(self) -> Path:
        return (
            Path(self.spec.runs)
            / f"{_folder_stem(self.spec, self.task, self.entry)}{self.key[:10]}"
        )


def make_plan(spec: RunSpec, progress: Progress, memory: dict[Any, Any] | None = None) -> Plan:
    """With one `memory`, many plans look at each data set and method once."""
    memory = {} if memory is None else memory
    stated, entry = find_task(spec.task), find_method(spec.method)
    stated = replace(stated, name=stated.trained_as, view=None)
    task = with_settings(stated, spec.task_settings)
    _require_track(entry.name, entry.track, task)
    domain = domain_code(task.domain)
    rule, overrides = _budget_rule(spec, task, entry)
    before, after = asdict(stated), asdict(task)
    overrides |= {TASK_PREFIX + key: after[key] for key in after if after[key] != before[key]}
    trust(spec.metrics)
    require_trusted(task.metrics)
    task = replace(task, metrics=(*task.metrics, *spec.metrics))
    metrics = find_metrics(task.metrics)
    require_classes(metrics, task.class_names)
    folder = locate(task, spec.data)
    if origin := read_record(Path(spec.init) / RECORD_FILE) if spec.init else None:
        overrides["init"] = origin.key

    # This brings numpy and OpenCV, which the refusals above do not wait for.
    from evalbench.datasets import cache

    place = (task.name, repr(task), folder)
    if place not in memory:
        memory[place] = listing_of(task, folder)
    if spec.method not in memory:
        memory[spec.method] = entry.code()
    code, changed = memory[spec.method], {}
    # Importing torch takes seconds, which a run that may be finished already should not pay.
    earlier = Path(spec.runs).glob(f"{_folder_stem(spec, task, entry)}*/{RECORD_FILE}")
    if spec.settings or not any(earlier):
        changed = entry.changes(
            load_method(entry, spec, task)[0], spec.method_settings, task.domain, spec.budget
        )
    track = find_track(task.track)
    size = track.stored_size(task, rule)
    if (place, size) not in memory:
        memory[place, size] = cache.load(memory[place], size, progress)
    problem = track.problem(task, memory[place, size], rule, spec.seed, spec.split, progress)
    if origin and spec.split != "all":
        _note_seen_tests(problem, origin)
    budget = rule.resolve(spec.budget, problem.epoch_size)
    suite_code = digest(suite_hash(*SUITE_CODE), code.behind, domain, track_code(task.track))
    if costly := sorted((one.name, one.code) for one in metrics if one.name not in ALWAYS):
        from evalbench.metrics.geometry import spacings

        suite_code = digest(suite_code, costly, list(spacings(problem.dataset).values()))
    plan = Plan(spec, task, entry, budget, problem, changed, overrides, code.hash, suite_code)
    return replace(plan, pretrained_files=pretrained_hashes(plan, memory))


def _note_seen_tests(problem: "Problem[Any]", origin: Record) -> None:
    data = problem.provenance
    same_data = (
        origin.dataset == problem.dataset.name or origin.data_fingerprint == data.fingerprint
    )
    if same_data and (origin.split == "all" or origin.split_hash != data.split_hash):
        note = "it starts from a model that may have trained on these test images"
        problem.provenance = replace(data, notes=(note, *data.notes))


def locate(task: Task, data: str | None) -> Path | None:
    """The folder of a built-in data set; None for generated data or the task's own files."""
    if not task.files:
        return find_source(task.dataset).locate(data)
    if data:
        raise UserError(f"{task.name} names its own files, so --data does not apply. Leave it out.")
    return None


def listing_of(task: Task, place: Path | None) -> "Listing":
    """`place` is what `locate` found."""
    if task.files:
        from evalbench.datasets.own.folder import list_samples

        listing = list_samples(task.name, task.files, task.class_names)
    else:
        listing = find_source(task.dataset).listing(place)
    return find_track(task.track).select(task, listing)


def open_problem(task: Task, data: str | None, progress: Progress) -> "Problem[Any]":
    """The task's data as seed 0 has it, to look at rather than to train on."""
    folder, rule = locate(task, data), task.budget_rule("quick")

    from evalbench.datasets import cache

    track = find_track(task.track)
    dataset = cache.load(listing_of(task, folder), track.stored_size(task, rule), progress)
    return track.problem(task, dataset, rule, 0, "test", progress)


def load_method(entry: Entry, spec: RunSpec, task: Task) -> tuple["type[AnyMethod]", Any]:
    """The class and its settings, if the task can give what they need."""
    kind = entry.load()
    config = entry.configure(kind, spec.method_settings, task.domain, spec.budget)
    _require_track(entry.name, getattr(kind, "track", "none"), task)
    if lacking := kind.needs_for(config) - task.offers:
        raise UserError(
            f"{entry.name} needs {' and '.join(sorted(lacking))}, but {task.name} has only "
            f"{', '.join(sorted(task.offers))}. Choose another method or task."
        )
    return kind, config


def _require_track(method: str, track: str | None, task: Task) -> None:
    if track not in (None, task.track):
        raise UserError(
            f"{method} is for the {track} track, and {task.name} is on the {task.track} track. "
            "`evalbench list methods` shows each method's track."
        )


def _budget_rule(spec: RunSpec, task: Task, entry: Entry) -> tuple[BudgetRule, dict[str, Any]]:
    """The rule after `--steps` and `--size`, and which of them changed it."""
    rule = task.budget_rule(spec.budget)
    if spec.budget == "paper":
        rule = rule.under(entry.paper)
    assert rule.size
    overrides, asked = {}, dict[str, object]()
    if spec.steps not in (None, rule.steps):
        overrides["steps"] = asked["steps"] = spec.steps
    if spec.size is not None and spec.size != max(rule.size):
        overrides["size"] = spec.size
        asked["size"] = [round(side * spec.size / max(rule.size)) for side in rule.size]
    return rule.under(schema.load(BudgetRule, asked, "The budget")), overrides


def _folder_stem(spec: RunSpec, task: Task, entry: Entry) -> str:
    names = map(file_name, (task.name, entry.name))
    return f"{'_'.join(names)}_{spec.budget}_seed{spec.seed}_"
