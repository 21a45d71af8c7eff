"""A trained run as ONNX, with what the graph cannot hold written beside it."""

import importlib.util
import json
import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from evalbench.errors import UserError
from evalbench.inference.trained import Trained, load_run
from evalbench.networks.failures import explained
from evalbench.owned import require_unchanged, staged
from evalbench.tasks.track import find_track
from evalbench.training.step_time import median_seconds

FORMAT = 1


@dataclass(frozen=True)
class Exported:
    files: list[str]
    agreement: float  # percent of pixels on which ONNX Runtime and `predict` give the same mask
    checked_on: str
    milliseconds: float  # for one frame, on this CPU


def export_onnx(run: Path, file: Path, method_file: str | None, force: bool) -> Exported:
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise UserError('Export needs ONNX. In the checkout, run: pip install ".[onnx]"')
    if file.suffix.lower() != ".onnx":
        raise UserError(f"{file} must end in .onnx.")
    require_unchanged(file.parent, [file.name], force)
    exact, usual = (load_run(run, "cpu", engine, method_file) for engine in ("float32", "tuned"))
    with staged(file.parent, force) as staging:
        return find_track(exact.record.track).export(exact, usual, file, staging)


def onnx_graph(module: nn.Module, example: Tensor, name: str, outputs: list[str]) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    refusal = explained("ONNX cannot express this model", "It still works with evalbench predict.")
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), refusal:
        program = torch.onnx.export(
            module.eval(),
            (example,),
            input_names=[name],
            output_names=outputs,
            dynamic_shapes=({0: "batch"},),
            dynamo=True,
            verbose=False,
        )
    assert program
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    return bytes(model.SerializeToString())


def describe_export(model: Trained, metadata: dict[str, Any], file: Path) -> str:
    reading = model.card.reading
    head = {"evalbench_export": FORMAT, "model": file.name, "method": model.record.method}
    depth = {"black": reading.black, "white": reading.white, "tiff_planes": reading.planes}
    return json.dumps(head | metadata | depth, indent=1) + "\n"


def milliseconds_of(call: Callable[[], object]) -> float:
    call()
    return 1000 * median_seconds(call, seconds=0.2)
