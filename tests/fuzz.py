"""Damage good files at random: a reader may answer or raise UserError, and nothing else.

python tests/fuzz.py SECONDS [READER...]
"""

import gzip
import io
import itertools
import json
import os
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

import evalbench
from evalbench.boards.report import Report
from evalbench.boards.submission import faults_of
from evalbench.datasets.meaning.labelling import read_labels
from evalbench.datasets.objects import describe_objects
from evalbench.datasets.own.files import Files
from evalbench.formats.annotations import read_json
from evalbench.formats.coco import coco_drawings
from evalbench.formats.images import read_upright
from evalbench.formats.yolo import Names, find_names, read_yolo
from evalbench.progress import SILENT
from evalbench.prompts.from_recordings import prompt_from
from evalbench.prompts.recording import Recording, read_recordings, recordings_csv
from evalbench.runs.plan import open_problem
from evalbench.supervision import PromptInfo, Supervision
from evalbench.tasks.registry import find_task
from helpers import record, rings, store, with_palette, write_eyes
from tracker_files import bids, smi

TOKEN = re.compile(rb'"[^"\n]*"|-?[\w.]+')
ODD_VALUES = [
    *b"0 -1 1 2 0.5 1e9 1e30 1e300 1e999 -1e30 1e-300 99999999999999999999 4294967296".split(),
    *b'nan inf NaN Infinity null true [] {} [0] [[]] [1,1] "" "x" "(" "\\u0000" "\\ud800"'.split(),
    *(b"", b'"', b"\xff", b"\0", b"\r", b"1,5", "\N{SUPERSCRIPT TWO}".encode()),
]
TIMES = np.arange(60)
X = np.where(TIMES < 30, 300.5, 700.25)


def damaged(content, rng):
    for _ in range(rng.choice((1, 1, 1, 2, 3, 8))):
        at, span = rng.randrange(len(content) + 1), rng.choice((1, 1, 2, 4, 40))
        at = min(at, rng.randrange(200)) if rng.random() < 0.2 else at  # headers matter most
        tokens, lines = list(TOKEN.finditer(content)), content.splitlines(keepends=True)
        choice = rng.random()
        if choice < 0.55 and tokens:
            token = rng.choice(tokens)
            new = rng.choice(ODD_VALUES) if rng.random() < 0.8 else rng.choice(tokens)[0]
            everywhere = rng.random() < 0.15
            once = content[: token.start()] + new + content[token.end() :]
            content = content.replace(token[0], new) if everywhere else once
        elif choice < 0.7 and lines:
            line = rng.randrange(len(lines))
            lines[line : line + span] = rng.choices(lines, k=rng.randrange(3))
            content = b"".join(lines)
        elif choice < 0.95:
            content = (
                content[:at] + rng.randbytes(rng.choice((0, span, span))) + content[at + span :]
            )
        else:
            content = content[:at]
    return content


def table(header, row):
    return "\n".join([header, *(row.format(t=t, x=x) for t, x in zip(TIMES, X, strict=True))])


