"""The sentences of a verdict that say what the model has found in the results, or why it has failed."""

import math

import numpy as np

from kernelbandits.gp.fitting.fitted import FittedModel
from kernelbandits.gp.fitting.uneven_noise import may_hide_rewards, noisier_points
from kernelbandits.gp.likelihoods.link import Link
from kernelbandits.gp.model import Model, has_link
from kernelbandits.gp.posterior.pooling import Series, pool

NOTABLE = 2.0  # times the variance that a result has by its noise alone
LEAST_BLOCKS = 4  # before their effects are known from the results, and not just expected
LEAST_TO_WEIGH = 5  # results; with fewer, the weight of an earlier study is mostly its prior
SLIGHT_WEIGHT = 0.25  # of an earlier study: half of what is expected before any result


def findings_of(declared: Model, fitted: FittedModel, results: Series, by_time: bool) -> list[str]:
    """What the fitted model allows for, that nobody told it of."""
    likelihood, found = fitted.likelihood, []
    if fitted.model.drift != declared.drift:
        found.append("The results have changed over time, so the model follows that drift and forgets old ones.")
    if has_link(fitted.model) and not has_link(declared):
        found.append("The results are modelled as successes and failures.")
    if isinstance(likelihood, Link):
        excess = likelihood.usual_variance * likelihood.usual_weight / likelihood.regularizer
        if excess > NOTABLE:
            found.append(
                f"The results are overdispersed: they scatter {math.sqrt(excess):.2g} times as much as their counts "
                "explain, and the intervals allow for that."
            )
    elif (
        declared.kernel is None and getattr(likelihood, "noisier", None) and may_hide_rewards(fitted.encoding, results)
    ):
        found.append("Many results are 0, so the intervals allow for rare large ones that have not come yet.")
    is_large = fitted.prior.block_variance > NOTABLE * likelihood.usual_variance
    if by_time and is_large and len(np.unique(results.times)) >= LEAST_BLOCKS:
        found.append("Results that share a time rise and fall together, and the comparisons allow for that.")
    return found + about_earlier_studies(fitted, len(results.values))


def about_earlier_studies(fitted: FittedModel, results: int) -> list[str]:
    """Given the count of this study's own `results`."""
    studies = zip(fitted.encoding.earlier, fitted.prior.slopes, strict=True)
    return [f"Earlier study {study.name} {_bearing(study.is_flat, slope, results)}." for study, slope in studies]


def _bearing(is_flat: bool, slope: float, results: int) -> str:
    if is_flat:
        return "has no effect, since its results do not tell this study's choices apart"
    if results < LEAST_TO_WEIGH:
        return "guides the first trials, and it is too soon to say how far it applies"
    so = f"what did well there is expected to do {'well' if slope > 0 else 'badly'} here"
    return f"has the weight {slope:.2g}, so {'it hardly applies' if abs(slope) < SLIGHT_WEIGHT else so}"


def why_too_sure(fitted: FittedModel, results: Series) -> str:
    """By how the repeats of each point scatter, beside the noise that the model has."""
    likelihood = fitted.likelihood
    if likelihood.has_known_noise:
        return "The results scatter more than their counts explain."
    groups = pool(likelihood.separate_observations(results))  # whose scatter is in variances of the noise
    noisier, repeated = len(noisier_points(groups, 1.0)), int((groups.size > 1).sum())
    if 0 < 2 * noisier <= repeated:
        return "Some choices are much noisier than others."
    if groups.scatter.sum() > NOTABLE * (groups.size - 1).sum():
        return "Repeats of a choice scatter more than the model's noise allows."
    return "Similar choices differ more than the model expects."
