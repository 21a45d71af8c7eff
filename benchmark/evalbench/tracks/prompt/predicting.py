"""Object masks for images and a table of prompts."""

from collections import defaultdict
from contextlib import closing
from itertools import starmap
from pathlib import Path

import numpy as np

from evalbench.arrays import Array
from evalbench.errors import UserError, some
from evalbench.formats.images import pixel_count, read_upright
from evalbench.formats.volumes import is_volume
from evalbench.inference.outputs import Outputs
from evalbench.inference.predict import Prediction, frames_per_stage
from evalbench.inference.trained import Trained
from evalbench.progress import Progress
from evalbench.prompts.from_recordings import prompt_from
from evalbench.prompts.prompt import Prompt, PromptedImage
from evalbench.prompts.recording import read_recordings
from evalbench.threads import in_threads

MAX_INSTANCE_ID = 65535


def prediction(
    model: Trained, inputs: dict[str, Path], file: Path | None, progress: Progress
) -> Prediction:
    if file is None:
        raise UserError(
            f"{model.record.method} needs a prompt for each object. Give --prompts FILE: "
            "a CSV with the columns image, instance, x and y, or a recording."
        )
    prompts = _read_prompts(model, inputs, file, progress)
    used = {name: inputs[name] for name in prompts}
    if volumes := list(filter(is_volume, used.values())):
        raise UserError(f"{volumes[0]} is a volume, and {model.record.method} takes images only.")
    return Prediction(
        used, lambda outputs: _predict_objects(model, used, prompts, outputs, progress)
    )


def _read_prompts(
    model: Trained, inputs: dict[str, Path], file: Path, progress: Progress
) -> dict[str, dict[int, Prompt]]:
    """By input and instance."""
    needs, meant = model.method.needs_for(model.method.config), defaultdict(set)
    for name, path in inputs.items():
        suffix = model.card.image_suffix
        for key in (
            name.removesuffix(suffix),
            path.stem.removesuffix(suffix),
            path.stem,
            path.name,
        ):
            meant[key.casefold()].add(name)
    meant.update({name.casefold(): {name} for name in inputs})
    prompts: dict[str, dict[int, Prompt]] = {}
    for (stated, instance), recordings in read_recordings(file).items():
        if len(names := sorted(meant[stated.casefold()])) > 1:
            raise UserError(f"{file}: {stated} could be {some(names)}. Write one of those.")
        if names and not 0 < instance <= MAX_INSTANCE_ID:
            raise UserError(f"{file}: instance {instance} must be 1 to {MAX_INSTANCE_ID:,}.")
        if names:
            prompts.setdefault(names[0], {})[instance] = prompt_from(recordings, needs)
    if not prompts:
        raise UserError(
            f"{file} has no prompt for {some(inputs)}. Its image column must name them."
        )
    if len(prompts) < len(inputs):
        progress.say(f"No prompt for {some(sorted(inputs.keys() - prompts.keys()))}: left out.")
    if strays := [stated for stated, names in meant.items() if not names]:
        progress.say(f"No image for the prompts of {some(strays)}: left out.")
    return prompts


def _predict_objects(
    model: Trained,
    inputs: dict[str, Path],
    prompts: dict[str, dict[int, Prompt]],
    outputs: Outputs,
    progress: Progress,
) -> int:
    """One map of instance ids an image. Where objects overlap, the likelier one wins."""

    def read(name: str) -> tuple[str, Array]:
        return name, read_upright(inputs[name], model.card.reading)[0]

    def predicted(name: str, image: Array) -> tuple[str, Array, Array]:
        best = np.full(image.shape[:2], model.method.threshold, np.float32)
        labels = np.zeros(image.shape[:2], np.uint16)
        for instance, prompt in prompts[name].items():
            (values,) = model.predict([PromptedImage(image, name, prompt)])
            labels[values > best] = instance
            np.maximum(best, values, out=best)
        return name, image, labels

    room = frames_per_stage(map(pixel_count, inputs.values()))
    with (
        progress.bar("Predicting", len(prompts)) as advance,
        closing(in_threads(read, prompts, room)) as images,
        closing(
            in_threads(lambda one: outputs.add_image(*one), starmap(predicted, images), room)
        ) as written,
    ):
        for _ in written:
            advance()
    return len(prompts)
