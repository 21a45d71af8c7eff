"""The few-label track: some masks, a pool of unlabelled images, and people held out to test."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evalbench.arrays import Array, resize_labels
from evalbench.datasets.cache import Dataset
from evalbench.datasets.own.lists import Names
from evalbench.datasets.samples import UNKNOWN
from evalbench.errors import UserError, some
from evalbench.hashing import digest, hash_order
from evalbench.pictures import SHEET_SAMPLES, Example
from evalbench.supervision import Supervision
from evalbench.tasks.budgets import BudgetRule
from evalbench.tasks.leaks import Copies, copies_note, find_copies, nothing_left
from evalbench.tasks.problem import SHOWN_WHEN_ALL, Problem, Provenance, Review, Split
from evalbench.tasks.splits import label_order, rotating, spread
from evalbench.tracks.few_label.hard_masks import HARD_MASKS
from evalbench.tracks.few_label.scorer import Predict, SemanticScorer
from evalbench.tracks.few_label.splitting import hold_out, limited, make_partition
from evalbench.tracks.few_label.task import FewLabelTask


class LazyArrays:
    """Arrays of one shape, read when they are asked for."""

    def __init__(self, read: Callable[[int], Array], positions: Sequence[int]) -> None:
        self._read, self._positions = read, positions

    def __len__(self) -> int:
        return len(self._positions)

    def take(self, indices: Iterable[int]) -> Array:
        return np.stack([self._read(self._positions[index]) for index in indices])


@dataclass(frozen=True)
class FewLabelData:
    """All at the task's frame size."""

    images: LazyArrays  # (H, W, channels) uint8
    masks: LazyArrays  # (H, W) int16, one for each of `images`
    unlabelled: LazyArrays  # every training image, the labelled ones too


class FewLabelProblem(Problem[FewLabelData]):
    _edit_mask: Callable[[Array], Array] = staticmethod(lambda mask: mask)

    def __init__(
        self, task: FewLabelTask, dataset: Dataset, rule: BudgetRule, seed: int, split: Split
    ) -> None:
        self.task, self.dataset, self._score_size = task, dataset, rule.score_size
        partition, notes = make_partition(task, dataset, seed), dataset.notes
        pool, test, split_hash = partition.pool, partition.test, partition.hash
        notes += (partition.note,) if partition.note and split != "all" else ()
        notes += ("labels are counted in cases, each with all its slices",) * dataset.has_volumes
        if split == "all":
            pool = list(range(len(dataset.ids)))
            test = limited(dataset, list(filter(dataset.has_labels, pool)), SHOWN_WHEN_ALL)
        elif strangers := _strangers(dataset, pool):
            pool = [i for i in pool if i not in strangers]
            notes += (
                f"{len(strangers):,} unlabelled frames are left out, as they may show a test "
                "person; say who they show with unlabelled_person",
            )
        fingerprint = digest(dataset.fingerprint, split_hash)
        fixed = _fixed_draw(task, dataset, pool, seed)
        if task.labelled_list:
            fingerprint = digest(fingerprint, sorted(dataset.ids[i] for i in fixed))
        if split == "val":
            pool, test = (
                (pool, partition.val)
                if partition.val
                else hold_out(task, dataset, pool, fixed, seed)
            )
        self.copies = {}
        if split != "all":
            held = list(dict.fromkeys(partition.withheld + test))
            pool, self.copies = _without_copies(task, dataset, pool, held, fixed)
            notes += copies_note(self.copies)
        self.pool, self.test = pool, limited(dataset, test, rule.test_limit)
        self.labelled = fixed or _draw(task, dataset, pool, seed)
        self.channels, self.classes = dataset.images[0].shape[2], len(task.classes)
        self.epoch_size = len(pool)
        cases = {dataset.groups[i] for i in self.labelled}
        self.provenance = Provenance(
            fingerprint,
            split_hash,
            digest(sorted(dataset.ids[i] for i in self.labelled)),
            len(cases if dataset.has_volumes else self.labelled),
            len(pool),
            len(self.test),
            notes,
            task.folds if split != "all" else None,
        )

    def training_data(self, needs: frozenset[Supervision]) -> FewLabelData:
        images, size = self.dataset.images, self.dataset.images[0].shape[:2]
        labelled = self.labelled if Supervision.MASKS in needs else []
        return FewLabelData(
            LazyArrays(images.__getitem__, labelled),
            LazyArrays(
                lambda position: self._edit_mask(resize_labels(self._labels(position), size)),
                labelled,
            ),
            LazyArrays(images.__getitem__, self.pool if Supervision.UNLABELLED in needs else []),
        )

    def scorer(
        self, needs: frozenset[Supervision], predict: Predict, threshold: float
    ) -> SemanticScorer:
        return SemanticScorer(self, predict)

    def test_frames(self, count: int) -> Array:
        return np.stack([self.dataset.images[i] for i in spread(self.test, count)])

    def review(self) -> Review:
        dataset = self.dataset
        labelled = list(filter(dataset.has_labels, range(len(dataset.ids))))
        seen = {int(label) for i in spread(labelled, 500) for label in np.unique(self.truth(i))}
        masks = {i: self.truth(i) for i in spread(labelled, SHEET_SAMPLES)}
        return Review(
            {dataset.ids[i]: Example(dataset.images[i], mask, mask) for i, mask in masks.items()},
            notes=[f"no mask shows {n}" for c, n in enumerate(self.task.classes) if c not in seen],
        )

    def hard_cases(self) -> dict[str, Problem[FewLabelData]]:
        cases: dict[str, Problem[FewLabelData]] = {}
        for situation, edit in HARD_MASKS.items():
            cases[situation] = edited = copy.copy(self)
            edited._edit_mask = edit
        return cases

    def truth(self, position: int) -> Array:
        labels = self._labels(position)
        return resize_labels(labels, self._score_size) if self._score_size else labels

    def _labels(self, position: int) -> Array:
        labels = self.dataset.labels(position)
        if labels.max() >= self.classes:
            raise UserError(
                f"The mask of {self.dataset.ids[position]} has class {labels.max()}, but "
                f"{self.task.name} names only {self.classes} classes. Add the rest to the task."
            )
        return labels


