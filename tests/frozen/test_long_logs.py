"""Logs that stay outside the study."""

import datetime
import sys

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import polars as pl
import port
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sites import ITEMS, SLOPES, clicks, rates, site, value_of

import kernelbandits as kb
from kernelbandits.study.freezing import learning
from kernelbandits.study.logs import files
from kernelbandits.study.logs.rows import ranks_of

USERS = [{"user": user} for user in np.random.default_rng(7).normal(size=(300, 3))]


def frame_of(log):
    return pd.DataFrame({**log, "user": list(log["user"])})


def chances(policy):
    return np.array(list(map(policy.probabilities, USERS)))


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(learning, "SAMPLE", 500)
    monkeypatch.setattr(learning, "ROUGH_ROWS", 2000)
    monkeypatch.setattr(files, "ROWS_IN_A_PARTITION", 3000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("log"), frame_of(clicks(48_000, 1))
    for part in range(12):
        frame[4000 * part : 4000 * (part + 1)].to_parquet(folder / f"part.{part}.parquet", row_group_size=1000)
    (folder / "_SUCCESS").touch()
    return folder


def test_a_short_log_teaches_what_the_same_rows_do_in_the_study():
    bandit, log = site(), clicks(400, 0)
    assert (chances(bandit.freeze(log=log)) == chances(site(log).freeze())).all()
    assert len(bandit.trials) == 0


def test_the_rows_beyond_the_sample_are_learned_from(folder):
    means = rates(np.random.default_rng(99).normal(size=(4000, 3)))
    regrets = [means.max(axis=1).mean() - value_of(site().freeze(floor=0, log=log)) for log in (clicks(500, 1), folder)]
    assert regrets[1] < min(regrets[0] / 5, 0.002)


@pytest.mark.parametrize("is_binary", [False, True])
def test_the_weights_are_the_mode_of_a_dense_solve(monkeypatch, is_binary):
    log, calls, improved = clicks(30_000, 2), [], learning.LogLearner.improved
    arms = np.searchsorted(list("abcd"), log["item"])
    if not is_binary:
        log["reward"] = np.random.default_rng(0).normal(100 + (log["user"] @ SLOPES)[np.arange(30_000), arms], 2)

    def spy(learner, metric, estimate, prior, rng):
        calls.append((estimate, prior, improved(learner, metric, estimate, prior, rng)))
        return calls[-1][-1]

    monkeypatch.setattr(learning.LogLearner, "improved", spy)
    site().freeze(log=log)
    [(estimate, prior, posterior)], is_rest = calls, ranks_of(np.arange(30_000)) >= 500 / 30_000
    is_rest[0] &= is_binary  # the first reward that is no click is always in the sample
    likelihood = estimate.fitted.likelihood
    for arm in range(4):
        features, y = (each[is_rest & (arms == arm)] for each in (prior.features(log["user"]), log["reward"]))
        values, vectors = np.linalg.eigh(prior.covariance(arm))
        design, start, z = features @ (vectors * np.sqrt(values.clip(0))), features @ prior.mean[arm], 0 * values
        for _ in range(8):
            f = start + design @ z
            slope = likelihood.size if is_binary else 1 / (likelihood.scale * likelihood.regularizer)
            hessian = np.eye(len(z)) + design.T * (slope * likelihood.slope(f)) @ design
            z += np.linalg.solve(hessian, design.T @ (slope * (y - likelihood.mean_reward(f))) - z)
        std = np.sqrt(np.vecdot(design @ np.linalg.inv(hessian), design))
        assert np.sqrt(np.mean(((features @ posterior.mean[arm] - f) / std) ** 2)) < (0.25 if is_binary else 1e-3)
        assert np.median((features @ posterior.errors[arm].T).std(axis=1) / std) == pytest.approx(1, abs=0.15)


def test_dask_and_a_stream_give_the_same_answers(folder):
    bandit = site()
    candidate = site(clicks(300, 5)).freeze()
    policy, found = bandit.freeze(log=folder), bandit.evaluate(candidate, log=str(folder / "*.parquet"))
    frame = dd.read_parquet(folder)
    with distributed.Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        assert bandit.freeze(log=folder) == policy and bandit.evaluate(candidate, log=folder) == found
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 48
        on_dask = bandit.freeze(log=frame), bandit.evaluate(candidate, log=frame)
        assert bandit.evaluate(lambda context: 2, log=frame).mean == pytest.approx(bandit.evaluate(2, log=folder).mean)
    for other, evaluation in [
        on_dask,
        (bandit.freeze(log=frame), bandit.evaluate(candidate, log=frame.repartition(npartitions=5))),
    ]:
        assert chances(other) == pytest.approx(chances(policy)) and evaluation.mean == pytest.approx(found.mean)
    assert found.lower < value_of(candidate) < found.upper and found.rows == 48_000


def test_every_form_of_a_log_gives_the_same_policy(tmp_path):
    log = clicks(300, 0)
    frame, expected = frame_of(log), chances(site().freeze(log=log))
    wide = frame.drop(columns="user").assign(**{f"user_{i + 1}": log["user"][:, i] for i in range(3)})
    by_arm = frame.drop(columns="item").assign(arm=np.searchsorted(list("abcd"), log["item"]))
    typed = frame.astype({"item": "category", "reward": bool}).assign(key=range(300))
    for form in (frame, wide, by_arm, typed, pl.from_pandas(frame), pa.table(frame), frame.to_dict("records")):
        assert (chances(site().freeze(log=form)) == expected).all()
    assert (chances(site().freeze(log=frame.rename(columns={"reward": "y"}), reward="y")) == expected).all()


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_observe_table_takes_a_file_or_an_arrow_table(tmp_path, ending):
    frame = pd.DataFrame(
        {"id": ["007", "7", "8"], "code": ["1", "2", "1"], "x": [0.5, None, 2], "reward": [1, None, 0], "p": 0.5}
    )
    path = tmp_path / f"log.{ending}"
    writers = {
        "csv": frame.to_csv,
        "parquet": frame.to_parquet,
        "jsonl": lambda to: frame.to_json(to, orient="records", lines=True),
    }
    writers[ending](path)
    bandit = kb.Bandit(kb.Arms({"code": ["1", "2"]}), context={"x": kb.Real()})
    for table in (path, pa.table(frame)):
        bandit.observe_table(table, key="id", probability="p")
    assert [(each.key, each.arm, each.context["x"], each.reward) for each in bandit.trials] == [
        ("007", 0, 0.5, 1),
        ("7", 1, None, None),
        ("8", 0, 2, 0),
    ]


@pytest.mark.parametrize("has_context", [False, True])
@pytest.mark.parametrize(
    "pay", [lambda rng, mean: rng.random(len(mean)) < mean, lambda rng, mean: rng.normal(mean, 0.3)]
)
def test_few_contexts_are_learned_from_their_totals(has_context, pay):
    rng, box = np.random.default_rng(0), {"price": kb.Real(0.1, 0.4, step=0.1)}
    arms, groups = rng.integers(4, size=400_000), rng.choice(["x", "y"], size=400_000)
    means = 0.1 + 0.015 * (arms == np.where(has_context & (groups == "y"), 3, 1))
    log = {"price": np.float32([0.1, 0.2, 0.3, 0.4])[arms], "group": groups, "reward": pay(rng, means)}
    policy = kb.Bandit(box, context={"group": kb.Choice(["x", "y"])} if has_context else None, rng=0).freeze(log=log)
    for group, best in {"x": 1, "y": 3 if has_context else 1}.items():
        assert policy.probabilities({"group": group} if has_context else None)[best] > 0.95


@pytest.mark.parametrize(
    "pay", [lambda rng, mean: rng.random(len(mean)) < mean, lambda rng, mean: rng.normal(mean, 0.3)]
)
def test_ids_are_learned_from_the_whole_log(pay):
    rng = np.random.default_rng(0)
    arms, shops = rng.integers(4, size=60_000), rng.integers(60, size=60_000)
    log = {"arm": arms, "shop": shops, "reward": pay(rng, 0.2 + 0.25 * (arms == shops % 4))}
    policy = kb.Bandit(ITEMS, context={"shop": kb.Choice([], other=True)}, rng=0).freeze(log=log)
    assert np.mean([policy.probabilities({"shop": shop})[shop % 4] for shop in range(60)]) > 0.95


def test_one_reward_that_is_no_click_is_seen_wherever_it_lies():
    log, links = clicks(20_000, 0), []
    for reward in (1.0, 3.0):
        log["reward"][12_345] = reward
        links.append(port.load(bytes(site().freeze(log=log)))["posteriors"][0][1]["link"])
    assert links == ["logistic", "identity"]


def test_rows_that_the_study_has_count_once():
    log = clicks(300, 0)
    assert (chances(site(log).freeze(log=log)) == chances(site(log).freeze())).all()


def test_blank_rewards_are_the_default_and_open_windows_are_left_out():
    log = {"arm": np.arange(1000) % 4, "time": np.arange(1000), "probability": np.full(1000, 0.25)}
    log["reward"] = np.where((log["time"] % 40 < 4) | (log["time"] >= 900), 1.0, np.nan)
    found = kb.Bandit(ITEMS, expire_after=199, default_reward=0).evaluate(0, log=log, method="ips")
    assert (found.rows, found.mean) == (801, pytest.approx(4 * 21 / 801))
    with pytest.raises(ValueError, match=r"row 4 of the log: the reward is blank.*default_reward"):
        kb.Bandit(ITEMS).freeze(log=log)


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("item", "z", r"row 3500 of .*log\.parquet: item has no value 'z'"),
        ("user", [1.0, 2.0], "row 3500 of .*: user must have 3 numbers"),
        ("user", [1.0, np.inf, 2.0], "row 3500 of .*: user must be finite"),
        ("reward", np.inf, "row 3500 of .*: reward must be finite"),
        ("reward", 2.0, "row 3500 of .*: under its likelihood"),
        ("probability", 0.0, "row 3500 of .*: probability.* above 0"),
        ("probability", None, "row 3500 of .*: probability.* above 0"),
    ],
)
def test_a_bad_cell_is_named(tmp_path, column, cell, cause):
    frame = frame_of(clicks(4000, 0))
    frame.at[3500, column] = cell
    frame.to_parquet(tmp_path / "log.parquet", row_group_size=1000)
    with pytest.raises(ValueError, match=cause):
        site(model=kb.Model(likelihood="bernoulli")).evaluate(0, log=tmp_path / "log.parquet")


