"""S_L of Chaudhary et al. 2021: the supervised baseline."""

from torch import Tensor

from evalbench.kit import FewLabelBatch, FewLabelMethod, Step


class SupervisedOnly(FewLabelMethod):
    tuning = "None: the paper's settings."

    def loss(self, batch: FewLabelBatch, step: Step) -> dict[str, Tensor]:
        images, masks = self.labelled(batch, step)
        return {"supervised": self.supervised_loss(self.net(images), masks)}
