"""The kernel for contexts: its matrix, its slopes, its features, and what a fit finds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import matern52, quick
from scipy import special

import kernelbandits as kb
from kernelbandits.gp.fitting.contextual import sampled_rows
from kernelbandits.gp.fitting.fit import Refit
from kernelbandits.gp.fitting.pieces import FIRST_POINTS, conditional_pieces
from kernelbandits.gp.kernels.contextual import NO_ID, Contextual, Side
from kernelbandits.gp.posterior.pooling import Series
from kernelbandits.gp.posterior.standardising import Standardiser
from kernelbandits.gp.schedule import Plan
from kernelbandits.spaces import Context
from kernelbandits.spaces.columns import MISSING

MIXED = {"age": kb.Real(), "user": kb.Vector(3), "land": kb.Choice(["a", "b"]), "shop": kb.Choice([], other=True)}


def surrogate_of(bandit):
    return bandit._cache.chooser().surrogates["reward"]


def mixed_log(rows, is_binary=False, seed=0, model=None, **details):
    rng = np.random.default_rng(seed)
    bandit = kb.Bandit(kb.Arms({"dose": [1, 2, 3, 4], "brand": list("xxyy")}), context=MIXED, model=model, rng=seed)
    age, arms = rng.normal(40, 10, rows), rng.integers(4, size=rows)
    f = (age - 40) / 10 * (arms - 1.5) + rng.normal(size=rows)
    table = {
        "dose": arms + 1,
        "brand": ["xxyy"[arm] for arm in arms],
        "age": np.where(rng.random(rows) < 0.1, np.nan, age),
        "user": rng.normal(size=(rows, 3)),
        "land": rng.choice(["a", "b"], rows).tolist(),
        "shop": rng.integers(60, size=rows),
        "reward": 1.0 * (f > 0) if is_binary else f,
    }
    bandit.observe_table(table | details, **{name: name for name in details})
    return bandit


def test_the_matrix_is_the_formula_in_the_docs():
    rng = np.random.default_rng(0)
    sizes, weight = rng.uniform(0.5, 2, 5), 0.7
    kernel = Contextual(
        Side(np.array([2.0]), np.array([0.3]), 1.5), Side(np.array([0.5, 3]), np.array([0.2]), 2), sizes, weight
    )
    X = np.column_stack([rng.normal(size=9), rng.integers(3, size=9), rng.normal(size=(9, 2)), rng.integers(-1, 2, 9)])
    a, x = 2 * X[:, :1], X[:, 2:4] * [0.5, 3]

    def same(ids):
        return (ids[:, None] == ids) & (ids != NO_ID)

    alike = matern52(1.5)(a, a) + weight * (a @ a.T + 0.3 * same(X[:, 1]))
    linear, smooth = x @ x.T + 0.2 * same(X[:, 4]), matern52(2)(x, x)
    s0, s1, s2, s3, s4 = sizes
    expected = s0 * alike + (s1 + s2 * alike) * linear + (s3 + s4 * alike) * smooth
    np.testing.assert_allclose(kernel.matrix(X, X), expected, atol=1e-10)
    np.testing.assert_allclose(kernel.diagonal(X), np.diagonal(expected))


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize(("rows", "drift"), [(60, None), (400, None), (400, "auto")])
def test_the_slopes_of_the_evidence_are_its_finite_differences(rows, drift, is_binary):
    bandit = mixed_log(rows, is_binary, model=kb.Model(drift=drift), block=np.arange(rows) // 25)
    evidence = surrogate_of(bandit).job(Plan(rows, Refit.SEARCH, None)).begin()._problem.evidence
    assert "block effect" in evidence.names and ("noise" in evidence.names) != is_binary
    theta = evidence.centre + np.random.default_rng(1).normal(0, 0.5, len(evidence.names))
    steps = 1e-5 * np.eye(len(theta))
    differences = [
        (evidence.evaluate(theta + step).loss - evidence.evaluate(theta - step).loss) / 2e-5 for step in steps
    ]
    np.testing.assert_allclose(evidence.evaluate(theta).gradient, differences, rtol=1e-4, atol=1e-5)


def test_each_later_piece_is_conditioned_on_the_first_points():
    pieces, selection = conditional_pieces(np.random.default_rng(0).normal(size=(2000, 3)), 5)
    counted = np.zeros(2000)
    for index, weight in selection.weights.items():
        counted[pieces[index].rows] += weight
    assert len(pieces) == 6 and all(set(range(FIRST_POINTS)) <= set(piece.rows) for piece in pieces)
    assert set(counted) == {0, 1} and counted[:FIRST_POINTS].all()


def test_a_fit_takes_all_of_a_rare_outcome_and_few_of_the_rest():
    values = 1.0 * (np.random.default_rng(0).random(50_000) < 0.01)
    results = Series(np.arange(50_000), values, np.ones(50_000), np.zeros(50_000))
    rows = sampled_rows(results, width=10, is_binary=True, drifts=False)
    assert values[rows].sum() == values.sum() and values[rows].mean() == pytest.approx(1 / 3)
    assert values[sampled_rows(results, width=10, is_binary=False, drifts=False)].mean() < 0.02


def test_a_fit_under_drift_takes_all_the_latest_results_and_some_of_every_age():
    times = np.random.default_rng(0).permutation(100_000)
    results = Series(np.arange(100_000), np.zeros(100_000), np.ones(100_000), 1.0 * times)
    taken = times[sampled_rows(results, width=10, is_binary=False, drifts=True)]
    assert (np.diff(taken) > 0).all() and taken[-190] == 100_000 - 190 and np.diff(taken).max() < 100


@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_tail_gets_its_logarithm_too(sign):
    logarithms = np.random.default_rng(0).normal(0, 1.2, 500)
    codes = np.column_stack([logarithms[::-1], 7 + sign * np.exp(logarithms)])
    codes[0, 1] = MISSING
    standardiser = Standardiser(Context({"even": kb.Real(), "skewed": kb.Real()}), codes, is_context=True)
    features = standardiser(codes)
    assert standardiser.input_of.tolist() == [0, 1, 1, 0, 1] and features[0, 2] == 0
    assert sign * np.corrcoef(features[1:, 2], logarithms[1:])[0, 1] > 0.99


def test_the_difference_of_two_inputs_that_nearly_agree_is_not_lost():
    level, difference, other = np.random.default_rng(0).normal(size=(3, 500))
    codes = np.column_stack([level, level + 0.1 * difference, other])
    features = Standardiser(Context({"v": kb.Vector(3)}), codes, is_context=True)(codes)
    assert (features[:, 1] - features[:, 0]).std() == pytest.approx(0.1 * np.sqrt(0.258 / 0.008 / 1.25), rel=0.1)
    np.testing.assert_allclose(features[:, 2], (other - other.mean()) / other.std(), atol=0.15)


def test_a_missing_number_is_not_taken_to_differ_from_its_near_copies():
    rng = np.random.default_rng(0)
    codes = rng.normal(size=(500, 1)) + 0.1 * rng.normal(size=(500, 3))
    standardiser = Standardiser(Context({"v": kb.Vector(3)}), codes, is_context=True)
    features = standardiser(np.array([[2, 2, 2], [MISSING, 2, 2], [MISSING, 2, MISSING], [MISSING] * 3]))[:, :3]
    np.testing.assert_allclose(features[1:3], features[[0, 0]], atol=0.15)
    assert not features[3].any()


def test_a_number_with_two_values_gets_no_logarithm():
    codes = 1.0 * (np.random.default_rng(0).random((500, 1)) < 0.2)
    assert Standardiser(Context({"flag": kb.Real()}), codes, is_context=True).numbers == 2  # one is for its absence


@quick
@given(scale=st.floats(-200, 200), shift=st.floats(-1e3, 1e3), seed=st.integers(0, 99))
def test_features_do_not_depend_on_the_units(scale, shift, seed):
    context = Context({"x": kb.Real(), "v": kb.Vector(2)})
    codes = np.random.default_rng(seed).standard_t(2, (150, 3))
    moved = (codes + shift) * 10.0**scale
    features = Standardiser(context, codes, is_context=True)(codes)
    np.testing.assert_allclose(Standardiser(context, moved, is_context=True)(moved), features, atol=1e-7)


def test_one_wild_value_does_not_flatten_an_input():
    codes = np.random.default_rng(0).normal(size=(300, 1))
    codes[0] = 1e9
    features = Standardiser(Context({"x": kb.Real()}), codes, is_context=True)(codes)[:, 0]
    assert features[1:].std() == pytest.approx(1, abs=0.1) and features[0] < 30


def test_an_input_that_is_mostly_missing_has_the_scale_of_its_values():
    codes = np.full((512, 1), MISSING)
    codes[:12, 0] = np.random.default_rng(0).normal(5, 7, 12)
    features = Standardiser(Context({"x": kb.Real()}), codes, is_context=True)(codes)
    assert features[:12, 0].std() == pytest.approx(1) and not features[12:, 0].any()


def test_inputs_differ_only_as_the_evidence_grows():
    def relevances(rows):
        rng = np.random.default_rng(0)
        bandit = kb.Bandit(kb.Arms({"arm": ["a", "b"]}), context={"x": kb.Vector(5)}, rng=0)
        x, arms = rng.normal(size=(rows, 5)), rng.choice(["a", "b"], rows)
        rewards = np.sin(2 * x[:, 0]) * np.where(arms == "a", 1, -1) + rng.normal(0, 0.5, rows)
        bandit.observe_table({"arm": arms.tolist(), "x": x, "reward": rewards})
        scales = surrogate_of(bandit).sync().fitted.prior.kernel.context.scales[:5]
        return scales[0] / scales[1:].max()

    assert 0.5 < relevances(10) < 2
    assert relevances(1000) > 5


@pytest.mark.parametrize("spread", [0.5, 2.0])
def test_a_fit_to_clicks_finds_the_size_of_the_logit(spread):
    """Laplace's approximation to the evidence finds several times too small a variance here."""
    rng = np.random.default_rng(0)
    x, arms = rng.normal(size=(4000, 48)), rng.integers(2, size=4000)
    slopes = rng.normal(size=(2, 48))
    logits = spread * np.vecdot(x, slopes[arms]) / np.linalg.norm(slopes, axis=1)[arms] - 1.5
    bandit = kb.Bandit(kb.Arms({"arm": ["a", "b"]}), context={"x": kb.Vector(48)}, rng=0)
    bandit.observe_table(
        {"arm": ["ab"[arm] for arm in arms], "x": x, "reward": rng.random(4000) < special.expit(logits)}
    )
    fitted = surrogate_of(bandit).sync().fitted
    gram = fitted.prior.kernel.matrix(*[fitted.encoding.sample()] * 2)
    found = fitted.likelihood.size * np.sqrt(np.diagonal(gram).mean() - gram.mean())  # about the logit's average
    assert 0.8 * spread < found < spread + 0.75  # a faint effect stays nearer the prior


@pytest.mark.parametrize("noise", [0.0, 0.5])
def test_noise_is_not_taken_for_a_rough_function(noise):
    rng = np.random.default_rng(0)
    slopes = rng.normal(size=4) / 2
    bandit = kb.Bandit(kb.Arms(np.linspace(-1, 1, 6)), context={"u": kb.Vector(4)}, rng=0)
    for u in rng.normal(size=(340, 4)):
        trial = bandit.ask(context={"u": u})
        bandit.tell(trial, trial.params["x0"] * (u @ slopes) + rng.normal(0, noise))
    likelihood = surrogate_of(bandit).sync().fitted.likelihood
    assert likelihood.noise * likelihood.scale == pytest.approx(noise, abs=0.1)
    u = np.array([1.0, -1, 1, -1])
    assert bandit.best(context={"u": u}).mean == pytest.approx(abs(u @ slopes), abs=0.02 + noise / 2)
