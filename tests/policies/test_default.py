"""`kb.Bandit(space)` with no settings: what it finds, and what it claims."""

import tracemalloc

import numpy as np
import pytest
from reference import play

import kernelbandits as kb

SIX = kb.Arms({"arm": list("abcdef")})


def holds(best, mean):
    return best.lower <= mean <= best.upper


def play_arms(bandit, pull, rounds):
    for _ in range(rounds):
        trial = bandit.ask()
        bandit.tell(trial, pull(trial.arm))


@pytest.mark.parametrize("results", [1, 2, 6])
def test_the_interval_of_the_luckiest_of_identical_arms_holds(results):
    held = []
    for seed in range(60):
        bandit = kb.Bandit(SIX)
        rewards = np.random.default_rng(seed).normal(size=results)
        bandit.observe_table({"arm": list("abcdef")[:results], "reward": rewards})
        held.append(holds(bandit.best(), 0.0))
    assert np.mean(held) >= 0.9
    assert "too few results" in bandit.best().reason


def test_one_point_says_little_of_a_far_one():
    bandit = kb.Bandit({"x": kb.Real(0, 100)})
    bandit.observe_table({"x": [20.0] * 20, "reward": np.random.default_rng(0).normal(10, 0.1, 20)})
    near_and_far = bandit.predict([20.0, 95.0])
    near, far = near_and_far.upper - near_and_far.lower
    assert near < 0.5 and far > 10
    assert "too few different points" in near_and_far.reason


def test_the_best_of_forty_categories_is_found():
    shortfalls = []
    for seed in range(20):  # now and then one category is far above the rest, and is missed
        rng = np.random.default_rng(seed)
        effects = {f"c{i}": effect for i, effect in enumerate(rng.normal(size=40))}

        def mean(kind, x, effects=effects):
            return effects[kind] - (x - 0.3) ** 2

        bandit = kb.Bandit({"kind": kb.Choice(list(effects)), "x": kb.Real(0, 1)}, rng=seed)
        play(bandit, mean, 120, noise=0.1, seed=seed + 99)
        shortfalls.append(max(effects.values()) - mean(**bandit.best().params))
    assert np.mean(shortfalls[:6]) < 0.2 and np.mean(shortfalls) < 0.2


def test_without_noise_a_narrower_higher_hill_is_found_or_the_gap_covers_it():
    grid = np.indices((15, 15)).reshape(2, -1).T / 14
    broad = np.exp(-((grid - 0.3) ** 2).sum(axis=1) / (2 * 0.25**2))
    narrow = 1.5 * np.exp(-((grid - 11 / 14) ** 2).sum(axis=1) / (2 * 0.08**2))
    means = np.maximum(broad, narrow)
    found = covered = 0
    for seed in range(8):
        bandit = kb.Bandit(kb.Arms(grid), rng=seed)
        play_arms(bandit, means.item, 100)
        certificate = bandit.certificate()
        found += certificate.arm == means.argmax()
        covered += means.max() - means[certificate.arm] <= certificate.gap
    assert found > 4 and covered >= 7


def test_a_noisy_arm_with_the_best_mean_is_named():
    means = [0.5, 0.6, 0.7, 0.8, 0.9, 1.5]
    named = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        bandit = kb.Bandit(SIX, rng=seed)
        play_arms(bandit, lambda arm, rng=rng: rng.normal(means[arm], 2.0 if arm == 5 else 0.1), 400)
        named.append(bandit.best().arm)
    assert named.count(5) >= 9


