"""The `results` folder: one checked record a file, and a README generated from them."""

import json
import re
from dataclasses import asdict, replace
from pathlib import Path

from evalbench.boards.report import Report
from evalbench.errors import UserError
from evalbench.files import file_name, write_atomically
from evalbench.hashing import digest
from evalbench.runs.collection import record_files
from evalbench.runs.record import RECORD_FILE, Record, read_record, run_key
from evalbench.tasks.registry import built_in_tasks

LOCAL_PATH = re.compile(r"""(?:(?<![\w.:/])~?/|\b[A-Za-z]:[\\/]|\\\\\\\\)[^\s"',;]+""")
HEADING = """# Reference results

`evalbench submit` generates this page from the records beside it; do not edit it. After a merge,
run `evalbench submit` with no arguments to make it again.

"""


def submit(runs: list[Path], results: Path) -> list[Path]:
    """Copy the runs' records into `results`. If any is unfit, none is copied."""
    records = []
    for run in runs:
        path = run / RECORD_FILE if run.is_dir() else run
        record = read_record(path)
        record = replace(record, error=record.error and LOCAL_PATH.sub("<path>", record.error))
        if faults := faults_of(record):
            raise UserError(f"{path} cannot be submitted: {'; '.join(faults)}.")
        records.append(record)
    present = {(r.key, r.error is None) for r in map(read_record, record_files(results))}
    written = []
    for record in records:
        if (record.key, record.error is None) not in present:
            present.add((record.key, record.error is None))
            written.append(results / _place(record))
            record.write(written[-1])
    write_atomically(results / "README.md", readme(results))
    return written


def check_results(results: Path) -> int:
    """The number of records, or an error that lists every fault."""
    paths, faults = record_files(results), []
    for path in paths:
        try:
            record = read_record(path)
        except UserError as damage:
            faults.append(str(damage))
            continue
        faults += [f"{path}: {fault}" for fault in faults_of(record)]
        if path != results / _place(record):
            faults.append(f"{path}: it was edited or renamed after it was submitted")
    page = results / "README.md"
    if not page.is_file() or page.read_text(encoding="utf-8") != readme(results):
        faults.append(f"{page} is not what the records generate. Run: evalbench submit")
    if faults:
        raise UserError("\n".join(faults))
    return len(paths)


def readme(results: Path) -> str:
    report = Report.of(results, reference=False)
    return HEADING + (report.text("md") if report.boards else "There are no records yet.\n")


def faults_of(record: Record) -> list[str]:
    values, task = asdict(record), built_in_tasks().get(record.task)
    leak = LOCAL_PATH.search(json.dumps(values))
    checks = {
        f"it is not ranked, since {record.unranked_because}": record.unranked_because,
        "its key does not follow from its fields": run_key(values) != record.key,
        "its score is not the end of its curve": record.error is None
        and [score for _, _, score in record.curve[-1:]] != [record.score],
        f"{record.task} is not a built-in task": task is None,
        "its protocol is not the built-in task's": task
        and task.version == record.task_version
        and record.budget in task.track_budgets
        and task.protocol_hash(record.budget) != record.protocol_hash,
        f"it holds the local path {leak and leak[0]}": leak,
    }
    return [fault for fault, found in checks.items() if found]


def _place(record: Record) -> Path:
    """Named by content, so that two people who submit one run never write one file."""
    method = file_name(record.method)
    name = f"{method}_{record.budget}_seed{record.seed}_{digest(asdict(record))[:10]}.json"
    return Path(record.task, name)
