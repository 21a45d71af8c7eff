"""Which images train, validate and test in a few-label task."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from evalbench.datasets.cache import Dataset
from evalbench.errors import UserError, some
from evalbench.hashing import digest, hash_order, seed_from
from evalbench.tasks.splits import VALIDATION_FOLDS, joined_groups, rotating, spread
from evalbench.tracks.few_label.folds import blocks_of_time, make_folds
from evalbench.tracks.few_label.task import FewLabelTask


@dataclass(frozen=True)
class Partition:
    """Positions in the data set."""

    pool: list[int]
    test: list[int]  # those that have a mask
    hash: str
    val: list[int] = field(default_factory=list)  # likewise, of a split that names them
    withheld: list[int] = field(default_factory=list)  # all of its validation and test images
    note: str | None = None


def make_partition(task: FewLabelTask, dataset: Dataset, seed: int) -> Partition:
    if task.files and task.files.test:
        return _official(dataset)
    if not task.folds:
        return _by_group(task, dataset)
    folds = make_folds(dataset, task.folds, _units(task, dataset), unit_name(task, dataset))
    pool = [i for i, fold in enumerate(folds.of) if fold != seed % task.folds]
    test = [i for i, fold in enumerate(folds.of) if fold == seed % task.folds]
    return Partition(pool, _labelled(dataset, test), digest(task.folds), note=folds.note)


def unit_name(task: FewLabelTask, dataset: Dataset) -> str:
    """What a split keeps whole."""
    if dataset.has_volumes:
        return "cases"
    return "images" if task.files and task.files.split_by == "image" else "people"


def hold_out(
    task: FewLabelTask, dataset: Dataset, pool: list[int], fixed: list[int], seed: int
) -> tuple[list[int], list[int]]:
    """Validate on one training person, unlabelled frames and all, or a fifth of cases or images."""
    units, kind = _units(task, dataset), unit_name(task, dataset)
    labelled = _labelled(dataset, pool)
    taught = {units[i] for i in labelled}
    if len(taught) == 1 and kind == "people" and (block := _block(task, dataset, labelled, seed)):
        kept = [i for i in pool if i not in block]
        if _labelled(dataset, kept):
            return kept, _labelled(dataset, [i for i in pool if i in block])
    free = taught - {units[i] for i in fixed} - {task.person or ""}
    if not free or len(taught) < 2:
        what = "person" if kind == "people" else kind
        raise UserError(f"{task.name} has no training {what} to spare for --split val.")
    held = {rotating(free, seed, "validation")}
    if kind != "people":
        folds = min(len(free), VALIDATION_FOLDS)
        held = set(hash_order(free, "validation")[seed % folds :: folds])
    return [i for i in pool if units[i] not in held], [i for i in labelled if units[i] in held]


def limited(dataset: Dataset, positions: list[int], limit: int | None) -> list[int]:
    """At most `limit`, evenly spaced. Volumes stay whole, so then about as many, or one volume."""
    if not (dataset.has_volumes and limit and positions):
        return spread(positions, limit)
    volumes = defaultdict(list)
    for position in positions:
        volumes[dataset.metadata[position]["volume"]].append(position)
    count = max(1, limit * len(volumes) // len(positions))
    return [position for slices in spread(list(volumes.values()), count) for position in slices]


def _block(task: FewLabelTask, dataset: Dataset, labelled: list[int], seed: int) -> set[int]:
    """Of one person's training frames, a block of time."""
    if task.folds:
        folds = make_folds(dataset, task.folds, dataset.groups, "people").of
        return {i for i, fold in enumerate(folds) if fold == (seed + 1) % task.folds}
    if not (task.files and task.files.test):
        return set()
    count = min(VALIDATION_FOLDS, len(labelled))
    blocks = blocks_of_time(dataset, labelled, count)
    return {i for i, block in enumerate(blocks) if block == seed % count}


def _official(dataset: Dataset) -> Partition:
    val, test = ([i for i, s in enumerate(dataset.splits) if s == side] for side in ("val", "test"))
    trained = {dataset.groups[i] for i, side in enumerate(dataset.splits) if side == "train"}
    held = {dataset.groups[i] for i in val + test} - trained
    pool = [
        i
        for i, side in enumerate(dataset.splits)
        if side == "train" or (side is None and dataset.groups[i] not in held)
    ]
    split_hash = _hash_of_sides(dataset, val, test)
    return Partition(
        pool, _labelled(dataset, test), split_hash, _labelled(dataset, val), val + test
    )


def _by_group(task: FewLabelTask, dataset: Dataset) -> Partition:
    for verb, people in (("tests", task.test_people), ("validates", task.val_people)):
        if absent := sorted(set(people) - set(dataset.groups)):
            raise UserError(
                f"{task.name} {verb} on person {some(absent)}, of whom the {dataset.name} data has "
                f"no image (it has {some(sorted(set(dataset.groups)), 10)}). Is the copy complete?"
            )
    units = _units(task, dataset)
    pairs = list(zip(units, dataset.splits, strict=True))
    tested = set(task.test_people) or {person for person, split in pairs if split == "test"}
    if not task.test_people and (both := tested & {p for p, split in pairs if split == "train"}):
        raise UserError(f"Person {some(sorted(both))} is on both sides of {dataset.name}'s split.")
    if task.test_share:  # each unit on its own, so that adding images moves no other
        labelled = {unit for i, unit in enumerate(units) if dataset.has_labels(i)}
        tested = {unit for unit in labelled if seed_from("test", unit) / 2**63 < task.test_share}
    held = tested | set(task.val_people)
    pool = [i for i, unit in enumerate(units) if unit not in held]
    test = _labelled(dataset, (i for i, unit in enumerate(units) if unit in tested))
    if not (pool and test):
        side, key = "test" if pool else "training", "share" if task.test_share else "people"
        raise UserError(f"{task.name} has no {side} images. Check its test_{key} and the data.")
    if not task.val_people:
        return Partition(pool, test, _hash_of_sides(dataset, test))
    withheld = [i for i, unit in enumerate(units) if unit in held]
    if not (val := _labelled(dataset, (i for i in withheld if units[i] not in tested))):
        raise UserError(f"{task.name} has no mask of its val_people. Name people who have some.")
    return Partition(pool, test, _hash_of_sides(dataset, val, test), val, withheld)


def _hash_of_sides(dataset: Dataset, *sides: list[int]) -> str:
    return digest(*(sorted(dataset.ids[i] for i in side) for side in sides))


def _units(task: FewLabelTask, dataset: Dataset) -> list[str]:
    return joined_groups(dataset.ids, dataset.groups, task.same_scene)


def _labelled(dataset: Dataset, positions: Iterable[int]) -> list[int]:
    return list(filter(dataset.has_labels, positions))
