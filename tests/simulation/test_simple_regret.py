"""The curve of simple regret: it is that of `Bandit.best`, and measuring it changes no run."""

import numpy as np
import pytest
from reference import hill, line, stated

import kernelbandits as kb

MEANS = hill(np.linspace(0, 1, 25))
ARMS = kb.Environment(line(25), MEANS, noise=0.3)
BOX = kb.Environment({"x": kb.Real(0, 1)}, hill, noise=0.3, optimum=1.0)
DAYS = kb.Environment(line(6), lambda x, day: hill(x, day), noise=0.3, context={"day": kb.Real(0, 1)})
DRIFTING = kb.Environment(line(25), [np.roll(MEANS, t // 4) for t in range(2000)], noise=0.3)


def named_by_a_bandit(world, run, policy, model, seed):
    """What it names at each checkpoint, when it is played with the run's rewards."""
    bandit, named = kb.Bandit(world.space, model=model, policy=policy, rng=seed), []
    for t, reward in enumerate(run.rewards.tolist(), 1):
        bandit.tell(bandit.ask(), reward)
        if t in run.checkpoints:
            named.append(bandit.best())
    return named


@pytest.mark.filterwarnings("ignore::kernelbandits.AssumptionWarning")
@pytest.mark.parametrize("rounds", [40, 2000], ids=["interpreted", "compiled"])
@pytest.mark.parametrize("model", [stated(noise=0.3), None], ids=["fixed", "learned"])
@pytest.mark.parametrize("world", [ARMS, DRIFTING], ids=["still", "drifting"])
def test_on_arms_it_is_the_regret_of_what_a_bandit_names(world, model, rounds):
    at = [1, 2, 3, 5, 9, 17, 33, rounds // 2]
    run = kb.simulate(world, kb.UCB(2.0), model=model, rounds=rounds, rng=3, checkpoints=at)
    assert run.checkpoints.tolist() == sorted([*at, rounds])
    named = named_by_a_bandit(world, run, kb.UCB(2.0), model, 3)
    rows = np.broadcast_to(world.means, (2000, 25))[run.checkpoints - 1]
    assert run.simple_curve.tolist() == [row.max() - row[best.arm] for row, best in zip(rows, named, strict=True)]
    assert run.simple_regret == run.simple_curve[-1] and len(set(run.simple_curve)) > 1


@pytest.mark.parametrize("model", [stated(noise=0.3), None], ids=["fixed", "learned"])
def test_on_a_box_it_is_the_regret_of_what_a_bandit_names(model):
    run = kb.simulate(BOX, kb.UCB(2.0), model=model, rounds=20, rng=0, checkpoints=[2, 5, 11])
    named = named_by_a_bandit(BOX, run, kb.UCB(2.0), model, 0)
    assert run.simple_curve == pytest.approx([1 - hill(best.params["x"]) for best in named], abs=1e-6)


@pytest.mark.parametrize("rounds", [3, 2000], ids=["interpreted", "compiled"])
def test_an_untried_arm_is_named_if_its_lower_bound_beats_the_one_played(rounds):
    world, model = kb.Environment(line(2), [-3.0, 0.0], noise=0.1), stated(norm_bound=None)
    run = kb.simulate(world, kb.UCB(2.0), model=model, rounds=rounds, rng=0, checkpoints=[1])
    assert run.arms[0] == 0 and named_by_a_bandit(world, run, kb.UCB(2.0), model, 0)[0].arm == 1
    assert run.simple_curve[0] == 0


@pytest.mark.parametrize(
    ("world", "policy", "settings"),
    [
        (ARMS, kb.GPTS(), {"model": stated(noise=0.3), "rounds": 2000}),
        (ARMS, kb.AutoUCB(), {"rounds": 2000}),
        (ARMS, kb.AutoUCB(), {"batch": 4, "delay": 3}),
        (ARMS, kb.PhasedElimination(), {"model": stated(noise=0.3)}),
        (DRIFTING, kb.UCB(2.0), {"model": stated(noise=0.3, drift=0.05)}),
        (BOX, kb.GPTS(), {"model": stated(noise=0.3)}),
        (BOX, kb.AutoUCB(), {}),
        (DAYS, kb.AutoUCB(), {}),
        (ARMS, kb.AutoUCB(), {"constraints": "reward <= 0.8"}),
    ],
)
def test_measuring_it_changes_no_choice(world, policy, settings):
    settings = {"rounds": 40, "rng": 0} | settings
    plain = kb.simulate(world, policy, **settings)
    measured = kb.simulate(world, policy, checkpoints=[*range(1, 9), *range(9, settings["rounds"], 3)], **settings)
    np.testing.assert_array_equal(measured.rewards, plain.rewards)
    assert measured.simple_regret == plain.simple_regret == plain.simple_curve.item()


def test_it_goes_by_the_results_that_have_come_back():
    run = kb.simulate(ARMS, kb.UCB(2.0), model=stated(), rounds=12, delay=4, rng=0, checkpoints=range(1, 12))
    bandit, expected = kb.Bandit(line(25), model=stated(norm_bound=None)), [np.nan] * 4
    for arm, reward in zip(run.arms[:7], run.rewards[:7], strict=True):
        bandit.observe(arm, reward)
        expected.append(MEANS.max() - MEANS[bandit.best().arm])
    np.testing.assert_array_equal(run.simple_curve[:-1], expected)


class Climber:
    """It plays each arm in turn. Among arms played equally often, the latest is named."""

    def __init__(self, *_):
        self.arm = -1

    def ask(self):
        self.arm += 1
        return self.arm

    def tell(self, point, reward):
        pass


class Naming(Climber):
    def best(self):
        return self.arm // 2


@pytest.mark.parametrize(
    ("agent", "curve"),
    [(kb.Agent(Climber), [4, 2, 0]), (kb.Agent(Naming), [np.nan, np.nan, 2]), (kb.Agent(Naming, True), [4, 3, 2])],
)
def test_an_agent_s_own_best_is_called_early_only_if_it_is_anytime(agent, curve):
    run = kb.simulate(kb.Environment(line(5), np.arange(5), noise=0.1), agent, rounds=5, checkpoints=[3, 1])
    np.testing.assert_array_equal(run.simple_curve, curve)


def test_a_comparison_halves_the_rounds_unless_it_is_told_which():
    def compared(**settings):
        return kb.compare(kb.Environment(line(99), np.arange(99), noise=0.1), kb.Agent(Climber), trials=2, **settings)

    assert compared(rounds=1).checkpoints.tolist() == [1]
    assert compared(rounds=80).checkpoints.tolist() == [5, 10, 20, 40, 80]
    (curves,) = compared(rounds=80, checkpoints=iter([7, 30])).simple_curves.values()
    assert curves.tolist() == [[92, 69, 19]] * 2


@pytest.mark.parametrize("function", [kb.simulate, kb.compare])
@pytest.mark.parametrize(("given", "cause"), [(5, "list of rounds"), ([0], "checkpoints"), ([11], "checkpoints.*11")])
def test_bad_checkpoints_are_named(function, given, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        function(ARMS, kb.UCB(), rounds=10, checkpoints=given)
