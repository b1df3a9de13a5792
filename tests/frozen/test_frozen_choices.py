"""A frozen policy's probabilities, its keys, and its file."""

import copy
import hashlib
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import port
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sites import ITEMS, clicks, mixed_site, site, visitors

import kernelbandits as kb

STORED = Path(__file__).parents[1] / "fixtures" / "policy-1"


def close_arms(rng=0, **options):
    bandit = kb.Bandit(ITEMS, rng=rng, **options)
    for context in [{"device": "phone"}, {"device": "desk"}] if "context" in options else [None]:
        for arm, rate in enumerate([0.10, 0.11, 0.12, 0.05]):
            bandit.observe(arm if context != {"device": "desk"} else 3 - arm, rate, n=1000, context=context)
    return bandit


@pytest.fixture(scope="module")
def policies():
    """Each with some contexts."""
    devices = {"device": kb.Choice(["phone", "desk"])}
    users = [{"user": user} for user in np.random.default_rng(5).standard_t(3, size=(200, 3))]
    return {
        "empty": (site().freeze(), users),
        "plain": (close_arms().freeze(floor=0.05), [None] * 200),
        "table": (close_arms(context=devices).freeze(), [{"device": each} for each in ("phone", "desk", None)] * 70),
        "vector": (site(clicks(300, 0)).freeze(floor=0.02), users),
        "mixed": (mixed_site().freeze(floor=0.02), list(visitors(200, 1))),
        "least": (mixed_site(200, direction="minimize").freeze(floor=0.0), list(visitors(200, 1))),
    }


KINDS = ["empty", "plain", "table", "vector", "mixed", "least"]


@pytest.mark.parametrize("available", [None, [0, 1, 3]])
@pytest.mark.parametrize("kind", KINDS[:-1])
def test_arms_are_chosen_as_often_as_their_probabilities_say(policies, kind, available):
    policy, contexts = policies[kind]
    context = max(contexts, key=lambda each: stats.entropy(policy.probabilities(each, available=available)))
    chances = policy.probabilities(context, available=available)
    decisions = [policy.choose(context, key=key, available=available) for key in range(4000)]
    assert all(each.probability == chances[each.arm] and each.params == ITEMS[each.arm] for each in decisions)
    offered = available or range(4)
    counts = np.bincount([each.arm for each in decisions], minlength=4)
    assert counts[offered].sum() == 4000 and chances[offered].min() >= policy.floor
    assert stats.chisquare(counts[offered], 4000 * chances[offered]).pvalue > 1e-3


@settings(max_examples=60, deadline=None, derandomize=True)
@given(kind=st.sampled_from(KINDS), row=st.integers(0, 199), mask=st.lists(st.booleans(), min_size=4, max_size=4))
def test_probabilities_add_up_over_the_arms_available(policies, kind, row, mask):
    policy, contexts = policies[kind]
    if not any(mask):
        with pytest.raises(kb.ArmsExhausted, match="no arm to offer"):
            policy.choose(contexts[row], available=mask)
        return
    chances = policy.probabilities(contexts[row], available=mask)
    assert chances.sum() == pytest.approx(1, abs=1e-12) and not chances[~np.array(mask)].any()


@pytest.mark.parametrize("kind", KINDS)
def test_a_port_that_follows_the_manual_makes_the_same_choices(policies, kind):
    policy, contexts = policies[kind]
    theirs, mask = port.load(bytes(policy)), np.array([True, False, True, True])
    for key, context in enumerate(contexts):
        ours = policy.choose(context, key=key, available=mask if key % 2 else None)
        assert port.choose(theirs, context, str(key), mask if key % 2 else True) == (
            ours.arm,
            pytest.approx(ours.probability),
        )


def test_a_stored_policy_of_format_1_makes_the_choices_that_it_made():
    policy = kb.FrozenPolicy.load(STORED.with_suffix(".kb"))
    for key, (context, arm, probability) in enumerate(json.loads(STORED.with_suffix(".json").read_text())):
        assert policy.choose(context, key=key)[:3] == (arm, ITEMS[arm], pytest.approx(probability))


def test_another_process_makes_the_same_choices_with_numpy_alone(policies, tmp_path):
    policy, contexts = policies["mixed"]
    policy.save(tmp_path / "policy.kb")
    program = f"""
import json, sys
import numpy
before = set(sys.modules)
import kernelbandits as kb
policy, _ = kb.FrozenPolicy.load("policy.kb"), kb.PolicyClient
arms = [policy.choose(context, key=key, available=[0, 1, 2]).arm for key, context in enumerate({contexts!r})]
packages = {{name.partition(".")[0] for name in set(sys.modules) - before}} - set(sys.stdlib_module_names)
print(json.dumps([arms, [name for name in packages if "cython" not in name]]))
"""
    arms, packages = json.loads(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path))
    assert set(packages) <= {"kernelbandits", "numpy"}
    assert arms == [policy.choose(each, key=str(key), available=[0, 1, 2]).arm for key, each in enumerate(contexts)]


