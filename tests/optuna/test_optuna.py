"""The Optuna sampler, used through Optuna."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pytest

import kernelbandits as kb

optuna = pytest.importorskip("optuna")
from optuna.distributions import FloatDistribution  # noqa: E402
from optuna.testing import pytest_samplers as suites  # noqa: E402

from kernelbandits.optuna import Sampler  # noqa: E402

optuna.logging.set_verbosity(optuna.logging.ERROR)
SQUARE = {"x": FloatDistribution(0, 1), "y": FloatDistribution(0, 1)}


class TestOptunasOwnSuites(
    suites.BasicSamplerTestCase, suites.RelativeSamplerTestCase, suites.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return Sampler


def bowl(trial):
    return (trial.suggest_float("x", 0, 1) - 0.3) ** 2 + (trial.suggest_float("y", 0, 1) - 0.6) ** 2


def studied(objective, trials, seed=0, **arguments):
    study = optuna.create_study(sampler=Sampler(seed), **arguments)
    study.optimize(objective, trials, catch=ZeroDivisionError)
    return study


def bandit_of(study, name="x"):
    return study.sampler._mirror.groups[name].bandit


def late(study, name=None, count=10):
    return np.median([trial.params[name] if name else trial.value for trial in study.trials[-count:]])


def test_both_directions_make_the_same_good_choices():
    low, high = studied(bowl, 25), studied(lambda trial: -bowl(trial), 25, direction="maximize")
    assert [trial.params for trial in low.trials] == [trial.params for trial in high.trials]
    assert late(low) < 0.01  # random search: about 0.18
    assert studied(bowl, 1, seed=1).trials[0].params != low.trials[0].params


def test_one_bandit_chooses_every_trial_after_the_first():
    study = studied(bowl, 2)
    bandit = bandit_of(study)
    study.optimize(bowl, 10)
    assert bandit_of(study) is bandit
    assert [trial.params for trial in bandit.trials] == [trial.params for trial in study.trials]
    assert [trial.reward for trial in bandit.trials[:-1]] == [trial.value for trial in study.trials[:-1]]


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
def test_every_distribution_reaches_the_bandit():
    choices = [None, math.nan, "a", (1, 2)]

    def objective(trial):
        assert trial.suggest_int("stepped", -3, 12, step=5) in (-3, 2, 7, 12)
        assert trial.suggest_int("huge", 1, 2**64 + 1, step=2) % 2
        assert trial.suggest_categorical("odd", choices) in choices
        assert 8 <= trial.suggest_float("tenths", 8, 9.8, step=0.1) <= 9.8
        trial.suggest_int("fixed", 3, 3)
        return math.log(trial.suggest_float("x", 1e-9, 1, log=True) * trial.suggest_int("n", 1, 10**6, log=True))

    bandit = bandit_of(studied(objective, 10))
    assert set(bandit.space) == {"stepped", "huge", "odd", "tenths", "x", "n"}
    assert [trial.state for trial in bandit.trials] == ["told"] * 9 + ["pending"]


def test_more_parameters_than_one_bandit_takes():
    study = studied(lambda trial: sum(trial.suggest_float(f"x{i:03}", 0, 1) for i in range(101)), 3)
    assert bandit_of(study, "x000") is not bandit_of(study, "x100")


def test_conditional_parameters_are_learned():
    def objective(trial):
        if trial.suggest_categorical("kind", ["a", "b"]) == "a":
            return bowl(trial)
        return 1 + trial.suggest_float("z", 0, 1)

    study = studied(objective, 40)
    assert late(study) < 0.02
    assert list(bandit_of(study).space) == ["x", "y"]


def test_a_narrowed_range_keeps_the_old_results():
    study = studied(bowl, 15)
    study.optimize(lambda t: (t.suggest_float("x", 0.5, 0.9) - 0.3) ** 2 + (t.suggest_float("y", 0, 1) - 0.6) ** 2, 10)
    assert len(bandit_of(study).trials) == 25
    assert 0.5 <= late(study, "x", 5) < 0.55


def test_a_range_that_depends_on_another_parameter():
    def objective(trial):
        x = trial.suggest_float("x", 1, 2)
        return (x - 1.5) ** 2 + (trial.suggest_float("y", 0, x) - 1) ** 2

    study = studied(objective, 10)
    bandit = bandit_of(study)
    study.optimize(objective, 20)
    assert bandit_of(study) is bandit
    assert late(study) < 0.02


@pytest.mark.parametrize("outcome", ["raise", "prune", math.inf, math.nan])
def test_a_region_without_results_is_left(outcome):
    def objective(trial):
        value = bowl(trial)
        if trial.params["x"] < 0.6:
            return value
        if outcome == "prune":
            raise optuna.TrialPruned
        return 1 / 0 if outcome == "raise" else outcome

    study = studied(objective, 40)
    assert sum(trial.params["x"] >= 0.6 for trial in study.trials[-20:]) <= 3  # random search: 8
    assert study.best_value < 0.01


def test_pruned_and_infinite_values_as_the_bandit_sees_them():
    study = optuna.create_study(sampler=Sampler(0))
    for value in (1.0, 2.0, 3.0, -math.inf):
        study.tell(study.ask(SQUARE), value)
    for value in (0.0, 2.5, 99.0, math.nan):
        trial = study.ask(SQUARE)
        trial.report(value, 0)
        study.tell(trial, state=optuna.trial.TrialState.PRUNED)
    study.ask(SQUARE)
    assert [trial.reward for trial in bandit_of(study).trials] == [1, 2, 3, 1, 2, 2.5, 3, None, None]


def test_hyperband_shares_one_bandit_between_brackets():
    def objective(trial):
        for step in range(9):
            trial.report(bowl(trial) + trial.number / (1 + step), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return bowl(trial)

    study = studied(objective, 25, pruner=optuna.pruners.HyperbandPruner(1, 9), study_name="brackets")
    assert any(trial.state.name == "PRUNED" for trial in study.trials)
    assert len(bandit_of(study).trials) == 25


@pytest.mark.filterwarnings("ignore:Fixed parameter")
def test_enqueued_values_are_the_ones_recorded():
    study = studied(bowl, 3)
    study.enqueue_trial({"x": 0.125})
    study.enqueue_trial({"x": 1.5, "y": 0.5})
    study.optimize(bowl, 3)
    assert [trial.params for trial in bandit_of(study).trials] == [trial.params for trial in study.trials]


def test_workers_with_one_seed_see_each_others_running_trials():
    storage = optuna.storages.InMemoryStorage()
    optuna.create_study(storage=storage, study_name="s")
    workers = [optuna.load_study(storage=storage, study_name="s", sampler=Sampler(0)) for _ in range(3)]
    for _ in range(3):
        trials = [worker.ask(SQUARE) for worker in workers]
        assert len({tuple(trial.params.values()) for trial in trials}) == 3
        for worker, trial in zip(workers, trials, strict=True):
            worker.tell(trial, bowl(trial))
    seen = bandit_of(workers[-1]).trials
    assert [trial.state for trial in seen] == ["told"] * 6 + ["pending"] * 3
    assert [trial.params for trial in seen[-3:]] == [trial.params for trial in trials]


def test_threads():
    study = optuna.create_study(sampler=Sampler(0))
    study.optimize(bowl, 30, n_jobs=4)
    study.ask(SQUARE)
    told = [trial.reward for trial in bandit_of(study).trials if trial.state == "told"]
    assert sorted(told) == sorted(trial.value for trial in study.trials[:30])


def test_a_resumed_study_goes_on_from_its_results(tmp_path):
    where = {"storage": f"sqlite:///{tmp_path}/optuna.db", "study_name": "s"}
    optuna.create_study(sampler=optuna.samplers.RandomSampler(0), **where).optimize(bowl, 20)
    study = optuna.load_study(sampler=Sampler(0), **where)
    study.optimize(bowl, 3)
    assert late(study, count=3) < 0.02


def test_a_pickled_study_goes_on_alike():
    study = studied(bowl, 9)
    twin = pickle.loads(pickle.dumps(study))
    for each in (study, twin):
        each.optimize(bowl, 4)
    assert [trial.params for trial in twin.trials] == [trial.params for trial in study.trials]


def test_a_sampler_reused_for_another_study_starts_afresh():
    first = studied(bowl, 8, study_name="same")
    second = optuna.create_study(sampler=first.sampler, study_name="same")
    second.optimize(bowl, 3)
    assert len(bandit_of(second).trials) == 3


def test_model_and_policy_are_used_and_checked():
    model = kb.Model(kb.Matern(2.5, 0.3), noise=0.01, norm_bound=2.0)
    study = optuna.create_study(sampler=Sampler(0, model=model, policy=kb.IGPUCB()))
    study.optimize(bowl, 3)
    assert "IGPUCB" in repr(bandit_of(study))
    for wrong in ({"model": kb.Matern(2.5)}, {"policy": "ucb"}, {"seed": -1}):
        with pytest.raises((TypeError, ValueError), match=next(iter(wrong))):
            Sampler(**wrong)


def test_a_missing_optuna_names_the_install_command():
    code = "import sys; sys.modules['optuna'] = None; import kernelbandits.optuna"
    assert "pip install optuna" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


@pytest.mark.parametrize("from_trial", [0, 5])
def test_a_constraint_is_honoured_whenever_it_first_appears(from_trial):
    def objective(trial):
        value = bowl(trial)
        if trial.number >= from_trial:
            x = trial.params["x"]
            trial.set_constraint("too `low`", math.inf if x < 0.3 else 0.5 - x)
        return value

    study = studied(objective, 40)
    assert 0.49 < late(study, "x") < 0.55 and late(study, "y") == pytest.approx(0.6, abs=0.08)


def test_constraints_beyond_a_bandits_metrics_are_still_honoured(monkeypatch):
    monkeypatch.setattr("kernelbandits.optuna._outcomes.MAX_METRICS", 3)  # for speed; the next test has the real one

    def objective(trial):
        value = bowl(trial)
        for name, margin in [("a", -1), ("b", -1), ("c", 0.5 - trial.params["x"]), ("d", -1)]:
            trial.set_constraint(name, margin)
        return value

    assert 0.49 < late(studied(objective, 40), "x") < 0.55


def test_a_study_goes_on_as_its_constraints_grow_past_the_limit_on_metrics():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        for place in range(62 + trial.number):
            trial.set_constraint(f"limit {place}", x - 1 - place)
        return x

    assert [trial.state.name for trial in studied(objective, 5).trials] == ["COMPLETE"] * 5


def test_too_many_objectives_are_refused_before_the_first_trial_is_run():
    with pytest.raises(ValueError, match="at most 8 objectives, and this study has 9"):
        studied(lambda trial: pytest.fail("it was run"), 1, directions=["minimize"] * 9)


def test_several_objectives_spread_along_their_front():
    def objectives(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        trial.set_constraint("x", x - 0.7)
        return x, x**2 + (y - 0.6) ** 2

    later = studied(objectives, 50, directions=["maximize", "minimize"]).trials[25:]
    x, y = (np.array([trial.params[name] for trial in later]) for name in "xy")
    assert np.median(np.abs(y - 0.6)) < 0.06 and np.mean(x < 0.72) > 0.85
    assert np.histogram(x, [0, 0.25, 0.5, 0.75])[0].min() >= 3
