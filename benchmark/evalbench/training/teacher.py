"""A slowly averaged copy of a network."""

import copy

import torch
from torch import Tensor, nn


class Teacher(nn.Module):
    """Keep it as an attribute of the method, so that it is checkpointed."""

    def __init__(self, student: nn.Module, decay: float) -> None:
        super().__init__()
        self.net, self.decay = copy.deepcopy(student).requires_grad_(False), decay

    @torch.no_grad()
    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.net(x)
        return logits

    @torch.no_grad()
    def follow(self, student: nn.Module, step_index: int | Tensor) -> None:
        """Average weights and statistics: a plain mean at first, then one that forgets."""
        ours, theirs = (
            [value for value in (*net.parameters(), *net.buffers()) if value.is_floating_point()]
            for net in (self.net, student)
        )
        share, least = 1 / (step_index + 1), 1 - self.decay
        gaps = torch._foreach_sub(theirs, ours)  # lerp has no kernel for one tensor as all weights
        torch._foreach_mul_(
            gaps, share.clamp(min=least) if isinstance(share, Tensor) else max(share, least)
        )
        torch._foreach_add_(ours, gaps)
