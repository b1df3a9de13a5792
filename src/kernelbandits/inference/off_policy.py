"""What a policy π would have earned, from decisions that were logged with their probabilities p.

With w = π(a|x)/p, each estimate is a mean of one score for each row:

    IPS: w y        SNIPS: the same over the mean of w        DR: Σₐ π(a|x) μ(x, a) + w (y − μ(x, a))

The errors of the scores are a martingale, however the logging policy adapted. So the interval is a martingale's, and
not the central limit theorem's for independent rows. docs/methods.md gives its terms.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.inference.records import Evaluation
from kernelbandits.spaces.points import NO_ARM

METHODS = ("dr", "snips", "ips")

LEAST_SIZE = 10  # effective rows
UNSEEN_ROWS = 2  # large scores that are added to those seen, as in the interval of Agresti and Coull
UNSEEN_SPREAD = 2.0  # standard deviations of the rewards, by which choices that the log lacks may pay otherwise
MOST_UNSUPPORTED = 0.05  # of the policy's choices, that the log may be shown to lack
SURE = 4.0  # standard errors of the mean weight, before it is taken not to be 1


@dataclass(frozen=True)
class Sums:
    """All that the estimates need of some rows. Rewards are less a `centre`, so that their squares keep their digits.

    Attributes:
        products: The sums of the products of 1, w, wy, the DR score and y, two at a time.
        powers: Σw⁴, Σy³ and Σy⁴; and Σr² and Σr⁴ of the residuals r = y − μ.
        extremes: The least and the greatest reward, as told.
        by_arm: For each arm, the sum of π; and below that, the sum of w over the rows that chose it.
    """

    products: Floats
    powers: Floats
    extremes: tuple[float, float]
    is_binary: bool
    by_arm: Floats

    @classmethod
    def of_nothing(cls, arms: int) -> "Sums":
        return cls(np.zeros((5, 5)), np.zeros(5), (math.inf, -math.inf), True, np.zeros((2, arms)))

    @classmethod
    def of(
        cls, chances: Floats, predicted: Floats, arms: Ints, probabilities: Floats, rewards: Floats, centre: float
    ) -> "Sums":
        """`chances` is π and `predicted` is μ, with a row for each decision and a column for each arm."""
        chosen = np.arange(len(arms)), arms
        w, y = np.where(arms == NO_ARM, 0.0, chances[chosen]) / probabilities, rewards - centre
        residuals = rewards - predicted[chosen]
        doubly_robust = np.vecdot(chances, predicted - centre) + w * residuals
        terms = np.array([np.ones(len(w)), w, w * y, doubly_robust, y])
        return cls(
            terms @ terms.T,
            np.array([w**4, y**3, y**4, residuals**2, residuals**4]).sum(axis=1),
            (float(rewards.min()), float(rewards.max())),
            bool(((rewards == 0) | (rewards == 1)).all()),
            np.array([chances.sum(axis=0), np.bincount(arms.clip(0), w, chances.shape[1])]),
        )

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.products + other.products,
            self.powers + other.powers,
            (min(self.extremes[0], other.extremes[0]), max(self.extremes[1], other.extremes[1])),
            self.is_binary and other.is_binary,
            self.by_arm + other.by_arm,
        )

    @property
    def rows(self) -> int:
        return round(self.products.item(0, 0))

    def mean(self, score: Floats) -> float:
        """Of a score, which is given as its coefficients on the five terms."""
        return float(score @ self.products[0]) / self.rows

    def scatter(self, score: Floats) -> float:
        """Its sum of squares about its mean."""
        centred = score - self.mean(score) * _ONE
        return max(float(centred @ self.products @ centred), 0.0)


_ONE, _W, _WY, _DR, _Y = np.eye(5)


def evaluation(
    sums: Sums, centre: float, method: str, delta: float, bounds: tuple[float, float], name_of: Callable[[int], str]
) -> Evaluation:
    """`bounds` are those of the mean reward, and `name_of` describes an arm.

    Raises:
        ValueError: If the rows give the policy too little support.
    """
    rows, weight = sums.rows, sums.mean(_W)
    size = (rows * weight) ** 2 / (sums.products.item(1, 1) or math.inf)
    _require_support(sums, size, name_of)
    if method == "snips":
        mean = centre + sums.mean(_WY) / weight
        score = (_WY - (mean - centre) * _W) / weight
    else:
        score = _DR + centre * _ONE if method == "dr" else _WY + centre * _W
        mean = sums.mean(score)

    large_weight = math.sqrt(sums.powers.item(0) / sums.products.item(1, 1))
    large_residual = _large_residual(sums, centre, {"dr": None, "snips": mean, "ips": 0.0}[method])
    variation = sums.scatter(score) + UNSEEN_ROWS * (large_weight * large_residual) ** 2
    radius = math.sqrt(2 * math.log(2 / delta) * variation) / rows

    # Where the weights fall short of 1, that share of the policy's choices has not been seen.
    lacking, reach = max(1 - weight, 0.0), UNSEEN_SPREAD * math.sqrt(sums.scatter(_Y) / rows)
    assumed = 0.0 if method == "ips" else mean  # what the estimate takes those to pay
    typical = mean / weight if method == "ips" else mean
    least, most = max(typical - reach, sums.extremes[0]), min(typical + reach, sums.extremes[1])
    lower = mean - radius - lacking * max(assumed - least, 0.0)
    upper = mean + radius + lacking * max(most - assumed, 0.0)
    lower, upper = min(max(lower, bounds[0]), mean), max(min(upper, bounds[1]), mean)
    return Evaluation(mean, lower, upper, size, rows, centre + sums.mean(_Y), method)


def _large_residual(sums: Sums, centre: float, prediction: float | None) -> float:
    """√(Σr⁴/Σr²), where r is a reward less one `prediction`, or else less μ. It is near 1 for rare clicks."""
    if sums.extremes[0] == sums.extremes[1]:
        return max(abs(sums.extremes[0]), 1.0)
    _, y3, y4, r2, r4 = sums.powers.tolist()
    if prediction is not None:
        m, y1, y2 = prediction - centre, sums.products.item(0, 4), sums.products.item(4, 4)
        r2 = y2 - 2 * m * y1 + m**2 * sums.rows
        r4 = y4 - 4 * m * y3 + 6 * m**2 * y2 - 4 * m**3 * y1 + m**4 * sums.rows
    return math.sqrt(abs(r4 / r2)) if r2 else 0.0


def _require_support(sums: Sums, size: float, name_of: Callable[[int], str]) -> None:
    """The weights average 1 if the log could make each of the policy's choices, and has the right probabilities."""
    rows, weight = sums.rows, sums.mean(_W)
    error = SURE * math.sqrt(sums.scatter(_W)) / rows
    arm = int((sums.by_arm[0] - sums.by_arm[1]).argmax())
    remedy = "Log more decisions, or with a higher floor, and check that those which paid nothing are there"
    if size < LEAST_SIZE:
        raise ValueError(
            f"the log gives the policy too little support: its {rows:,} decisions are worth {size:.1f} of the policy's "
            f"own (the effective size), and {LEAST_SIZE} are needed. It lacks {name_of(arm)} most. {remedy}"
        )
    if weight + error < 1 - MOST_UNSUPPORTED:
        raise ValueError(
            f"the log gives the policy too little support: about {1 - weight:.0%} of the policy's choices were never "
            f"or hardly ever made in such contexts, above all {name_of(arm)}. {remedy}"
        )
    if weight - error > 1 + MOST_UNSUPPORTED:
        raise ValueError(
            f"the log has the policy's choices {weight:.2g} times as often as its probabilities say. Either those are "
            "not the probabilities of the choices made, or rows are missing, such as those that paid nothing"
        )
