"""The pretrained files behind a run, so that other weights make another run."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalbench import schema
from evalbench.errors import UserError
from evalbench.files import cache_folder, file_hash, write_atomically
from evalbench.hashing import digest
from evalbench.networks.weights import noting_requests, pretrained_file
from evalbench.runs.folder import WEIGHTS_FILE
from evalbench.runs.record import RECORD_FILE

if TYPE_CHECKING:
    from evalbench.runs.plan import Plan

Requests = tuple[tuple[str, str], ...]


def pretrained_hashes(plan: "Plan", memory: dict[Any, Any]) -> dict[str, str]:
    """By name, for all that the method starts from. It fetches what is not here yet."""
    start = _hashes({"init": Path(plan.spec.init) / WEIGHTS_FILE} if plan.spec.init else {}, memory)
    if (replace(plan, pretrained_files=start).folder / RECORD_FILE).exists():
        return start  # the same code has run with the same settings, and asked for no more
    files = {"/".join(request): pretrained_file(*request) for request in _requests(plan)}
    return _hashes(files, memory) | start


def _hashes(files: dict[str, Path], memory: dict[Any, Any]) -> dict[str, str]:
    for file in set(files.values()) - memory.keys():
        memory[file] = file_hash(file)[:16]
    return {name: memory[file] for name, file in files.items()}


def _requests(plan: "Plan") -> Requests:
    """Only building a method tells what it asks for. That needs torch, so the answer is kept."""
    which = digest(plan.method_code, plan.suite_code, plan.changed_settings, plan.budget.backbone)
    note = cache_folder() / "pretrained" / f"{which}.json"
    with suppress(OSError, ValueError, UserError):
        return schema.load(Requests, json.loads(note.read_bytes()), note)

    from evalbench.runs.execute import build_method
    from evalbench.training.engine import Engine

    kind, spec = plan.entry.load(), plan.spec
    with noting_requests() as requests, plan.entry.blame():
        config = plan.entry.configure(kind, spec.method_settings, plan.task.domain, spec.budget)
        if kind.is_pretrained(config):
            build_method(plan, Engine.start("cpu", "plain"))
    write_atomically(note, json.dumps(requests))
    return tuple(requests)