def test_a_few_new_results_count_after_a_long_history():
    rng = np.random.default_rng(0)
    past = np.clip(rng.normal(0.3, 0.08, (3000, 2)), 0, 1)
    rewards = 0.6 * np.exp(-((past - 0.3) ** 2).sum(axis=1) / 0.05) + rng.normal(0, 0.1, 3000)
    bandit = kb.Bandit({"x": kb.Real(0, 1), "y": kb.Real(0, 1)}, rng=0)
    bandit.observe_table({"x": past[:, 0], "y": past[:, 1], "reward": rewards})
    bandit.tell(bandit.ask(), 0.55)
    for reward in rng.normal(1.0, 0.1, 5):
        bandit.observe({"x": 0.85, "y": 0.85}, reward)
    there = bandit.predict({"x": 0.85, "y": 0.85})
    assert there.mean[0] == pytest.approx(1.0, abs=0.15) and "distinct points" in there.reason
    assert bandit.best().params == pytest.approx({"x": 0.85, "y": 0.85}, abs=0.05)


def test_a_few_high_results_count_after_a_long_history_of_noise():
    rng = np.random.default_rng(0)
    past = rng.uniform(0, 0.5, (1500, 2))
    bandit = kb.Bandit({"x": kb.Real(0, 1), "y": kb.Real(0, 1)}, rng=0)
    bandit.observe_table({"x": past[:, 0], "y": past[:, 1], "reward": rng.normal(size=1500)})
    bandit.tell(bandit.ask(), 0.0)
    for reward in rng.normal(5, 1, 5):
        bandit.observe({"x": 0.85, "y": 0.85}, reward)
    assert bandit.predict({"x": 0.85, "y": 0.85}).mean[0] > 3


def test_one_category_among_a_thousand_is_predicted_from_its_own_results():
    rng = np.random.default_rng(0)
    names = [f"c{i}" for i in range(1000)]
    kinds = np.repeat(names, 5)
    rewards = 6.0 * (kinds == "c617") + rng.normal(size=5000)
    bandit = kb.Bandit({"kind": kb.Choice(names), "x": kb.Real(0, 1)}, rng=0)
    bandit.observe_table({"kind": kinds, "x": rng.random(5000), "reward": rewards})
    assert bandit.best().params["kind"] == "c617"


def test_a_constant_rare_rate_is_learned_from_all_results():
    rng = np.random.default_rng(0)
    context = {f"z{i}": kb.Real(0, 1) for i in range(5)}
    bandit = kb.Bandit(kb.Arms({"arm": list("abc")}), context=context, rng=0)
    table = {name: rng.random(10_000) for name in context}
    bandit.observe_table(table | {"arm": rng.choice(list("abc"), 10_000), "reward": 1.0 * (rng.random(10_000) < 0.04)})
    rates = bandit.predict(context=dict.fromkeys(context, 0.5))
    assert (rates.lower > 0.02).all() and (rates.lower < 0.04).all()
    assert (rates.upper > 0.04).all() and (rates.upper < 0.06).all()


def test_named_arms_need_no_one_hot_matrix():
    tracemalloc.start()
    bandit = kb.Bandit(kb.Arms({"item": [f"item {i}" for i in range(20_000)]}), rng=0)
    play_arms(bandit, np.sin, 8)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 400e6  # one-hot, it would be 3.2 GB


@pytest.mark.parametrize(("runner_up", "asked"), [(50, {4}), (88, {4, 5})])
def test_a_batch_goes_to_the_arms_that_may_be_the_best(runner_up, asked):
    table = {"temperature": [40, 60, 80] * 2, "solvent": ["water"] * 3 + ["ethanol"] * 3}
    bandit = kb.Bandit(kb.Arms(table), rng=0)
    bandit.observe_table(table | {"reward": [10, 20, 25, 40, 90, runner_up]})
    assert {trial.arm for trial in bandit.ask_batch(8)} == asked


