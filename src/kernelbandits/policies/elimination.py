"""UCB for a user who can name candidate kernels but not the right one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from kernelbandits._checks import probability, shown
from kernelbandits._numeric import Floats
from kernelbandits.kernels import Kernel
from kernelbandits.kernels.binding import unlearned
from kernelbandits.ledger.events import Event
from kernelbandits.model import Model
from kernelbandits.policies.base import Needs, Policy
from kernelbandits.policies.beliefs import Belief, BeliefAt
from kernelbandits.posterior.base import deviation
from kernelbandits.spaces.points import Points, single
from kernelbandits.surrogate.estimate import Estimate
from kernelbandits.surrogate.surrogate import Surrogate
from kernelbandits.theory.widths import mixture_width

MAX_KERNELS = 64  # each costs a posterior


@dataclass(frozen=True)
class EliminationUCB(Policy):
    """Play the highest upper bound over all points and all kernels left; drop a kernel that promises too much.

    Each result is charged to the kernel with the highest bound at its point. A kernel is dropped when, over the n
    results charged to it, |Σ(y − μ(x))| > √(ξn) + Σ width·σ(x). The model must state `noise` and `norm_bound`.

    Args:
        kernels: The candidates, lengthscales included. Under one of them, f's norm is at most B.
        delta: The chance that this one is ever dropped or that its band fails.
    """

    kernels: Sequence[Kernel]
    delta: float = 0.05

    def __post_init__(self) -> None:
        if not isinstance(self.kernels, Sequence) or not all(isinstance(k, Kernel) for k in self.kernels):
            raise TypeError(f"kernels must be a list of kernels, got {shown.repr(self.kernels)}")
        if not 1 <= len(self.kernels) <= MAX_KERNELS or any(map(unlearned, self.kernels)):
            raise ValueError(f"kernels must be 1 to {MAX_KERNELS} kernels with lengthscales, got {self.kernels!r}")
        object.__setattr__(self, "kernels", tuple(self.kernels))
        object.__setattr__(self, "delta", probability("delta", self.delta))

    def score(self, belief: Belief) -> Floats:
        belief = cast(BeliefAt, belief)
        beliefs = belief.beliefs
        bounds = []
        for rival in cast(Rival, beliefs.estimate).field:
            own = belief if rival is beliefs.estimate else BeliefAt(beliefs.under(rival), belief.points)
            bounds.append(own.mean + rival.width() * own.std)
        return np.max(bounds, axis=0)  # type: ignore[no-any-return]

    @property
    def _needs(self) -> Needs:
        return Needs(norm_bound=True)

    def _check_suits(self, model: Model) -> None:
        super()._check_suits(model)
        self._refuse_drift(model)
        if model.noise is None or model.mean == "auto":
            raise ValueError("EliminationUCB needs a stated noise and mean: pass Model(noise=R, norm_bound=B)")

    def _other_models(self, model: Model) -> list[Model]:
        return [replace(model, kernel=kernel) for kernel in self.kernels]

    def _consult(self, surrogate: Surrogate) -> "Rivals":
        return Rivals(self, surrogate)


class Rival(Estimate):
    """The estimate under one kernel, with the account of what it has promised. `field` holds all that are left."""

    def __init__(self, policy: EliminationUCB, surrogate: Surrogate, model: Model, field: list["Rival"]) -> None:
        ledger = surrogate.ledger
        super().__init__(ledger, ledger.results(surrogate.metric), surrogate.stated(model), surrogate.use)
        self.build(0)
        self.field = field
        self._policy = policy
        self._charged = 0
        self._error = 0.0
        self._allowance = 0.0

    def width(self) -> float:
        """The mixture's at δ/2. The other half of δ is for dropping the true kernel."""
        B, R = self.fitted.norm_bound, self.fitted.likelihood.noise
        return mixture_width(B, R, self.fitted.likelihood.regularizer, self.posterior.gain, self._policy.delta / 2)

    def band(self, point: Points) -> tuple[float, float]:
        """The mean at one point, and the radius around it."""
        view = self.posterior.at(point)
        return view.mean.item(), self.width() * deviation(view.variance).item()

    def charge(self, error: float, radius: float) -> bool:
        """Enter one result in the account; false if that refutes this kernel."""
        self._charged += 1
        self._error += error
        self._allowance += radius
        return abs(self._error) <= self._allowance + self._slack()

    def _slack(self) -> float:
        """√(ξn) with ξ = 2R² ln(2Mπ²n²/(3δ)): Hoeffding's bound at δ/2, over both signs, every kernel and every n."""
        n = self._charged
        M = len(self._policy.kernels)
        R = self.fitted.likelihood.noise
        return R * math.sqrt(2 * n * math.log(2 * M * (math.pi * n) ** 2 / (3 * self._policy.delta)))


class Field(NamedTuple):
    """The estimates under the kernels left. The right one is among them with probability 1 − δ/2, if its band holds."""

    estimates: Sequence[Estimate]
    delta: float


class Rivals:
    """Takes every result in turn, and drops the kernels that they refute. The last one is never dropped."""

    def __init__(self, policy: EliminationUCB, surrogate: Surrogate) -> None:
        self._policy = policy
        self._surrogate = surrogate
        self._field: list[Rival] = []

    def sync(self) -> Rival:
        """The first of those left."""
        surrogate = self._surrogate
        field = self._field
        if not field or field[0].revision != surrogate.ledger.revision:
            field[:] = [
                Rival(self._policy, surrogate, model, field) for model in self._policy._other_models(surrogate.model)
            ]
        for index in range(field[0].done, field[0].results.count):
            if len(field) > 1:
                self._charge_boldest(index)
            for rival in field:
                rival.advance(index + 1)
        return field[0]

    def left(self) -> Field:
        return Field(tuple(self.sync().field), self._policy.delta)

    def news(self) -> list[Event]:
        return []

    def _charge_boldest(self, index: int) -> None:
        point_id, reward, *_ = self._field[0].results.one(index)
        point = single(self._surrogate.ledger.points.point(point_id))
        bands = np.array([rival.band(point) for rival in self._field])
        boldest = int(bands.sum(axis=1).argmax())
        mean, radius = bands[boldest]
        if not self._field[boldest].charge(reward - mean, radius):
            del self._field[boldest]
