"""What is stored beside a run's weights so that they can be used without its task."""

import hashlib
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

from safetensors.numpy import save

from evalbench.datasets.meaning.marking import Marking
from evalbench.files import cache_folder, write_atomically
from evalbench.formats.reading import Reading
from evalbench.runs.folder import PROBE_FILE, SOURCE_FOLDER
from evalbench.runs.plan import Plan

PROBE_FRAMES = 16


@dataclass(frozen=True)
class Card:
    reading: Reading
    classes: tuple[str, ...] = ()  # none on the prompt track
    frame_size: tuple[int, int] | None = None
    method_file: str | None = None  # in the run's source folder; None for a named method
    image_suffix: str = ""  # in file names, but not in the ids that prompts go by
    marking: Marking | None = None  # of the user's masks
    domain: str = "eye"


def store_card(plan: Plan) -> dict[str, object]:
    """Writes a few frames to check exports on. Returns the card."""
    problem, entry, files = plan.problem, plan.entry, plan.task.files
    card = Card(
        problem.dataset.reading or Reading(channels=1 if problem.channels == 1 else 3, white=65535),
        plan.task.class_names,
        method_file=Path(entry.target).name if entry.is_file else None,
        image_suffix=files.image_suffix if files else "_img",
        domain=plan.task.domain,
    )
    if files:
        reading = Reading(**{field.name: getattr(files, field.name) for field in fields(Reading)})
        marking = Marking(**{field.name: getattr(files, field.name) for field in fields(Marking)})
        card = replace(card, reading=reading, marking=marking)
    if (frames := problem.test_frames(PROBE_FRAMES)) is not None:
        write_atomically(plan.folder / PROBE_FILE, save({"frames": frames}))
        card = replace(card, frame_size=(frames.shape[1], frames.shape[2]))
    return asdict(card)


def store_source(plan: Plan) -> None:
    """A file method as it is now, and a mark that this user has run it."""
    if plan.entry.is_file:
        files = plan.entry.source_files()
        for file in files:
            copy = plan.folder / SOURCE_FOLDER / file.relative_to(plan.entry.source_root)
            write_atomically(copy, file.read_bytes())
        write_atomically(trust_mark(files), b"")


def trust_mark(files: list[Path]) -> Path:
    hashes = sorted(hashlib.sha256(file.read_bytes()).digest() for file in files)
    return cache_folder() / "methods-run" / hashlib.sha256(b"".join(hashes)).hexdigest()
