"""The simulator, compiled and not, against ask and tell."""

import math
import pickle

import numpy as np
import pytest
from reference import OwnMatern, OwnUCB, Spy, hill, line, precise_posterior, stated
from scipy import stats

import kernelbandits as kb
from kernelbandits.gp.posterior import root
from kernelbandits.simulation import compiled

X = np.sort(np.random.default_rng(0).random(20))
MEANS = hill(X)
WORLD = kb.Environment(kb.Arms({"x": X}), MEANS, noise=0.1)


def replay(run, policy, model=None, seed=0, space=WORLD.space):
    """The arms that a bandit asks for when it is told the run's rewards."""
    bandit = kb.Bandit(space, model=model, policy=policy, rng=seed)
    for reward in run.rewards:
        bandit.tell(bandit.ask(), reward)
    return [trial.arm for trial in bandit.trials]


@pytest.fixture
def compilations(monkeypatch):
    calls, play = [], compiled.play
    monkeypatch.setattr(compiled, "play", lambda *arguments: calls.append(1) or play(*arguments))
    return calls


@pytest.mark.parametrize(
    ("policy", "rounds"),
    [
        (kb.IGPUCB(0.1), 9000),
        (kb.IGPUCB(gain="rate", as_published=True), 2000),
        (kb.IGPUCB(gain="greedy"), 2000),
        (kb.GPTS(0.1), 2500),
        (kb.GPUCB(gain=1), 2000),
        (kb.GPUCB(bayesian=True), 2000),
        (kb.MixtureUCB(), 2000),
        (kb.ExpectedImprovement(), 2000),
        (kb.ProbabilityOfImprovement(0.05), 2000),
        (kb.UCB(math.log), 2000),
        (kb.Thompson(1), 2000),
        (kb.ShrinkGap(), 2000),
        (kb.MaxVariance(), 2000),
    ],
    ids=repr,
)
def test_the_compiled_loop_chooses_as_ask_and_tell(policy, rounds, compilations):
    run = kb.simulate(WORLD, policy, model=stated(), rounds=rounds, rng=0)
    assert compilations and run.arms.tolist() == replay(run, policy, stated())
    np.testing.assert_array_equal(run.regret, MEANS.max() - MEANS[run.arms])


WIDE = np.sort(np.random.default_rng(1).random(60))
PEAK = 0.6 * hill(WIDE, 0.2) + (np.arange(60) == 50)
WORLDS = {
    "a hill": WORLD,
    "a narrow peak": kb.Environment(kb.Arms({"x": WIDE}), PEAK, noise=0.1),
    "decades": kb.Environment(kb.Arms({"x": WIDE}), -np.exp(12 * abs(WIDE - 0.4)), noise=0.1),
    "uneven noise": kb.Environment(kb.Arms({"x": X}), MEANS, noise=np.where(abs(X - 0.62) < 0.05, 1.0, 0.05)),
    "rare purchases": kb.Environment(kb.Arms({"x": X}), 0.05 * MEANS, noise="bernoulli"),
    "all alike": kb.Environment(kb.Arms({"x": X}), 0 * X, noise=0.0),
}


@pytest.mark.parametrize(
    ("world", "policy", "model"),
    [
        *((name, None, None) for name in WORLDS),
        ("a hill", None, stated()),
        ("a hill", None, stated(noise=None)),
        ("decades", kb.UCB(2.0), None),
        ("a hill", kb.Thompson(1), None),
    ],
    ids=repr,
)
def test_the_default_and_learned_models_are_compiled_and_choose_as_ask_and_tell(world, policy, model, compilations):
    run = kb.simulate(WORLDS[world], policy, model=model, rounds=2000, rng=0)
    assert compilations and run.arms.tolist() == replay(run, policy, model, space=WORLDS[world].space)


def test_a_surprise_cuts_a_compiled_stage_short_and_the_noise_stays_that_of_each_round(compilations):
    means = np.where(np.arange(2000)[:, None] < 1500, MEANS, MEANS + 30)
    run = kb.simulate(kb.Environment(WORLD.space, means, noise=0.1), rounds=2000, rng=0)
    steady = kb.simulate(WORLD, rounds=2000, rng=0)
    assert compilations and run.arms.tolist() == replay(run, None)
    np.testing.assert_allclose(run.rewards - means[range(2000), run.arms], steady.rewards - MEANS[steady.arms])


def test_a_million_compiled_rounds_equal_a_high_precision_solve(monkeypatch):
    states, build = [], root.build
    monkeypatch.setattr(root, "build", lambda *arguments: states.append(build(*arguments)) or states[-1])
    model = stated(kernel=kb.SquaredExponential(0.2))
    run = kb.simulate(WORLD, kb.GPUCB(), model=model, rounds=10**6, rng=0)
    mean, std = precise_posterior(X, 0.2, run.arms, run.rewards, 0.1 * 0.1)
    np.testing.assert_allclose(states[-1].mean, mean, rtol=0, atol=1e-8)
    np.testing.assert_allclose(np.sqrt(states[-1].variance), std, rtol=0, atol=1e-8)


def test_an_own_policy_and_kernel_run_in_both(compilations):
    built_in = kb.simulate(WORLD, kb.UCB(2), model=stated(), rounds=2000, rng=0).arms.tolist()
    own = stated(kernel=OwnMatern())
    assert kb.simulate(WORLD, kb.UCB(2), model=own, rounds=2000, rng=0).arms.tolist() == built_in
    run = kb.simulate(WORLD, OwnUCB(), model=own, rounds=2000, rng=0)
    assert run.arms.tolist() == replay(run, OwnUCB(), own) == built_in and len(compilations) == 2


