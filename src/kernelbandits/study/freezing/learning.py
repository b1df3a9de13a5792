"""Learning from a log that never enters the study.

A sample of the log is added to a copy of the study, which fits the model as usual. The other rows are reduced to sums.
With few contexts, those are the counts and totals of each arm in each, and go into the copy too. Otherwise they are
ΦᵀWΦ and ΦᵀWr of each arm, where r are the residuals, and update that arm's weights by Newton's method.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits._phrases import notice
from kernelbandits.frozen.draws import Linear, place_in_table
from kernelbandits.gp.estimate import Estimate
from kernelbandits.gp.likelihoods.base import Likelihood
from kernelbandits.gp.likelihoods.gaussian import Gaussian
from kernelbandits.gp.posterior.arrowhead import rows_by_arm
from kernelbandits.gp.posterior.by_arm import square_root
from kernelbandits.gp.posterior.pooling import Series
from kernelbandits.study.freezing.linear import LinearModel
from kernelbandits.study.freezing.metrics import tabulated_contexts
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.logs.log import Log
from kernelbandits.study.logs.provenance import Fingerprint, Provenance
from kernelbandits.study.logs.rows import Headers, Rows, Sample, StudyRows, Summed, add_results
from kernelbandits.study.setup import Setup

SAMPLE = 2**14  # rows; a fit takes fewer than so many anyway
ROUGH_ROWS = 2**17  # from which Newton's method starts, so that few of its steps pass over the whole log
GROWTH = 4  # from one such share of the rows to the next
MAX_STEPS = 8
MAX_STEP = 1.5  # in η, as a root mean square over the rows; a full step from a flat part of the link would overshoot
SETTLED = 0.3  # a step so small leaves an error of about half its square
MAX_CELLS = 2**25  # arms times features squared: 256 MB of sums
ROWS_AT_ONCE = 2048  # whose features stay in the processor's cache


@dataclass
class _First(Summed):
    """What the first pass gives. `totals` has the count and the sum of each metric, for each context and arm."""

    sample: Sample
    fingerprint: Fingerprint
    totals: Any


@dataclass
class _Sums(Summed):
    """For each arm, ΦᵀWΦ with ΦᵀWr as one more column. For an id, Σw and Σwr by its value and the arm."""

    arms: Any
    ids: Any


class LogLearner:
    """It adds to the `ledger`, which must be a copy. `sizes` are those of the table of contexts, if there is one."""

    def __init__(self, setup: Setup, ledger: Ledger, log: Any, headers: Headers, sizes: Ints | None) -> None:
        self._metrics = ledger.goal.metrics
        own = Provenance.of(ledger)
        study = StudyRows(ledger)
        known = {"without": study.keys(study.ids.tolist()), "defaulted": study.keys(ledger.defaulted)}
        self._log = Log(setup, ledger.goal, log, headers, ledger.goal.used, has_probabilities=False, **known)
        self._share = self._log.share_of(SAMPLE)
        first = self._log.total(partial(_first_pass, self._share, sizes, len(ledger.goal.space.rows)))  # type: ignore[arg-type]
        if first is None:
            self.provenance = own
            return
        first.fingerprint.refuse_repeated_keys()
        self.provenance = own.with_log(first.fingerprint)
        add_results(ledger, first.sample.rows)
        if sizes is not None:
            _add_totals(ledger, first.totals, sizes, first.sample.rows)

    def improved(self, metric: str, estimate: Estimate, model: LinearModel, rng: np.random.Generator) -> LinearModel:
        """The model from the sample, given the other rows too. Each arm learns from its own rows among those."""
        if self._share == 1:
            return model
        if model.mean.size * model.features.size > MAX_CELLS:
            raise ValueError(
                f"to learn from a log, the arms times the square of the features are limited to {MAX_CELLS:,}; "
                f"got {len(model.mean):,} arms and {model.features.size:,} features"
            )
        likelihood = estimate.fitted.likelihood
        newton = _Newton(self._log, self._share, self._metrics.index(metric), estimate.data.sign, likelihood, model)
        share = self._log.share_of(ROUGH_ROWS)
        while share < 1 / GROWTH**0.5 and not isinstance(likelihood, Gaussian):
            newton.settle(share)
            share *= GROWTH
        if model.ids:  # whose effects would otherwise take up what the weights have yet to learn
            newton.settle(1.0)
        for place in range(len(model.ids)):
            newton.settle_ids(place)
        if not newton.settle(1.0):
            notice(f"The fit of {metric} to the log had not settled after {MAX_STEPS} passes, and was used as it was.")
        return newton.result(rng)


class _Residuals(NamedTuple):
    """Reduces rows to `_Sums` about a model's `mean`: those of one of its `ids`, or with None those of its weights."""

    mean: Linear
    metric: int
    sign: float
    likelihood: Likelihood
    ids: int | None

    def sums(self, rows: Rows) -> _Sums:
        rows = rows.take(~np.isnan(rows.rewards[:, self.metric]))
        size, _, arms = self.mean.weights.shape
        of_arms = np.zeros((arms, size, size + 1)) if self.ids is None else 0
        of_ids = 0 if self.ids is None else np.zeros((2, *self.mean.ids[self.ids].means.shape))
        for arm, own in rows_by_arm(rows.arms):
            for some in np.array_split(own, math.ceil(len(own) / ROWS_AT_ONCE)):
                contexts = rows.contexts[some]
                features = self.mean.features(contexts).astype(float)
                places = [each.rows(contexts) for each in self.mean.ids]
                f = features @ self.mean.weights[:, 0, arm]
                f += sum(each.means[place, arm] for each, place in zip(self.mean.ids, places, strict=True))
                weights, residuals = self._linearised(f, self.sign * rows.rewards[some, self.metric])
                if self.ids is None:
                    scaled = features * np.sqrt(weights)[:, None]
                    of_arms[arm] += np.column_stack([scaled.T @ scaled, residuals @ features])  # type: ignore[index]
                else:
                    np.add.at(of_ids[:, :, arm].T, places[self.ids], np.column_stack([weights, residuals]))  # type: ignore[index]
        return _Sums(of_arms, of_ids)

    def _linearised(self, f: Floats, rewards: Floats) -> tuple[Floats, Floats]:
        """Each row's precision, and that times the distance from f to its target."""
        likelihood: Any = self.likelihood
        if not isinstance(likelihood, Gaussian):
            return likelihood.size * likelihood.slope(f), likelihood.size * (rewards - likelihood.mean_reward(f))
        targets = likelihood.observations(Series(np.arange(len(f)), rewards, np.ones(len(f)), np.zeros(len(f))))
        return targets.weights, targets.weights * (targets.values - f)


