"""The one place where a form of the posterior is chosen."""

from kernelbandits._numeric import Floats
from kernelbandits.gp.model import Model
from kernelbandits.gp.posterior.base import Form
from kernelbandits.gp.posterior.drifting import DriftingForm
from kernelbandits.gp.posterior.drifting_basis import DriftingBasisForm
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.grid import Grid
from kernelbandits.gp.posterior.on_arms import ArmForm
from kernelbandits.gp.posterior.on_basis import BasisForm
from kernelbandits.gp.posterior.on_inducing import InducingForm
from kernelbandits.gp.posterior.prior import Prior

EXACT_POINTS = 128  # with a context; until the next fit, these and those to come fit in an inducing set


def choose_form(
    model: Model,
    prior: Prior,
    encoding: Encoding,
    rate: float,
    times: Floats,
    *,
    seed: int,
    for_draws: bool,
    off_list: bool,
    for_bounds: bool = False,
    grid: Grid | None = None,
) -> Form:
    """The cheapest form that serves.

    Args:
        model: The model as the user declared it.
        prior: Its prior, with nothing left to learn.
        encoding: Its features.
        rate: Its rate of drift.
        times: Those of the results that it was fitted to.
        seed: The study's seed.
        for_draws: Whether a joint draw is wanted in every round.
        off_list: Whether it must cover points that are not among the listed arms.
        for_bounds: Whether all that a round wants is the arm with the highest upper bound.
        grid: The points of a box at which it is read in every round, if any.
    """
    if _suits_basis(encoding):
        return form_on_basis(model, prior, encoding, rate, times)
    if model.drift:
        return DriftingForm(model, prior, encoding, seed, rate)
    on_arms = None if off_list else ArmForm.if_it_suits(model, prior, encoding, for_draws)
    return on_arms or InducingForm(model, prior, encoding, seed, grid=grid, for_bounds=for_bounds)


def form_on_basis(model: Model, prior: Prior, encoding: Encoding, rate: float, times: Floats) -> Form:
    """For an encoding that `seldom_repeats`, and has seen some points."""
    return DriftingBasisForm(prior, encoding, rate, times) if model.drift else BasisForm(prior, encoding)


def form_for_any_point(model: Model, prior: Prior, encoding: Encoding, seed: int, grid: Grid | None) -> Form:
    """For one prediction at points that the chosen form does not cover. It spends nothing on the arms."""
    if _suits_basis(encoding):
        return BasisForm(prior, encoding)
    return InducingForm(model, prior, encoding, seed, tracks=False, grid=grid)


def _suits_basis(encoding: Encoding) -> bool:
    return encoding.seldom_repeats and len(encoding.seen or ()) > EXACT_POINTS