def test_a_subclass_of_a_built_in_policy_keeps_its_own_score():
    class Last(kb.UCB):
        def score(self, belief):
            return np.array(sorted(range(len(belief.mean))), dtype=float)

    assert (kb.simulate(WORLD, Last(), model=stated(), rounds=2000).arms == 19).all()


def test_the_default_chooses_as_ask_and_tell():
    run = kb.simulate(WORLD, rounds=70, rng=5)
    assert run.arms.tolist() == replay(run, None, seed=5)


def test_policies_meet_the_same_noise_however_long_the_run():
    long = kb.simulate(WORLD, kb.IGPUCB(), model=stated(), rounds=3000, rng=1)
    short = kb.simulate(WORLD, kb.Thompson(), model=stated(), rounds=50, batch=4, rng=1)
    other = kb.simulate(WORLD, kb.Thompson(), model=stated(), rounds=50, rng=2)
    noise, same, different = (run.rewards - MEANS[run.arms] for run in (long, short, other))
    assert np.allclose(noise[:50], same) and not np.allclose(same, different)
    assert noise.std() == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize("rounds", [40, 9000])
def test_regret_under_drift_is_against_each_round_s_best(rounds):
    means = hill(X, np.linspace(0.2, 0.8, 9001)[:, None])
    run = kb.simulate(kb.Environment(WORLD.space, means, noise=0), kb.IGPUCB(), model=stated(), rounds=rounds)
    np.testing.assert_array_equal(run.rewards, means[np.arange(rounds), run.arms])
    np.testing.assert_allclose(run.regret, means[:rounds].max(axis=1) - run.rewards)


@pytest.mark.parametrize(
    ("batch", "delay", "received"),
    [(1, 0, [0, 1, 2, 3, 4, 5, 6]), (3, 0, [0, 0, 0, 3, 3, 3, 6]), (1, 2, [0, 0, 0, 1, 2, 3, 4]), (1, 99, [0] * 7)],
)
def test_batches_and_delays_withhold_results(batch, delay, received):
    spy, model = Spy(lambda belief: belief.gain), kb.Model(kb.Precomputed(np.eye(20)), noise=1.0)
    kb.simulate(
        kb.Environment(WORLD.space, np.zeros(20), noise=0), spy, model=model, rounds=7, batch=batch, delay=delay
    )
    assert np.array(spy.seen) / (0.5 * math.log(2)) == pytest.approx(received)


def test_on_a_box_regret_is_against_the_optimum_found():
    run = kb.simulate(kb.Environment({"x": kb.Real(0, 1)}, hill, noise=0), rounds=10, rng=0)
    values = hill(np.array([params["x"] for params in run.params]))
    np.testing.assert_allclose([run.rewards, run.regret], [values, 1 - values], atol=1e-6)


def test_with_a_context_regret_is_against_that_context_s_best():
    world = kb.Environment(line(3), lambda x, c: 10 * c - abs(x - c), noise=0, context={"c": kb.Integer(0, 1)})
    run = kb.simulate(world, rounds=20, rng=0)
    assert set(run.rewards + run.regret) == {0, 10}


@pytest.mark.parametrize("noise", [stats.uniform(-0.1, 0.2), lambda rng, size: rng.uniform(-0.1, 0.1, size)])
def test_noise_may_be_a_distribution(noise):
    world = kb.Environment(WORLD.space, hill, noise=noise)
    first, second = (kb.simulate(world, kb.IGPUCB(), model=stated(), rounds=100, rng=0) for _ in range(2))
    assert 0.08 < np.abs(first.rewards - MEANS[first.arms]).max() <= 0.1
    assert first.rewards.tolist() == second.rewards.tolist()


def test_a_pull_returns_one_of_the_arm_s_measurements():
    world = pickle.loads(pickle.dumps(kb.Environment.from_measurements(line(2), [[0.0], [1.0, 2.0, 6.0]])))
    run = kb.simulate(world, rounds=40, rng=0)
    assert set(zip(run.arms, run.rewards, run.regret, strict=True)) == {(0, 0, 3), (1, 1, 0), (1, 2, 0), (1, 6, 0)}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: kb.Environment(line(3), [1, 2], noise=0.1), "per arm"),
        (lambda: kb.Environment(line(2), [1, np.nan], noise=0.1), "finite"),
        (lambda: kb.Environment(line(2), [1, 2], noise=-1), "noise"),
        (lambda: kb.Environment({"x": kb.Real(0, 1)}, [1, 2], noise=0), "function"),
        (lambda: kb.simulate(MEANS, rounds=5), "Environment"),
        (lambda: kb.simulate(WORLD, rounds=0), "rounds"),
        (lambda: kb.simulate(WORLD, rounds=5, delay=-1), "delay"),
        (lambda: kb.simulate(WORLD, kb.IGPUCB(), rounds=5), "norm_bound"),
        (lambda: kb.simulate(kb.Environment(line(2), np.zeros((4, 2)), noise=0), rounds=5), "rounds"),
        (lambda: kb.simulate(kb.Environment(line(2), [1, 2], noise=lambda rng, size: [0.0]), rounds=5), "noise"),
    ],
)
def test_bad_input_names_its_cause(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()
