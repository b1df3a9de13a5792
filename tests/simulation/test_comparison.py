"""`compare`: pairing, seeds, statistics and workers."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import kernelbandits as kb

ARMS = kb.Arms(np.linspace(0, 1, 6))
MODEL = kb.Model(kb.SquaredExponential(0.3), noise=0.3, norm_bound=200.0)
POLICIES = {"ucb": kb.UCB(2.0), "ts": kb.Thompson(1.0)}


def drawn(rng):
    return kb.Environment(ARMS, rng.normal(size=6), noise=0.3)


def run(environments=drawn, policies=POLICIES, **settings):
    return kb.compare(environments, policies, **{"rounds": 30, "trials": 4, "model": MODEL, "rng": 5} | settings)


def assert_same(part, whole):
    for key, curves in part.curves.items():
        np.testing.assert_array_equal(curves, whole.curves[key])


class First(kb.Policy):
    def score(self, belief):
        return -np.arange(len(belief.mean), dtype=float)


def test_curves_are_thinned_cumulative_regret():
    result = run(kb.Environment(ARMS, [0.25, 0, 1, 0, 0, 0], noise=0.3), First(), rounds=450, trials=1)
    assert len(result.rounds) <= 200 and result.rounds[0] == 1 and result.rounds[-1] == 450
    np.testing.assert_array_equal(result.curves["environment 1", "First()"], [0.75 * result.rounds])
    assert np.isnan(result.summary()[0]["standard_error"])
    assert "First()" in repr(result) and "338" in repr(result)


def test_policies_meet_the_same_functions_and_noise_and_trials_do_not():
    fixed = kb.Environment(ARMS, np.linspace(0, 0.3, 6), noise=0.3)
    result = run({"drawn": drawn, "fixed": fixed}, {"a": kb.UCB(2.0), "b": kb.UCB(2.0)})
    for name in ("drawn", "fixed"):
        np.testing.assert_array_equal(result.curves[name, "a"], result.curves[name, "b"])
        assert len(np.unique(result.curves[name, "a"], axis=0)) == 4


def test_a_run_depends_on_the_seed_and_its_names_alone():
    whole = run({"other": drawn, "one": drawn}, {"new": kb.GPTS(), **POLICIES}, trials=4)
    assert_same(run({"one": drawn}, dict(reversed(POLICIES.items()))), whole)
    np.testing.assert_array_equal(run({"one": drawn}, trials=2).curves["one", "ts"], whole.curves["one", "ts"][:2])
    assert not np.array_equal(whole.curves["one", "ts"], whole.curves["other", "ts"])
    assert not np.array_equal(whole.curves["one", "ts"], run({"one": drawn}, rng=6).curves["one", "ts"])


def test_the_recorded_seed_repeats_an_unseeded_comparison():
    first = run(rng=None)
    assert_same(run(rng=first.settings["seed"]), first)


def test_statistics_match_scipy():
    result = run(trials=6)
    ucb, ts = (result.curves["drawn", name][:, -1] for name in POLICIES)
    assert result.summary()[1]["standard_error"] == pytest.approx(stats.sem(ts))
    (row,) = result.differences("ts", level=0.9)
    assert (row["lower"], row["upper"]) == pytest.approx(tuple(stats.ttest_rel(ucb, ts).confidence_interval(0.9)))
    with pytest.raises(ValueError, match="did you mean 'ucb'"):
        result.differences("ucbb")


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames(library):
    result = run()
    assert list(result.to_frame(library)["regret"]) == [row["regret"] for row in result.summary()]
    shapes = [result.to_frame(library, table=table).shape for table in ("differences", "runs", "curves")]
    assert shapes == [(1, 6), (8, 6), (60, 5)]


def test_the_policys_model_comes_first_then_the_environments():
    seen = []

    class Spy(First):
        def score(self, belief):
            seen.append(belief.norm_bound)
            return super().score(belief)

    def bounded(bound):
        return kb.Model(MODEL.kernel, noise=0.3, norm_bound=bound)

    environments = {"bare": drawn, "paired": lambda rng: (drawn(rng), bounded(3.0))}
    run(environments, {"bare": Spy(), "paired": (Spy(), bounded(4.0))}, rounds=1, trials=1, workers=1)
    assert seen == [200.0, 4.0, 3.0, 4.0]


def test_what_a_policy_remembers_stays_in_its_run():
    class Counting(kb.Policy):
        calls = 0

        def score(self, belief):
            self.calls += 1
            return (np.arange(6) == self.calls // 20 % 6).astype(float)

    (curves,) = run(kb.Environment(ARMS, np.arange(6), noise=0.3), Counting(), workers=1).curves.values()
    assert len(np.unique(curves, axis=0)) == 1


@pytest.mark.parametrize("late", [{"batch": 5}, {"delay": 5}])
def test_batches_and_delays_reach_the_simulator(late):
    still = kb.Environment(ARMS, [0, 1, 0.2, 0.5, 0.9, 0.1], noise=0.0)
    (curves,) = run(still, kb.UCB(0.5), trials=1, **late).curves.values()
    expected = kb.simulate(still, kb.UCB(0.5), rounds=30, model=MODEL, rng=0, **late).regret.cumsum()
    np.testing.assert_allclose(curves[0], expected)
    assert not np.allclose(curves, *run(still, kb.UCB(0.5), trials=1).curves.values())


def test_compiled_runs_use_threads_and_agree_with_one_core():
    threads = set()

    def watched(rng):
        threads.add(threading.current_thread().name)
        return drawn(rng)

    spread = run(watched, kb.UCB(2.0), rounds=2000, workers=2)
    assert threads - {threading.current_thread().name}
    assert_same(spread, run(watched, kb.UCB(2.0), rounds=2000, workers=1))


def test_an_executor_is_used_and_left_open():
    calls = []
    with ThreadPoolExecutor(3) as executor:
        assert_same(run(executor=executor, progress=lambda *counts: calls.append(counts)), run(workers=1))
        assert executor.submit(int).result() == 0
    assert calls == [(done, 8) for done in range(9)]


def test_processes_run_a_policy_from_an_unguarded_script(tmp_path):
    (tmp_path / "script.py").write_text("""
