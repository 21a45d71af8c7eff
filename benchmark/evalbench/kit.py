"""Everything a method may import. The built-in methods use nothing else of this package."""

from evalbench.arrays import VOID, Array, resize_image, resize_labels
from evalbench.domains import eye_augment
from evalbench.domains.augment import colour_jitter, warp_each
from evalbench.domains.domain import Domain
from evalbench.domains.eye import Eye
from evalbench.domains.medical import Medical
from evalbench.domains.photo import Photo
from evalbench.domains.strong_view import (
    cutmix,
    cutmix_boxes,
    draw_cutmix_boxes,
    draw_strong_view,
    strong_view,
)
from evalbench.errors import UserError
from evalbench.networks.factory import NetworkChoice, timm_encoder
from evalbench.networks.network import Network
from evalbench.networks.weights import pretrained_file
from evalbench.prompts import maps, points
from evalbench.prompts.crop import Crop
from evalbench.prompts.gaze import Fixations, Gaze
from evalbench.prompts.prompt import Prompt, PromptedImage, TrainingObject
from evalbench.supervision import Supervision
from evalbench.tracks.few_label.method import DomainSettings, FewLabelBatch, FewLabelMethod
from evalbench.tracks.few_label.problem import FewLabelData
from evalbench.tracks.prompt.method import PromptMethod, UntrainedPromptMethod
from evalbench.tracks.prompt.problem import PromptData
from evalbench.training import losses
from evalbench.training.components import largest_parts
from evalbench.training.engine import to_device
from evalbench.training.loop import Trainer
from evalbench.training.method import Method, Setup, StepMethod
from evalbench.training.prepared import Inputs, Prepared
from evalbench.training.stage import SplitLoss, Stage, Terms
from evalbench.training.step import Step
from evalbench.training.teacher import Teacher
from evalbench.training.warp import DeviceWarp, Warp

__all__ = [
    "VOID",
    "Array",
    "Crop",
    "DeviceWarp",
    "Domain",
    "DomainSettings",
    "Eye",
    "FewLabelBatch",
    "FewLabelData",
    "FewLabelMethod",
    "Fixations",
    "Gaze",
    "Inputs",
    "Medical",
    "Method",
    "Network",
    "NetworkChoice",
    "Photo",
    "Prepared",
    "Prompt",
    "PromptData",
    "PromptMethod",
    "PromptedImage",
    "Setup",
    "SplitLoss",
    "Stage",
    "Step",
    "StepMethod",
    "Supervision",
    "Teacher",
    "Terms",
    "Trainer",
    "TrainingObject",
    "UntrainedPromptMethod",
    "UserError",
    "Warp",
    "colour_jitter",
    "cutmix",
    "cutmix_boxes",
    "draw_cutmix_boxes",
    "draw_strong_view",
    "eye_augment",
    "largest_parts",
    "losses",
    "maps",
    "points",
    "pretrained_file",
    "resize_image",
    "resize_labels",
    "strong_view",
    "timm_encoder",
    "to_device",
    "warp_each",
]