def gaze_tables():
    def fixations(**answers):
        return lambda file: evalbench.gaze_fixations(file, **answers)

    def prompts(file):
        for viewings in read_recordings(file).values():
            for need in (Supervision.GAZE, Supervision.CLICK):
                prompt_from(viewings, frozenset({need}))

    pro_lab = (
        "Recording timestamp\tSensor\tGaze point left X\tGaze point left Y\tValidity left\t"
        "Presented Media name\tRecording resolution width\tRecording resolution height\t"
        "Gaze point left X (DACSmm)\tEye position left Z (DACSmm)"
    )
    sdk = "device_time_stamp;left_gaze_point_on_display_area;left_gaze_point_validity"
    screen = {"screen": (1920, 1080), "pixels_per_degree": 38}
    columns = {"time": "t", "x": "gx", "y": "gy", "instance": "n"}
    mapped = fixations(columns=columns, time_unit="ms", units="pixels", pixels_per_degree=38)
    rows = np.column_stack([TIMES / 100, X, X, np.full(60, 30.0)])
    ours = recordings_csv([Recording("a", 1, "gaze", rows), Recording("a", 1, "click", rows[:1])])
    row = "{t}0\tEye Tracker\t{x}\t200\tValid\ta.png\t1920\t1080\t{x}\t600"
    return [
        ("a.tsv", table(pro_lab, row), fixations()),
        ("a.csv", table(sdk, "{t}0000;(0.3, 0.5);1"), fixations(**screen)),
        ("a.csv", table("TIME,BPOGX,BPOGY,BPOGV", "0.{t:02},0.3,0.4,1"), fixations(**screen)),
        ("a.csv", table("t;gx;gy;n", "{t}0;{x};20;1"), mapped),
        ("a.csv", ours, fixations()),
        ("a.csv", ours, prompts),
    ]


def other_trackers():
    def fixations(file):
        evalbench.gaze_fixations(file, screen=(1920, 1080), pixels_per_degree=38)

    def with_sidecar(_):
        evalbench.gaze_fixations(physio)

    def zipped(file):
        physio.write_bytes(gzip.compress(file.read_bytes()))
        sidecar.write_text(about)
        evalbench.gaze_fixations(physio)

    physio = bids("100 200", "400 300", events="0\t0.3\ta.png\n")
    sidecar = Path("set/task-view_physio.json")
    about = sidecar.read_text()
    core = "gaze_timestamp,confidence,norm_pos_x,norm_pos_y"
    neon = "section id,timestamp [ns],gaze x [px],gaze y [px],worn,blink id"
    return [
        ("a.csv", table(core, "9.{t:02},0.9,0.3,0.4"), fixations),
        ("a.csv", table(neon, "a,17{t:02}0000000,{x},600,1.0,"), fixations),
        ("a.txt", smi("a.png", (1, 100.5, 200, 110.5, 200)), evalbench.gaze_fixations),
        (sidecar, about, with_sidecar),
        ("samples.tsv", gzip.decompress(physio.read_bytes()), zipped),
    ]


def eyelink():
    head = "MSG 1 DISPLAY_COORDS 0 0 799 599\nMSG 2 TRIALID 7\nSTART 3 LEFT RIGHT\nSAMPLES GAZE"
    tail = "\nEND 9 SAMPLES EVENTS RES 30.0 30.0\nMSG 9 !V TRIAL_VAR picture cat.jpg\n"
    text = table(head, "{t}0\t{x}\t200.0\t900.0\t{x}\t.\t0.0\t...") + tail
    return [("a.asc", text, evalbench.gaze_fixations)]


def task_files():
    def use(file):
        task = find_task(f"{file}:own-a")
        task.protocol_hash("quick")
        problem = open_problem(task, None, SILENT)
        task.budget_rule("quick").resolve("quick", problem.epoch_size).rate_factor(0.9)
        problem.training_data(task.offers)
        problem.prompt_info(task.offers)

    write_eyes([f"{person}_{n}" for person in "abc" for n in range(2)])
    head = 'format = 1\nname = "own"\nversion = 1\n'
    tail = (
        '[files]\nimages = "frames"\nmasks = "masks"\nchannels = 1\nblack = 0\nwhite = 255\n'
        'video_step = 1\nplanes = []\nvoid = 255\nmask_suffix = ""\n{}\n'
        "[budgets.quick]\nsize = [32, 32]\nsteps = 5\ndecay = 0.2\ntest_limit = 3\n"
        '[[variants]]\na = {{ description = "one" }}\nb = {{ version = 2 }}\n'
    )
    few = 'track = "few-label"\nclasses = ["a", "b", "c"]\nframe_size = [32, 32]\nlabels = 2\n'
    people = 'person = "^([^_]+)_"\nvalues = [0, 1, 2]\nunlabelled = ["frames"]'
    prompt = (
        'track = "prompt"\ntest_share = 0.3\ntrain_share = 0.9\nobjects = 6\nclick_noise = 1\n'
        'same_scene = [["a_0", "a_1"]]\nviewing = { screen = [1080, 1920], distance_mm = 500, '
        "smallest_object = 200, largest_zoom = 8, millimetres_per_pixel = 0.3 }\n"
    )
    texts = [
        head + few + "folds = 3\n" + tail.format(people),
        head + few + 'test_people = ["c"]\ndraws = [["a_0", "b_0"]]\n' + tail.format(people),
        head + prompt + tail.format('objects = "ids"'),
    ]
    return [("own.toml", text, use) for text in texts]


