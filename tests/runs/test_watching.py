"""A run shows its losses and scores while it trains."""

from pathlib import Path

import pytest
from PIL import Image

import evalbench
from evalbench.runs.folder import foreign_files
from evalbench.runs.watching import MAX_POINTS, Watcher, thinned


def events(folder):
    reading = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    found = reading.EventAccumulator(str(folder / "tensorboard"), {"tensors": 0}).Reload()
    return {
        tag: [(event.step, event.tensor_proto.float_val[0]) for event in found.Tensors(tag)]
        for tag in found.Tags()["tensors"]
    }


def test_each_step_is_sent_once_across_updates_and_a_restart():
    log, curve = Path("losses.csv"), [(10, 1.0, 50.0), (20, 2.0, 75.0)]
    log.write_text("step,term,loss\n10,$a^,0.5\n")
    (watcher := Watcher(Path(), "", "IoU")).update(curve[:1])
    assert not Path("training.png").exists()
    log.write_text(log.read_text() + "20,$a^,0.25\n")
    watcher.update(curve)
    expected = {"loss/$a^": [(10, 0.5), (20, 0.25)], "IoU": [(10, 50), (20, 75)]}
    assert events(Path()) == expected
    Watcher(Path(), "", "IoU").update(curve)
    assert events(Path()) == expected


def test_a_long_series_is_drawn_as_means():
    steps, values = thinned({step: step % 2 for step in range(2 * MAX_POINTS)})
    assert steps[:2] == [0.5, 2.5] and values == [0.5] * MAX_POINTS


def test_a_run_leaves_a_picture_that_counts_as_its_own(inp):
    run = evalbench.run("inp-4", "s_l", data=inp, steps=20, size=32)
    assert Image.open(run.folder / "training.png").size == (900, 360)
    assert foreign_files(run.folder) == []
