"""Any segmentation module, run the tuned way: float32 in and out, at any image size."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from evalbench.networks.failures import explained
from evalbench.networks.stem import stem_channels
from evalbench.networks.tuned_ritnet import TunedRITnet
from evalbench.networks.wide_conv import use_wide_convs

# Below this, a CPU's time goes on starting kernels, so stacking batches pays. Above, on memory.
STACKING_LIMIT_PIXELS = 1 << 18


class Network(nn.Module):
    """(N, channels, H, W) to float32 (N, classes, H, W) logits.

    Only the module runs in reduced precision, so losses and geometry outside it stay exact.
    With `advice`, the module is one that the user chose by name: if it fails, they are told that.
    """

    _fusing: ClassVar[bool] = False

    def __init__(
        self, module: nn.Module, dtype: torch.dtype, tuned: bool, multiple: int, advice: str = ""
    ) -> None:
        super().__init__()
        self.dtype, self.multiple, self.advice = dtype, multiple, advice
        self.layout = torch.channels_last if tuned else torch.contiguous_format
        self.module = module.to(memory_format=self.layout)
        if tuned:
            use_wide_convs(module)

    @staticmethod
    @contextmanager
    def fused() -> Iterator[None]:
        """Within it, every network's passes go through `torch.compile`."""
        torch.compiler.reset()  # an earlier run's shapes would use up the limit on recompiling
        Network._fusing = True
        try:
            yield
        finally:
            Network._fusing = False

    def forward(self, x: Tensor, *arguments: object) -> Tensor:
        return self._run(lambda padded: self.module(padded, *arguments), x)

    def with_feature_dropout(self, x: Tensor, p: float) -> Tensor:
        """The logits after channel dropout on every map that the decoder reads.

        The module needs `encode` and `decode`, as the built-in ones have, or smp's parts.
        """
        module: Any = self.module

        def perturbed(padded: Tensor) -> Tensor:
            own = hasattr(module, "decode")
            features = module.encode(padded) if own else module.encoder(padded)
            # DPT's encoder gives its class tokens beside its maps.
            features, *tokens = features if not own and isinstance(features, tuple) else [features]
            kept = [functional.dropout2d(f, p) if f.numel() else f for f in features]
            logits: Tensor = (
                module.decode(kept)
                if own
                else module.segmentation_head(module.decoder(kept, *tokens))
            )
            return logits

        return self._run(perturbed, x)

    def separately(self, *batches: Tensor) -> list[Tensor]:
        """`[self(batch) for batch in batches]`, in one pass where that is quicker."""
        first = batches[0]
        small = len(batches) * first[:, 0].numel() <= STACKING_LIMIT_PIXELS
        alike = all(batch.shape == first.shape for batch in batches)
        if isinstance(self.module, TunedRITnet) and alike and (small or not first.is_cpu):
            return list(self(torch.cat(batches), len(batches)).chunk(len(batches)))
        return [self(batch) for batch in batches]

    def _run(self, compute: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        if height % self.multiple or width % self.multiple:
            padding = (0, -width % self.multiple, 0, -height % self.multiple)
            x = functional.pad(x, padding, mode="replicate")
        # A copy, because `.to()` leaves one-channel images in a layout that reads as contiguous.
        x = torch.empty_like(x, memory_format=self.layout).copy_(x)
        reduced = self.dtype != torch.float32
        with (
            torch.autocast(x.device.type, self.dtype, cache_enabled=False)
            if reduced
            else nullcontext()
        ):
            compute = torch.compile(compute, dynamic=False) if self._fusing else compute
            advising = self.advice and not (self._fusing or torch.compiler.is_compiling())
            logits = self._with_advice(compute, x) if advising else compute(x)
        return logits[:, :, :height, :width].contiguous().float()

    def _with_advice(self, compute: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        count, channels, height, width = x.shape
        if stem_channels(self) not in (channels, None) or not x.is_floating_point():
            return compute(x)  # the caller's mistake, which is shown at its line
        problem = f"The network cannot take a batch of {count} at {height} x {width} pixels"
        alone = " BatchNorm may need a batch of 2 or more." if count == 1 and self.training else ""
        with explained(problem, self.advice + alone):
            logits = compute(x)
            if logits.shape[2:] != x.shape[2:]:
                raise ValueError("its output is {} x {}".format(*logits.shape[2:]))
        return logits