def test_where_rewards_span_decades_the_worst_end_is_left_alone():
    x = np.linspace(0, 1, 100)
    latencies = np.exp(9 * np.abs(x - 0.2))
    rng = np.random.default_rng(0)
    bandit = kb.Bandit(kb.Arms(x), direction="minimize", rng=0)
    play_arms(bandit, lambda arm: latencies[arm] * rng.lognormal(0, 0.05), 400)
    assert max(latencies[trial.arm] for trial in bandit.trials[30:]) < 0.1 * latencies.max()
    best = bandit.best()
    assert latencies[best.arm] < 1.1 and holds(best, latencies[best.arm])


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_status_says_when_the_best_point_was_never_run(cli, direction):
    sign = 1 if direction == "maximize" else -1
    with kb.Bandit({"x": kb.Real(0, 1)}, direction=direction, storage="study.db", rng=0) as bandit:
        for x in (0.0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9):
            bandit.observe({"x": x}, -sign * (x - 0.51) ** 2)
    status = cli("status study.db --json")
    assert not status["best_was_run"] and status["best_run"]["params"] == {"x": 0.45}
    assert "0.45" in cli("status study.db")


def test_a_best_point_is_not_a_hair_from_one_that_was_run():
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, rng=0)
    bandit.observe_table({"x": [0.0, 0.2, 0.4, 0.6, 0.8], "reward": [0.0, 0.9, 1.3, 0.9, 0.0]})
    assert bandit.best().params == {"x": 0.4}


def test_late_on_a_box_most_rounds_replay_and_the_rest_still_find_a_new_peak():
    rng = np.random.default_rng(0)

    def mean(x):
        return np.maximum(0.6 * np.exp(-(((x - 0.25) / 0.15) ** 2)), np.exp(-(((x - 0.8) / 0.03) ** 2)))

    bandit, known = kb.Bandit({"x": kb.Real(0, 1)}, rng=0), rng.choice(np.linspace(0, 0.6, 40), 2000)
    for trial, x in zip(bandit.ask_batch(len(known)), known, strict=True):
        bandit.tell(trial, mean(x) + rng.normal(0, 0.05), params={"x": x})
    bandit.run(lambda x: mean(x) + rng.normal(0, 0.05), 400)
    assert len({trial.params["x"] for trial in bandit.trials}) <= 40 + 400 // 8
    assert bandit.best().params["x"] == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize("count", [2000, 2001])
def test_observations_between_asks_do_not_stop_the_search_for_new_points(count):
    rng = np.random.default_rng(0)
    bandit, known = kb.Bandit({"x": kb.Real(0, 1)}, rng=0), rng.choice(np.linspace(0, 0.3, 10), count)
    for trial, x in zip(bandit.ask_batch(count), known, strict=True):
        bandit.tell(trial, x + rng.normal(0, 0.05), params={"x": x})
    for _ in range(20):
        trial = bandit.ask()
        bandit.tell(trial, trial.params["x"] + rng.normal(0, 0.05))
        bandit.observe({"x": 0.0}, rng.normal(0, 0.05))
    assert max(trial.params["x"] for trial in bandit.trials) > 0.4


def test_after_a_long_imported_log_every_ask_still_searches():
    rng = np.random.default_rng(0)
    bandit, known = kb.Bandit({"x": kb.Real(0, 1)}, rng=0), rng.choice(np.linspace(0, 0.3, 10), 8000)
    bandit.observe_table({"x": known, "reward": known + rng.normal(0, 0.05, len(known))})
    bandit.run(lambda x: min(x, 1.4 - x) + rng.normal(0, 0.05), 8)
    assert len({trial.params["x"] for trial in bandit.trials} - set(known)) >= 4


@pytest.mark.parametrize("first", [0, 1])
def test_the_exploration_bonus_comes_though_observations_alternate_with_asks(first):
    rng, bandit = np.random.default_rng(0), kb.Bandit(SIX, rng=0)
    means = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    for t in range(first, 1200):
        if t % 2:
            bandit.observe(0, rng.normal(1, 0.05))
        else:
            play_arms(bandit, lambda arm: rng.normal(means[arm], 0.05), 1)
    assert np.bincount([trial.arm for trial in bandit.trials]).min() >= 4
