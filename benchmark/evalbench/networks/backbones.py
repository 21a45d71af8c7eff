"""timm's backbones, their pretrained weights, and the input that those expect."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import timm
from safetensors import safe_open
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from evalbench.errors import UserError, unknown
from evalbench.networks.failures import explained
from evalbench.networks.stem import convert_input, ranged_scale, standardised_scale, stems_of, widen
from evalbench.networks.weights import pretrained_file

Options = tuple[dict[str, Any], ...]

WEIGHTS_FILE = "model.safetensors"
# What to ask of a backbone, best first: dilation, else a transformer's tolerance of any size.
DILATED: Options = ({"output_stride": 8, "zero_init_last": False}, {"output_stride": 8})
ANY_SIZE: Options = ({"dynamic_img_size": True, "dynamic_img_pad": True},)


class Backbone(nn.Module):
    """The last feature map, at an eighth of the input's size where the architecture allows."""

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        self.body = feature_maps(name, pretrained, (*DILATED, *ANY_SIZE), out_indices=(-1,))
        self.channels: int = self.body.feature_info.channels()[-1]

    def forward(self, x: Tensor) -> Tensor:
        features: Tensor = self.body(x)[-1]
        return features


class BlockOutputs(nn.Module):
    """Those blocks of a pretrained transformer as maps, after the norm that timm's would drop."""

    def __init__(self, name: str, blocks: tuple[int, ...]) -> None:
        super().__init__()
        create = partial(timm.create_model, name, True, num_classes=0)
        self.model, self.blocks = built_with(create, name, True, ANY_SIZE), list(blocks)
        self.feature_info = timm.models.FeatureInfo(self.model.feature_info, blocks)

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = self.model.forward_intermediates(x, self.blocks, norm=True, intermediates_only=True)
        return list(maps)


def feature_maps(name: str, pretrained: bool, wishes: Options, **common: Any) -> Any:
    """A timm model that returns a list of (N, channels, h, w) maps."""
    create = partial(timm.create_model, name, pretrained, features_only=True, **common)
    model = built_with(create, name, pretrained, wishes)
    model.register_forward_hook(_channels_first)
    return model


def built_with(create: Callable[..., Any], name: str, pretrained: bool, wishes: Options) -> Any:
    """`create(**options)`, with the first of `wishes` that the backbone `name` has."""
    common = _weight_options(name, pretrained)
    if is_swin(name):
        common["strict_img_size"] = False
    for options in wishes:
        with suppress(TypeError, AssertionError):  # how timm says that it has no such option
            return create(**common, **options)
    return create(**common)


def is_swin(name: str) -> bool:
    """Swin takes other sizes than its own only if asked to, and only in whole patches."""
    return name.startswith("swin")


def fixed_size(name: str) -> int | None:
    """The side of the input that the backbone was made for, if it was made for only one."""
    config = timm.models.get_pretrained_cfg(name)
    return config.input_size[-1] if config and config.fixed_input_size else None


def _channels_first(model: Any, _: object, maps: list[Tensor]) -> list[Tensor]:
    if getattr(model, "output_fmt", None) != "NHWC":
        return maps
    return [one.permute(0, 3, 1, 2) for one in maps]


def _weight_options(name: str, pretrained: bool) -> dict[str, Any]:
    """What makes timm read a safetensors file. Left to itself it may fall back on a pickle."""
    if not timm.is_model(name):
        raise UserError(unknown("timm backbone", name, timm.list_models()))
    if not pretrained:
        return {}
    config = _pretrained_config(name)
    repository = config.hf_hub_id
    if repository == "timm/":
        repository += f"{config.architecture}.{config.tag}"
    file = pretrained_file(repository, WEIGHTS_FILE)
    with explained(f"{file} is damaged", "Delete it, and fetch it again."), safe_open(file, "pt"):
        return {"pretrained_cfg_overlay": {"file": str(file)}}


def fit_stem(
    module: nn.Module,
    name: str,
    pretrained: bool,
    image_channels: int,
    extra_channels: int,
    input_range: tuple[float, float] | None,
) -> None:
    """Make the backbone `name` in `module` take these channels, with images in `input_range`."""
    if not (stems := stems_of(module)):
        raise UserError(f"{name} does not start with a convolution. Choose another backbone.")
    imagenet = standardised_scale(IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
    given = expected = ranged_scale(*input_range) if input_range else imagenet
    if pretrained:
        config = _pretrained_config(name)
        expected = standardised_scale(config.mean, config.std)
    for stem in stems:
        widen(stem, image_channels, extra_channels)
        convert_input(stem, image_channels, given, expected)


def _pretrained_config(name: str) -> Any:
    config = timm.models.get_pretrained_cfg(name)
    if not (config and config.hf_hub_id):
        raise UserError(f"timm has no pretrained weights for {name}. Choose another backbone.")
    return config