import os, numpy as np, kernelbandits as kb
print("started", flush=True)
class Mine(kb.Policy):
    def score(self, belief):
        open(f"pid{os.getpid()}", "w").close()
        return belief.mean + belief.draw()
world = lambda rng: kb.Environment(kb.Arms(np.arange(5.0)), rng.normal(size=5), noise=0.3)
model = kb.Model(kb.Matern(2.5, 1.0), noise=0.3)
a, b = (kb.compare(world, Mine(), rounds=20, trials=4, model=model, rng=0, workers=n) for n in (1, 2))
assert np.array_equal(*a.curves.values(), *b.curves.values())
""")
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout, done.stderr) == (0, "started\n", "")
    assert len(list(tmp_path.glob("pid*"))) > 1


def test_an_error_in_a_process_names_its_run():
    parent = os.getpid()

    def broken(rng):
        if os.getpid() != parent:
            raise ValueError("no such luck")
        return drawn(rng)

    with pytest.raises(ValueError, match=r"in environment 'broken', trial \d+: no such luck"):
        run(broken, workers=2, trials=20)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policies": []}, "policies is empty"),
        ({"policies": [kb.UCB(), kb.UCB()]}, "name them in a dict"),
        ({"policies": kb.UCB}, "such as IGPUCB"),
        ({"environments": [ARMS]}, "must hold Environments"),
        ({"environments": lambda rng: 3}, "expected an Environment"),
        ({"policies": {"a": kb.UCB(), "b": (kb.IGPUCB(), kb.Model())}}, "policy 'b'.*norm_bound"),
        ({"trials": 0}, "trials must be at least 1"),
        ({"trials": 10**9}, "limited to 200,000 runs"),
        ({"rounds": 2.5}, "rounds must be a whole number"),
        ({"workers": 0}, "workers must be at least 1"),
        ({"executor": 4}, "must be a concurrent.futures.Executor"),
        ({"rng": -1}, "rng must be"),
    ],
)
def test_mistakes_are_refused_before_any_run(settings, message):
    calls = []
    with pytest.raises((ValueError, TypeError), match=message):
        run(**settings, progress=lambda *counts: calls.append(counts))
    assert not calls
