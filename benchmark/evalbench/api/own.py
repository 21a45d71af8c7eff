"""The jobs on a user's own methods, data and models, for both the API and the command line."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalbench import schema
from evalbench.api import PathLike
from evalbench.data.files import Files
from evalbench.errors import UserError
from evalbench.files import write_atomically
from evalbench.progress import Progress

if TYPE_CHECKING:
    from evalbench.models.export import Exported
    from evalbench.models.predict import Predicted


def new_method(file: PathLike, like: str = "ssl_ss") -> None:
    """Write a short working method that starts as `like`."""
    path = _unused(file)

    from evalbench.checks.template import method_source

    write_atomically(path, method_source(path, like))


def new_task(
    file: PathLike,
    images: PathLike,
    masks: PathLike | None = None,
    instances: PathLike | None = None,
    classes: tuple[str, ...] = (),
    gaze: PathLike | None = None,
    progress: bool = False,
    **reading: Any,
) -> list[str]:
    """Write a task file for your folders, and return what was worked out about them.

    `reading` takes any key of a task's `[files]` table, such as `unlabelled` or `person`.
    """
    path = _unused(file)
    if (masks is None) == (instances is None) or path.suffix.lower() != ".toml":
        raise UserError("Give a FILE that ends in .toml, and either --masks or --instances.")
    if (gaze and masks) or (instances and (reading.get("unlabelled") or classes)):
        raise UserError("--gaze goes with --instances; --unlabelled and --classes go with --masks.")
    reading["unlabelled"] = [str(place) for place in reading.get("unlabelled", ())]
    files = schema.load(
        Files, reading | {"images": str(images), "masks": str(masks or instances)}, "new task"
    )

    from evalbench.tasks.own_data import draft_task

    track = "few-label" if masks else "prompt"
    draft = draft_task(
        path, track, files, tuple(classes), str(gaze) if gaze else None, Progress(progress)
    )
    write_atomically(path, draft.text)
    return draft.findings


def check(
    target: PathLike,
    data: PathLike | None = None,
    sheet: PathLike | None = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Try a method, or a task and its data. The result's `problems` is empty if all is well."""
    from evalbench.runs.methods import named_methods

    name = str(target)
    if name.lower().endswith(".py") or name.lower() in named_methods():
        from evalbench.checks.method import check_method

        findings = check_method(name)
        problems = [f"{one.check}: {one.problem}" for one in findings if one.problem]
        return {
            "method": Path(name).stem,
            "passed": [f.check for f in findings if not f.problem],
            "problems": problems,
        }

    from evalbench.checks.task import check_task

    return asdict(
        check_task(
            name, str(data) if data else None, Path(sheet) if sheet else None, Progress(progress)
        )
    )


def predict(
    run: PathLike,
    source: PathLike,
    out: PathLike,
    prompts: PathLike | None = None,
    overlays: bool = True,
    device: str = "auto",
    engine: str = "tuned",
    method: PathLike | None = None,
    progress: bool = False,
) -> "Predicted":
    """Write masks and overlays for an image, a folder or a video."""
    if not Path(source).exists():
        raise UserError(f"{source} does not exist.")
    if Path(source).is_file() and Path(source).suffix.lower() in (".png", ".jpg", ".jpeg", ".bmp"):
        from evalbench.data.images import opened

        with opened(Path(source)):  # refuses a huge or foreign file before torch is loaded
            pass

    from evalbench.models.predict import predict_files
    from evalbench.models.trained import load_run
    from evalbench.training.memory import if_memory_runs_out

    table = Path(prompts) if prompts else None
    with if_memory_runs_out(f"{run} ran out of memory. Close other programs, or try --device cpu."):
        model = load_run(Path(run), device, engine, str(method) if method else None)
        return predict_files(model, Path(source), Path(out), table, overlays, Progress(progress))


def export(run: PathLike, onnx: PathLike, method: PathLike | None = None) -> "Exported":
    """Write the run's model as ONNX, and measure how well it agrees with `predict`."""
    from evalbench.models.export import export_onnx

    return export_onnx(Path(run), Path(onnx), str(method) if method else None)


def score(
    truth: PathLike, pred: PathLike, instances: bool = False, **reading: Any
) -> dict[str, Any]:
    """Rate a folder of mask files against the truth. `reading`: values, void, threshold."""
    files = schema.load(Files, reading | {"images": "", "masks": str(truth)}, "score")

    from evalbench.scoring.mask_files import score_files

    return score_files(files, Path(pred), instances)


def get_data(
    name: str, url: str | None = None, replace: bool = False, progress: bool = False
) -> Path:
    """Download an open data set, check it, and return its folder."""
    from evalbench.data import install
    from evalbench.data.catalogue import find_source

    return install.download(find_source(name), url, replace, Progress(progress)).folder


def add_data(
    *paths: PathLike, name: str | None = None, replace: bool = False, progress: bool = False
) -> Path:
    """Install a known data set from archives or folders, check it, and return its folder."""
    from evalbench.data import install
    from evalbench.data.catalogue import find_source

    source = find_source(name) if name else None
    return install.add(source, [Path(path) for path in paths], replace, Progress(progress)).folder


def _unused(file: PathLike) -> Path:
    if Path(file).exists():
        raise UserError(f"{file} exists already. Choose another name, or remove it.")
    return Path(file)
