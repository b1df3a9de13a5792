"""Inputs that are seen but not chosen."""

import numpy as np
import pytest
from reference import Dense, assert_posterior, hill, line, matern52, squared_exponential, stated

import kernelbandits as kb

GRID, AGE = np.linspace(0, 1, 11), {"age": kb.Real(0, 1)}
SPACES = pytest.mark.parametrize("space", [line(11), {"x": kb.Real(0, 1)}], ids=["arms", "box"])
PRODUCT = kb.Matern(2.5, 0.2, columns=["x"]) * kb.SquaredExponential(0.5, columns=["age"])


def product(X, Y):
    return matern52(0.2)(X[:, 0], Y[:, 0]) * squared_exponential(0.5)(X[:, 1], Y[:, 1])


def at(age):
    return np.column_stack([GRID, np.full(11, age)])


@SPACES
@pytest.mark.parametrize("drift", [0.0, 0.05])
def test_the_posterior_equals_a_dense_solve(space, drift):
    bandit = kb.Bandit(space, model=stated(kernel=PRODUCT, drift=drift), context=AGE, rng=0)
    for ages in np.random.default_rng(0).random((12, 3)):
        for trial in reversed([bandit.ask(context={"age": age}) for age in ages]):
            bandit.tell(trial, hill(trial.params["x"], trial.context["age"]))
    X, y = np.array([[t.params["x"], t.context["age"]] for t in bandit.trials]), [t.reward for t in bandit.trials]
    for age in (0.3, 1.2):
        dense = Dense(product, X, y, 0.01, at(age), drift=drift, times=range(36), now=36)
        assert_posterior(bandit.predict(GRID, context={"age": age}), dense)


def test_ucb_maximises_at_the_context_seen():
    bandit, X, y = kb.Bandit(line(11), model=stated(kernel=PRODUCT), policy=kb.UCB(2), context=AGE), [], []
    for age in np.random.default_rng(0).random(25):
        trial, dense = bandit.ask(context={"age": age}), Dense(product, np.array(X), y, 0.01, at(age))
        bounds = dense.mean + 2 * dense.std
        assert bounds[trial.arm] >= bounds.max() - 1e-7
        X.append([trial.params["x"], age])
        y.append(hill(*X[-1]))
        bandit.tell(trial, y[-1])


def test_a_precomputed_kernel_combines_with_a_context():
    kernel = kb.Precomputed(matern52(0.2)(GRID, GRID)) * kb.SquaredExponential(0.5, columns=["age"])
    bandit = kb.Bandit(line(11), model=stated(kernel=kernel), context=AGE)
    bandit.observe(3, 1.0, context={"age": 0.2})
    dense = Dense(product, np.array([[0.3, 0.2]]), [1.0], 0.01, at(0.6))
    assert_posterior(bandit.predict(context={"age": 0.6}), dense)


def test_past_the_limit_on_distinct_points_the_posterior_stays_close():
    rng, bandit = np.random.default_rng(0), kb.Bandit(line(11), model=stated(kernel=PRODUCT), context=AGE)
    X = np.column_stack([rng.choice(GRID, 700), rng.random(700)])
    y = 0.5 * hill(*X.T) + rng.normal(0, 0.1, 700)
    for (x, age), reward in zip(X, y, strict=True):
        bandit.observe({"x": x}, reward, context={"age": age})
    prediction, dense = bandit.predict(context={"age": 0.4}), Dense(product, X, y, 0.01, at(0.4))
    assert_posterior(prediction, dense, 1e-4 if prediction.guaranteed else 0.02)


def test_once_that_limit_loses_anything_the_posterior_says_so():
    kernel = kb.Matern(2.5, 0.2, columns=["x"]) * kb.Matern(2.5, 0.05, columns=["age"])  # rough enough to fill a basis

    def rough(X, Y):
        return matern52(0.2)(X[:, 0], Y[:, 0]) * matern52(0.05)(X[:, 1], Y[:, 1])

    rng, bandit = np.random.default_rng(0), kb.Bandit(line(11), model=stated(kernel=kernel, norm_bound=9), context=AGE)
    X = np.column_stack([rng.choice(GRID, 700), rng.random(700)])
    y = 0.5 * hill(*X.T) + rng.normal(0, 0.1, 700)
    bandit.observe_table({"x": X[:, 0], "age": X[:, 1], "reward": y})
    prediction, dense = bandit.predict(context={"age": 0.4}), Dense(rough, X, y, 0.01, at(0.4))
    assert not prediction.guaranteed and "distinct points" in prediction.reason
    assert (np.abs(prediction.mean - dense.mean) < dense.std).all()


@SPACES
def test_the_best_point_follows_a_text_context(space):
    centres, rng = {"new": 0.2, None: 0.8}, np.random.default_rng(0)
    bandit = kb.Bandit(space, context={"user": kb.Choice(list(centres))}, rng=0)
    bandit.run(
        lambda x, user: hill(x, centres[user]) + rng.normal(0, 0.05),
        70,
        context=lambda: {"user": list(centres)[rng.integers(2)]},
    )
    for user, centre in centres.items():
        assert bandit.best(context={"user": user}).params == pytest.approx({"x": centre}, abs=0.11)


@pytest.mark.parametrize(
    ("context", "cause"),
    [(None, "age"), ({"agee": 1}, "did you mean 'age'"), ({"age": np.inf}, "finite"), (0.5, "mapping")],
)
def test_a_bad_context_is_named_and_changes_nothing(context, cause):
    bandit = kb.Bandit(line(3), context=AGE)
    for call in (bandit.ask, bandit.predict, bandit.best, lambda context: bandit.observe(0, 1.0, context=context)):
        with pytest.raises((TypeError, ValueError), match=cause):
            call(context=context)
    assert not bandit.trials


def test_a_name_cannot_be_both_chosen_and_seen():
    with pytest.raises(ValueError, match="both"):
        kb.Bandit(line(3), context={"x": kb.Real(0, 1)})
