"""A task of the prompt track."""

from dataclasses import dataclass, field
from typing import Literal

from evalbench.prompts.viewing import Viewing
from evalbench.supervision import Supervision
from evalbench.tasks.budgets import BudgetRule
from evalbench.tasks.task import Task

BUDGETS = {
    "smoke": BudgetRule(
        (32, 32), steps=4, batch=2, backbone="resnet18", test_limit=8, train_limit=4
    ),
    "quick": BudgetRule(
        (96, 96), steps=600, batch=8, backbone="resnet18", decay=0.25, train_limit=100
    ),
    "standard": BudgetRule(
        (128, 128), steps=3000, batch=8, backbone="resnet18", decay=0.25, train_limit=100
    ),
    "paper": BudgetRule((512, 512), epochs=75, batch=8, backbone="resnet101"),
}


@dataclass(frozen=True, kw_only=True)
class PromptTask(Task):
    track = "prompt"
    track_budgets = BUDGETS
    incidental = Task.incidental | {"if_partial", "image_count", "recordings"}
    condition_keys, path_keys = ("group", "train_share"), ("recordings",)

    image_prefix: str = ""  # only images whose id starts with this
    image_classes: dict[str, tuple[str, ...]] = field(default_factory=dict)  # only these, by class
    image_count: int | None = None  # how many a complete copy has
    if_partial: tuple[str, str] | None = None  # turns the name into that of a smaller task
    objects: int | None = None  # this many, spread over the images, the least convex first

    split: Literal["share", "threshold", "instance"] = "share"
    test_share: float = 0.2
    test_images: tuple[str, ...] = ()  # in place of a share
    same_scene: tuple[tuple[str, ...], ...] = ()  # images that must stay on one side
    group: str | None = None  # train and test on this group; the others are scored as unseen
    train_share: float = 1.0

    gaze: Literal["simulated", "dataset"] = "simulated"  # a data set brings fixations only
    recordings: str | None = None  # a file or folder; what it holds replaces the simulation
    viewing: Viewing = field(default_factory=Viewing)
    click_noise: float = 0.0  # sigma, in image pixels

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (0 < self.test_share < 1 and 0 < self.train_share <= 1):
            raise ValueError("test_share and train_share must lie between 0 and 1")
        if self.files and self.files.test and (self.test_images or self.split != "share"):
            raise ValueError("files.test is the split, and cannot go with test_images or split")
        if self.click_noise < 0 or (self.objects is not None and self.objects < 2):
            raise ValueError("click_noise cannot be negative, and objects must be at least 2")

    @property
    def images(self) -> list[str]:
        return [image for images in self.image_classes.values() for image in images]

    @property
    def offers(self) -> frozenset[Supervision]:
        absent = {Supervision.RAW_GAZE} if self.gaze == "dataset" and not self.recordings else set()
        return frozenset(Supervision) - {Supervision.UNLABELLED, *absent}
