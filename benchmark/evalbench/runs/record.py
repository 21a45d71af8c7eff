"""The record of a run: everything needed to rank it, doubt it and repeat it."""

import json
import os
import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from evalbench import schema
from evalbench.errors import UserError
from evalbench.files import write_atomically
from evalbench.hashing import digest
from evalbench.metrics.jackknife import WHOLE, Jackknife
from evalbench.metrics.metric import MetricInfo
from evalbench.metrics.registry import ALWAYS, IOU
from evalbench.runs.migration import from_format_1
from evalbench.supervision import PromptInfo
from evalbench.tasks.budgets import Budget
from evalbench.tasks.track import track_of_record

FORMAT = 2
RECORD_FILE = "record.json"
REUSED_FILE = ".reused"  # beside it: when the run was last asked for
MAX_BYTES, MAX_FOLDS = 10_000_000, 1_000_000
KEY_FIELDS = (
    *("task", "task_version", "protocol_hash", "limits", "split", "overrides"),
    *("data_fingerprint", "draw_hash", "seed", "engine"),
    *("method", "changed_settings", "method_code", "suite_code"),
)


@dataclass(frozen=True)
class Breakdown:
    """For a metric that does not rank, what a record holds beside its score."""

    slices: dict[str, dict[str, float]] = field(default_factory=dict)
    jackknives: dict[str, Jackknife] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Record:
    format: int = FORMAT
    key: str
    error: str | None = None  # why it failed; then there is no score

    task: str
    task_version: int
    track: str
    protocol_hash: str
    budget: str
    limits: Budget
    split: str
    overrides: dict[str, Any]  # of the task's protocol or budget; any of them bars ranking

    conditions: dict[str, Any] = field(default_factory=dict)  # what parts it from its sibling tasks

    dataset: str
    data: str  # the data set's name, or "synthetic"
    data_fingerprint: str
    split_hash: str
    draw_hash: str
    labelled: int
    unlabelled: int
    tested: int
    folds: int | None = None  # of a cross-validation, in which the seed picks the fold
    prompt: PromptInfo | None = None
    notes: tuple[str, ...] = ()

    method: str
    built_in: bool
    method_version: int  # a built-in method's own; for a user's, that of evalbench.kit
    method_code: str
    suite_code: str  # the hash of all else behind the run, pretrained weights included
    pretrained_files: dict[str, str] = field(default_factory=dict)  # the hash of each, by name
    settings: dict[str, Any]
    changed_settings: dict[str, Any]
    pretrained: bool
    random: bool
    tuning: str
    seed: int
    engine: str

    metric: str = IOU.name  # of the score, the slices, the jackknives and the curve
    metric_info: dict[str, MetricInfo] = field(default_factory=lambda: {IOU.name: IOU.info()})
    score: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)  # the others, and views of the score
    breakdowns: dict[str, Breakdown] = field(default_factory=dict)  # of the other metrics
    slices: dict[str, dict[str, float]] = field(default_factory=dict)
    class_convexity: dict[str, float] = field(default_factory=dict)
    test_standard_error: float | None = None
    test_groups: int = 0
    jackknives: dict[str, Jackknife] = field(default_factory=dict)  # of the whole, and each slice
    warnings: tuple[str, ...] = ()
    curve: tuple[tuple[int, float, float], ...] = ()  # step, training seconds, score
    train_seconds: float = 0.0
    predict_seconds: float = 0.0  # for each test sample
    train_flops: float = 0.0
    parameters: int = 0

    hardware: str
    device: str
    threads: int
    precision: str
    versions: dict[str, str]
    commit: str | None = None
    finished: str

    def __post_init__(self) -> None:
        if (self.score is None) == (self.error is None):
            raise ValueError("a record has either a score or an error")
        others = self.metric_info.keys() - {self.metric}
        if self.metric not in self.metric_info or not (self.error or others <= self.metrics.keys()):
            raise ValueError("metric_info must describe the metric, and only those with a score")
        scores = self.metrics | {self.metric: self.score or 0}
        for score in (scores[name] for name in ALWAYS if name in scores):
            if not 0 <= score <= 100:
                raise ValueError(f"the score {score} is not between 0 and 100")
        if self.folds is not None and not 2 <= self.folds <= MAX_FOLDS:
            raise ValueError(f"a cross-validation has 2 to {MAX_FOLDS:,} folds")

    @property
    def info(self) -> MetricInfo:
        return self.metric_info[self.metric]

    @property
    def of_volumes(self) -> bool:
        """Then `labelled` counts cases, and `tested` slices."""
        return WHOLE in self.jackknives and self.jackknives[WHOLE].sample_unit == "volumes"

    def scored_by(self, metric: str) -> "Record":
        """As if this one of its metrics ranked. Only the task's own has a curve."""
        if metric == self.metric:
            return self
        own = self.breakdowns.get(metric, Breakdown())
        whole = own.jackknives.get(WHOLE)
        return replace(
            self,
            metric=metric,
            metric_info={metric: self.metric_info[metric]},
            score=None if self.error is not None else self.metrics[metric],
            metrics={},
            breakdowns={},
            slices=own.slices,
            jackknives=own.jackknives,
            test_standard_error=whole.standard_error if whole else None,
            test_groups=whole.groups if whole else self.test_groups,
            curve=(),
        )

    @property
    def best_on_test(self) -> float | None:
        """The SSL paper's rule. It picks by the test set, so it never ranks."""
        best = min if self.info.lower_is_better else max
        return best((score for _, _, score in self.curve), default=None)

    @property
    def test_set(self) -> object:
        """Equal for the runs of one board that were scored on the same samples."""
        if self.split == "val":
            return (
                tuple(self.jackknives[WHOLE].influence) if WHOLE in self.jackknives else self.seed
            )
        return self.seed % self.folds if self.folds else 0

    @property
    def unranked_because(self) -> str | None:
        if self.budget == "smoke":
            return "the smoke budget only checks that a run works"
        if self.split == "all":
            return "it trained on everything, so its score is on its own training images"
        if self.split != "test":
            return "validation scores are for tuning"
        if self.overrides:
            return f"it departs from the protocol ({describe_settings(self.overrides)})"
        return None

    def command(self) -> str:
        words = ["evalbench", "run", "--task", self.task, "--method", self.method]
        words += ["--budget", self.budget, "--seed", str(self.seed)]
        for flag, value, usual in (("split", self.split, "test"), ("engine", self.engine, "tuned")):
            words += [f"--{flag}", value] if value != usual else []
        words += ["--data", self.data] if self.data == "synthetic" else []
        for key, value in (self.overrides | self.changed_settings).items():
            is_flag = key in self.overrides and "." not in key
            words += [f"--{key}", _text(value)] if is_flag else ["--set", f"{key}={_text(value)}"]
        return shlex.join(words)

    def text(self) -> str:
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in asdict(self).items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def write(self, path: Path) -> None:
        write_atomically(path, self.text())


