"""Measure the manual's figures that no ranked record holds: python docs/studies.py

It needs the `inp`, `voc`, `cellpose` and `kvasir-gaze` data, resumes if stopped, and writes
`studies.json`, which `refresh.py` reads.
"""

import json
from pathlib import Path

import evalbench
from evalbench.inference.trained import load_run
from evalbench.progress import SILENT
from evalbench.runs.plan import make_plan
from evalbench.runs.spec import RunSpec

RUNS = "runs/studies"
EYES = {"inp-4": 0, "inp-single-4": 1}  # each task's seed
OBJECTS = {"kvasir-gaze": 0, "pascal-mini": 0, "cellpose": 0}
SEARCHES = (
    ("mean_teacher", "weight", (10.0, 30.0, 100.0), EYES),
    ("cps", "weight", (0.1, 0.5, 1.5), EYES),
    ("fixmatch", "confidence", (0.95, 0.8, 0.6), EYES),
    ("unimatch", "confidence", (0.95, 0.8, 0.6), EYES),
    ("grabcut", "brush", (0.0, 0.03, 0.06, 0.1), OBJECTS),
)
SIMULATED = {"task.gaze": "simulated", "points": "fixations"}
SEEDS = 3


def search(method: str, setting: str, values: tuple[float, ...], tasks: dict[str, int]) -> dict:
    """Each value's validation scores, task by task."""
    common = {"split": "val", "runs": RUNS, "progress": True}
    scores: dict[float, list[float]] = {value: [] for value in values}
    for task, seed in tasks.items():
        evalbench.sweep(task, method, seeds=f"{seed},", settings={setting: values}, **common)
        for value in values:
            run = evalbench.run(task, method, seed=seed, settings={setting: value}, **common)
            scores[value].append(run.score)
            if not run.record.changed_settings:
                default = value
    return {"setting": setting, "default": default, "scores": list(scores.items())}


def transfer() -> dict[str, list[float]]:
    """EyeGuide trained on simulated fixations, by the gaze that it is tested on."""
    common = {"runs": RUNS, "progress": True}
    grid = {key: [value] for key, value in SIMULATED.items()}
    evalbench.sweep("kvasir-gaze", "eyeguide", seeds=SEEDS, settings=grid, **common)
    runs = [
        evalbench.run("kvasir-gaze", "eyeguide", seed=seed, settings=SIMULATED, **common)
        for seed in range(SEEDS)
    ]
    return {
        "simulated": [run.score for run in runs],
        "recorded": [_on_recorded_gaze(run.folder) for run in runs],
    }


def _on_recorded_gaze(folder: Path) -> float:
    spec = RunSpec("kvasir-gaze", "eyeguide")
    trained = load_run(folder, spec.device, spec.engine)
    method, problem = trained.method, make_plan(spec, SILENT).problem
    needs = method.needs_for(method.config)
    return round(problem.scorer(needs, trained.predict, method.threshold).score(), 4)


if __name__ == "__main__":
    found = {"transfer": transfer(), "searches": {one[0]: search(*one) for one in SEARCHES}}
    text = json.dumps(found, indent=1) + "\n"
    Path(__file__).with_name("studies.json").write_text(text, encoding="utf-8", newline="\n")