def records():
    def show(_):
        report = Report.of(Path("runs"), reference=False)
        for one in report.found.records:
            one.command(), faults_of(one)
        for file_format, papers in (("md", True), ("latex", False), ("csv", False)):
            report.text(file_format, papers).encode()
        json.loads(report.text("json"), parse_constant=lambda name: 1 / 0)
        if report.found.damaged:
            raise evalbench.UserError(report.found.damaged[0])

    details = {"slices": {"class": {"pupil": 70.0}}, "test_standard_error": 1.0, "test_groups": 3}
    gaze = details | {"track": "prompt", "task": "toy", "class_convexity": {"pupil": 0.9}}
    gaze["prompt"] = PromptInfo("gaze", "simulated", 6.0, "simulated")
    cases = []
    for method, rival, kind in (("ssl_ss", "s_l", details), ("eyeguide", "dextr", gaze)):
        store([record(method, 1, 81.0, **kind), *(record(rival, n, **kind) for n in range(2))])
        cases.append(("runs/new/record.json", json.dumps(asdict(record(method, **kind))), show))
    return cases


def masks():
    image, labels = rings(np.random.default_rng(0), (24, 32), 3)
    files = Files(images="", masks="", white=3)

    def read(file):
        if file.suffix not in (".npy", ".json", ".txt"):
            read_upright(file, files)
        sources = [file]
        if file.stem == "coco":
            sources = [drawing for _, drawing in coco_drawings(file, read_json(file))]
        elif file.suffix == ".txt":
            sources = [replace(read_yolo(file, Names({0: "iris"})), size=(24, 32))]
        for source in sources:
            describe_objects(read_labels(source, files, (), image[..., None], 1)[0])
            read_labels(source, files, ("background", "iris", "pupil"), image[..., None], 1)

    def encoded(picture, file_format, **options):
        picture = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
        picture.save(content := io.BytesIO(), file_format, **options)
        return content.getvalue()

    def tiff(pixels, **options):
        tifffile.imwrite(content := io.BytesIO(), pixels, **options)
        return content.getvalue()

    def read_planes(file):
        read_upright(file, replace(files, planes=(2, 0, 1)))

    np.save(array := io.BytesIO(), labels)
    (exif := Image.Exif())[0x0112] = 3
    outlines = [[[2, 3, 12, 3, 12, 8]], {"counts": [300, 6, 462]}, {"counts": ":d0Rg0"}]
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "height": 24, "width": 32}],
        "categories": [{"id": 7, "name": "iris"}],
        "annotations": [{"image_id": 1, "category_id": 7, "segmentation": s} for s in outlines],
    }
    shapes = [
        {"label": "iris", "shape_type": kind, "group_id": 1, "points": [[9, 9], [14, 14], *more]}
        for kind, more in (("rectangle", []), ("circle", []), ("polygon", [[3, 20]]))
    ]
    contents = [
        ("a.png", encoded(labels, "PNG", exif=exif)),
        ("a.png", encoded(with_palette(labels), "PNG")),
        ("a.png", encoded(labels.astype(np.uint16), "PNG")),
        ("a.png", encoded(np.dstack([labels] * 4), "PNG")),
        ("a.tif", encoded(labels.astype(np.uint16), "TIFF")),
        ("a.tif", encoded(labels.astype(np.float32), "TIFF", compression="tiff_deflate")),
        (
            "a.tif",
            tiff(
                labels,
                compression="lzw",
                tile=(16, 16),
                photometric="miniswhite",
                description="ImageJ=1",
                metadata=None,
            ),
        ),
        ("a.tif", tiff(labels, colormap=np.tile(np.arange(256, dtype=np.uint16) << 8, (3, 1)))),
        ("a.tif", tiff(np.stack([labels] * 4), photometric="rgb", planarconfig="separate")),
        ("a.txt", "0 0.1 0.1 0.8 0.1 0.8 0.9\n0 0.5 0.5 0.2 0.2\n"),
        ("a.bmp", encoded(with_palette(labels), "BMP")),
        ("a.npy", array.getvalue()),
        ("a.json", json.dumps({"shapes": shapes, "imageHeight": 24, "imageWidth": 32})),
        ("coco.json", json.dumps(coco)),
    ]
    jpeg = encoded(np.uint8(255) * (labels > 0), "JPEG", exif=exif)
    return [
        *((name, content, read) for name, content in contents),
        ("a.tif", tiff(np.stack([image] * 3), imagej=True), read_planes),
        ("a.tif", tiff(np.dstack([image] * 3), compression="jpeg"), read_planes),
        (
            "yolo/data.yaml",
            "nc: 2\nnames:\n  0: iris\n  1: 'pupil'\n",
            lambda f: find_names(f.parent),
        ),
        ("a.tif", tiff(labels > 0), read_planes),
        ("a.jpg", jpeg, lambda file: read_labels(file, files, (), image[..., None], 1)),
    ]