def test_a_bad_log_names_its_cause(tmp_path, monkeypatch):
    frame = frame_of(clicks(100, 0))
    (tmp_path / "text.parquet").write_text("item,reward\n")
    pq.write_table(pa.table(frame[:0]), tmp_path / "empty.parquet")
    for log, cause in [
        (tmp_path / "text.parquet", r"text\.parquet cannot be read"),
        (tmp_path / "empty.parquet", "no rows"),
        (tmp_path / "absent", "there is no log at"),
        (frame.drop(columns="user"), "no column 'user'"),
        (frame.drop(columns="reward"), "no column 'reward'"),
        (frame.astype({"reward": str}), "'reward' must hold numbers"),
        (pd.concat([frame, frame[:7]]), "7 of the log's rows repeat the key"),
        (7, "Parquet files or a frame"),
    ]:
        with pytest.raises((ValueError, TypeError, FileNotFoundError), match=cause):
            site().freeze(log=log)
    monkeypatch.setitem(sys.modules, "pyarrow.compute", None)
    with pytest.raises(ImportError, match="pip install pyarrow"):
        site().freeze(log=frame)


@pytest.mark.parametrize("text", ["item;reward\na;1\n", "Results\nitem,reward\na,1\n"])
def test_observe_table_leaves_a_spreadsheets_csv_to_the_command(tmp_path, text):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(ValueError, match="kernelbandits tell"):
        kb.Bandit(ITEMS).observe_table(tmp_path / "log.csv")


def test_blank_rewards_need_times_that_show_which_windows_have_closed():
    bandit = kb.Bandit(ITEMS, expire_after=datetime.timedelta(minutes=30), default_reward=0)
    times = pd.date_range("2026-03-01", periods=400, freq="9s")
    log = pd.DataFrame(
        {"arm": np.arange(400) % 4, "probability": 0.25, "reward": [1, 1, None] * 133 + [1], "at": times}
    )
    for frame, cause in [
        (log, "no times in a column 'time'"),
        (log.assign(time=1.8e9 + 9 * np.arange(400)), "time counts in days"),
        (log.assign(time=times)[:150], "less than one window"),
    ]:
        with pytest.raises(ValueError, match=cause):
            bandit.freeze(log=frame)
    assert bandit.evaluate(0, log=log, time="at").rows in (199, 200)  # one lies on the edge
    assert bandit.evaluate(0, log=log, time=None).rows == 400


def test_a_click_in_the_log_is_not_dropped_for_the_studys_default():
    bandit, log = site(expire_after=1, default_reward=0), clicks(50, 0)
    bandit.observe_table(log | {"reward": [None] * 50}, key="key")
    with pytest.raises(ValueError, match="has counted the default reward for this key"):
        bandit.freeze(log=log)
