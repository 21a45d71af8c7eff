"""S_L of Chaudhary et al. 2021: the supervised baseline."""

from evalbench.kit import (
    FewLabelBatch,
    FewLabelMethod,
    Inputs,
    Prepared,
    Step,
    Terms,
)


class SupervisedOnly(FewLabelMethod):
    tuning = "None: the paper's settings."

    def prepare(self, batch: FewLabelBatch, step: Step) -> Prepared:
        return self.prepare_labelled(batch, step)

    def device_loss(self, inputs: Inputs, step: Step) -> Terms:
        logits = self.net(self.as_input(inputs["images"]))
        return {"supervised": self.labelled_loss(logits, inputs)}
