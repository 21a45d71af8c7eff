"""Small data sets in the real layouts, and other things that several tests make."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from evalbench.hashing import digest
from evalbench.runs.methods import find_method
from evalbench.runs.record import Record
from evalbench.tasks.budgets import Budget

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "evalbench"]


def rings(rng, size, classes):
    """An image of nested discs, each darker than the last, and its labels."""
    labels = np.zeros(size, np.uint8)
    centre = (np.array(size[::-1]) * rng.uniform(0.4, 0.6, 2)).astype(int).tolist()
    for label in range(1, classes):
        cv2.circle(
            labels, centre, int(0.4 * min(size) * (classes - label) / (classes - 1)), label, -1
        )
    image = 220 - 200 * (labels / (classes - 1)) + rng.normal(0, 4, size)
    return image.clip(0, 255).astype(np.uint8), labels


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def write_inp(folder, frames=4):
    rng = np.random.default_rng(0)
    for person in (3, 4, 5, 7, 8, 13, 37, 40):
        for frame in range(frames):
            image, labels = rings(rng, (50, 50), 3)
            name = f"{person}_Left_{frame}"
            save(folder / "IrisEye" / f"{name}.png", image)
            save(folder / "IrisEye" / f"{name}m.png", np.uint8(255) * (labels == 1))
            save(folder / "PupilEye" / f"{name}m.png", np.uint8(255) * (labels == 2))
    return folder


def write_openeds(folder, size=(64, 40)):
    rng, number = np.random.default_rng(0), 0
    for split, people in (("train", range(111, 124)), ("validation", range(206, 209))):
        place, mapping = folder / "Semantic_Segmentation_Dataset" / split, []
        (place / "labels").mkdir(parents=True)
        for person in people:
            names = [f"{(number := number + 1):012}.png" for _ in range(4)]
            for index, name in enumerate(names):
                image, labels = rings(rng, size, 4)
                save(place / "images" / name, np.dstack([image] * 3) if index == 1 else image)
                np.save(
                    place / "labels" / name[:-4], labels.astype(("u1", "i8", "u2", ">i4")[index])
                )
            mapping.append({"id": f"U{person}", "semantic_segmenation_images": names})
        (folder / f"OpenEDS_{split}_userID_mapping_to_images.json").write_text(json.dumps(mapping))
    return folder


def write(name, text):
    path = Path(name).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return path


def start(line, *more, **options):
    arguments = [*COMMAND, *line.split(), *map(str, more)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    return subprocess.Popen(arguments, text=True, **pipes, **options)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def modules_imported_by(line, *more):
    arguments = [sys.executable, "-X", "importtime", *COMMAND[1:], *line.split(), *map(str, more)]
    answer = subprocess.run(arguments, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return answer, {row.rpartition("|")[2].strip() for row in answer.stderr.splitlines()}


def record(method="m", seed=0, score=80.0, **changes):
    values = {
        "task": "toy-4",
        "task_version": 1,
        "track": "few-label",
        "protocol_hash": "p",
        "budget": "quick",
        "limits": Budget("quick", (64, 64), 600, 4, "resnet18", 0.25),
        "split": "test",
        "overrides": {},
        "dataset": "toy",
        "data": "toy",
        "data_fingerprint": "f",
        "split_hash": "s",
        "draw_hash": str(seed),
        "labelled": 4,
        "unlabelled": 100,
        "tested": 50,
        "method": method,
        "built_in": False,
        "method_version": 1,
        "method_code": "a",
        "suite_code": "b",
        "settings": {},
        "changed_settings": {},
        "pretrained": False,
        "random": True,
        "tuning": "",
        "seed": seed,
        "engine": "tuned",
        "score": score,
        "curve": () if score is None else ((300, 5.0, score / 2), (600, 10.0, score)),
        "train_seconds": 10.0,
        "train_flops": 1e12,
        "hardware": "A CPU",
        "device": "cpu",
        "threads": 2,
        "precision": "float32",
        "versions": {},
        "finished": "2027-01-01T00:00:00+00:00",
    } | changes
    return Record(key=digest(repr(values)), **values)


def store(records, folder="runs"):
    for one in records:
        one.write(Path(folder) / one.key / "record.json")


def blob(rng, size=(60, 80)):
    """A colour image with one bright disc, and the disc."""
    mask = np.zeros(size, np.uint8)
    centre = (np.array(size[::-1]) * rng.uniform(0.3, 0.7, 2)).astype(int).tolist()
    cv2.circle(mask, centre, int(rng.integers(8, 16)), 1, -1)
    image = rng.integers(0, 60, (*size, 3)) + 150 * mask[..., None]
    return image.astype(np.uint8), mask > 0


def write_kvasir(folder, count=12):
    rng = np.random.default_rng(0)
    rows = ["IMAGE,CURRENT_FIX_X,CURRENT_FIX_Y,CURRENT_FIX_DURATION,CURRENT_FIX_START"]
    for index in range(count):
        image, mask = blob(rng)
        save(folder / "images" / f"polyp{index}.jpg", image)
        save(folder / "masks" / f"polyp{index}.png", mask)
        for step, (y, x) in enumerate(rng.choice(np.argwhere(mask), 9)):
            rows.append(
                f"polyp{index}.jpg,{(x + 0.5) / 80:.5f},{(y + 0.5) / 60:.5f},300,{330 * step}"
            )
    (folder / "kvasir_fixation.csv").write_text("\n".join(rows) + "\n")
    return folder


def with_palette(indices):
    picture = Image.fromarray(indices.astype(np.uint8)).convert("P")
    picture.putpalette(np.random.default_rng(0).integers(0, 256, 768).tolist())
    return picture


def write_eyes(names=None):
    """`frames` and `masks` in the working folder, four each of three people. Returns the frames."""
    rng, frames = np.random.default_rng(0), []
    for name in names or [f"{person}_{n}" for person in ("anna", "ben", "cleo") for n in range(4)]:
        image, labels = rings(rng, (48, 64), 3)
        save(Path(f"frames/{name}.png"), image), save(Path(f"masks/{name}.png"), labels)
        frames.append(image)
    return frames


def write_video(name, frames, codec="FFV1"):
    Path(name).parent.mkdir(exist_ok=True)
    film = cv2.VideoWriter(str(name), cv2.VideoWriter.fourcc(*codec), 25, frames[0].shape[1::-1])
    for frame in frames:
        film.write(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    film.release()
    return name


def relative_error(ours, theirs):
    return float(((ours - theirs).norm() / theirs.norm()).detach())


def ball(shape, centre, radii):
    axes = zip(np.indices(shape), centre, radii, strict=True)
    return sum(((places - middle) / radius) ** 2 for places, middle, radius in axes) <= 1


def methods_as_cases(names):
    """Test cases. Those that download weights run only with CI=true."""

    def downloads(entry):
        return entry.load().is_pretrained(entry.configure(entry.load(), {}))

    skip = pytest.mark.skipif(not os.environ.get("CI"), reason="downloads weights; set CI=true")
    return [pytest.param(name, marks=[skip] * downloads(find_method(name))) for name in names]
