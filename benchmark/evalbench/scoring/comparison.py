"""Two folders of masks to compare, and what is known about them."""

from dataclasses import dataclass

from evalbench.datasets.meaning.legend import Legend
from evalbench.errors import UserError, some
from evalbench.metrics.metric import Metric
from evalbench.scoring.class_mapping import REMEDY
from evalbench.scoring.mask_pairs import Pairs
from evalbench.scoring.score_options import ScoreOptions


@dataclass(frozen=True)
class Comparison:
    pairs: Pairs
    options: ScoreOptions
    task: Legend | None  # what is known of the truth
    legend: Legend | None  # of the predictions, if `predict` wrote them
    metrics: list[Metric]
    notes: list[str]  # what was decided, added to as the masks are read

    @property
    def known(self) -> Legend | None:
        return self.task or self.legend

    def predicted_values(self, true_values: tuple[str, ...]) -> tuple[str, ...]:
        """What marks each of the truth's classes in the predictions; empty if nothing says."""
        classes, stated, legend = len(true_values), self.options.pred_values, self.legend
        if len(stated) not in (0, classes):
            raise UserError(
                f"--pred-values lists {len(stated)} values, but the truth has {classes} classes "
                f"({some(true_values, 8)}). Give one for each, and list them all with --values."
            )
        if not legend:
            return stated
        if len(legend.classes) != classes:
            raise UserError(
                f"The predictions have {len(legend.classes)} classes ({some(legend.classes, 8)}), "
                f"numbered from 0, and the truth has {classes}. {REMEDY}"
            )
        ours = self.task.classes if self.task else ()
        names = ours if set(ours) == set(legend.classes) else legend.classes
        return tuple(str(legend.classes.index(name)) for name in names)
