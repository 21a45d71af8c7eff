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
            for weight in (p for p in group["params"] if p.grad is not None):
                state = self.state[weight]
                if not state:
                    state.update(step=torch.zeros(()), velocity=torch.zeros_like(weight))
                velocity = state["velocity"].lerp_(weight.grad, 1 - MOMENTUM)
                direction = weight.grad.lerp(velocity, MOMENTUM).permute(0, 2, 3, 1)
                matrix = orthogonalised(direction.reshape(len(weight), -1).to(self._dtype))
                update = matrix.reshape(direction.shape).permute(0, 3, 1, 2)
                size = 0.2 * max(matrix.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"]).add_(
                    update, alpha=-group["lr"] * size
                )
                weight.grad = None  # so that AdamW passes over it


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values pushed towards 1."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / x.norm().clamp(min=1e-12)
    a, b, c = NEWTON_SCHULZ
    for _ in range(ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.T if tall else x


def is_hidden_filter(parameter: Tensor) -> bool:
    return parameter.ndim == 4 and min(parameter.shape[:2]) >= 16
