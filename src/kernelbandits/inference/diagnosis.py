"""Whether a model is any good: each result is held against what the others predict of it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
from scipy import special

from kernelbandits._numeric import Floats, Ints
from kernelbandits._phrases import counted, listed
from kernelbandits.gp.estimate import Estimate
from kernelbandits.gp.fitting.conservative import quantile
from kernelbandits.gp.fitting.fitted import FittedModel
from kernelbandits.gp.fitting.grouping import Sample
from kernelbandits.gp.fitting.uneven_noise import pays_occasionally
from kernelbandits.gp.likelihoods.base import Residuals
from kernelbandits.gp.model import Model, bounds_of
from kernelbandits.gp.posterior.base import Posterior
from kernelbandits.gp.posterior.pooling import Series
from kernelbandits.gp.schedule import memory_of
from kernelbandits.inference.causes import about_earlier_studies, findings_of, why_too_sure
from kernelbandits.inference.importance import importance
from kernelbandits.inference.leave_one_out import leave_one_out
from kernelbandits.inference.records import Diagnosis
from kernelbandits.inference.residuals import outliers, variance_explained
from kernelbandits.inference.suspects import MOST_AT_ONCE, far_from_others, not_due_to_steepness
from kernelbandits.spaces.goal import Goal

LEAST_RESULTS = 10  # with fewer, a fit can make a pattern of anything

# The log-likelihood by which the predictions must beat the plain average. The fit has seen the result that is left
# out, and each input gives it one more way to suit that, so noise alone earns a little.
LEAST_EVIDENCE = 4.0
EVIDENCE_PER_INPUT = 0.5
SPENT_RESULTS = 5  # that are taken to be used up by the fit, as among few results noise earns more
MOST_INPUTS = 20  # that raise the threshold; the priors keep further ones from adding more

# Intervals fail if they miss both by more than chance, and by enough to matter.
MISS_CHANCE = 0.01
MISS_MARGIN = 0.1  # of the results, beyond δ

NEARBY = 2.0  # times as far from their middle as any other result was tried

IsDecisive = Callable[[str, bool], bool]
"""The last two arguments of `decisiveness.is_decisive`. It is asked only where needed, since it is slow."""

_DISTRUST = "so do not trust this yet"


@dataclass(frozen=True)
class Examination:
    """One metric's results and its model, at one moment. It needs no lock.

    Attributes:
        trial_ids: That of each result in the sample.
        everywhere: Builds a posterior for the points that this one does not cover.
        is_refuted: Whether the results have refuted a fixed model.
        has_changed: Whether they show a change over time that the model does not follow.
        by_time: Whether the sample's blocks are times.
        declared: The model as the user gave it, which the fitted one may have been adapted from.
    """

    metric: str
    sign: float
    fitted: FittedModel
    sample: Sample
    trial_ids: Ints
    posterior: Posterior
    everywhere: Callable[[], Posterior]
    is_refuted: bool
    has_changed: bool
    declared: Model
    by_time: bool

    @classmethod
    def of(
        cls, metric: str, declared: Model, estimate: Estimate, time: float, *, is_refuted: bool, has_changed: bool
    ) -> "Examination":
        """Hold the study's lock for this."""
        data = estimate.data
        sample = data.sample(estimate.done, memory_of(estimate.fitted.model, estimate.use.window), estimate.by_time)
        return cls(
            metric=metric,
            sign=data.sign,
            fitted=estimate.fitted,
            sample=sample,
            trial_ids=np.array(data.trial_ids[estimate.done - len(sample.results.values) : estimate.done]),
            posterior=estimate.posterior.as_of(time).frozen(),
            everywhere=partial(estimate.everywhere, estimate.done),
            is_refuted=is_refuted,
            has_changed=has_changed,
            declared=declared,
            by_time=estimate.by_time,
        )

    def diagnosis(self, delta: float, is_decisive: IsDecisive) -> Diagnosis:
        if not len(self.sample.results.uncensored().values):
            none = np.empty(0)
            verdict = f"There are no results{' but bounds' if len(self.trial_ids) else ''}, {_DISTRUST}."
            figures = none.astype(np.int64), none, none, none, none
            return Diagnosis(verdict, False, self.metric, *figures, findings=about_earlier_studies(self.fitted, 0))
        rows, others = leave_one_out(self.fitted, self.sample)
        results = self.sample.results.take(rows)
        width = quantile(delta / 2)
        residuals = self.fitted.likelihood.residuals(results, others, width)
        explained = variance_explained(residuals, results.blocks)
        coverage = float(np.mean(residuals.deviations <= width))
        predicted = self.fitted.likelihood.mean_reward(others.mean)
        suspects = self.trial_ids[rows[self._suspects(results, residuals, predicted)]].tolist()
        lack = self._lack_of_evidence(results, explained)
        doubt = self._fault(results, coverage, delta)
        if lack and not doubt and not is_decisive(self.metric, results.weights.sum() >= LEAST_RESULTS):
            doubt = lack
        findings = findings_of(self.declared, self.fitted, self.sample.results, self.by_time)
        ends = self.sign * residuals.lower, self.sign * residuals.upper
        return Diagnosis(
            verdict=" ".join([doubt or _approval(not lack, coverage, delta), *findings]) + _to_check(suspects),
            trusted=not doubt,
            metric=self.metric,
            trials=self.trial_ids[rows],
            observed=self.sign * results.values,
            predicted=np.clip(self.sign * predicted, *bounds_of(self.fitted.model)),
            lower=np.minimum(*ends),
            upper=np.maximum(*ends),
            coverage=coverage,
            explained=explained,
            noise=float(np.median(residuals.noise)),
            suspects=suspects,
            findings=findings,
            importance=importance(self.fitted.encoding, self.posterior, self.everywhere),
        )

    def _suspects(self, results: Series, residuals: Residuals, predicted: Floats) -> list[int]:
        """A result that lies far from all others spoils the fit, which then says nothing of the rest."""
        fitted = self.fitted
        rows = [] if fitted.likelihood.has_known_noise else self._far_off(results)[:MOST_AT_ONCE]
        is_occasional = not fitted.likelihood.has_known_noise and pays_occasionally(results)
        if not rows and len(results.values) >= LEAST_RESULTS and not is_occasional:
            with np.errstate(all="ignore"):
                misses = np.abs(results.values - predicted) / np.ptp(results.values)
            rows = outliers(residuals, misses, is_noise_fitted="noise" in fitted.model.learned)
        if rows and fitted.model.kernel is None:
            return not_due_to_steepness(self.sample._replace(results=results), fitted.encoding.space, rows)
        return rows

    def _far_off(self, results: Series) -> list[int]:
        """Only near where the others were tried: once play has settled, the first results are far off with reason."""
        far = list(dict(far_from_others(results, self.sign, 0)))
        if not far:
            return []
        own, others = (
            self.fitted.encoding(self.sample.locate(ids))
            for ids in (results.point_ids[far], np.unique(np.delete(results.point_ids, far)))
        )
        centre = others.mean(axis=0)
        reach = NEARBY * np.linalg.norm(others - centre, axis=1).max()
        return list(compress(far, np.linalg.norm(own - centre, axis=1) <= reach))

    def _fault(self, results: Series, coverage: float, delta: float) -> str | None:
        """What the results show to be wrong with the model."""
        count = len(results.values)
        if self.has_changed:
            return f"The results at the same choices have changed over time, and the model has no drift, {_DISTRUST}."
        if self.is_refuted:
            return f"The results contradict the model that you specified, {_DISTRUST}."
        misses = round(count * (1 - coverage))
        is_too_sure = 1 - coverage > delta + MISS_MARGIN and special.bdtrc(misses - 1, count, delta) < MISS_CHANCE
        if count < LEAST_RESULTS or not is_too_sure:
            return None
        cause = why_too_sure(self.fitted, results)
        return f"The model is too sure of itself: {_held(coverage, delta)}, {_DISTRUST}. {cause}"

    def _lack_of_evidence(self, results: Series, explained: float) -> str | None:
        count = len(results.values)
        if (results.weights.sum() if self.fitted.likelihood.has_known_noise else count) < LEAST_RESULTS:
            kind = "result" if self.sample.results.sides is None else "exact result"
            return f"There {'is' if count == 1 else 'are'} only {counted(count, kind)}, {_DISTRUST}."
        needed = LEAST_EVIDENCE + EVIDENCE_PER_INPUT * min(len(self.fitted.encoding.sizes), MOST_INPUTS)
        if count >= LEAST_RESULTS and explained >= -math.expm1(-2 * needed / (count - SPENT_RESULTS)):
            return None  # as n results give −(n/2) ln(1 − R²)
        return (
            f"The model does not predict results clearly better than their plain average does, {_DISTRUST}. "
            "Either it needs more results, or the choices hardly differ beside the noise."
        )


