"""`predict` reads, runs the network and writes at the same time."""

import itertools
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import evalbench
from evalbench.formats.video import Video
from evalbench.inference.outputs import Outputs
from evalbench.runs.execute import Predictor
from evalbench.threads import ahead, in_threads, in_turn
from helpers import save, wait_for, write, write_eyes, write_video

FRAMES = 120


@pytest.fixture
def run(monkeypatch):
    """With a long video, `eye.avi`, which it predicts in batches of four."""
    frames = write_eyes()
    write_video("eye.avi", [frames[n % len(frames)] for n in range(FRAMES)])
    evalbench.new_task("own.toml", "frames", "masks", classes=("background", "iris", "pupil"))
    monkeypatch.setattr("evalbench.tracks.few_label.predicting.frames_per_batch", lambda setup: 4)
    monkeypatch.setattr("evalbench.threads.usable_cores", lambda: 2)
    return evalbench.run("own.toml", "s_l", budget="smoke").folder


@pytest.fixture
def decoded(monkeypatch):
    numbers, frames = [], Video.frames

    def noting(*arguments):
        numbers.clear()
        for number, image in frames(*arguments):
            numbers.append(number)
            yield number, image

    monkeypatch.setattr(Video, "frames", noting)
    return numbers


def before_each_call(monkeypatch, owner, name, action):
    """`action` is given the call's number."""
    usual, calls = getattr(owner, name), itertools.count()

    def call(*arguments):
        action(next(calls))
        return usual(*arguments)

    monkeypatch.setattr(owner, name, call)


def test_a_video_is_read_a_little_ahead_and_written_behind(run, decoded, monkeypatch):
    running, filmed, leads = threading.Event(), [], []

    def predicting(call):
        if call == 3:  # neither could go on if it were this thread's work
            running.set()
            wait_for(lambda: filmed and len(decoded) >= 4 * 5 + 8, 20)
        leads.append(len(decoded) - len(filmed))

    def filming(call):
        assert running.wait(20)
        filmed.append(call)

    before_each_call(monkeypatch, Predictor, "__call__", predicting)
    before_each_call(monkeypatch, Outputs, "add_to_film", filming)
    assert evalbench.predict(run, "eye.avi", "out").frames == len(filmed) == FRAMES
    assert max(leads) <= 32


@pytest.mark.parametrize("stage", [(Predictor, "__call__"), (Outputs, "add_to_film")])
def test_an_interruption_stops_every_stage_and_leaves_nothing(run, decoded, monkeypatch, stage):
    def interrupt(call):
        if call == 4:
            raise KeyboardInterrupt

    before_each_call(monkeypatch, *stage, interrupt)
    threads = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt) as _kept_with_its_frames:
        evalbench.predict(run, "eye.avi", "out")
    assert set(threading.enumerate()) <= threads
    assert len(decoded) < FRAMES / 2 and not Path("out").exists()


def test_a_file_that_breaks_off_is_named(run, cli):
    for name in ("eye.avi", "frames/anna_1.png"):
        whole = Path(name).read_bytes()
        Path(name).write_bytes(whole[: len(whole) // 2])
        assert cli("predict", run, name.split("/")[0], "--out", "out").refuses(Path(name).name)
        assert not Path("out").exists()


def test_prompted_images_are_written_while_later_ones_are_predicted(kvasir, monkeypatch):
    run = evalbench.run("kvasir-gaze", "hull", data=kvasir, settings={"prompt": "box"})
    for name in "ab":
        save(Path("in", f"{name}.png"), np.zeros((30, 30, 3), np.uint8))
    write("boxes.csv", "image,instance,x,y\na,1,9,5\na,1,2,20\nb,1,9,5\nb,1,2,20\n")
    started = []
    before_each_call(monkeypatch, Predictor, "__call__", started.append)
    before_each_call(monkeypatch, Outputs, "add_image", lambda _: wait_for(lambda: started[1:], 20))
    assert evalbench.predict(run.folder, "in", "out", prompts="boxes.csv").frames == 2


def test_stages_keep_their_order_and_raise_where_a_result_was_due():
    seen = []
    with pytest.raises(ZeroDivisionError):
        shares = ahead(in_threads(lambda n: 60 // n, [1, 2, 3, 4, 0, 5]))
        with closing(shares):
            seen.extend(shares)
    assert seen == [60, 30, 20, 15]
    assert list(in_turn(lambda n: seen.append(n) or n, range(50), 3)) == seen[4:] == [*range(50)]
