from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from evalbench.datasets.duplicates import scenes
from evalbench.datasets.own.files import Files
from evalbench.datasets.own.people import NAME_PREFIX, People, guess_person, person_of
from evalbench.progress import SILENT
from evalbench.runs.plan import make_plan
from evalbench.runs.spec import RunSpec
from helpers import save, write, write_eyes, write_video
from own_files import NEW, drafted, folds


def test_one_person_is_split_by_time_and_says_so(cli):
    frames = write_eyes(names=[f"frame{n}" for n in range(0, 50, 5)])
    write_video("film.avi", frames)
    drafted(cli, f"{NEW} --masks masks --unlabelled film.avi")
    for seed, problem in enumerate(folds(5)):
        ids = problem.dataset.ids
        assert {ids[i] for i in problem.test} == {f"frame{10 * seed}", f"frame{10 * seed + 5}"}
        assert set(ids) - {ids[i] for i in problem.pool + problem.test} == {
            f"unlabelled 0/film/{2 * seed + n}" for n in (0, 1)
        }
        assert "that person only" in problem.provenance.notes[0]


def test_check_reports_every_problem_at_once(cli):
    frames = write_eyes()
    drafted(cli, f"{NEW} --masks masks")
    assert (
        cli("check own.toml --json").json["images"] == 12
        and Image.open("own-sheet.png").width > 1000
    )
    Path("frames/anna_0.png").write_bytes(b"cut")
    save(Path("masks/anna_1.png"), np.zeros((9, 9), np.uint8))
    save(Path("masks/anna_2.png"), np.full((48, 64), 7, np.uint8))
    save(Path("masks/nobody.png"), np.zeros((48, 64), np.uint8))
    Path("frames/cleo_0.png").unlink()
    save(Path("frames/cleo_0.jpg"), frames[4] // 2 + 60, quality=95)
    words = (
        "anna_0.png cannot",
        "anna_1.png is 9 x 9",
        "anna_2.png holds 7",
        "nobody.png has no image",
    )
    assert (
        cli("check own.toml").refuses(*words)
        and "cleo_0 repeats ben_0" in cli("check own.toml").out
    )


def textured(seed):
    return cv2.resize(np.random.default_rng(seed).integers(0, 255, (24, 32), np.uint8), (64, 48))


def labelled_people():
    """Frames that are alike only if they are copies."""
    names = [f"{person}_{n}" for person in ("anna", "ben", "cleo") for n in range(4)]
    write_eyes(names)
    for seed, name in enumerate(names):
        save(Path(f"frames/{name}.png"), textured(seed))


COPIES = {
    "same": lambda image: image,
    "dimmed and enlarged": lambda image: cv2.resize(image // 2 + 40, (128, 96)),
    "mirrored": lambda image: image[:, ::-1],
    "turned": np.rot90,
}


@pytest.mark.parametrize("copied", COPIES.values(), ids=COPIES)
@pytest.mark.parametrize("split", ["test", "val"])
def test_a_copy_of_a_scored_frame_is_never_trained_on(cli, copied, split):
    labelled_people()
    for person, seed in (("anna", 4), ("ben", 8), ("cleo", 0)):  # each has another's frame
        save(Path(f"frames/{person}_9.jpg"), copied(textured(seed)), quality=90)
    drafted(cli, f"{NEW} --masks masks")
    originals, left_out = {"anna_9": "ben_0", "ben_9": "cleo_0", "cleo_9": "anna_0"}, 0
    for seed in range(3):
        problem = make_plan(RunSpec("own.toml", "s_l", seed=seed, split=split), SILENT).problem
        pool, test = (
            {problem.dataset.ids[i] for i in side} for side in (problem.pool, problem.test)
        )
        assert not {originals.get(name) for name in pool} & test
        assert len(problem.labelled) == (8 if split == "test" else 4)
        left_out += len(problem.copies)
    assert left_out or split == "val"


def test_a_test_person_under_another_name_is_held_out_whole(cli):
    labelled_people()
    save(Path("raw/dora_0.png"), textured(0)), save(Path("raw/dora_1.png"), textured(99))
    drafted(cli, f"{NEW} --masks masks --unlabelled raw --people dora")
    for problem in folds(3):
        ids = problem.dataset.ids
        if "anna_0" in [ids[i] for i in problem.test]:
            assert len(problem.pool) == 8 and "copies" in " ".join(problem.provenance.notes)


def test_a_prompt_task_trains_on_no_copy_of_a_test_image():
    for name, seed in {"a": 0, "b": 1, "c": 2, "copy": 0}.items():
        save(Path(f"i/{name}.png"), textured(seed)), save(Path(f"m/{name}.png"), np.eye(48, 64) > 0)
    write("p.toml", 'track = "prompt"\ntest_images = ["a"]\n[files]\nimages = "i"\nmasks = "m"')
    problem = make_plan(RunSpec("p.toml", "hull"), SILENT).problem
    assert [problem.dataset.ids[one.position] for one in problem.train] == ["b", "c"]


def test_nothing_but_copies_is_refused_with_a_way_on(cli):
    labelled_people()
    drafted(cli, f"{NEW} --masks masks")
    for seed, path in enumerate(Path("frames").iterdir()):
        save(path, textured(0) // 8 * 7 + textured(seed + 1) // 8)
    line = "run --task own.toml --method lumen --budget smoke"
    assert cli(line).refuses("repeats", "--split all", "duplicate_similarity")
    assert cli(line, "--set", "task.duplicate_similarity=0.995").status == 0


@pytest.mark.parametrize("seed", range(3))
def test_scenes_are_the_connected_parts_of_all_alike_pairs(seed):
    rng = np.random.default_rng(seed)
    chains = rng.normal(size=(40, 1, 1024)) + 0.35 * rng.normal(size=(40, 8, 1024)).cumsum(1)
    order = rng.permutation(320)  # a chain's ends are unlike, and its links lie in different blocks
    found = scenes(
        (20 * chains).clip(-127, 127).astype(np.int8).reshape(320, -1)[order], range(320)
    )
    assert sorted(sorted(order[scene]) for scene in found) == np.arange(320).reshape(40, 8).tolist()


def test_people_are_found_below_the_folders_of_a_split():
    names = ["train/ann/frame_0", "train/bob/frame_0", "val/cy/frame_0", "val/ann/frame_1"]
    assert [person_of(name, guess_person(names)) for name in names] == ["ann", "bob", "cy", "ann"]


@pytest.mark.parametrize(
    ("names", "rule"),
    [
        ("2007_000032 2007_000033 2011_003271", None),
        ("train/2007_000032 train/2008_000002 val/2007_000033", None),
        ("2001_000032 2001_000033 2007_000001", NAME_PREFIX),
        ("2007_0032 2007_0033 2008_0001", NAME_PREFIX),
    ],
)
def test_the_years_of_voc_are_not_people_but_other_numbers_are(names, rule):
    assert guess_person(names.split()) == rule


@pytest.mark.parametrize("name", ["24_01_31_7", "2024_01_31_7"])
def test_a_date_is_not_a_numbered_person(name):
    files = Files(images="i", masks="m", person=NAME_PREFIX)
    people = People(files, ["3_Left_1", "120_Left_1"], [name, name + "0"])
    assert people.in_unlabelled(name) == people.unnamed