class _Newton:
    """The `prior` is the posterior from the sample, which is the rows whose rank lies below `share`."""

    def __init__(
        self, log: Log, share: float, metric: int, sign: float, likelihood: Likelihood, prior: LinearModel
    ) -> None:
        self._log, self._share, self._prior, self._model = log, share, prior, prior
        self._of_metric = metric, sign, likelihood
        self._size = None if isinstance(likelihood, Gaussian) else likelihood.size  # type: ignore[attr-defined]
        self._grams = np.zeros((len(prior.mean), prior.features.size, prior.features.size))

    def settle(self, share: float) -> bool:
        """Find the weights' mode from this share of the rows, and say whether that succeeded."""
        for _ in range(MAX_STEPS):
            if (sums := self._sums(share, None)) is None:
                return True
            self._grams, gradients = sums.arms[..., :-1], sums.arms[..., -1]
            mean, squares = self._model.mean.copy(), np.zeros(len(self._grams))
            for arm, gram in enumerate(self._grams):
                start = self._prior.mean[arm]
                step = start + self._covariance(arm) @ (gradients[arm] + gram @ (mean[arm] - start)) - mean[arm]
                if self._size and gram[-1, -1]:
                    squares[arm] = self._size**2 * (step @ gram @ step) / gram[-1, -1]
                mean[arm] += step / max(math.sqrt(abs(squares[arm])) / MAX_STEP, 1.0)
            self._model = replace(self._model, mean=mean)
            if squares.max() < SETTLED**2:
                return True
        return False

    def settle_ids(self, place: int) -> None:
        """The same for the effects of an id, from all the rows. The last stands for any other value, and stays."""
        prior = self._prior.ids[place]
        for _ in range(MAX_STEPS):
            if (sums := self._sums(1.0, place)) is None:
                return
            weights, gradients = sums.ids
            weights[-1] = gradients[-1] = 0.0
            ids, means = list(self._model.ids), self._model.ids[place].means
            variances = prior.variances / (1 + prior.variances * weights)
            steps = prior.means + variances * (gradients + weights * (means - prior.means)) - means
            if self._size:
                steps = steps.clip(-MAX_STEP / self._size, MAX_STEP / self._size)
            ids[place] = prior._replace(means=means + steps, variances=variances)
            self._model = replace(self._model, ids=tuple(ids))
            if not self._size or self._size**2 * np.vdot(weights, steps**2) <= SETTLED**2 * weights.sum():
                return

    def result(self, rng: np.random.Generator) -> LinearModel:
        """The draws are conditioned by Matheron's rule, which keeps what is left of their correlations between arms."""
        errors = self._prior.errors.copy()
        for arm, gram in enumerate(self._grams):
            noise = rng.standard_normal(errors[arm].shape) @ square_root(gram)
            errors[arm] += (noise - errors[arm] @ gram) @ self._covariance(arm)
        return replace(self._model, errors=errors)

    def _covariance(self, arm: int) -> Floats:
        """(Σ⁻¹ + ΦᵀWΦ)⁻¹, though the prior's Σ may be singular."""
        root = square_root(self._prior.covariance(arm))
        return root @ np.linalg.solve(np.eye(len(root)) + root @ self._grams[arm] @ root, root)

    def _sums(self, share: float, ids: int | None) -> _Sums | None:
        mean = self._model.only_mean().draws(1.0, 0.0)
        mean = replace(mean, weights=self._model.mean.T[:, None])  # type: ignore[arg-type]
        return self._log.total(_Residuals(mean, *self._of_metric, ids).sums, self._share, share)


def _first_pass(share: float, sizes: Ints | None, arms: int, rows: Rows) -> _First:
    totals: Any = 0
    if sizes is not None:
        rest = rows.take(rows.ranks >= share)
        cells, length = place_in_table(rest.contexts, sizes) * arms + rest.arms, math.prod(sizes.tolist()) * arms
        terms = [~np.isnan(rest.rewards), np.nan_to_num(rest.rewards)]
        totals = np.array([[np.bincount(cells, column, length) for column in each.T] for each in terms], dtype=float)
    return _First(Sample(rows.take(rows.ranks < share)), Fingerprint.of(rows), totals)


def _add_totals(ledger: Ledger, totals: Floats, sizes: Ints, like: Rows) -> None:
    """Each arm in each context becomes one result of many pulls."""
    cells = np.flatnonzero(totals[0].any(axis=0))
    counts, sums = totals[:, :, cells].transpose(0, 2, 1)
    places, arms = np.divmod(cells, totals.shape[2] // math.prod(sizes.tolist()))
    contexts = np.array(list(tabulated_contexts(sizes)))[places]
    means = np.where(counts > 0, sums, np.nan) / np.maximum(counts, 1)
    add_results(ledger, replace(like, arms=arms, contexts=contexts, rewards=means), np.maximum(counts, 1))
