"""What a run aims at, where that is more than the environment's one reward, and the `Setup` that follows from it."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from kernelbandits._checks import hint
from kernelbandits.gp.model import Model
from kernelbandits.policies import AutoUCB, Policy
from kernelbandits.simulation.agents import Agent
from kernelbandits.simulation.environment import Environment
from kernelbandits.study.founding import new_setup
from kernelbandits.study.metrics import named_metrics
from kernelbandits.study.setup import Setup

Aim: TypeAlias = Mapping[str, Any]
"""Arguments of `Bandit`, by name. It is empty for a plain run."""

_DEFAULTS = {"direction": "maximize", "safe": False}  # the others are None


def aim_of(**arguments: Any) -> Aim:
    """Those that were given."""
    return {name: value for name, value in arguments.items() if not _is_default(value, _DEFAULTS.get(name))}


def _is_default(value: Any, default: Any) -> bool:
    return value is None or (type(value) is type(default) and value == default)


def is_plain(environment: Environment, aim: Aim) -> bool:
    return not (aim or environment._metrics)


def setup_for(
    environment: Environment, policy: Policy | Agent | None, model: Model | None, seed: int, aim: Aim
) -> Setup:
    """That of a `Bandit` in this environment. Of an agent's, only the goal is used."""
    if isinstance(policy, Agent):
        policy, model = None, None
    model = Model() if model is None else model
    policy = AutoUCB() if policy is None else policy
    if is_plain(environment, aim):
        return Setup(environment._space, environment._context, model, policy, seed=seed)
    settings = {**aim, "metrics": _metrics(environment, aim)}
    setup = new_setup(
        space=environment._space, context=environment._context, model=model, policy=policy, seed=seed, **settings
    )
    if len(setup.goal.objectives) > 1:
        raise ValueError(f"regret needs one objective, got {len(setup.goal.objectives)}; make the others constraints")
    return setup


def _metrics(environment: Environment, aim: Aim) -> Any:
    known = list(environment._metrics)
    metrics = named_metrics(aim.get("metrics") or known)
    for name, _ in metrics:
        if name not in known:
            fix = hint(name, known) if known else f"name its means, as in Environment(space, {{{name!r}: means}}, ...)"
            raise ValueError(f"the environment has no metric {name!r}; {fix}")
    return metrics
