"""`diagnose`: its figures against solves that really leave a result out, and its verdicts on known truths."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import Dense, hill, line, matern52, play, quick, stated
from scipy import optimize, special, stats

import kernelbandits as kb

DISTRUST = "do not trust this yet"
Z = stats.norm.ppf(0.975)


def box(count):
    return {f"x{i}": kb.Real(0, 1) for i in range(count)}


def screen(function, count, noise=0.05, inputs=2, seed=0, replicates=1, **settings):
    """A bandit with results at random points."""
    rng = np.random.default_rng(seed)
    X = np.repeat(rng.random((inputs, count // replicates)), replicates, axis=1)
    bandit = kb.Bandit(box(inputs), **settings)
    bandit.observe_table(dict(zip(box(inputs), X, strict=True)) | {"reward": function(X) + rng.normal(0, noise, count)})
    return bandit


@quick
@given(
    st.lists(st.tuples(st.integers(0, 5), st.floats(-1, 1), st.integers(1, 4)), min_size=2, max_size=12),
    st.sampled_from(["maximize", "minimize"]),
    st.sampled_from([None, 0.05]),
)
def test_each_prediction_is_that_of_a_dense_solve_without_the_result(results, direction, drift):
    model = stated(noise=0.5, mean=0.2, drift=drift, norm_bound=None)
    bandit = kb.Bandit(line(6), model=model, direction=direction)
    for arm, reward, n in results:
        bandit.observe(arm, reward, n=n)
    arms, y, n = map(np.array, zip(*results, strict=True))
    diagnosis = bandit.diagnose()
    assert diagnosis.observed.tolist() == y.tolist()
    for i in range(len(y)):
        rest = np.arange(len(y)) != i
        moment = {"drift": drift or 0.0, "times": np.flatnonzero(rest), "now": i}
        errors = np.diag(0.25 / n[rest])
        dense = Dense(matern52(0.2), arms[rest] / 5, y[rest], errors, arms[[i]] / 5, mean=0.2, **moment)
        radius = Z * np.sqrt(dense.std[0] ** 2 + 0.25 / n[i])
        found = diagnosis.lower[i], diagnosis.predicted[i], diagnosis.upper[i]
        assert found == pytest.approx(dense.mean[0] + np.array([-radius, 0, radius]), abs=1e-7)
    assert diagnosis.coverage == np.mean((diagnosis.lower <= y) & (y <= diagnosis.upper))


def test_a_rate_is_predicted_as_by_the_mode_without_it():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 12)
    rates = rng.binomial(400, special.expit(2 * hill(x) - 3)) / 400
    bandit = kb.Bandit(line(12), model=kb.Model(kb.Matern(2.5, 0.2), mean=-2.0, likelihood="bernoulli"))
    bandit.observe_table({"x": x, "reward": rates, "n": [400] * 12}, n="n")
    root = np.linalg.cholesky(matern52(0.2)(x, x))

    def without(i):
        def cost(w):
            eta = np.delete(root @ w - 2, i)
            return w @ w / 2 - 400 * np.sum(np.delete(rates, i) * eta - np.logaddexp(0, eta))

        return special.expit(root[i] @ optimize.minimize(cost, np.zeros(12)).x - 2)

    assert bandit.diagnose().predicted == pytest.approx(list(map(without, range(12))), rel=0.02)


@pytest.mark.parametrize("space", [line(20), {"name": kb.Choice(list("abcdefghijklmnop"))}, box(1), box(3)])
def test_pure_noise_is_not_trusted(space):
    for seed in range(5):
        bandit = kb.Bandit(space, rng=seed)
        for rounds in (12, 13, 35):
            play(bandit, lambda **_: 7.0, rounds, noise=1.0, seed=seed + rounds)
            diagnosis = bandit.diagnose()
            assert not diagnosis.trusted
            assert DISTRUST in diagnosis.verdict


@pytest.mark.parametrize(("count", "words"), [(0, "are no results"), (1, "is only 1 result,"), (9, "only 9 results")])
def test_too_few_results_are_not_trusted_however_well_they_fit(count, words):
    bandit = kb.Bandit(box(1))
    for x in np.linspace(0, 1, count):
        bandit.observe({"x0": x}, x)
    diagnosis = bandit.diagnose()
    assert not diagnosis.trusted
    assert words in diagnosis.verdict and DISTRUST in diagnosis.verdict
    assert len(diagnosis.predicted) == count


def test_equal_results_are_not_trusted():
    diagnosis = screen(lambda X: 0 * X[0] + 3, 20, noise=0).diagnose()
    assert not diagnosis.trusted
    assert (diagnosis.explained, diagnosis.suspects) == (0, [])


def test_a_clear_pattern_is_trusted_and_its_noise_and_inputs_are_found():
    diagnosis = screen(lambda X: 100 + 20 * X[1] + 10 * X[2], 150, noise=1.0, inputs=3).diagnose()
    assert diagnosis.trusted and DISTRUST not in diagnosis.verdict
    assert diagnosis.noise == pytest.approx(1.0, rel=0.2)
    assert diagnosis.coverage == pytest.approx(0.95, abs=0.04)
    assert diagnosis.explained == pytest.approx(1 - 1 / (1 + 500 / 12), abs=0.015)
    assert list(diagnosis.importance) == ["x1", "x2", "x0"]
    assert list(diagnosis.importance.values()) == pytest.approx([0.8, 0.2, 0.0], abs=0.05)
    assert diagnosis.suspects == []


def test_inputs_that_matter_only_together_count():
    shares = screen(lambda X: (X[0] - 0.5) * (X[2] - 0.5), 80, noise=0.005, inputs=3).diagnose().importance
    assert [shares[name] for name in box(3)] == pytest.approx([0.5, 0.0, 0.5], abs=0.08)


@pytest.mark.parametrize("noise", [0.1, 0.0])
def test_a_study_that_has_settled_on_its_best_is_trusted_and_has_no_suspects(noise):
    bandit = kb.Bandit(box(1), rng=0)
    play(bandit, lambda x0: hill(x0), 120, noise)
    diagnosis = bandit.diagnose()
    assert diagnosis.trusted and diagnosis.suspects == []


@pytest.mark.parametrize(("mistake", "replicates"), [(1.5, 1), (100, 1), (-1e6, 1), (1, 3), (-1, 3)])
def test_a_mistake_is_named_until_it_is_amended(mistake, replicates):
    bandit = screen(lambda X: hill(X[0]) + 0.3 * X[1], 60, replicates=replicates)
    bandit.retract(2)  # so that a result's position is not its trial's id
    true = bandit.trials[7].reward
    bandit.amend(7, true + mistake)
    diagnosis = bandit.diagnose()
    assert diagnosis.suspects == [7]
    assert "Check the result of trial 7." in diagnosis.verdict
    bandit.amend(7, true)
    assert bandit.diagnose().suspects == []


def test_a_model_that_is_too_sure_is_not_trusted():
    model = kb.Model(kb.Matern(2.5, 0.5), noise=0.03)
    diagnosis = screen(lambda X: np.sin(4 * X[0]), 100, noise=0.15, inputs=1, model=model).diagnose()
    assert "too sure" in diagnosis.verdict and not diagnosis.trusted
    assert diagnosis.coverage < 0.5


def test_a_refuted_model_is_not_trusted():
    with pytest.warns(kb.AssumptionWarning):
        diagnosis = screen(lambda X: 50 * hill(X[0]), 40, inputs=1, model=stated()).diagnose()
    assert "contradict" in diagnosis.verdict and not diagnosis.trusted


@pytest.mark.parametrize(("likelihood", "arms", "days"), [("bernoulli", 20, 10), ("gaussian", 2, 100)])
@pytest.mark.parametrize("height", [0, 1])
def test_the_effects_of_days_earn_no_trust(likelihood, arms, days, height):
    rng = np.random.default_rng(0)
    bandit = kb.Bandit(line(arms), model=kb.Model(likelihood=likelihood))
    for day in range(days):
        rates = 0.03 * np.exp(rng.normal(0, 0.5)) * (1 + height * np.linspace(0, 1, arms))
        for arm, rate in enumerate(rng.binomial(400, rates) / 400):
            bandit.observe(arm, rate, n=400, block=day)
    assert bandit.diagnose().trusted == bool(height)


def test_many_points_are_checked_in_pieces():
    diagnosis = screen(lambda X: hill(X[0]), 1500, noise=0.2).diagnose()
    assert diagnosis.trials.tolist() == list(range(1500))
    assert diagnosis.coverage == pytest.approx(0.95, abs=0.02)
    assert diagnosis.noise == pytest.approx(0.2, rel=0.1)


def test_the_verdict_covers_each_metric_of_the_goal_and_no_other():
    rng = np.random.default_rng(0)
    x = rng.random(40)
    table = {"x0": x, "speed": hill(x) + rng.normal(0, 0.05, 40), "cost": x, "mood": rng.normal(size=40)}
    bandit = kb.Bandit(box(1), metrics=["mood", "speed", "cost", "untold"], objective="speed", constraints="cost <= 1")
    bandit.observe_table(table, reward={name: name for name in ("speed", "cost", "mood")})
    diagnosis = bandit.diagnose()
    assert diagnosis.trusted and diagnosis.metric == "speed"
    assert [name for name, each in diagnosis.metrics.items() if not each.trusted] == ["mood", "untold"]
    bandit.update(constraints="mood >= 0")
    assert not bandit.diagnose().trusted
    assert bandit.diagnose().verdict.startswith("For mood, the model does not predict")


def test_a_context_counts_among_the_inputs_and_a_numbered_arm_has_none():
    rng = np.random.default_rng(0)
    bandit = kb.Bandit(line(5), context={"age": kb.Real(0, 1)})
    ages = rng.random(40)
    bandit.observe_table({"x": rng.integers(5, size=40) / 4, "age": ages, "reward": ages})
    assert bandit.diagnose().importance["age"] > 0.95
    numbered = kb.Bandit(line(3), model=kb.Model(kb.Precomputed(np.eye(3)), noise=0.1))
    play(numbered, lambda x: x, 12, 0.1)
    assert numbered.diagnose().importance == {}


def test_diagnosing_changes_no_later_choice():
    quiet, examined = (kb.Bandit(box(2), rng=0) for _ in range(2))
    for seed in range(5):
        examined.diagnose()
        first, second = (play(each, lambda x0, x1: hill(x0) + x1, 4, 0.1, seed) for each in (quiet, examined))
        assert first == second


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::kernelbandits.AssumptionWarning")
@pytest.mark.parametrize("model", [None, stated()])
@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_rewards_of_any_size_give_finite_figures(model, size):
    diagnosis = screen(lambda X: size * X[0], 20, noise=0, model=model).diagnose()
    assert np.isfinite([diagnosis.explained, diagnosis.noise, *diagnosis.lower]).all()
    assert next(iter(diagnosis.importance)) == "x0"


def test_a_matrix_that_rounding_has_left_indefinite_is_checked_without_noise():
    matrix = np.exp(-(np.subtract.outer(*[np.linspace(0, 1, 40)] * 2) ** 2)).astype(np.float32)
    bandit = kb.Bandit(line(40), model=kb.Model(kb.Precomputed(matrix), noise=0.0))
    for arm in range(40):
        bandit.observe(arm, float(matrix[arm, 10]))
    assert bandit.diagnose().predicted == pytest.approx(matrix[10], abs=0.01)


def test_delta_is_checked():
    with pytest.raises(ValueError, match="delta"):
        kb.Bandit(line(3)).diagnose(delta=5)


def test_the_true_results_of_a_steep_function_are_no_mistakes_but_a_typo_among_them_is(caplog):
    bandit = kb.Bandit(box(2), direction="minimize", rng=0)
    bandit.run(lambda x0, x1: 10 + 1e6 * (x0 - 0.4) ** 2 + 1e7 * max(x1 - 0.6, 0) ** 2, 40)
    assert not caplog.messages and not bandit.diagnose().suspects
    typo = bandit.observe(bandit.best().params, 1e9)
    assert "mistake" in caplog.text and typo.id in bandit.diagnose().suspects


@pytest.mark.parametrize(("noises", "words"), [([1] * 6, "Repeats of a choice"), ([0.1] * 4 + [1] * 2, "much noisier")])
def test_a_model_that_is_too_sure_is_told_why(noises, words):
    bandit = kb.Bandit(kb.Arms({"x": range(6)}), model=kb.Model(noise=0.1))
    bandit.observe_table({"x": [*range(6)] * 30, "reward": np.random.default_rng(0).normal(0, noises * 30)})
    assert words in bandit.diagnose().verdict
