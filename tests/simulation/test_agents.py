"""Algorithms of a researcher's own in the simulator, its kinds of noise, and simple regret."""

from functools import partial

import numpy as np
import pytest
from reference import hill, line, stated

import kernelbandits as kb

MEANS = np.array([0.1, 0.9, 0.4])
WORLD = kb.Environment(line(3), MEANS, noise=0.5)
BOX = kb.Environment({"x": kb.Real(0, 1)}, hill, noise=0.1, optimum=1.0)


class Scripted:
    """Says the same things over and over, and writes down all that it is told."""

    def __init__(self, space, model, rounds, rng, says=(0, 1, 2), log=None):
        self.says = says
        self.log = [] if log is None else log
        self.log.append((space, model, rounds))
        self.asked = 0

    def ask(self, **context):
        self.asked += 1
        self.log.append(("ask", *context.values()))
        return self.says[(self.asked - 1) % len(self.says)]

    def tell(self, point, reward):
        self.log.append((point, reward))


class Wrapped:
    """A bandit of ours, played from outside."""

    def __init__(self, space, model, rounds, rng):
        self.bandit = kb.Bandit(space, model=model, policy=kb.IGPUCB(), rng=rng)

    def ask(self):
        self.trial = self.bandit.ask()
        return self.trial.params

    def tell(self, point, reward):
        self.bandit.tell(self.trial, reward)

    def best(self):
        return self.bandit.best().params


def scripted(**settings):
    return kb.Agent(partial(Scripted, **settings))


def test_an_agent_meets_the_functions_and_noise_that_a_policy_meets():
    def drawn(rng):
        return kb.Environment(line(12), partial(hill, centre=rng.random()), noise=0.1)

    players = {"policy": kb.IGPUCB(), "agent": kb.Agent(Wrapped)}
    result = kb.compare(drawn, players, model=stated(), rounds=40, trials=3, rng=0)
    for field in (result.curves, result.simple_regret, result.named_best):
        np.testing.assert_array_equal(field["drawn", "policy"], field["drawn", "agent"])
    assert len(set(result.curves["drawn", "agent"][:, -1])) == 3


def test_an_agent_is_given_the_space_the_model_and_the_horizon_and_gets_its_own_points_back():
    log = []
    says = [2, {"x": 0.5}]
    run = kb.simulate(WORLD, scripted(says=says, log=log), model=stated(), rounds=2, rng=0)
    assert log == [(WORLD.space, stated(), 2), ("ask",), (2, run.rewards[0]), ("ask",), (says[1], run.rewards[1])]
    assert run.arms.tolist() == [2, 1] and run.regret.tolist() == [0.5, 0.0]


def test_an_agent_s_results_are_held_back_by_a_batch_and_all_told_in_the_end():
    log = []
    kb.simulate(WORLD, scripted(log=log), rounds=5, batch=3, rng=0)
    assert [entry[0] for entry in log[1:]] == ["ask", "ask", "ask", 0, 1, 2, "ask", "ask", 0, 1]


def test_an_agent_sees_the_context():
    log = []
    context = {"day": kb.Choice(["sun", "rain"])}
    world = kb.Environment(line(2), lambda x, day: x * (day == "sun"), noise=0.1, context=context)
    run = kb.simulate(world, scripted(says=[0], log=log), rounds=20, rng=0)
    sunny = [entry[1] == {"day": "sun"} for entry in log[1::2]]
    assert run.regret.tolist() == sunny and 0 < sum(sunny) < 20


def test_an_agent_s_randomness_follows_from_the_seed():
    class Uniform(Scripted):
        def __init__(self, space, model, rounds, rng):
            super().__init__(space, model, rounds, rng, says=[{"x": x} for x in rng.random(rounds)])

    first, again, other = (kb.simulate(BOX, kb.Agent(Uniform), rounds=5, rng=seed) for seed in (0, 0, 1))
    assert first.params == again.params != other.params
    assert first.regret == pytest.approx([1 - hill(params["x"]) for params in first.params])