def diagnose(goal: Goal, examinations: Sequence[Examination], delta: float, is_decisive: IsDecisive) -> Diagnosis:
    """With the figures of the goal's first metric, and a verdict on all that the goal names."""
    each = {examination.metric: examination.diagnosis(delta, is_decisive) for examination in examinations}
    if not goal.named:
        return each[goal.primary_metric]
    used = {name: each[name] for name in goal.used}
    trusted = all(diagnosis.trusted for diagnosis in used.values())
    return replace(each[goal.primary_metric], verdict=_verdict_on_all(used), trusted=trusted, metrics=each)


def _held(coverage: float, delta: float) -> str:
    return f"its {100 * (1 - delta):g}% intervals held for {coverage:.0%} of the results"


def _approval(predicts_well: bool, coverage: float, delta: float) -> str:
    if not predicts_well:
        return "The model passes its checks: the results are clear enough to decide by."
    return (
        "The model passes its checks: it predicts each result from the others better than their plain average does, "
        f"and {_held(coverage, delta)}."
    )


def _to_check(suspects: list[int]) -> str:
    if not suspects:
        return ""
    return f" Check the {'result of trial' if len(suspects) == 1 else 'results of trials'} {listed(suspects)}."


def _verdict_on_all(diagnoses: Mapping[str, Diagnosis]) -> str:
    """Of the metrics about which there is something to say. Those that have the same verdict share it."""
    if len(diagnoses) == 1:
        return next(iter(diagnoses.values())).verdict
    names: dict[str, list[str]] = {}
    for name, diagnosis in diagnoses.items():
        if diagnosis.suspects or diagnosis.findings or not diagnosis.trusted:
            names.setdefault(diagnosis.verdict, []).append(name)
    verdicts = [f"For {listed(each)}, {verdict[0].lower()}{verdict[1:]}" for verdict, each in names.items()]
    return " ".join(verdicts) or f"The model passes its checks for each metric: {listed(list(diagnoses))}."