def _strangers(dataset: Dataset, pool: list[int]) -> set[int]:
    """Frames whose subject is unknown, in data that is split by person."""
    people = {person for i, person in enumerate(dataset.groups) if dataset.has_labels(i)}
    return {i for i in pool if dataset.groups[i] == UNKNOWN} if len(people) > 1 else set()


def _without_copies(
    task: FewLabelTask, dataset: Dataset, pool: list[int], test: list[int], fixed: list[int]
) -> tuple[list[int], Copies]:
    labelled = list(filter(dataset.has_labels, pool))
    tested, taught = ({dataset.groups[i] for i in side} for side in (test, labelled))
    by_time = bool(tested & taught)
    copies = find_copies(task, dataset, pool, test, by_time)
    needed = {i: copies[i] for i in fixed or labelled if i in copies}
    if needed and (fixed or len(needed) == len(labelled)):
        raise nothing_left(task.name, dataset, needed)
    # A name that has no labels, and is on a copy of a test frame, is a test person's other name.
    aliases = set() if by_time else {dataset.groups[i] for i in copies} - taught
    return [i for i in pool if i not in copies and dataset.groups[i] not in aliases], copies


def _fixed_draw(task: FewLabelTask, dataset: Dataset, pool: list[int], seed: int) -> list[int]:
    if task.labelled_list:
        origin, ids = task.labelled_list, _listed(task, dataset, Path(task.labelled_list))
    elif task.case_order and task.labels:
        return _first_cases(task, dataset, pool, task.labels)
    elif seed < len(task.draws) and not dataset.synthetic:
        origin, ids = f"Seed {seed} of {task.name}", list(task.draws[seed])
        if task.labels not in (None, len(ids)):
            return []
    else:
        return []
    positions = {dataset.ids[i]: i for i in pool if dataset.has_labels(i)}
    if absent := [sample for sample in ids if sample not in positions]:
        raise UserError(
            f"{origin} labels {some(absent)}: not among the labelled training images of this "
            f"{dataset.name} data. Is the copy complete?"
        )
    return sorted({positions[sample] for sample in ids})


def _first_cases(task: FewLabelTask, dataset: Dataset, pool: list[int], count: int) -> list[int]:
    if not dataset.has_volumes:
        raise UserError(f"{task.name}: case_order is for volumes. For images, give labelled_list.")
    if count > len(task.case_order):
        raise UserError(
            f"{task.name} needs {count} labelled cases, but its case_order names "
            f"{len(task.case_order)}. Choose fewer labels."
        )
    cases = set(task.case_order[:count])
    drawn = [i for i in pool if dataset.groups[i] in cases and dataset.has_labels(i)]
    if absent := sorted(cases - {dataset.groups[i] for i in drawn}):
        raise UserError(
            f"{task.name} labels {some(absent)}: not among the labelled training cases of this "
            f"{dataset.name} data. Is the copy complete?"
        )
    return drawn


def _listed(task: FewLabelTask, dataset: Dataset, file: Path) -> list[str]:
    """Of volumes, the list names whole volumes or cases."""
    endings = (task.files.image_suffix, task.files.mask_suffix) if task.files else ()
    if not dataset.has_volumes:
        return Names(dataset.ids, endings).listed_in(file, "train")
    slices = list(filter(dataset.has_labels, range(len(dataset.ids))))
    cases = {dataset.metadata[i]["volume"]: dataset.groups[i] for i in slices}
    volumes = set(Names(cases, endings, cases).listed_in(file, "train"))
    return [dataset.ids[i] for i in slices if dataset.metadata[i]["volume"] in volumes]


def _draw(task: FewLabelTask, dataset: Dataset, pool: list[int], seed: int) -> list[int]:
    positions = {dataset.ids[i]: i for i in pool if dataset.has_labels(i)}
    people = {sample: dataset.groups[i] for sample, i in positions.items()}
    whose = "on the training side"
    if task.person and people:
        chosen = rotating(people.values(), seed, "single") if task.person == "any" else task.person
        people = {sample: person for sample, person in people.items() if person == chosen}
        whose = f"of person {chosen}"
    cases = hash_order(people.values(), "person", seed) if dataset.has_volumes else None
    if (count := len(people if cases is None else cases)) < (task.labels or 1):
        raise UserError(
            f"{task.name} needs {task.labels or 'some'} labelled "
            f"{'images' if cases is None else 'cases'} {whose}, but this {dataset.name} data has "
            f"{count}. Choose a task with fewer labels."
        )
    if cases is not None:
        drawn = set(cases[: task.labels])
        return [i for sample, i in positions.items() if people.get(sample) in drawn]
    return [positions[sample] for sample in label_order(people, seed)[: task.labels]]
