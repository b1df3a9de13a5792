"""A frozen policy beside the live default and Vowpal Wabbit. Runs in the peers' environment."""

import argparse
import logging
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from contexts import SEEDS, TABLES, WABBITS, Player, Table, default, played, shuffled, study_of, wabbit
from report import figure, mean_and_error, span, table
from scipy import special
from threadpoolctl import threadpool_limits
from vowpalwabbit import Workspace

import kernelbandits as kb

PERIOD = 100
ARMS, INPUTS = 10, 64
NOISY_ROUNDS, NOISY_SEEDS = 3000, 10


def choices() -> Iterator[list[str]]:
    """Both have learned from the same 4,000 clicks. The timings take turns, and the least of each counts."""
    rng = np.random.default_rng(0)
    users, arms = rng.normal(size=(4000, INPUTS)), rng.integers(ARMS, size=4000)
    rates = special.expit(users @ rng.normal(0, 0.2, (INPUTS, ARMS)) - 2)
    clicks = rng.random(4000) < rates[np.arange(4000), arms]
    items, names = kb.Arms({"item": list("abcdefghij")}), [f"user_{i}" for i in range(INPUTS)]

    def frozen(context: dict) -> kb.FrozenPolicy:
        bandit = kb.Bandit(items, context=context, rng=0)
        bandit.observe_table({"arm": arms, "reward": clicks, **dict(zip(names, users.T, strict=True))})
        return bandit.freeze()

    learner, actions = Workspace("--cb_explore_adf --quiet -q ca"), [f"|a arm{arm}" for arm in range(ARMS)]

    def lines_of(user: np.ndarray) -> list[str]:
        return ["shared |c " + " ".join(f"f{i}:{x:.6g}" for i, x in enumerate(user.tolist())), *actions]

    for user, arm, click in zip(users, arms, clicks, strict=True):
        lines = lines_of(user)
        lines[1 + arm] = f"0:{-float(click)}:{1 / ARMS} {actions[arm]}"
        learner.learn(lines)

    new = list(rng.normal(size=(1000, INPUTS)))
    of_vector, of_numbers = frozen({"user": kb.Vector(INPUTS)}), frozen(dict.fromkeys(names, kb.Real()))
    jobs: dict[str, tuple[Callable, list]] = {
        "`choose`, with a `Vector(64)`": (partial(of_vector.choose, key="request"), [{"user": user} for user in new]),
        "`choose`, with 64 `Real` inputs": (
            partial(of_numbers.choose, key="request"),
            [dict(zip(names, user.tolist(), strict=True)) for user in new],
        ),
        "Vowpal Wabbit's `predict`, from the numbers": (lambda user: learner.predict(lines_of(user)), new),
        "The same, from text that was written beforehand": (learner.predict, list(map(lines_of, new))),
    }
    seconds = dict.fromkeys(jobs, np.inf)
    for _ in range(15):
        for name, (job, inputs) in jobs.items():
            start = time.perf_counter()
            for each in inputs:
                job(each)
            seconds[name] = min(seconds[name], (time.perf_counter() - start) / len(inputs))
    *_, from_numbers, from_text = seconds.values()
    for name, own in seconds.items():
        yield [name, span(own), f"{own / from_numbers:.2f}", f"{own / from_text:.2f}"]


def refreezing(bandit: kb.Bandit) -> Callable[[int, dict, Callable[[int], float]], int]:
    """Plays a round by the latest policy, given what each arm would pay, and gives the arm."""
    policies = []

    def play(round: int, context: dict, pay: Callable[[int], float]) -> int:
        if not round % PERIOD:
            policies[:] = [bandit.freeze()]
        decision = policies[0].choose(context, key=round)
        bandit.observe(decision.arm, pay(decision.arm), context=context, probability=decision.probability, key=round)
        return decision.arm

    return play


def refrozen(data: Table, seed: int) -> Player:
    bandit, contexts = study_of(data, seed)
    play = refreezing(bandit)
    return lambda row: play(row, contexts[row], lambda arm: float(arm == data.classes[row])) == data.classes[row]


