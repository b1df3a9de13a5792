"""A correction rebuilds the datasets and the clock at once. They must be as if the results had come one by one."""

from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st
from reference import line, quick, state_of

import kernelbandits as kb
from kernelbandits.gp import dataset
from kernelbandits.study.ledger import events, table
from kernelbandits.study.ledger.ledger import Ledger

VALUES = {
    "binary": st.sampled_from([0.0, 1.0]),
    "rates": st.sampled_from([0.0, 0.5, 1.0]),
    "any": st.sampled_from([0.0, 1.0, -2.5, 7.0, 90.0, 1e305, -1e307]) | st.floats(-3, 3),
}


@st.composite
def histories(draw):
    """Asks, tells in any order, and observations. Each kind of detail is in only some histories."""

    def perhaps(options, usual=None):
        return st.sampled_from([usual, *options] if draw(st.booleans()) else [usual])

    values, pulls, errors = VALUES[draw(st.sampled_from(list(VALUES)))], perhaps([2, 6], 1), perhaps([0.0, 0.3])
    blocks, times = perhaps([7, "7", "a"]), perhaps([-3.0, 0.0, 1.0, 2.0, 40.0, 41.0, 42.0])
    forecasts = perhaps([[(-50.0, 1.0)], [(-60.0, 2.0)], [(50.0, 1.0)]])
    has_context = draw(st.booleans())
    contexts = st.sampled_from([[0.0], [0.5]] if has_context else [None])
    history, pending, count = [], [], 0
    for kind in draw(st.lists(st.sampled_from(["ask", "tell", "observe"]), min_size=8, max_size=50)):
        measures = ((draw(values), draw(pulls), draw(errors)),)
        if kind == "tell" and pending:
            id = pending.pop(draw(st.integers(0, len(pending) - 1)))
            history.append(events.Tell(id, measures, block=draw(blocks)))
            continue
        arm, context, time = draw(st.integers(0, 3)), draw(contexts), draw(times)
        if kind == "observe":
            history.append(events.Observe(arm, measures, context, time, draw(blocks)))
        else:
            history.append(events.Ask(arm, context, time, draw(forecasts)))
            pending.append(count)
        count += 1
    context = {"c": kb.Real(0, 1)} if has_context else None
    bandit = kb.Bandit(line(4), context=context, direction=draw(st.sampled_from(["maximize", "minimize"])))
    return bandit._study.setup.goal, history


@settings(quick, max_examples=300)
@given(histories())
def test_all_at_once_is_as_one_by_one(history):
    goal, news = history
    # The limits are lowered, so that short histories reach them.
    with patch.multiple(dataset, BULK=4, MAX_TIMES=4, FIRST_PART=2), patch.object(table, "ROWS_AT_ONCE", 11):
        ledger = Ledger(goal)
        ledger.apply(news)
        one_by_one, earlier = state_of(ledger), ledger.dataset()
        ledger.reset_clock()
        ledger.recount()
    assert ledger.dataset() is not earlier
    assert state_of(ledger) == one_by_one


def test_a_replay_gives_a_result_the_clock_as_it_was_corrected(tmp_path):
    bandit = kb.Bandit(line(4))
    bandit.amend(bandit.ask(time=900), time=9)
    bandit.observe(0, 1.0)
    bandit.save(tmp_path / "study.db")
    with kb.Bandit.load(tmp_path / "study.db") as stored:
        assert stored._study.ledger.dataset().times[0] == bandit._study.ledger.dataset().times[0] == 9
