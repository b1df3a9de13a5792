"""The points whose noise is, or may be, greater than the fitted one. Each gets a factor on the noise's variance.

None is taken to be steadier than the rest: a run of equal rewards is just what a rare event looks like.
"""

from collections.abc import Mapping

import numpy as np
from scipy import special

from kernelbandits.gp.fitting.conservative import student_factor
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.pooling import Groups, Series, pool

FALSE_ALARM = 1e-3  # the chance that any point is called noisier than the rest when none is
LEAST_ZEROS = 0.2  # of the pulls at points that pay at times, for rewards to count as occasional
UNSEEN_SIZE = 6.0  # of a rare reward that a point has not shown yet, over the largest so far
CONSERVATIVE_UNSEEN_SIZE = 12.0  # for answers, which must hold even where that reward is very rare
LEAST_SPREAD = 2.0  # of the prior, in averages of the rewards; a narrower one would overrule that allowance
FEW_POINTS = 6  # may each hide such a reward; among more, they show each other what rewards are like


def noisier_points(groups: Groups, variance: float) -> dict[int, float]:
    """Those whose repeats scatter beyond this variance of the noise."""
    repeated = groups.take(np.flatnonzero(groups.size > 1))
    freedom = repeated.size - 1
    is_noisier = special.chdtrc(freedom, repeated.scatter / variance) * len(freedom) < FALSE_ALARM
    factors = repeated.scatter / freedom / variance * student_factor(freedom) ** 2
    return dict(zip(repeated.point_ids[is_noisier].tolist(), factors[is_noisier].tolist(), strict=True))


def pays_occasionally(results: Series) -> bool:
    """Whether most rewards come from points whose other pulls often pay exactly 0, as visitors who may buy do."""
    pulls = results.take(results.weights == 1)
    is_zero = pulls.values == 0
    if not is_zero.any():
        return False
    is_mixed = np.isin(pulls.point_ids, np.intersect1d(pulls.point_ids[is_zero], pulls.point_ids[~is_zero]))
    return bool(is_mixed.any() and is_mixed[~is_zero].mean() >= 0.5 and is_zero[is_mixed].mean() >= LEAST_ZEROS)


def may_hide_rewards(encoding: Encoding, results: Series) -> bool:
    """Whether a point that has paid little may hide a rare large reward. Many close neighbours would have shown it."""
    is_apart = encoding.has_arms and (len(encoding.arms) <= FEW_POINTS or encoding.inputs.is_category.all())
    return bool(is_apart) and pays_occasionally(results)


def with_unseen_rewards(
    factors: Mapping[int, float], results: Series, noise: float, is_conservative: bool
) -> dict[int, float]:
    """The factors, raised for a large reward that each point has not shown yet. `noise` is a pull's standard deviation.

    One reward of size b among n pulls adds b²/n to their variance, and so b/n to the standard error of their mean. That
    is the range term of the empirical Bernstein bound. It fades as a point shows the size of its own rewards.
    """
    size = CONSERVATIVE_UNSEEN_SIZE if is_conservative else UNSEEN_SIZE
    paid = pool(results._replace(values=1.0 * (results.values != 0), blocks=None))
    share = min(FEW_POINTS / len(paid.mean), 1.0) ** 2 / (1 + paid.mean * paid.weight)
    added = share * (size * np.abs(results.values).max() / noise) ** 2 / paid.weight
    return {id: factors.get(id, 1.0) + more for id, more in zip(paid.point_ids.tolist(), added.tolist(), strict=True)}