def run_key(values: Mapping[str, Any]) -> str:
    """Two runs with one key are the same run. `values` are named as in a record."""
    return digest([values[name] for name in KEY_FIELDS])


def board_key(values: Mapping[str, Any]) -> tuple[str, ...]:
    """Runs with one such key stand on one board."""
    overrides = json.dumps(values["overrides"], sort_keys=True) if values["overrides"] else ""
    return (
        *(values[name] for name in ("task", "budget", "data", "split")),
        overrides,
        *(str(values[name]) for name in ("task_version", "protocol_hash", "data_fingerprint")),
    )


def version_key(values: Mapping[str, Any]) -> tuple[int, str]:
    """A method's declared version, and a hash of whatever else must be equal to pool its runs."""
    rest = ["" if values["built_in"] else values["method_code"], values["pretrained_files"]]
    return values["method_version"], digest(rest) if any(rest) else ""


def result_key(values: Mapping[str, Any]) -> str:
    """Two runs with one such key fill the same place in a row, whatever their code's wording."""
    variant = [values[name] for name in ("method", "changed_settings", "engine", "seed")]
    return digest(board_key(values), version_key(values), variant)


def seeds_agree(random: bool, track: str, split: str) -> bool:
    """With no randomness and no draw of labels or test set, one run stands for every seed."""
    return not random and track_of_record(track).seeds_share_data and split == "test"


def read_record(path: Path) -> Record:
    values = stored_values(path)
    if isinstance(values, dict) and values.get("format") == 1:
        values = from_format_1(values)
    if isinstance(values, dict) and values.get("format") != FORMAT:
        raise UserError(
            f"{path} has record format {values.get('format')!r}; this evalbench reads up to "
            f"{FORMAT}."
        )
    return schema.load(Record, values, path)


def stored_values(path: Path) -> object:
    """A record as its file has it, before any migration."""
    try:
        with path.open("rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            if size > MAX_BYTES:
                raise ValueError(f"it is over {MAX_BYTES // 10**6} MB")
            content = file.read(size)
        return from_json(content.decode(json.detect_encoding(content)))  # twice as fast as json's
    except (OSError, ValueError) as error:
        raise UserError(f"{path} is not a readable record: {error}") from None


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def describe_settings(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}={_text(value)}" for key, value in settings.items())


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
