"""Time a round beside the fastest peer, on one core, in one run. Runs in the peers' environment."""

import logging
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType

import numpy as np
import optuna
import rustuna
import torch
from botorch.models import SingleTaskGP
from botorch.sampling.pathwise import draw_matheron_paths
from gpytorch.kernels import MaternKernel
from limits import bandwidth, flops, numpy_round, seconds, update_seconds
from problems import hartmann6
from report import SPREAD, figure, mean_and_error, span, spread, table
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from threadpoolctl import threadpool_limits
from vowpalwabbit import Workspace
from workloads import DOSES, contextual_bandit, each_timed, visitors

import kernelbandits as kb

NOISE, PULLS = 0.1, 1000
VISITORS = 5000


class Workload:
    """Random arms, a function in the kernel's RKHS, and 1,000 random pulls."""

    def __init__(self, kernel: kb.Kernel, peer: kernels.Kernel, count: int, dimension: int, seed: int = 0) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.kernel, self.peer, self.points = kernel, peer, rng.random((count, dimension))
        gram = kernel(self.points[:100])
        drawn = rng.multivariate_normal(np.zeros(100), gram, method="eigh", check_valid="ignore")
        weights = np.linalg.solve(gram + 0.01 * np.eye(100), drawn)
        self.means = kernel(self.points, self.points[:100]) @ weights
        self.model = kb.Model(kernel, noise=NOISE, norm_bound=np.sqrt(weights @ gram @ weights))
        self.pulls = rng.integers(count, size=PULLS)
        self.rewards = self.means[self.pulls] + rng.normal(0, NOISE, PULLS)

    def pooled(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One row per arm: its point, mean reward and noise variance."""
        counts = np.bincount(self.pulls)
        arms = np.flatnonzero(counts)
        return self.points[arms], np.bincount(self.pulls, self.rewards)[arms] / counts[arms], NOISE**2 / counts[arms]

    def sklearn(self, thompson: bool, repeats: int) -> float:
        X, y, noise = self.pooled()

        def play() -> int:
            model = GaussianProcessRegressor(self.peer, alpha=noise, optimizer=None).fit(X, y)
            if thompson:
                return model.sample_y(self.points).argmax()
            mean, std = model.predict(self.points, return_std=True)
            return (mean + 5 * std).argmax()

        return seconds(play, repeats)

    def botorch_pathwise(self) -> float:
        X, y, noise = map(torch.tensor, self.pooled())

        def play() -> int:
            kernel = MaternKernel(nu=2.5).double().initialize(lengthscale=0.2)
            model = SingleTaskGP(X, y[:, None], noise[:, None], covar_module=kernel, outcome_transform=None).eval()
            with torch.no_grad():
                return draw_matheron_paths(model, torch.Size([1]))(torch.tensor(self.points)).argmax()

        return seconds(play)

    def simulate(self, policy: kb.Policy) -> tuple[float, float]:
        """Seconds a round, and the share of rounds that change arm."""
        environment = kb.Environment(kb.Arms(self.points), self.means, noise=NOISE)
        arms = kb.simulate(environment, policy, rounds=30_000, model=self.model, rng=0).arms
        spent = seconds(lambda: kb.simulate(environment, policy, rounds=30_000, model=self.model, rng=0), 3)
        return spent / 30_000, np.mean(np.diff(arms) != 0)

    def ask_and_tell(self, policy: kb.Policy, rounds: int) -> list[float]:
        """The seconds of each round."""
        bandit = kb.Bandit(kb.Arms(self.points), model=self.model, policy=policy, rng=0)
        for arm, reward in zip(self.pulls, self.rewards, strict=True):
            bandit.observe(arm, reward)
        means, errors = self.means.tolist(), self.rng.normal(0, NOISE, rounds + 1).tolist()

        def play() -> None:
            trial = bandit.ask()
            bandit.tell(trial, means[trial.arm] + errors.pop())

        play()
        return each_timed(play, rounds)


def in_turns(ours: Callable[[], list[float]], theirs: Callable[[], float], turns: int) -> tuple[list[float], float]:
    """Each side's median turn, since a shared machine's speed swings from one second to the next."""
    own, peer = zip(*((ours(), theirs()) for _ in range(turns)), strict=True)
    return sorted(own, key=np.mean)[turns // 2], float(np.median(peer))


def row(name: str, rounds: list[float], peer: str, theirs: float, plain: float | None, least: float) -> list[str]:
    ours = np.mean(rounds)
    ratios = [f"**{figure(theirs / ours)}×**", f"{figure(plain / ours)}×" if plain else "", f"{figure(ours / least)}×"]
    return [name, span(ours), *spread(rounds), f"{peer}, {span(theirs)}", *ratios]


def few_arms() -> Iterator[list[str]]:
    pairs = {"squared exponential": (kb.SquaredExponential(0.2), kernels.RBF(0.2))}
    pairs["Matérn 5/2"] = kb.Matern(2.5, 0.2), kernels.Matern(0.2, nu=2.5)
    for label, pair in pairs.items():
        loads = [Workload(*pair, 100, 1, seed) for seed in range(5)]
        first, gram = loads[0], pair[0](loads[0].points)
        root = 800 * np.linalg.matrix_rank(gram, tol=1e-14 * 100)
        speed, near = bandwidth(root), bandwidth(8000)
        for name, policy, draws in (("GP-TS", kb.GPTS(), True), ("IGP-UCB", kb.IGPUCB(), False)):
            ours, changes = np.mean([load.simulate(policy) for load in loads], axis=0)
            theirs = np.median([load.sklearn(draws, 101) for load in loads])
            plain = numpy_round(gram, first.means, draws, 3000)
            # A change of arm reads and writes the root, then reads it; a draw reads it; 12 passes over N numbers.
            least = (3 * changes + draws) * root / speed + 12 * 800 / near
            yield row(f"`simulate`, {name}, 100 arms, {label}", [ours], "scikit-learn", theirs, plain, least)
        turns = [
            in_turns(partial(load.ask_and_tell, kb.IGPUCB(), 5000), partial(load.sklearn, False, 101), 5)
            for load in loads
        ]
        rounds = np.concatenate([own for own, _ in turns]).tolist()
        theirs = np.mean([peer for _, peer in turns])
        yield row(f"`ask` + `tell`, 100 arms, {label}", rounds, "scikit-learn", theirs, plain, least)


def many_arms() -> Iterator[list[str]]:
    load, features = Workload(kb.Matern(2.5, 0.2), kernels.Matern(0.2, nu=2.5), 10_000, 4), 8 * PULLS * 10_000
    one_pass, plain = features / bandwidth(features), numpy_round(load.kernel(load.points), load.means, False, 3)
    posterior = update_seconds(PULLS)
    for name, policy in (("IGP-UCB", kb.IGPUCB()), ("`UCB(2.0)`", kb.UCB(2.0))):
        ours, theirs = in_turns(partial(load.ask_and_tell, policy, 200), partial(load.sklearn, False, 3), 3)
        yield row(f"{name}, 10,000 arms after 1,000 pulls", ours, "scikit-learn", theirs, plain, posterior)
    ours = load.ask_and_tell(kb.GPTS(), 100)
    yield row("GP-TS, the same", ours, "BoTorch pathwise", load.botorch_pathwise(), None, 1.5 * one_pass)


def default_policy() -> Iterator[list[str]]:
    rng, names = np.random.default_rng(0), [f"x{i}" for i in range(6)]

    def reward(values: list[float]) -> float:
        return hartmann6(np.array(values)) + rng.normal(0, 0.1)

    def ours() -> list[float]:
        bandit = kb.Bandit(dict.fromkeys(names, kb.Real(0, 1)), rng=rng)
        return each_timed(lambda: bandit.tell(trial := bandit.ask(), reward(list(trial.params.values()))), 200)

    def tpe(peer: ModuleType) -> float:
        study = peer.create_study(sampler=peer.samplers.TPESampler(seed=int(rng.integers(99))), direction="maximize")
        run = partial(study.optimize, lambda trial: reward([trial.suggest_float(name, 0, 1) for name in names]), 200)
        return seconds(run, 1) / 200

    least = 3 * 320 * 200**2 / 3 / flops()  # 320 candidates a round through two m × m matrices, with m up to 200
    for label, peer in (("Optuna TPE", optuna), ("Rustuna TPE", rustuna)):
        rounds, theirs = in_turns(ours, partial(tpe, peer), 11)
        yield row("Default policy, 200 rounds of Hartmann-6", rounds, label, theirs, None, least)


def serve(seed: int, options: str | None) -> tuple[list[float], float]:
    """The seconds for each visitor, and the regret: of Vowpal Wabbit with these options, or else of the default."""
    rng, stream, losses = np.random.default_rng(seed), visitors(seed + 1), []
    bandit = contextual_bandit(seed)
    learner = Workspace(f"--cb_explore_adf --quiet {options or ''}")
    actions = [f"|a dose{arm}" for arm in range(len(DOSES))]

    def ours() -> None:
        context, means = next(stream)
        trial = bandit.ask(context=context)
        bandit.tell(trial, means[trial.arm] + rng.normal(0, NOISE))
        losses.append(means.max() - means[trial.arm])

    def theirs() -> None:
        context, means = next(stream)
        lines = ["shared |c " + " ".join(f"{name}:{value}" for name, value in context.items()), *actions]
        chances = learner.predict(lines)
        arm = int(np.searchsorted(np.cumsum(chances), rng.random() * sum(chances)))
        lines[1 + arm] = f"0:{-means[arm] - rng.normal(0, NOISE)}:{chances[arm]} {actions[arm]}"
        learner.learn(lines)
        losses.append(means.max() - means[arm])

    return each_timed(ours if options is None else theirs, VISITORS), sum(losses)


def with_context() -> Iterator[list[str]]:
    players = {"The default": None, "Vowpal Wabbit, `-q ca`": "-q ca"}
    players["Vowpal Wabbit, `-q ca --cubic cca --squarecb`"] = "-q ca --cubic cca --squarecb"
    runs = [[serve(seed, options) for options in players.values()] for seed in range(5)]
    for name, own in zip(players, zip(*runs, strict=True), strict=True):
        rounds = sorted((times for times, _ in own), key=np.mean)[len(own) // 2]
        regret = mean_and_error([regret for _, regret in own])
        yield [name, span(np.mean(rounds)), *spread(rounds), regret]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        times = ["Workload", "A round", *SPREAD]
        rows = (cells for part in (few_arms, many_arms, default_policy) for cells in part())
        table([*times, "Peer", "Faster than the peer", "Than plain NumPy", "Above the limit"], rows)
        header = [f"{VISITORS:,} rounds with a context", "A round", *SPREAD, "Regret"]
        table(header, with_context())
