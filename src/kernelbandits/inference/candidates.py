"""Points to be scored, and the posterior at them."""

from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.inference.engine import Engine, Posterior
from kernelbandits.posterior.basis import Basis
from kernelbandits.posterior.prior import View
from kernelbandits.posterior.root import Root
from kernelbandits.posterior.views import CHUNK, BasisView, Moments

MAX_UNTRACKED = 1024  # arms that are all scored in a round although none is kept up to date


class Candidates(NamedTuple):
    """The codes of some actions, and their rows in a listed space (or -1)."""

    codes: Floats
    rows: Ints

    def take(self, chosen: object) -> "Candidates":
        return Candidates(self.codes[chosen], self.rows[chosen])  # type: ignore[call-overload]

    @staticmethod
    def join(*parts: "Candidates") -> "Candidates":
        return Candidates(np.vstack([part.codes for part in parts]), np.concatenate([part.rows for part in parts]))


def features_of(engine: Engine, candidates: Candidates, context: tuple[float, ...]) -> Floats:
    codes = candidates.codes
    if context:
        codes = np.hstack([codes, np.broadcast_to(context, (len(codes), len(context)))])
    return engine.regime.encoding(codes, candidates.rows)


def every_arm(engine: Engine) -> Candidates:
    assert engine.space.rows is not None
    return Candidates(engine.space.rows, np.arange(len(engine.space.rows)))


def scores_every_arm(engine: Engine, posterior: Posterior) -> bool:
    rows = engine.space.rows
    return isinstance(posterior, Root) or bool(posterior.tracked) or (rows is not None and len(rows) <= MAX_UNTRACKED)


class Rows:
    """Some arms of a view of all."""

    def __init__(self, view: View, rows: Ints) -> None:
        self.mean, self.variance = view.mean[rows], view.variance[rows]
        self.covariance = lambda index: view.covariance(int(rows[index]))[rows]
        self.draw = lambda normals, trial: view.draw(normals, trial)[rows]


def view_of(engine: Engine, posterior: Posterior, candidates: Candidates | None, context: tuple[float, ...]) -> View:
    """The posterior at the candidates, or at every arm. On a `Root`, the candidates must be arms."""
    if isinstance(posterior, Root):
        return posterior if candidates is None else Rows(posterior, candidates.rows)
    if candidates is None and posterior.tracked:
        return BasisView(posterior, None, engine.sampler)
    return basis_view(posterior, features_of(engine, candidates or every_arm(engine), context))


def basis_view(basis: Basis, points: Floats) -> View:
    return (BasisView if len(points) * len(basis.points) <= 4 * CHUNK else Moments)(basis, points)


def at_sites(engine: Engine, posterior: Posterior) -> View:
    """The posterior at the sites with results: the latest 1,024 of them, where they are not arms kept up to date."""
    sites, history = np.array(sorted(engine.history.results.seen), dtype=np.int64), engine.history
    if isinstance(posterior, Root) or (posterior.tracked and not history.off_list):
        return Rows(view_of(engine, posterior, None, ()), np.array(history.sites.rows)[sites])
    return BasisView(posterior, engine.features(sites[-1024:]))
