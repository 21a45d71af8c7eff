"""Writing SMI and BIDS files as their makers do."""

import gzip
import json
from pathlib import Path

from helpers import write

SMI_HEADER = (
    '## [iView]\n## Sample Rate:\t250\n## Subject:\t"Jane\n## Calibration Area:\t1680\t1050\n'
    "## Stimulus Dimension [mm]:\t420\t297\n## Head Distance [mm]:\t700\n## \n"
    "Time\tType\tTrial\tL POR X [px]\tL POR Y [px]\tR POR X [px]\tR POR Y [px]\n"
)


def smi(*parts):
    """A part is a message, or a trial's number and the gaze of its next 0.3 s."""
    lines, time = [], 5_000_000_000
    for part in parts:
        if isinstance(part, str):
            lines.append(f"{time}\tMSG\t1\t# Message: {part}\n")
            continue
        for _ in range(75):
            lines.append("\t".join([str(time := time + 4000), "SMP", *map(str, part)]) + "\n")
    return SMI_HEADER + "".join(lines)


def bids(*points, eye=1, about=(), screen=(), events=None):
    """Each of `points` is held for 0.3 s. The sidecars lie at two levels, as inheritance allows."""
    run = "set/sub-01/beh/sub-01_task-view"
    shared = {
        "Columns": ["timestamp", "x_coordinate", "y_coordinate"],
        "SamplingFrequency": 200,
        "SampleCoordinateSystem": "gaze-on-screen",
        "timestamp": {"Units": "ms"},
        "x_coordinate": {"Units": "pixel"},
        "StartTime": 99,
    }
    own = {"StartTime": -0.3, "RecordedEye": ["right", "left"][eye - 1]} | dict(about)
    shown = {"ScreenResolution": [1000, 800], "ScreenSize": [0.5, 0.4], "ScreenDistance": 0.6}
    shown |= {"ScreenOrigin": ["top", "left"]} | dict(screen)
    write("set/task-view_physio.json", json.dumps(shared))
    write("set/task-other_physio.json", "{")
    write("set/task-view_events.json", json.dumps({"StimulusPresentation": shown}))
    write(f"{run}_recording-eye{eye}_physio.json", json.dumps(own))
    if events:
        write(f"{run}_events.tsv", "Study 3\tMay\nonset\tduration\tstim_file\n" + events)
    rows = [f"{7000 + 5 * n}\t{points[n // 60]}\n" for n in range(60 * len(points))]
    file = Path(f"{run}_recording-eye{eye}_physio.tsv.gz")
    file.write_bytes(gzip.compress("".join(rows).replace(" ", "\t").encode()))
    return file