def delayed(data: Table, seed: int) -> Player:
    """The live default, which is told its results as late as the frozen policy is."""
    (bandit, contexts), waiting = study_of(data, seed), []

    def play(row: int) -> bool:
        trial = bandit.ask(context=contexts[row])
        waiting.append((trial, is_right := trial.arm == data.classes[row]))
        if len(waiting) == PERIOD:
            for each, paid in waiting:
                bandit.tell(each, float(paid))
            waiting.clear()
        return is_right

    return play


def bake_off(folder: Path) -> Iterator[list[str]]:
    for title, names in TABLES.items():
        counts = []
        for name in names:
            tables = [shuffled(folder, name, seed) for seed in range(SEEDS)]
            ours = [played(each, tables)[0] for each in (refrozen, default, delayed)]
            theirs = [
                min(played(partial(wabbit, options, period=period), tables)[0] for options in WABBITS.values())
                for period in (1, PERIOD)
            ]
            counts.append([*ours, *theirs])
            frozen, *others = counts[-1]
            yield [f"`{name}`", figure(frozen), *(f"{figure(each)} ({frozen / each:.2f})" for each in others)]
        counts = np.array(counts)
        for kind, ratios in (
            ("geometric mean", np.exp(np.log(counts[:, :1] / counts[:, 1:]).mean(axis=0))),
            ("all mistakes together", counts[:, 0].sum() / counts[:, 1:].sum(axis=0)),
        ):
            yield [f"**{title}**, {kind}", "", *(f"**{ratio:.2f}**" for ratio in ratios)]


def clicks(rng: np.random.Generator, level: float) -> tuple[kb.Arms, np.ndarray, np.ndarray, np.ndarray]:
    """The arms, the contexts, and in each round every arm's mean and its reward."""
    contexts = rng.normal(size=(NOISY_ROUNDS, 8))
    means = special.expit(contexts @ rng.normal(0, 0.35, (8, 8)) + rng.normal(level, 0.3, 8))
    return kb.Arms({"item": list("abcdefgh")}), contexts, means, 1.0 * (rng.random(means.shape) < means)


def doses(rng: np.random.Generator) -> tuple[kb.Arms, np.ndarray, np.ndarray, np.ndarray]:
    contexts, levels = rng.random((NOISY_ROUNDS, 2)), np.linspace(0, 1, 10)
    best = 0.5 + 0.4 * np.sin(4 * contexts[:, :1] + rng.uniform(0, 6))
    means = np.exp(-(((levels - best) / 0.25) ** 2)) + contexts[:, 1:]
    return kb.Arms({"dose": levels}), contexts, means, rng.normal(means, 0.5)


def noisy() -> Iterator[list[str]]:
    """The tables' rewards have no noise, which could hide a policy that explores too little."""
    worlds = {"Clicks near 15%": partial(clicks, level=-2), "Clicks near 3%": partial(clicks, level=-4), "Doses": doses}
    for name, world in worlds.items():
        regrets = []
        for seed in range(NOISY_SEEDS):
            arms, contexts, means, rewards = world(np.random.default_rng(seed))
            live, other = (kb.Bandit(arms, context={"x": kb.Vector(contexts.shape[1])}, rng=seed) for _ in range(2))
            play, chosen = refreezing(other), []
            for round, (x, paid) in enumerate(zip(contexts, rewards.tolist(), strict=True)):
                trial = live.ask(context={"x": x})
                live.tell(trial, paid[trial.arm])
                chosen.append((play(round, {"x": x}, paid.__getitem__), trial.arm))
            regrets.append((means.max(axis=1, keepdims=True) - np.take_along_axis(means, np.array(chosen), 1)).sum(0))
        frozen, asked = np.transpose(regrets)
        yield [name, mean_and_error(frozen), mean_and_error(asked), f"{frozen.mean() / asked.mean():.2f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="folder with the public tables")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    with threadpool_limits(1):
        table(["10 arms and 64 inputs", "Time", "Ratio, from the numbers", "Ratio, from text"], choices())
        if args.tables:
            others = ["The live default's", "The same, told as late", "Vowpal Wabbit's", "The same, told as late"]
            table(["Table", "Mistakes", *others], bake_off(args.tables))
        table(["World", "Regret", "The live default's", "Ratio"], noisy())
