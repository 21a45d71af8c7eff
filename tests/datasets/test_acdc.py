import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest

import evalbench
from evalbench.datasets import cache
from evalbench.datasets.catalogue import find_source
from evalbench.datasets.generators import synthetic_hearts
from evalbench.datasets.installing import fetching
from evalbench.datasets.readers.acdc import READING, list_samples
from evalbench.formats.volumes import open_volume, read_label_volume, read_slices, scale_volume
from evalbench.inference.trained import load_run
from evalbench.progress import SILENT
from evalbench.runs.plan import make_plan
from evalbench.runs.spec import RunSpec

FRAMES = {1: (1, 12), 90: (4, 11)}  # as ACDC numbers them
FORMS = ("wsl4mis", "ssl4mis", "ssl4mis slices", "official")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALBENCH_DATA", str(tmp_path / "home"))
    return tmp_path / "home" / "acdc"


@pytest.fixture
def address(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def write_h5(path, **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update(arrays)


def write_nifti(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(values.T, np.diag([-1.5, -1.5, 10, 1])), path)


def unit(values):
    return ((values - values.min()) / np.ptp(values)).astype(np.float32)


def write_acdc(form, frames=FRAMES):
    """The same scans, as each publisher's script saves them."""
    root = Path(form)
    for patient, numbers in frames.items():
        for place, number in enumerate(numbers, 1):
            rng = np.random.default_rng([patient, place])
            raw = (7 + rng.gamma(2, 40, (11, 20, 24))).astype(np.int16)
            label = rng.integers(0, 4, raw.shape, np.uint8)
            name, renamed = (f"patient{patient:03}_frame{n:02}" for n in (number, place))
            if form == "wsl4mis":
                image = unit(raw.clip(None, np.percentile(raw, 99) - 0.3))
                write_h5(root / f"{name}.h5", image=image, label=label, scribble=label * 0 + 4)
            elif form == "official":
                folder = root / "database" / "training" / name[:10]
                write_nifti(folder / f"{name}.nii.gz", raw)
                write_nifti(folder / f"{name}_gt.nii.gz", label)
                write_nifti(folder / f"{name[:10]}_4d.nii.gz", raw[None].repeat(2, 0))
                write_nifti(root / "database/testing/patient101/patient101_frame01.nii.gz", raw)
            else:
                if form == "ssl4mis":
                    write_h5(root / "data" / f"{renamed}.h5", image=unit(raw), label=label)
                for n, (image, mask) in enumerate(zip(unit(raw), label, strict=True), 1):
                    write_h5(root / f"data/slices/{renamed}_slice_{n}.h5", image=image, label=mask)
    return root


def decoded(folder):
    return cache.load(list_samples(folder), None)


def problem(task, data, **options):
    return make_plan(RunSpec(task, "s_l", data=str(data), **options), SILENT).problem


def patients(problem, positions):
    return {int(problem.dataset.groups[position][7:]) for position in positions}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("form", FORMS[1:])
def test_every_form_installs_as_the_same_data(cli, home, form, packed):
    published, folder = decoded(write_acdc("wsl4mis")), write_acdc(form)
    assert (
        cli("data add", shutil.make_archive("a", "zip", folder) if packed else folder).status == 0
    )
    assert decoded(home).fingerprint == decoded(folder).fingerprint == published.fingerprint
    assert published.ids[-1] == "patient090_frame02/10"
    assert published.metadata[-1] == {"volume": "patient090_frame02", "slice": 10}
    assert published.notes == ("2 patients, where ACDC has 100",)
    assert not [*home.glob("*4d*"), *home.glob("patient101*")]


def test_other_pixels_have_another_fingerprint():
    before = decoded(folder := write_acdc("wsl4mis")).fingerprint
    with h5py.File(folder / "patient001_frame12.h5", "r+") as file:
        file["image"][...] = file["image"][...] ** 0.9
    assert decoded(folder).fingerprint != before


def test_a_volume_is_scaled_from_its_minimum_to_a_rank():
    values = np.arange(100, 301).reshape(1, 3, 67)  # 98.5% of the way up is 297
    scaled = scale_volume(values, READING).ravel()
    assert scaled[[0, 1, 100, 196, 197, 200]].tolist() == [0, 1, 129, 254, 255, 255]
    assert not scale_volume(np.full((1, 4, 4), np.nan), READING).any()
    assert not scale_volume(np.full((1, 4, 4), 5), READING).any()


@pytest.mark.parametrize("seed", range(20))
def test_rescaling_in_float32_changes_no_pixel(seed):
    rng = np.random.default_rng(seed)
    raw = rng.integers(0, rng.integers(50, 4000), (2, 60, 60))
    assert np.array_equal(scale_volume(raw, READING), scale_volume(unit(raw), READING))


@pytest.mark.parametrize(
    ("form", "lost", "words"),
    [
        ("wsl4mis", "patient090_frame04.h5", "frame 11 of patient090"),
        ("official", "patient001_frame12_gt.nii.gz", "patient001_frame12_gt.nii.gz is missing"),
        ("official", "patient001_frame12.nii.gz", "The image of"),
        ("ssl4mis slices", "patient001_frame02_slice_5.h5", "do not make a whole one"),
    ],
)
def test_an_incomplete_copy_is_refused(cli, home, form, lost, words):
    next(write_acdc(form).rglob(lost)).unlink()
    assert cli("data add acdc", form).refuses(words, "Nothing was installed")
    assert not home.exists()


def test_a_damaged_or_mixed_copy_is_refused(cli):
    folder = write_acdc("wsl4mis")
    assert cli("data add acdc", folder, write_acdc("official")).refuses("Keep one form")
    assert cli("data add acdc", "official/database/testing").refuses("does not hold acdc")
    assert cli("run --task acdc-3 --method s_l --data", folder).refuses("Is the copy complete")
    file, image = folder / "patient001_frame01.h5", np.ones((2, 8, 8))
    write_h5(file, image=image, label=4 * image)
    assert cli("data add", folder).refuses(file.name, "holds 4")
    write_h5(file, label=image)
    assert cli("data add", folder).refuses(file.name, "one image volume")
    file.write_bytes(file.read_bytes()[:500])
    assert cli("data add", folder).refuses(file.name)
    write_nifti(next(Path("official").rglob("*1_frame12_gt*")), image)
    assert cli("data add official").refuses("patient001_frame12_gt", "differ in size")


@pytest.mark.parametrize("mirror", ["wsl4mis", "mirror.zip"])
def test_a_download_is_checked_file_by_file(cli, home, address, monkeypatch, mirror):
    files = sorted(write_acdc("wsl4mis").iterdir())
    checksums = {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
    monkeypatch.setattr(fetching, "published_checksums", lambda source: checksums)
    monkeypatch.setattr(fetching, "RETRIES", 0)

    def get():
        shutil.make_archive("mirror", "zip", ".", "wsl4mis")
        return cli("data get acdc --replace --url", f"{address}/{mirror}")

    assert get().status == 0
    shutil.copy(files[0], files[-1])
    assert get().refuses(files[-1].name, "SHA")
    files[-1].unlink()
    assert get().refuses(files[-1].name)
    kept = {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in home.glob("*.h5")}
    assert kept == checksums


def test_the_checksums_are_those_of_the_published_files(real_data):
    source = find_source("acdc")
    assert len(fetching.published_checksums(source)) == 200
    fetching.require_published(source, next(real_data("acdc").rglob("*.h5")).parent)


def test_the_real_data_has_the_fields_split(real_data):
    for task, slices in {"1": 32, "3": 68, "7": 136, "14": 256, "all": 1312}.items():
        one = problem(f"acdc-{task}", real_data("acdc"), seed=slices)
        assert (len(one.labelled), len(one.pool), len(one.test)) == (slices, 1312, 380)
        assert one.provenance.fingerprint == "2f00658b93b8cd90" and not one.copies


def test_every_seed_and_split_has_the_fields_patients():
    test = problem("acdc-3", "synthetic")
    val = problem("acdc-3", "synthetic", seed=4, split="val")
    assert patients(test, test.labelled) == {99, 38, 50}
    assert (val.labelled, val.pool) == (test.labelled, test.pool)
    assert patients(val, val.test) == {28, 85, 82, 87, 19, 30, 78, 45, 2, 39}
    sides = [patients(test, side) for side in (test.pool, val.test, test.test)]
    assert list(map(len, sides)) == [70, 10, 20] and len(set().union(*sides)) == 100
    assert len(test.pool) == 70 * 2 * synthetic_hearts.SLICES


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("labels=71", "case_order names 70"),
        ('case_order=["patient099","patient028","patient038"]', "labels patient028"),
        ('case_order=["patient099","patient099"]', "twice"),
        ('val_people=["patient011"]', "nobody can be in both"),
        ('val_people=["nobody"]', "validates on person nobody"),
    ],
)
def test_a_split_that_cannot_be_is_refused(cli, setting, words):
    line = "run --task acdc-3 --method s_l --data synthetic --budget smoke --set"
    assert cli(line, f"task.{setting}").refuses(words)


def test_predict_reads_a_volume_as_training_did():
    run = evalbench.run("acdc-1", "s_l", budget="smoke", data="synthetic")
    file = write_acdc("wsl4mis") / "patient001_frame01.h5"
    reading = load_run(Path(run.folder), "cpu", "tuned", None).card.reading
    assert np.array_equal(
        read_slices(open_volume(file), reading)[0], decoded(file.parent).images[0]
    )
    evalbench.predict(run.folder, file, "out")
    assert read_label_volume(Path("out/masks", file.name)).shape == (11, 20, 24)
