"""Convolutions that do the next operation in the same pass over memory, for prediction on a CPU.

These are the oneDNN operators that `torch.compile` emits. They have no gradient.
"""

import torch
from torch import Tensor, nn


def can_fuse(module: nn.Module, x: Tensor) -> bool:
    """bfloat16 is on only where oneDNN has it natively; exports are traced in float32."""
    predicting = not (module.training or torch.is_grad_enabled())
    return predicting and x.is_cpu and x.dtype == torch.bfloat16


def conv_and_activate(conv: nn.Conv2d, x: Tensor, slope: float) -> Tensor:
    """`leaky_relu(conv(x), slope)`, in the type of `x`."""
    assert conv.bias is not None
    weight, bias = conv.weight.to(x.dtype), conv.bias.to(x.dtype)
    result: Tensor = torch.ops.mkldnn._convolution_pointwise(
        x, weight, bias, conv.padding, conv.stride, conv.dilation, 1, "leaky_relu", [slope], ""
    )
    return result


def add_conv_(total: Tensor, x: Tensor, weight: Tensor) -> None:
    """`total += conv2d(x, weight)`."""
    geometry = ((0, 0), (1, 1), (1, 1), 1)
    torch.ops.mkldnn._convolution_pointwise_.binary(
        total, x, weight.to(x.dtype), None, *geometry, "add", None, None, [], None
    )
