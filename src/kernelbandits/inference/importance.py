"""Which inputs matter: how much the mean of f changes when one of them alone is drawn anew.

That is Jansen's estimate of Sobol's total effect, so an input that matters only together with another counts too.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import linalg

from kernelbandits._numeric import Floats
from kernelbandits.gp.posterior.base import Posterior
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.spaces.points import Points

PAIRS = 512  # of points for each input, which give a share to within a few percent


def importance(encoding: Encoding, posterior: Posterior, everywhere: Callable[[], Posterior]) -> dict[str, float]:
    """Shares that add up to 1, the largest first. There are none if the model is flat, or knows arms by number."""
    if encoding.arm_column is not None:
        return {}
    rng = np.random.default_rng(0)
    typical = encoding.typical_points(PAIRS).codes
    first, second = (typical[rng.permutation(PAIRS) % len(typical)] for _ in range(2))
    if not posterior.covers(Points.unlisted(first)):
        posterior = everywhere()

    def mean_at(codes: Floats) -> Floats:
        """A `Contextual` kernel knows arms by their numbers too."""
        chosen = len(encoding.space.columns)
        codes[:, :chosen] = encoding.space.conditioned(codes[:, :chosen])
        if not encoding.is_contextual:
            return posterior.mean_at(Points.unlisted(codes))
        arms = list(map(encoding.space.find, codes[:, :chosen]))
        return posterior.mean_at(Points(codes, np.array(arms)))

    before = mean_at(first)
    changes = {}
    for space, start in ((encoding.space, 0), (encoding.context, len(encoding.space.columns))):
        for name, part in space.inputs.items() if space else ():
            columns = slice(start + part.start, start + part.stop)
            mixed = first.copy()
            mixed[:, columns] = second[:, columns]
            changes[name] = float(linalg.norm(mean_at(mixed) - before))
    total = math.hypot(*changes.values())
    largest_first = sorted(changes, key=lambda name: -changes[name])
    return {name: (changes[name] / total) ** 2 for name in largest_first} if total else {}
