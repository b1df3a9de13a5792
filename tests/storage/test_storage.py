"""A Bandit on storage. The journal beneath it is tested in test_journal.py."""

import math
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import kernelbandits as kb
from kernelbandits.storage import Journal
from kernelbandits.storage.log import Log

FIXTURES = Path(__file__).parents[1] / "fixtures"
ARMS = kb.Arms({"x": np.linspace(0, 1, 12)})
BOX = {"x": kb.Real(0, 1), "c": kb.Choice(["a", None, 1])}
STATED = kb.Model(kb.Matern(2.5, 0.2), noise=0.1, norm_bound=3.0)
CASES = {
    "stated": (ARMS, {"model": STATED, "policy": kb.GPTS()}),
    "learned": (ARMS, {"direction": "minimize"}),
    "box": (BOX, {}),
    "drift": (ARMS, {"model": kb.Model(kb.Matern(2.5, 0.2), noise=0.1, drift=0.05), "expire_after": 2}),
    "learned drift": (ARMS, {"model": kb.Model(drift="auto")}),
    "context": (ARMS, {"context": {"z": kb.Real(0, 1)}}),
}


def reward(trial):
    return math.sin(5 * trial.params["x"]) + 0.1 * math.sin(1000 * trial.id)


@pytest.mark.parametrize("case", CASES)
def test_reopening_at_every_step_equals_a_straight_run(location, case):
    space, options = CASES[case]
    straight = kb.Bandit(space, rng=0, **options)
    kb.Bandit(space, rng=0, storage=location, **options).close()
    for id in range(26):
        context = {"z": id % 3 / 2} if case == "context" else None
        with kb.Bandit.load(location) as stored:
            assert stored.ask(context=context) == straight.ask(context=context)
        if id >= 2:  # two trials are always pending
            with kb.Bandit.load(location) as stored:
                for bandit in (stored, straight):
                    late = bandit.trials[id - 2]
                    bandit.fail(late) if id == 9 else bandit.tell(late, reward(late))
    with kb.Bandit.load(location) as stored:
        assert stored.trials == straight.trials
        assert stored.best(context=context).mean == pytest.approx(straight.best(context=context).mean)


def test_a_new_process_goes_on_as_a_straight_run(location):
    straight = kb.Bandit(BOX, rng=0)
    with kb.Bandit(BOX, rng=0, storage=location) as stored:
        for bandit in (stored, straight):
            bandit.run(lambda x, c: x * (c == "a"), 12)
    code = "import sys, kernelbandits as kb; print(kb.Bandit.load(sys.argv[1]).ask())"
    assert subprocess.check_output([sys.executable, "-c", code, location], text=True).strip() == repr(straight.ask())


def test_four_workers_get_distinct_suggestions(location):
    kb.Bandit(BOX, rng=0, storage=location).close()
    workers = [kb.Bandit.load(location) for _ in range(4)]
    asked = [worker.ask() for worker in workers]
    assert [t.id for t in asked] == [0, 1, 2, 3] and len({repr(t.params) for t in asked}) == 4
    workers[0].tell(3, 1.0)
    assert workers[3].trials[3].reward == 1.0
    with pytest.raises(ValueError, match="already told"):
        workers[1].tell(3, 2.0)
    for worker in workers:
        worker.close()


def test_many_processes_and_a_polling_reader(location, fork):
    def work():
        with kb.Bandit.load(location) as bandit:
            for _ in range(20):
                bandit.tell(trial := bandit.ask(), reward(trial))

    kb.Bandit(ARMS, model=STATED, rng=0, storage=location).close()
    children = [fork(work) for _ in range(32)]
    with kb.Bandit.load(location) as reader:
        while any(child.is_alive() for child in children):
            assert sum(t.state == "pending" for t in reader.trials) <= 32
            time.sleep(0.02)
        assert [child.exitcode for child in children] == [0] * 32
        assert [t.reward for t in reader.trials] == list(map(reward, reader.trials)) and len(reader.trials) == 640


def test_a_tell_that_returned_survives_kill(location, fork):
    def work():
        bandit = kb.Bandit.load(location)
        while True:
            bandit.tell(trial := bandit.ask(), reward(trial))
            os.write(write, b"%d " % trial.id)

    kb.Bandit(ARMS, model=STATED, rng=0, storage=location).close()
    moments = random.Random(0)
    for _ in range(8):
        read, write = os.pipe()
        child = fork(work)
        os.close(write)
        with open(read, "rb") as pipe:
            first = pipe.read(1)
            time.sleep(moments.uniform(0, 0.03))
            child.kill()
            child.join()
            told = list(map(int, (first + pipe.read()).split()))
        with kb.Bandit.load(location) as bandit:
            assert told and all(bandit.trials[id].reward == reward(bandit.trials[id]) for id in told)


