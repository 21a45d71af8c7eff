"""SAM 2.1 (Ravi et al. 2024), untrained, through transformers. It sees images at its own size."""

import importlib.util
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.functional import interpolate

from evalbench.kit import (
    Array,
    PromptedImage,
    Setup,
    UntrainedPromptMethod,
    UserError,
    pretrained_file,
    resize_image,
)
from evalbench_baselines.hull import aimed_points

SIDE = 1024
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Sam2(UntrainedPromptMethod):
    tuning = "None."

    @dataclass(frozen=True)
    class Config(UntrainedPromptMethod.Config):
        model: str = "facebook/sam2.1-hiera-tiny"

    config: Config

    @classmethod
    def is_pretrained(cls, config: Config) -> bool:
        return True

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__(config, setup)
        if importlib.util.find_spec("transformers") is None:
            raise UserError('sam2 needs transformers. In the checkout, run: pip install ".[sam]"')
        from transformers import Sam2Config, Sam2Model

        # The file describes the video model. Read this way, that draws no warning.
        layout = Sam2Config.from_json_file(pretrained_file(config.model, "config.json"))
        folder = pretrained_file(config.model, "model.safetensors").parent
        self.sam: Any = Sam2Model.from_pretrained(folder, config=layout, use_safetensors=True)
        self._embedded: tuple[str, Any] | None = None  # objects come image by image

    def predict(self, inputs: list[PromptedImage]) -> list[Array]:
        return [self.segment(one) for one in inputs]

    def segment(self, one: PromptedImage) -> Array:
        height, width = one.image.shape[:2]
        points = (aimed_points(one) + 0.5) * (SIDE / width, SIDE / height) - 0.5
        if not len(points):
            return np.zeros((height, width), bool)
        clicks = self.setup.tensor(points).float()
        if self.config.prompt in ("box", "extreme_points"):
            prompt = {"input_boxes": torch.cat([clicks.amin(0), clicks.amax(0)])[None, None]}
        else:
            labels = torch.ones_like(clicks[:, 0], dtype=torch.long)
            prompt = {"input_points": clicks[None, None], "input_labels": labels[None, None]}
        # One point is ambiguous: SAM then offers three masks, and its own score picks one.
        found = self.sam(
            image_embeddings=self.embed(one), multimask_output=len(points) == 1, **prompt
        )
        best = found.pred_masks[0, 0, found.iou_scores[0, 0].argmax()]
        logits = interpolate(best[None, None].float(), (height, width), mode="bilinear")
        probabilities: Array = logits[0, 0].sigmoid().cpu().numpy()
        return probabilities

    def embed(self, one: PromptedImage) -> Any:
        if self._embedded is None or self._embedded[0] != one.image_key:
            pixels = (resize_image(one.image, (SIDE, SIDE)) / 255 - MEAN) / DEVIATION
            x, engine = self.setup.tensor(pixels).float().permute(2, 0, 1)[None], self.setup.engine
            with torch.autocast(x.device.type, torch.bfloat16, engine.dtype == torch.bfloat16):
                features = self.sam.get_image_embeddings(x)
            self._embedded = one.image_key, [level.float() for level in features]
        return self._embedded[1]