READERS = {
    make.__name__: make
    for make in (gaze_tables, other_trackers, eyelink, task_files, records, masks)
}


def trials(reader, seed):
    """In the working folder. Endless: each trial's file, and its unexpected error or None."""
    cases, rng = READERS[reader](), random.Random(seed)
    for number, (name, content, read) in enumerate(itertools.cycle(cases)):
        content, intact = content.encode() if isinstance(content, str) else content, len(cases)
        content = content if number < intact else damaged(content, rng)
        (file := Path(name)).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        try:
            with warnings.catch_warnings(action="ignore"):
                read(file)
        except Exception as error:
            refused = isinstance(error, evalbench.UserError) and number >= intact
            yield content, None if refused else error
        else:
            yield content, None


def fuzz(reader, seconds):
    """Prints each kind of failure once, and returns how many kinds there were."""
    end, seed, kinds, count = time.monotonic() + seconds, random.randrange(10**6), set(), 0
    for content, error in itertools.takewhile(
        lambda _: time.monotonic() < end, trials(reader, seed)
    ):
        count += 1
        frames = traceback.extract_tb(error.__traceback__) if error else []
        ours = [f"{Path(f.filename).name}:{f.lineno}" for f in frames if "evalbench" in f.filename]
        if error and (kind := (type(error), *ours[-1:])) not in kinds:
            kinds.add(kind)
            Path(kept := tempfile.mkstemp(prefix=f"{reader}-")[1]).write_bytes(content)
            print(f"{error!r:.120} at {' '.join(ours[-2:])} from {kept}", flush=True)
    print(f"{reader}, seed {seed}: {count:,} files, {len(kinds)} kinds of failure", flush=True)
    return len(kinds)


if __name__ == "__main__":
    failures, home = 0, Path.cwd()
    for chosen in sys.argv[2:] or READERS:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            os.environ["EVALBENCH_CACHE"] = str(Path(folder, "cache"))
            failures += fuzz(chosen, float(sys.argv[1]))
            os.chdir(home)
    sys.exit(failures > 0)