@pytest.mark.parametrize(
    ("world", "agent", "cause"),
    [
        (WORLD, scripted(says=[3]), "ask.*index.*3"),
        (WORLD, scripted(says=[-1]), "ask.*index.*-1"),
        (WORLD, scripted(says=[None]), "ask.*None"),
        (WORLD, scripted(says=[{"x": 0.3}]), "none of the arms"),
        (BOX, scripted(says=[{"x": 2}]), "x.*2"),
        (BOX, scripted(says=[{"z": 0.5}]), "z"),
        (WORLD, kb.Agent(lambda *_: None), "no method 'ask'"),
    ],
)
def test_what_an_agent_gets_wrong_is_named(world, agent, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        kb.simulate(world, agent, rounds=2)


def test_an_agent_needs_a_factory_and_is_no_policy_for_a_bandit():
    with pytest.raises(TypeError, match="factory"):
        kb.Agent(Scripted(None, None, 1, None))
    with pytest.raises(TypeError, match="policy"):
        kb.Bandit(line(3), policy=scripted())


def test_without_a_best_of_its_own_an_agent_names_what_it_played_most():
    run = kb.simulate(WORLD, scripted(says=[1, 2, 2]), rounds=6)
    assert run.simple_regret == 0.5 and run.named_best is False
    assert kb.simulate(BOX, scripted(says=[{"x": 0.62}]), rounds=1).named_best is None


@pytest.mark.parametrize("rounds", [12, 2000], ids=["interpreted", "compiled"])
def test_simple_regret_is_that_of_the_arm_which_a_bandit_would_name(rounds):
    means = 0.05 * hill(np.linspace(0, 1, 40))
    world = kb.Environment(line(40), means, noise=1.0)
    regrets = []
    for seed in range(4):
        run = kb.simulate(world, kb.IGPUCB(), model=stated(noise=1.0), rounds=rounds, rng=seed)
        bandit = kb.Bandit(line(40), model=stated(noise=1.0))
        for arm, reward in zip(run.arms, run.rewards, strict=True):
            bandit.observe(arm, reward)
        regrets.append(means.max() - means[bandit.best().arm])
        assert (run.simple_regret, run.named_best) == (regrets[-1], regrets[-1] == 0)
    assert len(set(regrets)) > 1


def test_a_summary_gives_the_mean_simple_regret_and_the_share_that_named_the_best():
    result = kb.compare(WORLD, {"right": scripted(says=[1]), "wrong": scripted(says=[0])}, rounds=3, trials=2)
    assert [(row["simple_regret"], row["named_best"]) for row in result.summary()] == [(0, 1), (0.8, 0)]


def test_each_arm_has_its_own_noise():
    run = kb.simulate(kb.Environment(line(3), MEANS, noise=[0.0, 0.1, 2.0]), scripted(), rounds=6000, rng=0)
    assert run.rewards.reshape(-1, 3).std(axis=0) == pytest.approx([0.0, 0.1, 2.0], rel=0.05, abs=1e-12)


def test_bernoulli_rewards_are_0_or_1_at_the_rate_of_the_mean():
    run = kb.simulate(kb.Environment(line(3), MEANS, noise="bernoulli"), scripted(), rounds=6000, rng=0)
    assert set(run.rewards) == {0, 1} and run.rewards.reshape(-1, 3).mean(axis=0) == pytest.approx(MEANS, abs=0.03)


@pytest.mark.parametrize("noise", [[0.0, 0.1, 0.5], "bernoulli"])
def test_the_compiled_loop_draws_the_same_rewards(noise):
    world = kb.Environment(line(3), MEANS, noise=noise)
    short, long = (kb.simulate(world, kb.IGPUCB(), model=stated(noise=0.5), rounds=n, rng=0) for n in (300, 2000))
    np.testing.assert_array_equal(long.rewards[:300], short.rewards)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: kb.Environment(line(3), MEANS, noise=[0.1, 0.1]), r"one value per arm \(3\), got 2"),
        (lambda: kb.Environment(line(3), MEANS, noise=[0.1, -1, 0.1]), "arm 1"),
        (lambda: kb.Environment(line(3), MEANS, noise="poisson"), "'bernoulli'"),
        (lambda: kb.Environment(line(3), 2 * MEANS, noise="bernoulli"), "chances.*1.8"),
        (lambda: kb.Environment({"x": kb.Real(0, 1)}, hill, noise=[0.1]), "Arms"),
        (
            lambda: kb.simulate(kb.Environment({"x": kb.Real(2, 3)}, lambda x: x, noise="bernoulli"), rounds=1),
            "chances",
        ),
    ],
)
def test_bad_noise_names_its_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
