"""The loops that replace the distances in a long study, which must change nothing but the time."""

import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import quick

import kernelbandits as kb
from kernelbandits import _jit
from kernelbandits._distances import manhattan_distances, pair_differences, squared_distances

FUNCTIONS = squared_distances, manhattan_distances, pair_differences


@pytest.fixture(scope="module")
def loops():
    loaded = {function: function.load() for function in FUNCTIONS}
    if None in loaded.values() and platform.machine() not in ("x86_64", "AMD64"):
        pytest.skip("SciPy may fuse multiply and add on this processor")
    assert None not in loaded.values()
    return loaded


@quick
@given(rows=st.integers(0, 40), others=st.integers(0, 40), width=st.integers(0, 130), scale=st.integers(-150, 150))
def test_each_loop_gives_the_same_bits_for_any_shape_and_layout(loops, rows, others, width, scale):
    rng = np.random.default_rng(width)
    X, Y = 10.0**scale * rng.standard_normal((rows, 2 * width))[:, ::2], rng.standard_normal((width, others)).T
    Y.flags.writeable = False
    for function, matrices in zip(FUNCTIONS, [(X, Y), (X, Y), (X,)], strict=True):
        answer = loops[function](*matrices)
        np.testing.assert_array_equal(answer, function.original(*matrices), strict=True)
        assert answer.flags.c_contiguous  # or BLAS would add its entries up in another order


def test_a_loop_refuses_rows_of_unequal_length(loops):
    with pytest.raises(ValueError, match="same number of columns"):
        loops[squared_distances](np.zeros((2, 3)), np.zeros((2, 2)))


def test_a_study_is_the_same_if_the_loops_take_over_half_way(loops, monkeypatch):
    def play(switch_at):
        monkeypatch.setattr(_jit, "HOT_SECONDS", np.inf)
        for function in FUNCTIONS:
            monkeypatch.setattr(function, "settled", None)
        bandit = kb.Bandit({"x": kb.Real(0, 1), "y": kb.Real(0, 1), "kind": kb.Choice(["a", "b"])}, rng=0)
        for t in range(40):
            if t == switch_at:
                monkeypatch.setattr(_jit, "HOT_SECONDS", 0.0)
            trial = bandit.ask()
            bandit.tell(trial, np.sin(7 * trial.params["x"]) * trial.params["y"] + 0.1 * np.sin(t**2))
        return list(bandit.trials), bandit.best()

    plain = play(switch_at=None)
    assert all(function.settled is None for function in FUNCTIONS)
    assert play(switch_at=20) == plain
    assert all(function.settled not in (None, function.original) for function in FUNCTIONS)


def test_no_loop_is_loaded_where_memory_matters_more(monkeypatch):
    monkeypatch.setattr(_jit, "HOT_SECONDS", 0.0)
    doubled = _jit.HotFunction(lambda X: X + X, lambda X: 2 * X)
    monkeypatch.setattr(doubled, "load", lambda: np.negative)
    with _jit.without_numba():
        assert [doubled(np.ones(1)).item() for _ in range(2)] == [2, 2]
    assert [doubled(np.ones(1)).item() for _ in range(2)] == [2, -1]


def test_a_loop_that_rounds_otherwise_is_not_used(monkeypatch):
    monkeypatch.setattr(_jit, "HOT_SECONDS", 0.0)
    thirds = _jit.HotFunction(lambda X: X * (1 / 3), lambda X: X / 3)
    thirds(np.ones((1, 1)))
    assert thirds.settled is thirds.original


@pytest.mark.parametrize("fault", ["sys.modules['numba'] = None", "os.environ['NUMBA_DISABLE_JIT'] = '1'"])
def test_asks_go_on_where_numba_does_not_work(fault):
    code = (
        f"import os, sys; {fault}; import kernelbandits as kb; from kernelbandits import _distances, _jit;"
        "_jit.HOT_SECONDS = 0; kb.Bandit({'x': kb.Real(0, 1)}).run(lambda x: x, 7);"
        "assert _distances.squared_distances.settled is _distances.squared_distances.original"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
