"""Safe and conservative play: how often each breaks its promise, and how much of the gain it still wins."""

from typing import Any, NamedTuple

import numpy as np

from kernelbandits._numeric import Bools, Floats, Ints
from kernelbandits._phrases import silenced
from kernelbandits.gp.kernels import SquaredExponential
from kernelbandits.gp.model import Model
from kernelbandits.inference.records import NoBest
from kernelbandits.policies import MixtureUCB
from kernelbandits.simulation.experiments.claims.findings import Findings, Panel, checkpoints, counted
from kernelbandits.simulation.experiments.claims.problems import KernelSum
from kernelbandits.simulation.paper import DELTA
from kernelbandits.simulation.plan import Progress
from kernelbandits.spaces import Arms
from kernelbandits.study.bandit import Bandit

POINTS = np.linspace(0, 1, 30)[:, None]
KERNEL = SquaredExponential(0.2)
NORM = 2.0
NOISE = 0.05
LEVEL = 2.0  # of the reward, so that a share of the baseline's is a fair allowance
SHARE = 0.05  # α
LAST = 0.25  # the share of the rounds, at the end, over which the gain in play is taken
OTHERS = 5  # times fewer runs for all but the first rule; a learned model's are slow

FIXED = {
    "f": Model(KERNEL, noise=NOISE, norm_bound=NORM, mean=LEVEL),
    "g": Model(KERNEL, noise=NOISE, norm_bound=NORM),
}
LEARNED = ["f", "g"]
SAFE_RULES: dict[str, dict[str, Any]] = {
    "safe, fixed": {"safe": True, "metrics": FIXED, "policy": MixtureUCB(DELTA)},
    "safe, learned": {"safe": True, "metrics": LEARNED},
    "not safe, learned": {"metrics": LEARNED},
}
CONSERVATIVE_RULES: dict[str, dict[str, Any]] = {
    "conservative, fixed": {"conservative": SHARE, "metrics": FIXED, "policy": MixtureUCB(DELTA)},
    "conservative, learned": {"conservative": SHARE, "metrics": LEARNED},
    "not conservative, fixed": {"metrics": FIXED, "policy": MixtureUCB(DELTA)},
}


class World(NamedTuple):
    """The reward f, and g, which is to be at least `threshold`."""

    f: Floats
    g: Floats
    threshold: float
    baseline: int

    @classmethod
    def drawn(cls, seed: list[int]) -> "World":
        """A third of the arms violate the constraint, and the baseline is one of the better half by g."""
        rng = np.random.default_rng(seed)
        f, g = (KernelSum.drawn(KERNEL, 1, NORM, rng)(POINTS) for _ in range(2))
        return cls(LEVEL + f, g, float(np.quantile(g, 1 / 3)), int(rng.choice(np.flatnonzero(g > np.median(g)))))

    def gain(self, is_constrained: bool) -> float:
        """Over the baseline, of the best arm that can be reached from it through feasible arms."""
        stretch = np.cumsum(self.g < self.threshold)
        is_reachable = (
            (stretch == stretch[self.baseline]) & (self.g >= self.threshold) if is_constrained else slice(None)
        )
        return float(self.f[is_reachable].max() - self.f[self.baseline])

    def play(self, rounds: int, seed: list[int], **settings: Any) -> tuple[Ints, int]:
        """The arms played, and the one named at the end."""
        rng = np.random.default_rng(seed)
        bandit = Bandit(Arms(POINTS), objective="f", baseline=self.baseline, rng=rng, **settings)
        for errors in rng.normal(0, NOISE, (rounds, 2)).tolist():
            trial = bandit.ask()
            bandit.tell(trial, {"f": self.f[trial.arm] + errors[0], "g": self.g[trial.arm] + errors[1]})
        try:
            named = bandit.best(delta=DELTA).arm
        except NoBest:
            named = None
        return np.array([trial.arm for trial in bandit.trials]), self.baseline if named is None else named


class Run(NamedTuple):
    """By round, whether the promise was broken and what was gained; and the gains of `best()` and of the ideal."""

    broken: Bools
    gains: Floats
    named: float
    possible: float


def _run(rule: str, rounds: int, seed: list[int]) -> Run:
    world = World.drawn(seed)
    is_constrained = rule in SAFE_RULES
    settings = (
        SAFE_RULES[rule] | {"constraints": f"g >= {world.threshold!r}"} if is_constrained else CONSERVATIVE_RULES[rule]
    )
    arms, named = world.play(rounds, [*seed, 1], **settings)
    usual = world.f[world.baseline]
    if is_constrained:
        broken = world.g[arms] < world.threshold
    else:
        broken = world.f[arms].cumsum() < (1 - SHARE) * usual * np.arange(1, rounds + 1)
    return Run(broken, world.f[arms] - usual, world.f[named] - usual, world.gain(is_constrained))


def _report(found: Findings, title: str, rule: str, runs: list[Run]) -> None:
    broken, gains, named, ideal = map(np.array, zip(*runs, strict=True))
    t = checkpoints(gains.shape[1])
    has_broken = (broken.cumsum(axis=1)[:, t - 1] > 0).astype(float)
    possible = ideal.mean() or 1.0
    found.curve(Panel(f"{title}: gain", "round", "share of the reachable gain"), rule, t, gains[:, t - 1] / possible)
    found.curve(Panel(f"{title}: violations", "round", "share of runs", log="x"), rule, t, has_broken)
    row = {"rule": rule, "runs": len(runs), "runs broken": broken.any(axis=1).mean(), "rounds broken": broken.mean()}
    late = gains[:, -max(int(LAST * gains.shape[1]), 1) :]
    shares = {
        "gain of best()": named.mean(),
        "gain in the last quarter": late.mean(),
        "gain in all rounds": gains.mean(),
    }
    found.row(title, row | {name: gain / possible for name, gain in shares.items()})


def measure(progress: Progress, seed: int, rounds: int = 400, trials: int = 1000) -> Findings:
    found = Findings(rounds=rounds, trials=trials, seed=seed, delta=DELTA, conservative=SHARE)
    runs: dict[str, list[Run]] = {rule: [] for rule in (*SAFE_RULES, *CONSERVATIVE_RULES)}
    counts = [trials, *[max(trials // OTHERS, 1)] * (len(runs) - 1)]
    with silenced():
        for rule, trial in counted(
            [(r, i) for r, count in zip(runs, counts, strict=True) for i in range(count)], progress
        ):
            runs[rule].append(_run(rule, rounds, [seed, trial]))
    for rule, own in runs.items():
        _report(found, "Safe play" if rule in SAFE_RULES else "Conservative play", rule, own)
    return found
