"""Whether the theorem covers a metric: by the settings, by the kind of its results, and by what became of them."""

from kernelbandits.gp.dataset import Dataset
from kernelbandits.gp.model import DRIFTS, why_no_theorem
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.setup import Setup

HINDSIGHT = "the model is not the one that the study began with, so it may have been chosen to suit the results"


def uncovered(setup: Setup, ledger: Ledger, metric: str, is_hindsight: bool) -> str | None:
    """Why no theorem covers these settings, or None. `is_hindsight` is that of the `Study`."""
    if is_hindsight or ledger.is_hindsight:
        return HINDSIGHT
    model = setup.models[metric]
    if metric == setup.goal.primary_metric:
        model, *_ = setup.policy._other_models(model) or [model]
    return DRIFTS if setup.policy._needs.window else why_no_theorem(model)


def unsuited(results: Dataset) -> str | None:
    """Why no theorem covers these results, or None."""
    if results.has_blocks:
        return "the effects of blocks are learned from the results, not fixed in advance"
    if results.has_bounds:
        return "a result is known only as a bound, and the theorem is for results that are known exactly"
    if results.has_errors:
        return "a result is weighted by a measured sem, and the theorem needs weights that are known beforehand"
    return None


def lapse(ledger: Ledger) -> str | None:
    """The theorem needs every result to count, whatever it turned out to be."""
    if ledger.retracted:
        return "a result was retracted, and leaving one out after seeing it can bias the rest"
    if ledger.late:
        return "a result came after its window had closed, so other default rewards may be wrong too"
    return None
