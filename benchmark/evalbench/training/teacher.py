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
    def follow(self, student: nn.Module, step_index: int) -> None:
        """Average weights and statistics: a plain mean at first, then one that forgets."""
        ours, theirs = (
            [value for value in (*net.parameters(), *net.buffers()) if value.is_floating_point()]
            for net in (self.net, student)
        )
        torch._foreach_lerp_(ours, theirs, max(1 / (step_index + 1), 1 - self.decay))
