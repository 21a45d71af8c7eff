"""Muon (Jordan et al. 2024) for convolutions, with AdamW for the rest.

torch's own Muon takes only matrices, and only on their own.
"""

from typing import Any

import torch
from torch import Tensor

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 4
MOMENTUM = 0.9


class Muon(torch.optim.AdamW):
    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype) -> None:
        """Groups with a true "muon" get steps of about the size that AdamW's rate would give."""
        super().__init__([group for group in groups if group["params"]], fused=True)
        self._dtype = dtype

    def step(self, closure: Any = None) -> Any:
        self._step_filters()
        super().step()

    @torch.no_grad()
    def _step_filters(self) -> None:
        for group in filter(lambda group: group.get("muon"), self.param_groups):
            if weights := [weight for weight in group["params"] if weight.grad is not None]:
                self._step_group(weights, group["lr"], group["weight_decay"])

    def _step_group(self, weights: list[Any], rate: float | Tensor, decay: float) -> None:
        for weight in (weight for weight in weights if not self.state[weight]):
            self.state[weight].update(step=torch.zeros(()), velocity=torch.zeros_like(weight))
        gradients = [weight.grad for weight in weights]
        velocities = [self.state[weight]["velocity"] for weight in weights]
        torch._foreach_lerp_(velocities, gradients, 1 - MOMENTUM)
        directions = torch._foreach_lerp(gradients, velocities, MOMENTUM)
        matrices = [one.permute(0, 2, 3, 1).flatten(1) for one in directions]
        torch._foreach_mul_(weights, 1 - rate * decay)
        together = not weights[0].is_cpu
        for weight, matrix in zip(
            weights, all_orthogonalised(matrices, self._dtype, together), strict=True
        ):
            update = matrix.unflatten(1, (*weight.shape[2:], -1)).permute(0, 3, 1, 2)
            size = 0.2 * max(matrix.shape) ** 0.5
            if isinstance(rate, Tensor):
                weight.addcmul_(update, rate, value=-size)
            else:
                weight.add_(update, alpha=-rate * size)
            weight.grad = None  # so that AdamW passes over it


def all_orthogonalised(matrices: list[Tensor], dtype: torch.dtype, together: bool) -> list[Tensor]:
    """A GPU's time goes on starting kernels, so it takes all `together`, padded to one shape.

    Rows and columns of zeros stay zeros, and change nothing else.
    """
    wide = [one.T if len(one) > one.shape[1] else one for one in matrices]
    if together:
        rows, columns = map(max, zip(*(one.shape for one in wide), strict=True))
        padded = wide[0].new_zeros(len(wide), rows, columns, dtype=dtype)
        for place, one in zip(padded, wide, strict=True):
            place[: len(one), : one.shape[1]] = one
        pairs = zip(orthogonalised(padded), wide, strict=True)
        results = [result[: len(one), : one.shape[1]] for result, one in pairs]
    else:
        results = [orthogonalised(one.to(dtype)[None])[0] for one in wide]
    pairs = zip(results, matrices, strict=True)
    return [result if result.shape == one.shape else result.T for result, one in pairs]


def orthogonalised(x: Tensor) -> Tensor:
    """For (N, rows, columns): the same singular vectors, with singular values pushed towards 1."""
    x = x / torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True).clamp(min=1e-12)
    a, b, c = NEWTON_SCHULZ
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def is_hidden_filter(parameter: Tensor) -> bool:
    return parameter.ndim == 4 and min(parameter.shape[:2]) >= 16
