"""Pupil Labs, SMI, BIDS and EyeLink files, laid out as their makers write them."""

from pathlib import Path

import numpy as np
import pytest

import evalbench
from evalbench.errors import UserError
from evalbench.prompts.recording import read_recordings
from evalbench.prompts.trackers.reading import read_track, read_tracks
from evalbench.prompts.trackers.track import Answers, Placement
from helpers import write
from tracker_files import bids, smi

HD = {"screen": (1920, 1080), "pixels_per_degree": 38}


def looks(file, **answers):
    table = evalbench.gaze_fixations(file, **answers)
    return [tuple(row) for row in table[["stimulus", "x", "y"]].to_numpy().tolist()]


def table(header, *rows, name="gaze.csv"):
    """Each of `rows` is held for 0.3 s at 200 Hz; {s} and {ns} are its time."""
    lines = [
        rows[n // 60].format(s=900 + n / 200, ns=1_700_000_000 * 10**9 + n * 5_000_000)
        for n in range(60 * len(rows))
    ]
    return write(name, "\n".join([header, *lines]))


@pytest.mark.parametrize(
    "header",
    [
        "gaze_timestamp,world_index,confidence,norm_pos_x,norm_pos_y,base_data",
        "gaze_timestamp,world_index,confidence,x_norm,y_norm,on_surf",
    ],
)
def test_pupil_core_counts_from_the_bottom_and_drops_unsure_samples(header):
    file = table(
        header, "{s},1,1.0,0.5,0.9,True", "{s},2,0.4,0.1,0.1,True", "{s},3,0.7,1.05,0,False"
    )
    assert looks(file, **HD) == [("", 960, 108), ("", 2016, 1080)]
    assert len(looks(file, min_confidence=0.3, **HD)) == 3
    time, _, _, x, y, _ = header.split(",")
    mapped = {"columns": {"time": time, "x": x, "y": y}, "time_unit": "s", "units": "fraction"}
    assert looks(file, **HD, **mapped)[0] == ("", 960, 108)


def test_pupil_cores_eye_camera_file_is_not_gaze():
    file = table("pupil_timestamp,eye_id,confidence,norm_pos_x,norm_pos_y", "{s},0,1,0.5,0.5")
    with pytest.raises(UserError, match="not laid out"):
        looks(file, **HD)


def test_neon_drops_blinks_and_takes_its_scale_from_the_azimuth():
    header = "section id,timestamp [ns],gaze x [px],gaze y [px],worn,blink id,azimuth [deg]"
    rows = ("800,600,1.0,,0", "300,900,1.0,1,-31.25", "100,100,0.0,,-43.75", "960,500,1.0,,10")
    file = table(header, *("a,{ns}," + row for row in rows))
    assert looks(file) == [("", 800, 600), ("", 960, 500)]
    track = read_track(file, Answers())
    assert track.frame == "scene" and track.pixels_per_degree == pytest.approx(16)


@pytest.mark.parametrize(
    ("place", "inside", "beside"),
    [
        ("on surface {} [normalized]", "0.25,0.1", "-0.05,0.5"),
        ("in reference image {} [px]", "480,108", "-96,540"),
    ],
)
def test_neons_mapped_gaze_counts_from_the_top_and_keeps_sections_apart(place, inside, beside):
    x, y = (f"gaze position {place.format(axis)}" for axis in "xy")
    rows = (f"a,{{ns}},True,{inside}", "a,{ns},False,,", f"b,{{ns}},False,{beside}")
    file = table(f"section id,timestamp [ns],gaze detected,{x},{y}", *rows)
    found = evalbench.gaze_fixations(file, **HD)
    assert found[["trial", "x", "y"]].to_numpy().tolist() == [[1, 480, 108], [2, -96, 540]]


@pytest.mark.parametrize("resave", [str, lambda text: text.replace("\t", ";").replace(".5", ",5")])
def test_smi_takes_geometry_from_its_header_and_stimuli_from_its_messages(resave):
    text = smi(
        "cell 7.png",
        (1, 100.5, 200, 110.5, 200),
        "UE-keypress A, 1.25",
        (1, 0.0, 0.0, 700, 300),
        "b.JPG",
        (2, 400, 400, 400, 400),
        (3, 900, 400, 900, 400),
    )
    file = write("a.txt", resave(text))
    expected = [("cell 7.png", 105.5, 200), ("cell 7.png", 700, 300), ("b.JPG", 400, 400)]
    assert looks(file) == [*expected, ("", 900, 400)]
    track = read_track(file, Answers())
    assert (track.screen, track.mm_per_pixel, track.distances[0]) == ((1680, 1050), 0.25, 700)
    assert looks(write("b.txt", resave(text.replace('"', "") * 2))) == looks(file) * 2


def test_begaze_leaves_out_rows_that_are_no_gaze():
    header = "RecordingTime [ms],Stimulus,Category Group,Point of Regard Right X [px]"
    rows = [f"{4 * n},a.png,Eye,500,400" for n in range(80)]
    lines = [header + ",Point of Regard Right Y [px]", "0,a.png,Information,-,-", *rows]
    assert len(read_track(write("a.txt", "\n".join(lines)), Answers()).times) == 80


def test_bids_takes_stimuli_from_its_events_and_the_screen_from_their_sidecar():
    events = "0\t0.6\tpics/a.png\n0.1\t0\tn/a\n0.6\tn/a\tb.png\n"
    file = bids("9 9", "100 200", "n/a n/a", "300 400", events=events)
    assert looks(file) == [("pics/a.png", 100, 200), ("b.png", 300, 400)]
    track = read_track(file, Answers())
    assert (track.screen, track.mm_per_pixel, track.distances[0]) == ((1000, 800), 0.5, 600)


@pytest.mark.parametrize(
    ("unit", "origin", "point", "answers"),
    [
        ("pixel", ["bottom", "left"], "600 500", {}),
        ("pixels", ["top", "right"], "400 300", {}),
        ("normalized", ["top", "left"], "0.6 0.375", {}),
        ("cm", ["top", "left"], "30 15", {}),
        ("deg", ["center", "center"], "4.7636 4.7636", {"origin": "centre-up"}),
    ],
)
def test_bids_units_and_origins(unit, origin, point, answers):
    file = bids(point, about={"x_coordinate": {"Units": unit}}, screen={"ScreenOrigin": origin})
    assert looks(file, **answers) == [("", 600, 300)]


def test_bids_without_time_stamps_counts_by_its_rate():
    file = bids("100 200", about={"Columns": ["other", "x_coordinate", "y_coordinate"]})
    assert read_track(file, Answers()).rate == pytest.approx(200)


@pytest.mark.parametrize(
    ("spoilt", "words"),
    [
        ({"screen": {"ScreenOrigin": ["center", "center"]}}, "--origin"),
        ({"screen": {"ScreenDistance": 60}}, "--distance-mm"),
        ({"about": {"x_coordinate": {"Units": "a.u."}}}, "--units"),
        ({"about": {"Columns": ["cardiac", "respiratory", "trigger"]}}, "no column x_coordinate"),
        ({"about": {"Columns": None}}, "sidecar"),
        ({"events": "500\t1\ta.png"}, "StartTime"),
    ],
)
def test_bids_refuses_what_it_cannot_know(spoilt, words):
    with pytest.raises(UserError, match=words):
        looks(bids("100 200", **spoilt))


def test_bids_eyes_join_and_a_cut_file_is_refused():
    right, left = bids("110 200"), bids("100 200", eye=2)
    (track,) = read_tracks([right, left], Answers())
    assert [eye[0, 0] for eye in track.eyes] == [100, 110]
    left.write_bytes(left.read_bytes()[:-20])
    with pytest.raises(UserError, match="gzip"):
        looks(left)


def asc(*parts):
    """A part is a line, where {t} is the time; or an x that one eye holds for 0.3 s."""
    lines, time = ["MSG\t1 DISPLAY_COORDS 0 0 1024 768"], 1000
    for part in parts:
        if isinstance(part, str):
            lines.append(part.format(t=time))
        else:
            lines += [f"{time + 2 * n}\t{part}\t200.0\t900.0\t..." for n in range(150)]
            time += 300
    return write("a.asc", "\n".join(lines) + "\n")


START, END = "START\t{t} \tLEFT\tSAMPLES", "END\t{t} \tSAMPLES\tRES\t30.0\t30.0"
A, B = (f"MSG\t{{t}} !V IMGLOAD FILL ..\\my pics\\{name}" for name in ("cell 7.png", "b.png"))
ONE, TWO = "MSG\t{t} TRIALID 1", "MSG\t{t} TRIALID 2"
SESSIONS = {
    "before the onset": (ONE, START, 50, A, 100, END, TWO, START, 60, B, 400, END),
    "an offset": (ONE, START, 50, 100, A.replace("!V", "300 !V"), B, 400, END),
    "after a clear": (ONE, A, START, 100, "MSG\t{t} !V CLEAR 0 0 0", 700, B, 400, END),
    "named afterwards": (ONE, START, 100, END, A, TWO, START, 400, END, B),
    "one recording": (START, ONE, A, 100, "MSG\t{t} TRIAL_RESULT 0", 700, TWO, B, 400, END),
    "announced after START": (START, A, ONE, 100, END, START, B, TWO, 400, END),
    "no TRIALID": (A, START, 100, END, B, START, 400, END),
    "no TRIALID, named afterwards": (START, 100, END, A, START, 400, END, B),
    "a drift check first": (ONE, START, 700, END, START, A, 100, END, TWO, B, START, 400),
    "numbers between blocks": (A, START, 100, END, "3194.5 160.89", "Start again", B, START, 400),
    "a variable": (START, 100, END, "MSG\t{t} !V TRIAL_VAR pic cell 7.png", B, START, 400, END),
    "two eyes tracked": (A, "START\t{t} \tLEFT\tRIGHT", 100, END, B, START, 400, END),
}


@pytest.mark.parametrize("kind", SESSIONS)
def test_eyelink_counts_samples_only_while_their_picture_is_shown(kind):
    found = looks(asc(*SESSIONS[kind]))
    assert found == [("cell 7.png", 100, 200), ("b.png", 400, 200)]


def test_eyelinks_velocities_are_not_another_eye():
    rows = [f"{1000 + n // 2}\t300\t200\t900\t1.5\t2.5\t30\t30\t..." for n in range(400)]
    file = asc("START\t{t} LEFT RIGHT", "SAMPLES\tGAZE\tRIGHT\tVEL\tRES", *rows, END)
    track = read_track(file, Answers())
    assert looks(file) == [("", 300, 200)]
    assert track.screen == (1024, 768) and track.rate == pytest.approx(2000)


def test_eyelink_markers_and_coordinates_from_the_centre():
    file = asc("MSG\t2 GAZE_COORDS -512.0 384.0 512.0 -384.0", START, -100, 1e8, -32768, END)
    assert looks(file) == [("", 412, 184)]


def test_eyelink_finds_markers_before_it_moves_the_origin():
    gap = [f"{1300 + 2 * n}\t-999.0\t-999.0\t0.0\t..." for n in range(150)]
    file = asc("MSG\t2 GAZE_COORDS -512.0 384.0 512.0 -384.0", START, -100, *gap, END)
    assert looks(file) == [("", 412, 184)]


LOAD, VARIABLE = "MSG\t{t} !V IMGLOAD ", "MSG\t{t} !V TRIAL_VAR "
POLYP, LOGO = LOAD + "FILL polyp3.jpg", LOAD + "TOP_LEFT logo.png 10 10 40 40"
SHOWN, NOISE = VARIABLE + "image polyp3.jpg", VARIABLE + "mask noise.png"


def imported(kvasir, parts, **options):
    evalbench.gaze_import(asc(*parts), task="kvasir-gaze", data=kvasir, out="rec", **options)
    ((image, _), (viewing,)), *others = read_recordings(Path("rec")).items()
    assert not others
    return image, len(viewing.rows), viewing.rows[0, 1]


@pytest.mark.parametrize(
    "parts",
    [
        (START, POLYP, LOGO, 128, END),
        (START, LOGO, POLYP, 128, END),
        (ONE, START, 128, END, POLYP, LOGO),
        (START, LOAD + "CENTER polyp3.jpg", LOGO, 128, END),
        (LOAD + "CENTER polyp3.jpg 5 5 80 60", LOAD + "CENTER dot.png 5 5 9 9", START, 128, END),
        (START, LOAD + "FILL polyp1.jpg", POLYP, 128, END),
        (START, 128, END, SHOWN, NOISE),
        (START, 128, END, NOISE, SHOWN),
        ("MSG\t{t} TRIALID polyp3.jpg", START, 128, END, NOISE),
    ],
)
def test_eyelink_imports_the_picture_that_the_task_has(kvasir, parts):
    assert imported(kvasir, parts, placement="stretch") == ("polyp3", 150, 9.5)


def test_eyelink_asks_which_of_two_pictures_is_meant(kvasir):
    with pytest.raises(UserError, match="at once"):
        imported(kvasir, (START, POLYP, LOGO, 128, END), image="polyp1")
    parts = (START, 128, END, SHOWN, VARIABLE + "next polyp1.jpg")
    with pytest.raises(UserError, match=r"--trials.*polyp3.jpg or polyp1.jpg"):
        imported(kvasir, parts, placement="stretch")
    trials = write("t.csv", "stimulus,image\npolyp3.jpg or polyp1.jpg,polyp3")
    assert imported(kvasir, parts, placement="stretch", trials=str(trials)) == ("polyp3", 150, 9.5)


def test_eyelink_pictures_side_by_side_share_their_samples():
    load = "MSG\t{t} !V IMGLOAD "
    file = asc(
        START, load + "CENTER a 1.png 200 300 80 60", load + "TOP_LEFT b.png 600 0", 100, END
    )
    assert [(one.stimulus, one.placement) for one in read_track(file, Answers()).trials] == [
        ("a 1.png", Placement(200, 300, (80, 60), centred=True)),
        ("b.png", Placement(600, 0)),
    ]


@pytest.mark.parametrize(
    ("place", "x"),
    [
        ("CENTER {} 500 189", 470.5),
        ("CENTER {} 500 178 160 120", 441),
        ("TOP_LEFT {} 300 159 0 0", 310.5),
        ("TOP_LEFT {} 300 118 160 120", 321),
        ("FILL {}", 1024 * 10.5 / 80),
    ],
)
def test_eyelink_places_the_image_where_imgload_says(kvasir, place, x):
    file = asc(START, 900, "MSG\t{t} !V IMGLOAD " + place.format("polyp3.jpg"), x, END)
    evalbench.gaze_import(file, task="kvasir-gaze", data=kvasir, out="rec")
    rows = np.loadtxt(next(Path("rec").glob("*.csv")), delimiter=",", skiprows=1, usecols=(9, 10))
    y = 200 * 60 / 768 - 0.5 if "FILL" in place else 40.5
    assert len(rows) == 150 and rows == pytest.approx(np.tile([10, y], (150, 1)), abs=0.01)
