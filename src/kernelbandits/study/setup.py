"""A bandit's settings, checked as a whole when it is built."""

import math
from dataclasses import dataclass, replace
from itertools import repeat

from kernelbandits._checks import flag, positive, shown
from kernelbandits.fitting.regime import Encoding, indexed_by_arm
from kernelbandits.kernels import Precomputed
from kernelbandits.kernels.base import leaves
from kernelbandits.kernels.binding import bind
from kernelbandits.model import Model
from kernelbandits.policies import EliminationUCB, Policy, SlidingWindowUCB
from kernelbandits.policies.gain import GainPolicy
from kernelbandits.spaces import Arms, Box
from kernelbandits.theory import gain_rate


@dataclass(frozen=True)
class Setup:
    space: Arms | Box
    context: Box | None
    model: Model
    policy: Policy
    direction: str
    repeats: bool
    expire_after: float | None
    seed: int

    def __post_init__(self) -> None:
        model, policy = self.model, self.policy
        if not isinstance(model, Model):
            raise TypeError(f"model must be a Model, such as Model(Matern(2.5, 0.2)), got {shown.repr(model)}")
        if not isinstance(policy, Policy):
            raise TypeError(f"policy must be a Policy, such as IGPUCB(), got {shown.repr(policy)}")
        if self.direction not in ("maximize", "minimize"):
            raise ValueError(f"direction must be 'maximize' or 'minimize', got {self.direction!r}")
        object.__setattr__(self, "repeats", flag("repeats", self.repeats))
        if self.expire_after is not None:
            object.__setattr__(self, "expire_after", positive("expire_after", self.expire_after))
        name = type(policy).__name__
        if policy._needs_norm_bound and model.norm_bound is None:
            raise ValueError(f"{name} needs a norm_bound: pass Model(..., norm_bound=B), or use the default policy")
        if isinstance(policy, SlidingWindowUCB | EliminationUCB) and model.drift:
            raise ValueError(f"{name} does not combine with drift={model.drift!r}; leave drift out or change policy")
        if isinstance(policy, EliminationUCB) and (model.noise is None or model.mean == "auto"):
            raise ValueError("EliminationUCB needs a stated noise and mean: pass Model(noise=R, norm_bound=B)")
        if isinstance(policy, GainPolicy) and policy.gain == "rate" and model.kernel is not None:
            gain_rate(model.kernel, 1, 1)
        for each in self.models:
            self._check_fit_to_space(each)

    @property
    def sign(self) -> float:
        return 1.0 if self.direction == "maximize" else -1.0

    @property
    def window(self) -> int | None:
        return self.policy.window if isinstance(self.policy, SlidingWindowUCB) else None

    @property
    def norm_bound(self) -> float:
        return math.nan if self.model.norm_bound is None else self.model.norm_bound

    @property
    def models(self) -> list[Model]:
        """The bandit's own model, then one for each of the policy's candidate kernels."""
        kernels = self.policy.kernels if isinstance(self.policy, EliminationUCB) else ()
        return [self.model, *(replace(self.model, kernel=kernel) for kernel in kernels)]

    @property
    def indexed_by_arm(self) -> bool:
        """Whether the model knows the listed arms only."""
        return any(map(indexed_by_arm, self.models))

    def _check_fit_to_space(self, model: Model) -> None:
        parts = leaves(model.kernel) if model.kernel else []
        sized = [("the Precomputed matrix", len(part.values)) for part in parts if isinstance(part, Precomputed)]
        for what, size in [*sized, ("mean", len(model.mean))] if isinstance(model.mean, tuple) else sized:
            if not isinstance(self.space, Arms):
                raise ValueError(f"{what} is indexed by arm, so the space must be Arms(...), got a dict of parameters")
            if size != len(self.space):
                raise ValueError(f"{what} must have one entry per arm ({len(self.space):,}), got {size:,}")
        encoding = Encoding(model, self.space, self.context)
        if model.kernel is not None:
            bind(model.kernel, encoding.sizes, repeat(1.0), encoding.arm_column)