def test_two_studies_choose_independently_for_one_key():
    first, second = (kb.Bandit(ITEMS, rng=seed).freeze() for seed in (0, 1))
    pairs = np.array([[each.choose(key=key).arm for each in (first, second)] for key in range(3000)])
    assert stats.chi2_contingency(stats.contingency.crosstab(*pairs.T).count).pvalue > 1e-3


def test_the_version_changes_with_results_and_with_nothing_else(tmp_path):
    bandit = site(clicks(300, 0))
    policy = bandit.freeze()
    bandit.save(tmp_path / "study.db")
    assert kb.Bandit.load(tmp_path / "study.db").freeze() == policy == bandit.freeze()
    trial = bandit.ask(context={"user": [0, 0, 0]})
    assert bandit.freeze().version == policy.version
    before = policy.probabilities({"user": [1, 0, 0]})
    bandit.tell(trial, 1)
    assert bandit.freeze().version != policy.version
    assert (policy.probabilities({"user": [1, 0, 0]}) == before).all()


@pytest.mark.parametrize("kind", ["table", "mixed"])
def test_threads_make_the_choices_of_one(policies, kind):
    policy, contexts = policies[kind]
    fresh, interval = kb.FrozenPolicy(bytes(policy)), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            decisions = list(pool.map(lambda key: fresh.choose(contexts[key % 200], key=key), range(2000)))
    finally:
        sys.setswitchinterval(interval)
    assert decisions == [policy.choose(contexts[key % 200], key=key) for key in range(2000)]


def test_a_policy_cannot_be_changed_and_remembers_no_id(policies):
    policy, _ = policies["mixed"]
    with pytest.raises(AttributeError, match="cannot be changed"):
        policy.floor = 0.2
    policy.choose({"shop": "new"}, key=1).params.clear()
    assert policy.choose({"shop": "new"}, key=1).params
    assert not policy._context.columns["shop"].others
    assert pickle.loads(pickle.dumps(policy)) == copy.deepcopy(policy) == policy
    assert len({policy.choose({}).key for _ in range(20)}) == 20


@pytest.mark.parametrize(
    ("context", "key", "cause"),
    [
        (None, 1, "has a context"),
        ({"usr": [0, 0, 0]}, 1, "did you mean 'user'"),
        ({"user": [0, 0]}, 1, "must have 3 numbers"),
        ({"user": np.array([0, np.inf, 0])}, 1, "finite"),
        ({"spend": np.inf}, 1, "finite"),
        ({"visits": -1.0}, 1, "positive"),
        ({"device": "tablet"}, 1, "no value 'tablet'"),
        ({}, "", "1 to 200 characters"),
        ({}, 0.5, "key must be"),
    ],
)
def test_a_bad_request_names_its_cause(policies, context, key, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        policies["mixed"][0].choose(context, key=key)


def test_any_damage_is_refused(policies, tmp_path):
    data = bytes(policies["vector"][0])
    for place in [*range(24), *np.random.default_rng(0).integers(len(data), size=40), len(data) - 1]:
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :], data + b"\0"):
            with pytest.raises(ValueError, match=r"is damaged|not a frozen policy"):
                kb.FrozenPolicy(damaged)
    for old, new, cause in [
        (b"Y\x01", b"Y\x03", "upgrade"),
        (b'"weights"', b'"weighed"', "damaged"),
        (b"<f4", b"|O8", "damaged"),
    ]:
        body = data[:-32].replace(old, new, 1)
        with pytest.raises(ValueError, match=cause):
            kb.FrozenPolicy(body + hashlib.sha256(body).digest())
    (tmp_path / "policy.kb").write_bytes(pickle.dumps([1]))
    with pytest.raises(ValueError, match=r"policy\.kb is not a frozen policy"):
        kb.FrozenPolicy.load(tmp_path / "policy.kb")


def test_saving_replaces_only_a_policy(policies, tmp_path):
    for kind in ("plain", "table"):
        policies[kind][0].save(tmp_path / "policy.kb")
        assert kb.FrozenPolicy.load(tmp_path / "policy.kb") == policies[kind][0]
    close_arms().save(tmp_path / "study.db")
    with pytest.raises(FileExistsError, match="no frozen policy"):
        policies["plain"][0].save(tmp_path / "study.db")
    assert len(kb.Bandit.load(tmp_path / "study.db").trials) == 4
