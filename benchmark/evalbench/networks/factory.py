"""Networks by name: RITnet, SSL4MIS's U-Net, or a head of ours or smp's on any timm backbone."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import nn

from evalbench.errors import UserError, unknown
from evalbench.networks.failures import explained
from evalbench.networks.ritnet import RITnet
from evalbench.networks.ssl4mis_unet import SSL4MISUNet
from evalbench.networks.tuned_ritnet import TunedRITnet

WITHOUT_BACKBONE = {"ritnet": "RITnet", "ssl4mis_unet": "SSL4MIS's U-Net"}
DILATED = ("fcn", "deeplab", "psp")


@dataclass(frozen=True)
class NetworkChoice:
    network: str = "ritnet"
    backbone: str = ""  # a timm name; empty for the budget's
    pretrained: bool = False  # ImageNet weights in the backbone


@dataclass(frozen=True)
class NetworkShape:
    image_channels: int
    extra_channels: int
    classes: int
    input_range: tuple[float, float] | None = None  # None: standardised as for ImageNet


def build_network(
    choice: NetworkChoice, default_backbone: str, shape: NetworkShape, tuned: bool
) -> tuple[nn.Module, int, str]:
    """The module, what its input's sides must be a multiple of, and the advice if it fails."""
    name, backbone = choice.network.lower(), choice.backbone.lower() or default_backbone
    if name in WITHOUT_BACKBONE:
        if choice.backbone or choice.pretrained:
            raise UserError(
                f"{WITHOUT_BACKBONE[name]} has no backbone. Add --set network=unet, fcn or another."
            )
        channels = shape.image_channels + shape.extra_channels
        if name == "ssl4mis_unet":
            return SSL4MISUNet(channels, shape.classes, tuned), 16, ""
        return (TunedRITnet if tuned else RITnet)(channels, shape.classes), 16, ""

    # Imported here: timm and torchvision take seconds, and those two need neither.
    from evalbench.networks.backbones import fit_stem, fixed_size, is_swin
    from evalbench.networks.dilated import DilatedNetwork

    usual = "vit_small_patch16_224" if name == "dpt" else "resnet18"
    instead = f"--set backbone={usual}" if backbone != usual else "--set network=fcn"
    module: nn.Module
    with explained(f"{name} cannot be built on {backbone}", f"Try {instead}."):
        if name in DILATED:
            module = DilatedNetwork(name, backbone, shape.classes, choice.pretrained)
            multiple = 32 if is_swin(backbone) else 1
        else:
            module, multiple = _smp_network(name, backbone, shape.classes, choice.pretrained), 32
    channels_in = shape.image_channels, shape.extra_channels
    fit_stem(module, backbone, choice.pretrained, *channels_in, shape.input_range)
    size = f"--size {side}" if (side := fixed_size(backbone)) else "a larger --size that 32 divides"
    return module, multiple, f"It is {name} on {backbone}. Try {instead}, or {size}."


def timm_encoder(
    name: str,
    image_channels: int,
    extra_channels: int = 0,
    layers: tuple[int, ...] = (),
    input_range: tuple[float, float] | None = None,
) -> tuple[nn.Module, list[int], int]:
    """A pretrained pyramid for a decoder of your own: the module, its widths, its first stride.

    With `layers`, it gives the normalised outputs of those blocks of a vision transformer. Give it
    images in `input_range`, or else standardised as for ImageNet: it converts them for its weights.
    """
    from evalbench.networks.backbones import BlockOutputs, feature_maps, fit_stem

    with explained(f"{name} cannot serve as an encoder", "Try resnet18 or convnext_tiny."):
        encoder: Any = BlockOutputs(name, layers) if layers else feature_maps(name, True, wishes=())
    fit_stem(encoder, name, True, image_channels, extra_channels, input_range)
    return encoder, encoder.feature_info.channels(), encoder.feature_info.reduction()[0]


def _smp_network(name: str, backbone: str, classes: int, pretrained: bool) -> nn.Module:
    import segmentation_models_pytorch as smp

    from evalbench.networks.backbones import ANY_SIZE, built_with

    if name not in smp.MODEL_ARCHITECTURES_MAPPING:
        known = [*WITHOUT_BACKBONE, *DILATED, *smp.MODEL_ARCHITECTURES_MAPPING]
        raise UserError(unknown("network", name, known))
    create = partial(smp.create_model, name, f"tu-{backbone}", pretrained or None, 3, classes)
    module: nn.Module = built_with(create, backbone, pretrained, ANY_SIZE if name == "dpt" else ())
    return module
