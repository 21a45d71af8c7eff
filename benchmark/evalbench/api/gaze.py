"""The jobs on gaze: statistics, tracker files and recording."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalbench import schema
from evalbench.api import PathLike, frame
from evalbench.errors import UserError, some
from evalbench.owned import staged, write_output
from evalbench.progress import Progress

if TYPE_CHECKING:
    from pandas import DataFrame

    from evalbench.annotate.server import RecorderServer

USUAL_FIXATION_SHARE = 0.25  # at the very least; people fixate most of the time


def gaze_stats(
    task: PathLike,
    data: PathLike | None = None,
    progress: bool = False,
    out: PathLike | None = None,
    force: bool = False,
) -> "DataFrame":
    """By class: viewing times, and the share of gaze within each distance of the mask.

    `out` is a PNG file in which to draw the curves.
    """
    from evalbench.annotate.gaze_tasks import task_gaze_stats

    rows = task_gaze_stats(str(task), str(data) if data else None, Progress(progress))
    if out:
        from evalbench.annotate.gaze_plot import distance_plot

        write_output(Path(out), distance_plot(Path(task).stem, rows), force)
    return frame(rows)


def gaze_fixations(
    file: PathLike,
    settings: dict[str, object] | None = None,
    progress: bool = False,
    **answers: Any,
) -> "DataFrame":
    """The I-VT fixations of a tracker's file. `answers` say what the file does not: screen,
    screen_mm, distance_mm, pixels_per_degree, columns, time_unit, units, origin, valid_values,
    min_confidence."""
    from evalbench.prompts.ivt import IvtSettings
    from evalbench.prompts.trackers.reading import fixation_table, read_track
    from evalbench.prompts.trackers.track import Answers

    filtering = schema.load(
        IvtSettings, schema.from_text(IvtSettings, settings or {}), "The filter"
    )
    track = read_track(Path(file), schema.load(Answers, answers, "The options"))
    table = fixation_table(track, filtering)
    Progress(progress).say(f"{track.vendor}: {len(track.times):,} samples at {track.rate:.0f} Hz")
    if track.frame == "scene":
        Progress(progress).say(
            "x and y are in the scene camera's picture, which moves with the head."
        )
    share = table["duration"].sum() * track.rate / len(track.times)
    if share < USUAL_FIXATION_SHARE:
        Progress(progress).say(
            f"Only {share:.0%} of the time is in fixations. If the tracker is noisy, try "
            "--set smoothing_samples=7 --set window_ms=100; otherwise check the geometry."
        )
    return table


def gaze_import(
    *files: PathLike,
    task: PathLike,
    out: PathLike,
    data: PathLike | None = None,
    progress: bool = False,
    force: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Turn trackers' files into recordings of `task`'s objects, in the folder `out`.

    Viewings that are there already stay as they are. `force` replaces those that an earlier import
    of the same file read in another way. `options` are those of `gaze_fixations`, and placement,
    assign, image, trials and annotator.
    """
    from evalbench.annotate.collection import Stimuli
    from evalbench.annotate.import_folder import ImportFolder
    from evalbench.annotate.importing import Matching, import_track
    from evalbench.prompts.trackers.reading import read_tracks
    from evalbench.prompts.trackers.track import FRAME_NOTES, Answers

    own = {
        field.name: options.pop(field.name) for field in fields(Matching) if field.name in options
    }
    matching = schema.load(Matching, own, "The options")
    answers = schema.load(Answers, options, "The options")
    stimuli = Stimuli.of(str(task), str(data) if data else None, Progress(progress))
    result = dict[str, Any](viewings=0, new_viewings=0, samples=0, skipped=[], notes=[])
    with staged(Path(out), force) as staging:
        written, folder = stimuli.stage_task(staging), ImportFolder(staging, force)
        for track in read_tracks([Path(file) for file in files], answers):
            found = import_track(track, stimuli, matching)
            result["new_viewings"] += folder.add(track.path, found.recordings)
            result["viewings"] += len(found.recordings)
            result["samples"] += sum(len(one.rows) for one in found.recordings)
            result["skipped"] += list(found.skipped)
            if track.frame == "scene":
                result["notes"].append(f"{track.path}: {FRAME_NOTES[track.frame]}")
    return result | {"task": str(written)}


@contextmanager
def gaze_recorder(
    task: PathLike,
    out: PathLike,
    data: PathLike | None = None,
    run: PathLike | None = None,
    port: int = 0,
    tobii_python: str = sys.executable,
    tracker: str | None = None,
    **options: Any,
) -> Iterator["RecorderServer"]:
    """The recording page's server: open its `url`, and call `serve_forever()`.

    `options`: annotator, prompt, source, style, cue and check_every.
    """
    from evalbench.annotate.collection import Stimuli
    from evalbench.annotate.server import RecorderServer
    from evalbench.annotate.tobii import Tracker
    from evalbench.annotate.work import Options, Work

    chosen, model = schema.load(Options, options, "The options"), None
    stimuli = Stimuli.of(str(task), str(data) if data else None, Progress(True))
    if run:
        from evalbench.inference.trained import load_run
        from evalbench.prompts.from_recordings import kind_of

        model = load_run(Path(run), "auto", "tuned")
        needs = {kind_of(need) for need in model.method.needs_for(model.method.config)} - {"masks"}
        if (
            needs != {chosen.prompt}
            or model.card.reading.channels != stimuli.dataset.images[0].shape[2]
        ):
            raise UserError(
                f"{run} takes {some(sorted(needs))} on {model.card.reading.channels}-channel "
                "images. Record that with --prompt, on a task with such images."
            )
    with ExitStack() as stack:
        device = None
        if chosen.prompt == "gaze" and chosen.source == "tobii":
            device = Tracker(tobii_python, tracker)
            stack.callback(device.close)
        work = Work(stimuli, Path(out), chosen, device, model)
        stimuli.write_task(Path(out), chosen.style if chosen.prompt == "gaze" else None)
        yield stack.enter_context(RecorderServer(work, port))