@pytest.mark.parametrize("stored_after_all", [False, True])
def test_a_failed_write_leaves_memory_and_storage_agreeing(location, monkeypatch, stored_after_all):
    owner, name = (Journal, "write") if stored_after_all else (Log, "append")
    original = getattr(owner, name)

    def failing(*arguments):
        original(*arguments)
        raise kb.StorageError("the disk is full")

    with kb.Bandit(ARMS, rng=0, storage=location) as bandit:
        bandit.run(lambda x: x, 6)
        trial = bandit.ask()
        steps = [bandit.ask, lambda: bandit.ask_batch(3), lambda: bandit.tell(6, 1.0), lambda: bandit.observe(0, 2.0)]
        for step in steps:
            with monkeypatch.context() as patch, pytest.raises(kb.StorageError):
                patch.setattr(owner, name, failing)
                step()
            with kb.Bandit.load(location) as other:
                assert bandit.trials == other.trials
        assert len(bandit.trials) == (12 if stored_after_all else 7)
        bandit.tell(trial, 1.0)
        if not stored_after_all:
            straight = kb.Bandit(ARMS, rng=0)
            straight.run(lambda x: x, 6)
            straight.tell(straight.ask(), 1.0)
            assert bandit.ask_batch(3) == straight.ask_batch(3)


def test_refusals_change_nothing(location):
    with kb.Bandit(ARMS, storage=location) as bandit:
        trial = bandit.ask()
        for bad in (math.nan, math.inf, None, "abc"):
            with pytest.raises((TypeError, ValueError)):
                bandit.tell(trial, bad)
    with pytest.raises(FileExistsError):
        kb.Bandit(BOX, storage=location)
    with kb.Bandit.load(location) as bandit:
        assert list(bandit.trials) == [trial] and trial.state == "pending"


class Laplace(kb.Kernel):
    def matrix(self, X, Y):
        return np.exp(-np.abs(X - Y.T))


class Bold(kb.Policy):
    def score(self, belief):
        return belief.mean + 3 * belief.std


def test_own_classes_are_passed_again(location):
    own = {"model": kb.Model(Laplace(), noise=0.1), "policy": Bold()}
    straight = kb.Bandit(ARMS, rng=0, **own)
    with kb.Bandit(ARMS, rng=0, storage=location, **own) as stored:
        for bandit in (stored, straight):
            bandit.run(lambda x: x, 5)
    for given, missing in (("model", "Bold"), ("policy", "Laplace")):
        with pytest.raises(ValueError, match=missing):
            kb.Bandit.load(location, **{given: own[given]})
    with kb.Bandit.load(location, **own) as stored:
        assert stored.ask() == straight.ask()


def test_a_study_of_format_1_opens(tmp_path):
    """Never make this file again: it stands for the studies that users have."""
    path = shutil.copy(FIXTURES / "study-v1.db", tmp_path)
    journal = Journal.open(path)
    assert {e[0] for e in journal.read(0)} >= {"ask", "observe", "tell", "fail", "expire", "fit", "add", "retire"}
    assert journal.header["labels"] == {"reward": "cost"}
    journal.close()
    with kb.Bandit.load(path) as bandit:
        assert bandit.space.table() == {"dose": [0.5, 1.0, 2.0, 4.0], "salt": ["Na", "007", None, "K⁺"]}
        assert [(t.arm, t.state, t.reward, t.time, t.context["site"]) for t in bandit.trials] == [
            *((i % 3, "told", i % 3 + i / 8, i, "a") for i in range(24)),
            (0, "told", 0.1 + 0.2, 30, "b"),
            (None, "told", -1.0, 31, "b"),
            (2, "failed", None, 32, "b"),
            (0, "expired", None, 33, "b"),
            (3, "pending", None, 34, "b"),
        ]
        assert bandit.trials[25].params == {"dose": 1.25, "salt": "007"}
        assert 1 not in {trial.arm for trial in bandit.ask_batch(6, context={"site": "a"})}
        bandit.tell(28, 1.0)
        assert math.isfinite(bandit.best(context={"site": "a"}).mean)


def test_a_refuted_study_of_format_1_opens(tmp_path):
    """Only a stated model can be refuted, so this kind of event has a file of its own."""
    path = shutil.copy(FIXTURES / "refuted-v1.db", tmp_path)
    journal = Journal.open(path)
    assert "refute" in {event[0] for event in journal.read(0)}
    journal.close()
    with kb.Bandit.load(path) as bandit:
        assert bandit.space == {"x": kb.Real(0, 1, step=0.5), "n": kb.Integer(1, 4, log=True)}
        assert [(t.params, t.reward) for t in bandit.trials] == [({"x": 0.5, "n": 2}, i % 2 * 5) for i in range(16)]
        assert "refute" in bandit.best().reason
