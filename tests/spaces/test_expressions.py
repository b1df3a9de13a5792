"""The parser and the evaluators, against Python's own arithmetic."""

import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from reference import quick

import kernelbandits as kb
from kernelbandits.spaces.expressions.checking import Scope
from kernelbandits.spaces.expressions.expression import margin_of, objective_from, statements_from
from kernelbandits.spaces.expressions.intervals import Interval

SCOPE = Scope({"x": kb.Real(-3, 3)}, {"a": "a", "b": "b"})
SPACE = {"x": kb.Real(0, 1), "salt": kb.Choice(["NaCl", "KCl", None]), "time [h]": kb.Integer(1, 9)}
many = settings(quick, max_examples=150)


def joined(parts, signs):
    return st.builds("{} {} {}".format, parts, st.sampled_from(signs), parts)


NUMBERS = st.recursive(
    st.sampled_from(["a", "b", "x", "2", "0.5", "1e1", ".25"]),
    lambda parts: st.one_of(
        joined(parts, "+-*/"),
        st.builds("{} ** {}".format, parts, st.sampled_from(["2", "3", "-1", "0.5", "b"])),
        st.builds(str.format, st.sampled_from(["({})", "-{}", "+{}", "abs({})"]), parts),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), parts, parts),
    ),
    max_leaves=6,
).map("a + {}".format)
STATEMENTS = st.recursive(
    joined(NUMBERS, ["< 0.37 +", "<= 0.41 +", "> 0.43 +", ">= 0.47 +", "< 1.13 <= 0.53 +"]),
    lambda parts: st.one_of(joined(parts, ["and", "or"]), parts.map("not {}".format), parts.map("({})".format)),
    max_leaves=3,
)
VALUES = st.fixed_dictionaries(dict.fromkeys("abx", st.sampled_from([-2.3, -0.7, 0.3, 1.9])))


def by_python(text, values):
    """The texts are this file's own."""
    try:
        value = eval(text, {"abs": lambda number: abs(float(number))}, values)
    except (ArithmeticError, TypeError):
        value = math.nan
    assume(not isinstance(value, complex) and abs(value) < 1e12)
    return value


def read(reader, text):
    try:
        return reader(text, SCOPE)
    except ValueError as error:
        assert "no finite number" in str(error)
        assume(False)


@many
@given(NUMBERS, VALUES)
def test_a_number_is_what_python_makes_of_it(text, values):
    expected = by_python(text, values)
    assert read(objective_from, text).value(values) == pytest.approx(expected, rel=1e-9, abs=1e-9)


@many
@given(STATEMENTS, VALUES)
def test_a_statement_is_true_where_python_says_so_and_its_margin_is_positive(text, values):
    assume("**" not in text)
    expected = by_python(text, values)
    parts = read(statements_from, text)
    margins = [margin_of(part, "ab").value(values) for part in parts]
    assume(np.isfinite(margins).all() and min(np.abs(margins)) > 1e-9)
    assert all(part.value(values) for part in parts) == expected == (min(margins) >= 0)


@many
@given(NUMBERS, VALUES, st.floats(0, 2), st.floats(0, 2))
def test_bounds_enclose_every_value(text, values, below, above):
    objective = read(objective_from, text)
    bands = {name: Interval(np.float64(values[name] - below), np.float64(values[name] + above)) for name in "ab"}
    lower, upper = objective.bounds({"x": values["x"]}, bands)
    a, b = np.meshgrid(*(np.linspace(*bands[name], 15) for name in "ab"))
    inside = objective.value({"a": a, "b": b, "x": values["x"]})
    inside = inside[np.abs(inside) < 1e12]
    slack = 1e-9 * (1 + np.abs(inside))
    assert (lower <= inside + slack).all() and (inside - slack <= upper).all()


@many
@given(NUMBERS, VALUES)
def test_one_that_is_called_linear_is_the_sum_of_its_terms(text, values):
    objective = read(objective_from, text)
    assume(objective.is_linear)
    expected = by_python(text, values)
    constant, slopes = objective.coefficients({"x": values["x"]})
    assert constant + sum(slope * values[name] for name, slope in slopes.items()) == pytest.approx(expected, abs=1e-7)


@many
@given(st.text("abx 019.e+-*/()[],<>=!'\"`_\n" + "é≤", max_size=25) | st.text(max_size=8))
def test_any_text_is_read_or_gets_an_error_that_points_at_a_place(text):
    for reader in (objective_from, statements_from):
        try:
            reader(text, SCOPE)
        except ValueError as error:
            assert str(error).endswith("^") and "at character" in str(error)


@pytest.mark.parametrize(
    ("text", "message", "place"),
    [
        ("yeild >= 3", "did you mean 'yield'", 1),
        ("x = 1", "write ==", 3),
        ("salt == NaCl", "in quotes", 9),
        ("salt == 'NaCI'", "did you mean 'NaCl'", 9),
        ("salt + 1 < 2", "expected a number", 1),
        ("x == 'one'", "expected a number", 6),
        ("x and yield > 1", "true or false", 1),
        ("x + 1", "expected a comparison", 1),
        ("yield == 3", "never known exactly", 7),
        ("time h < 2", "backticks", 6),
        ("(x < 1", "closing bracket", 7),
        ("x < 9**9**9", "no finite number", 6),
        ("x < 1/0", "no finite number", 6),
        ("min(x) < 1", "two numbers", 1),
        ("__import__('os') < 1", "no function", 1),
        ("x.real < 1", "no meaning", 2),
        ("", "got the end", 1),
    ],
)
def test_a_mistake_is_pointed_at(text, message, place):
    with pytest.raises(ValueError, match=message) as caught:
        kb.Bandit(SPACE, metrics=["yield"], constraints=[text])
    assert f"at character {place})" in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x + " * 3000 + "x < 1", "10,000 characters"),
        ("(" * 4000 + "x" + ")" * 4000 + " < 1", "depth"),
        ("-" * 5000 + "x < 1", "depth"),
        ("not " * 2000 + "x < 1", "depth"),
        ("x" + "*x" * 4000 + " < 1", "depth"),
        ("x" + "**x" * 3000 + " < 1", "depth"),
        ("(0 < " * 18 + "x" + " < 1)" * 18, "terms"),
    ],
    ids=lambda each: each[:12],
)
def test_text_past_a_limit_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        kb.Bandit(SPACE, constraints=[text])


def test_a_long_sum_is_not_deep():
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, constraints=["x + " * 1000 + "x < 100"], rng=0)
    assert 0 <= bandit.ask().params["x"] < 100 / 1001


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ("salt in ['KCl', None]", [1, 2]),
        ("salt not in ('KCl',) and on", [0]),
        ("not on or `time [h]` == 1", [0, 1, 2]),
        ("on == False", [1, 2]),
        ("`time [h]` * (salt != 'NaCl') >= 3", [2]),
        ("0.1 * `time [h]` <= 0.3", [0, 1, 2]),
        ("0.1 * `time [h]` < 0.3", [0, 1]),
    ],
)
def test_categories_truths_and_rounding(text, allowed):
    arms = kb.Arms({"salt": ["NaCl", "KCl", None], "on": [True, False, False], "time [h]": [1, 2, 3]})
    assert np.flatnonzero(kb.Bandit(arms, constraints=text).allocation()).tolist() == allowed
