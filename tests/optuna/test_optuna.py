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
    (found,) = [group.bandit for group in study.sampler._mirror.groups if name in group.bandit.space]
    return found


def conditions_of(study):
    """Those of its one bandit."""
    (group,) = study.sampler._mirror.groups
    return {name: each.when for name, each in group.bandit.space.items() if each.when}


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


def branching(trial):
    if trial.suggest_categorical("kind", ["a", "b"]) == "a":
        return bowl(trial)
    return 1 + trial.suggest_float("z", 0, 1)


def test_conditional_parameters_share_one_bandit_which_is_kept():
    study = studied(branching, 10)
    bandit = bandit_of(study)
    study.optimize(branching, 30)
    assert late(study) < 0.02
    assert conditions_of(study) == {"x": "`kind` in [0]", "y": "`kind` in [0]", "z": "`kind` in [1]"}
    assert bandit_of(study) is bandit
    assert [trial.reward for trial in bandit.trials[:-1]] == [trial.value for trial in study.trials[:-1]]


def nested(trial):
    value = (trial.suggest_float("rate", 0, 1) - 0.4) ** 2
    if trial.suggest_categorical("model", ["tree", "svm", "ridge"]) != "tree":
        value += trial.suggest_float("C", 0, 1) / 10
    if trial.params["model"] == "svm" and trial.suggest_categorical("kernel", ["rbf", "poly"]) == "poly":
        value += trial.suggest_int("degree", 2, 5) / 10
    layers = trial.suggest_int("layers", 1, 4)
    value += sum(trial.suggest_float(f"units {i}", 0, 1) for i in range(layers))
    if layers == 2:
        value += trial.suggest_float("skip", 0, 1)
    return value


def test_nested_conditions_and_thresholds_are_inferred_from_stored_trials(tmp_path):
    where = {"storage": f"sqlite:///{tmp_path}/optuna.db", "study_name": "s"}
    optuna.create_study(sampler=optuna.samplers.RandomSampler(0), **where).optimize(nested, 40)
    study = optuna.load_study(sampler=Sampler(0), **where)
    study.optimize(nested, 3)
    assert conditions_of(study) == {
        "C": "`model` in [1, 2]",
        "kernel": "`model` in [1]",
        "degree": "`kernel` in [1]",
        "skip": "`layers` >= 1.5 and `layers` <= 2.5",
        **{f"units {i}": f"`layers` >= {i}.5" for i in (1, 2, 3)},
    }
    assert [trial.state for trial in bandit_of(study, "rate").trials] == ["told"] * 42 + ["pending"]


def test_a_threshold_on_a_float_is_narrowed_down():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return (x - 0.55) ** 2 + ((trial.suggest_float("y", 0, 1) - 0.2) ** 2 if x > 0.5 else 0.1)

    study = studied(objective, 40)
    name, sign, threshold = conditions_of(study)["y"].split()
    assert (name, sign, float(threshold)) == ("`x`", ">=", pytest.approx(0.5, abs=0.05))
    assert late(study) < 0.005


@pytest.mark.parametrize("seed", range(6))
def test_every_branch_is_tried_before_its_parameters_are_known(seed):
    def objective(trial):
        kind, layers = trial.suggest_categorical("kind", list("abcdef")), trial.suggest_int("layers", 1, 5)
        own = trial.suggest_float(f"{kind} size", 0, 1)
        return bowl(trial) + own + layers + sum(trial.suggest_float(f"units {i}", 0, 1) for i in range(layers))

    names = {name for trial in studied(objective, 25, seed).trials for name in trial.params}
    assert names >= {*(f"{kind} size" for kind in "abcdef"), "units 4"}


def test_a_range_that_differs_between_branches_has_a_dimension_in_each():
    def objective(trial):
        kind = trial.suggest_categorical("kind", ["a", "b", "c"])
        return abs(trial.suggest_float("rate", 10, 20) - 12 if kind == "b" else 3 + trial.suggest_float("rate", 0, 1))

    study = studied(objective, 30)
    assert sorted(conditions_of(study).values()) == ["`kind` in [0, 2]", "`kind` in [1]"]
    assert late(study) < 0.3


@pytest.mark.parametrize("cause", ["time", "two parameters", "an unquotable name"])
def test_a_parameter_that_no_rule_explains_has_a_bandit_of_its_own(cause):
    def objective(trial):
        value = bowl(trial)
        first, second = (trial.suggest_categorical(name, [0, 1]) for name in ("p", "q"))
        odd = trial.suggest_categorical("`r`", [0, 1])
        has_z = {"time": trial.number >= 20, "two parameters": first == second, "an unquotable name": odd}[cause]
        return value + ((trial.suggest_float("z", 0, 1) - 0.8) ** 2 if has_z else 0.5)

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, 20)
    study.sampler = Sampler(0)
    study.optimize(objective, 40)
    assert list(bandit_of(study, "z").space) == ["z"] and len(bandit_of(study).trials) == 60
    assert late(study) < 0.06


def test_a_parameter_decides_nothing_in_the_trials_in_which_its_range_is_one_value():
    def objective(trial):
        k = trial.suggest_int("k", 1, 1 if trial.number < 4 else 3)
        return k + (trial.suggest_float("z", 0, 1) if k == 1 else 0)

    assert {trial.state.name for trial in studied(objective, 15).trials} == {"COMPLETE"}


def test_a_branch_with_more_parameters_than_one_bandit_takes():
    def objective(trial):
        count = trial.suggest_categorical("count", [0, 120])
        return sum(trial.suggest_float(f"x{i:03}", 0, 1) for i in range(count))

    study = studied(objective, 6)
    assert [len(group.bandit.space) for group in study.sampler._mirror.groups] == [100, 21]
    assert bandit_of(study, "x000").space["x000"].when and not bandit_of(study, "x119").space["x119"].when


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_a_branch_that_is_forced_is_tuned_though_the_bandit_prefers_another():
    study = studied(branching, 15)
    bandit = bandit_of(study)
    study.sampler = optuna.samplers.PartialFixedSampler({"kind": "b"}, study.sampler)
    study.optimize(branching, 12)
    assert late(study, "z", 7) < 0.05  # at random: 0.5
    assert sum(trial.state == "told" for trial in bandit.trials) == 26


def test_a_partly_enqueued_trial_is_completed_within_its_branch():
    def objective(trial):
        rate = trial.suggest_float("rate", 1e-6, 1, log=True) * trial.suggest_int("n", 2, 10, step=2)
        trial.set_constraint("slow", rate - 5)
        return rate + branching(trial)

    study = studied(objective, 15)
    study.enqueue_trial({"rate": 3e-5, "kind": "b"})
    study.optimize(objective, 1)
    bandit = bandit_of(study)
    assert bandit.trials[-1].params == pytest.approx(study.trials[-1].params | {"kind": 1})
    assert bandit.overview().setup.constraints == ("`constraint #0` <= 0",)


def test_a_branch_that_always_fails_is_left():
    def objective(trial):
        value = branching(trial)
        return value / (trial.params["kind"] == "a")

    for seed in range(3):
        assert sum(trial.params["kind"] == "b" for trial in studied(objective, 35, seed).trials[-20:]) <= 3


def test_threads_in_a_conditional_space():
    study = optuna.create_study(sampler=Sampler(0))
    study.optimize(branching, 30, n_jobs=4)
    branching(study.ask())
    told = [trial.reward for trial in bandit_of(study, "kind").trials if trial.state == "told"]
    assert sorted(told) == sorted(trial.value for trial in study.trials[:30])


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
