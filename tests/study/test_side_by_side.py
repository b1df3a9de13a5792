"""Several studies in one process, each on its own thread, as a server holds them."""

import gc
import logging
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference import line

import kernelbandits as kb
from kernelbandits._blas import one_thread
from kernelbandits._caching import cached_property
from kernelbandits._phrases import notice, silenced
from kernelbandits.inference import recommendation
from kernelbandits.study.hosting import Replica

BOX = {"x": kb.Real(0, 1), "y": kb.Real(0, 1)}
KINDS = {
    "box": {"space": BOX},
    "arms": {"space": line(40)},
    "many arms": {"space": line(1000)},
    "contexts": {"space": line(5), "context": {"age": kb.Real(0, 1)}},
    "limit": {
        "space": BOX,
        "metrics": ["gain", "waste"],
        "objective": "gain",
        "constraints": ["waste <= 0.6", "x + y <= 1.5"],
    },
}


def played(kind, rounds=12, **settings):
    """The bandit, and the context to ask it about."""
    bandit, rng = kb.Bandit(**KINDS[kind], rng=0, **settings), np.random.default_rng(0)
    context = None
    for _ in range(rounds):
        context = {"age": rng.random()} if kind == "contexts" else None
        trial = bandit.ask(context=context)
        gain = np.sin(3 * trial.params["x"]) + rng.normal(0, 0.05)
        bandit.tell(trial, {"gain": gain, "waste": trial.params["x"]} if kind == "limit" else gain)
    return bandit, context


def answers(bandit, context):
    check = bandit.diagnose()
    return list(bandit.trials), bandit.best(context=context), bandit.advice(context=context), check.predicted.tolist()


def test_studies_on_threads_answer_as_each_does_alone():
    alone = [answers(*played(kind)) for kind in KINDS]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with one_thread(), ThreadPoolExecutor(2 * len(KINDS)) as threads:
            assert list(threads.map(lambda kind: answers(*played(kind)), [*KINDS, *KINDS])) == 2 * alone
    finally:
        sys.setswitchinterval(interval)


def test_silence_holds_for_one_thread(caplog):
    with caplog.at_level(logging.WARNING), silenced(), ThreadPoolExecutor(1) as other:
        notice("mine")
        other.submit(notice, "theirs").result()
    assert caplog.messages == ["theirs"]


def test_a_slow_property_of_one_object_holds_up_no_other():
    both = threading.Barrier(2, timeout=10)

    class Slow:
        @cached_property
        def place(self):
            return both.wait()

    pair = Slow(), Slow()
    with ThreadPoolExecutor(2) as threads:
        assert set(threads.map(lambda each: each.place, pair)) == {each.place for each in pair} == {0, 1}


@pytest.mark.parametrize("kind", KINDS)
def test_a_small_study_takes_little_memory_and_gives_it_back(tmp_path, kind):
    bandit, context = played(kind, storage=tmp_path / "s.db")
    answers(bandit, context)  # which fills the caches that all studies share
    bandit.close()
    tracemalloc.start()
    try:
        with Replica.load(tmp_path / "s.db") as replica:
            answers(replica, context)
            gc.collect()
            held = tracemalloc.get_traced_memory()[0]
        del replica
        gc.collect()
        left = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 2_000_000 and left < 50_000


def test_the_answers_of_one_moment_share_a_search_until_anything_changes(tmp_path, monkeypatch):
    writer, _ = played("contexts", storage=tmp_path / "s.db", baseline=0)
    search, searches = recommendation._search, []
    monkeypatch.setattr(recommendation, "_search", lambda *given: searches.append(1) or search(*given))
    young, old = {"age": 0.1}, {"age": 0.9}
    with writer, Replica.load(tmp_path / "s.db") as replica:
        best = replica.best(context=young)
        assert replica.lift(context=young).params == best.params and replica.advice(context=young)
        assert len(searches) == 1
        replica.best(context=old)
        replica.best(context=old, delta=0.2)
        assert len(searches) == 3
        writer.retire_arms(arm := replica.best(context=old).arm)
        assert replica.best(context=old).arm != arm
