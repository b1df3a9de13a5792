"""What a learned model takes from the results besides its hyperparameters: its likelihood, its blocks, and drift.

A model with a given kernel is in the user's units and states the user's assumptions, so none of this applies to it.
"""

from dataclasses import replace

from kernelbandits.gp.dataset import Dataset
from kernelbandits.gp.model import Model


def adapted(model: Model, data: Dataset) -> Model:
    """The model that is fitted, in place of the one declared."""
    if data.is_binary and recognises_binary(model):
        model = replace(model, likelihood="bernoulli")
    return replace(model, drift="auto") if data.drifts and watches_for_drift(model) else model


def recognises_binary(model: Model) -> bool:
    """A noise or a mean that is given is on the scale of the rewards, and would mean something else for a logit."""
    return {"kernel", "noise", "mean"} <= set(model.learned) and model.regularizer is None


def watches_for_drift(model: Model) -> bool:
    return model.kernel is None and model.drift is None


def times_are_blocks(model: Model, data: Dataset) -> bool:
    """Whether results that share a time share an effect. Blocks that the user names take precedence."""
    return model.kernel is None and data.shares_times and not data.has_blocks
