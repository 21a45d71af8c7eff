"""`evalbench new` and `evalbench check`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from evalbench.api import own
from evalbench.cli import options
from evalbench.cli.output import print_json

app = typer.Typer(help="Start a method or a task of your own.", no_args_is_help=True)
SHOWN_PROBLEMS = 50


@app.command()
def method(
    file: Annotated[Path, Argument(help="The .py file to write.")],
    like: Annotated[str, Option(help="The method to start from.")] = "ssl_ss",
    force: options.Force = False,
) -> None:
    """Write a short working method."""
    own.new_method(file, like, force)
    print(f"Wrote {file}. Edit it, then: evalbench check {file}")


@app.command()
def task(
    file: Annotated[Path, Argument(help="The .toml file to write.")],
    images: Annotated[Path, Option(metavar="DIR")],
    masks: Annotated[
        Path | None, Option(metavar="PATH", help="Masks, label volumes, or COCO, LabelMe, YOLO.")
    ] = None,
    instances: Annotated[Path | None, Option(metavar="PATH", help="Likewise, of objects.")] = None,
    unlabelled: Annotated[
        list[Path] | None, Option(metavar="PATH", help="A folder or a video.")
    ] = None,
    gaze: Annotated[Path | None, Option(metavar="PATH", help="Recordings; else simulated.")] = None,
    classes: Annotated[str, Option(metavar="A,B,C", help="Names, background first.")] = "",
    train: Annotated[
        list[Path] | None, Option(metavar="LIST|DIR", help="An official split; else the rest.")
    ] = None,
    val: Annotated[list[Path] | None, Option(metavar="LIST|DIR", help="For --split val.")] = None,
    test: Annotated[list[Path] | None, Option(metavar="LIST|DIR", help="The test set.")] = None,
    val_masks: Annotated[Path | None, Option(metavar="PATH", help="If not in --masks.")] = None,
    test_masks: Annotated[Path | None, Option(metavar="PATH", help="Likewise.")] = None,
    labels: Annotated[
        int | None, Option(metavar="N", help="How many masks, or cases, a run gets; else all.")
    ] = None,
    domain: Annotated[
        str | None, Option(metavar="eye|photo|medical", help="Picked if left out.")
    ] = None,
    metric: Annotated[str, Option(metavar="A,B", help="The first one ranks; else iou.")] = "",
    split_by: Annotated[
        str | None, Option(metavar="image|time", help="With no people; guessed if left out.")
    ] = None,
    person: Annotated[
        str | None, Option(metavar="folder|REGEX", help="Who is in an image; guessed if left out.")
    ] = None,
    unlabelled_person: Annotated[
        str | None, Option(help="Who is in unlabelled files whose names do not say.")
    ] = None,
    people: Annotated[str, Option(metavar="A,B", help="People who have no labels.")] = "",
    image_suffix: Annotated[str | None, Option(help="Such as _img; guessed if left out.")] = None,
    mask_suffix: Annotated[str | None, Option(help="Such as _mask; guessed if left out.")] = None,
    values: options.Values = "",
    void: options.Void = None,
    threshold: options.Threshold = None,
    objects: options.Objects = None,
    empty: Annotated[
        str | None,
        Option(metavar="unlabelled|background", help="What an image listed with no outline is."),
    ] = None,
    crowds: Annotated[
        str | None, Option(metavar="void|objects", help="What COCO's iscrowd masks are.")
    ] = None,
    boxes: Annotated[
        str | None, Option(metavar="void|skip", help="For annotations with a box but no outline.")
    ] = None,
    black: Annotated[float | None, Option(help="In deep images, the value that becomes 0.")] = None,
    white: Annotated[float | None, Option(help="Likewise 255; worked out if left out.")] = None,
    planes: Annotated[str, Option(metavar="I[,J,K]", help="Of a TIFF or a 4-D NIfTI.")] = "",
    masks_drawn: Annotated[
        str | None, Option(metavar="upright|'as stored'", help="On photos with EXIF rotation.")
    ] = None,
    video_step: Annotated[int | None, Option(help="Keep every so many frames.")] = None,
    force: options.Force = False,
) -> None:
    """Look over your folders and write a task file for them."""
    reading = {
        "unlabelled": unlabelled,
        "train": train,
        "val": val,
        "test": test,
        "val_masks": val_masks,
        "test_masks": test_masks,
        "split_by": split_by,
        "person": person,
        "unlabelled_person": unlabelled_person,
        "people": options.listed(people),
        "empty": empty,
        "crowds": crowds,
        "boxes": boxes,
        "black": black,
        "white": white,
        "image_suffix": image_suffix,
        "mask_suffix": mask_suffix,
        "values": options.listed(values),
        "void": void,
        "threshold": threshold,
        "objects": objects,
        "planes": [int(text) if text.isdecimal() else text for text in options.listed(planes)],
        "masks_drawn": masks_drawn,
        "video_step": video_step,
    }
    stated: dict[str, Any] = {key: value for key, value in reading.items() if value is not None}
    stated |= {"domain": domain, "metrics": options.listed(metric), "labels": labels}
    names = options.listed(classes)
    print(
        *own.new_task(file, images, masks, instances, names, gaze, True, force, **stated), sep="\n"
    )
    print(f"Wrote {file}. If the above is right, go on with: evalbench check {file}")


def check(
    target: Annotated[str, Argument(metavar="FILE", help="A method or a task, by file or name.")],
    data: options.Data = None,
    sheet: Annotated[Path | None, Option(metavar="FILE.png", help="The contact sheet.")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Try a method in seconds, or find every problem of a task's data."""
    with redirect_stdout(sys.stderr):
        report = own.check(target, data, sheet, progress=True, force=force)
    problems = report["problems"]
    if as_json:
        print_json(report)
    elif "method" in report:
        print(f"{report['method']} passed: {', '.join(report['passed']) or 'nothing'}.")
        print(*(f"{note}\n" for note in report["notes"]), sep="", end="")
    else:
        objects = "" if report["instances"] is None else f", {report['instances']:,} objects"
        print(
            f"{report['task']}: {report['images']:,} images, "
            f"{report['labelled']:,} with a mask{objects}."
        )
        print(*(f"Note: {note}.\n" for note in report["notes"]), sep="", end="")
        print(f"Look at {report['sheet']}" if report["sheet"] else "No contact sheet yet.")
    for problem in problems[:SHOWN_PROBLEMS]:
        print(f"Problem: {problem}", file=sys.stderr)
    if len(problems) > SHOWN_PROBLEMS:
        print(f"There are {len(problems):,} in all; --json lists them.", file=sys.stderr)
    if problems:
        raise typer.Exit(2)
