"""What a report says is best, by how much, how surely and whether to go on, against studies whose truth is known."""

import datetime
import re
from itertools import product

import numpy as np
import pytest
from known_studies import PRICES, RATES, WINNERS, a_limit, price_test, six_contexts, unequal_days
from report_page import page_of

import kernelbandits as kb
from kernelbandits.plot.report.decision import summary_of
from kernelbandits.plot.report.shares import as_traffic, is_traffic_test
from kernelbandits.plot.report.subject import Subject
from kernelbandits.study.founding import new_setup

NAMES = kb.Arms({"name": ["a", "b", "c"]})
RATE = kb.Model(likelihood="bernoulli")
THEORY = "Laplace|theorem|Gaussian|kernel|posterior|interval|tolerance|guarantee|--|`"


def numbers(text):
    return [float(each.replace(",", "")) for each in re.findall(r"(?<![\w.])-?\d[\d,]*(?:\.\d+)?", text)]


def read(bandit, reward="reward", **arguments):
    """The page, which must agree with the summary, and keep theory out of the way."""
    page = page_of(bandit, reward, **arguments)
    if not arguments:
        summary = summary_of(bandit, reward)
        assert summary.best.startswith(page["headline"]) and page["advice"].startswith(f"{summary.advice}.")
        assert (summary.stop is False) == summary.advice.startswith(("Go on", "Get"))
    assert not re.search(THEORY, page["answer"].replace(page.get("why-so", ""), ""))
    assert not re.search(r"\b(nan|inf|None)\b", page["answer"] + page["compared"])
    return page


def test_a_price_test_gives_the_price_its_lift_the_shares_and_dates():
    bandit = price_test()
    page = read(bandit, "price * bought")
    revenue = dict(zip(PRICES, PRICES * RATES, strict=True))
    assert max(revenue, key=revenue.get) == 28
    assert page["headline"] == "The best choice is price = 28"
    assert page["advice"].startswith("You can stop.")
    lift, baseline, _, lower, upper = numbers(page["lift"])
    assert baseline == 16 and "% higher than the baseline" in page["lift"]
    assert lower < 100 * (revenue[28] / revenue[16] - 1) < upper and lower < lift < upper
    assert "Laplace" in page["why-so"]

    shares = {numbers(name)[0]: numbers(share)[0] for name, share in page.tables["shares"][1:]}
    assert [shares[price] for price in PRICES] == pytest.approx(100 * bandit.allocation(floor=0.01), abs=0.5)
    assert next(iter(shares)) == 28 and "tried next" not in page.text
    assert page.tables["choices"][1][0] == "price = 28 best"
    headings, newest = page.tables["trials"][:2]
    assert headings[:2] == ["Trial", "bought"] and newest[1] == f"{100 * bandit.trials[-1].metrics['bought']:.4g}%"
    assert newest[headings.index("Date")] == "2026-12-10"


def test_after_one_day_it_says_to_go_on_and_before_that_the_shares_are_even():
    page = read(price_test(1), "price * bought")
    assert "so far" in page["headline"] and page["advice"].startswith("Go on")
    page = read(price_test(0), "price * bought")
    assert page["headline"] == "There are no results yet"
    assert {share for _, share in page.tables["shares"][1:]} == {"14%"}


def test_days_of_unequal_quality_and_a_row_of_three_visitors_mislead_no_table():
    bandit = unequal_days()
    frame = bandit.trials.to_frame()
    plain = (frame["reward"] * frame["n"]).groupby(frame["page"]).sum() / frame.groupby("page")["n"].sum()
    assert plain.idxmax() == "A" and plain.idxmin() == "C"
    page = read(bandit)
    assert page["headline"] == "The best choice is page = C"
    assert [row[0] for row in page.tables["choices"][1:]] == ["page = C best", "page = B", "page = A"]
    assert page.tables["shares"][1][0] == "page = C"
    assert set(page.tables) == {"shares", "choices", "trials"}
    _, points, lower, upper = numbers(page["lift"])
    assert "the runner-up (page = B)" in page["lift"] and lower < 20 < upper
    assert f"{points} percentage points" in page["lift"]


def test_what_breaks_a_limit_is_marked_and_never_leads():
    page = read(a_limit(), "throughput")
    assert page["headline"] == "The best choice is threads = 16"
    _, lower, upper = numbers(page["metrics"])
    assert "p99" in page["metrics"] and lower < 60 + 6 * 16 < upper
    assert page["within"] == "The chance that it keeps to the limit (p99 at most 200) is over 99%."
    assert "the runner-up (threads = 8)" in page["lift"]
    headings, *rows = page.tables["choices"]
    assert headings[:3] == ["Choice", "throughput", "p99"]
    assert rows.pop(4) == ["Not recommended"] and not page.get("passed-over")
    assert [numbers(row[0])[0] for row in rows] == [16, 8, 4, 2, 32, 64]
    for name, _, p99, _ in rows:
        truth = 60 + 6 * numbers(name)[0]
        assert name.endswith("breaks the limit on p99") == (truth > 200)
        assert numbers(p99)[1] < truth < numbers(p99)[2]
    headings, *rows = page.tables["trials"]
    assert headings[:5] == ["Trial", "throughput", "p99", "threads", "Limit broken"]
    assert all(row[4] == ("p99" if float(row[2]) > 200 else "") for row in rows)
    assert "<=" not in page.text


def test_a_choice_on_the_edge_of_a_limit_is_not_passed_off_as_safe():
    page = read(a_limit(159), "throughput")
    assert page["headline"] == "Of the choices that are likely to keep to the limits, the best so far is threads = 8"
    assert numbers(page["passed-over"]) == pytest.approx([16, 400], rel=0.03) and "Repeating it" in page["passed-over"]
    assert [row[0] for row in page.tables["choices"][1:6]] == [
        "The best of the choices that are likely to keep to the limits",
        "threads = 8 leads",
        "Better estimates, but not sure enough to keep to the limits",
        "threads = 16 may break the limit on p99",
        "Behind the leader",
    ]
    bandit = a_limit(159)
    bandit.retire_arms([0, 1, 2])
    page = read(bandit, "throughput")
    assert page["headline"] == "The leader is threads = 16, but it may break a limit"
    assert not page["advice"].startswith("You can stop")
    assert "threads = 8 retired" in [row[0] for row in page.tables["choices"]]


def test_with_nothing_feasible_the_nearest_miss_comes_first():
    page = read(a_limit(20), "throughput")
    assert page["headline"] == "No choice is known to keep to the limits"
    assert page["advice"].startswith("Relax a limit")
    assert page.tables["choices"][1][0] == "threads = 2 breaks the limit on p99"


@pytest.mark.parametrize(("threads", "standing"), [(16, "passed over for now (may break"), (64, "ruled out (breaks")])
def test_a_baseline_that_cannot_be_used_is_no_rival(threads, standing):
    page = read(a_limit(159, baseline={"threads": threads}), "throughput")
    assert page["headline"].startswith("Of the choices") and page["headline"].endswith("threads = 8")
    assert "lower than the baseline" in page["lift"] and f"The baseline itself is {standing}" in page["lift"]
    assert page["passed-over"].startswith("The baseline") == (threads == 16) and "beats" not in page["certainty"]


def test_a_leader_that_is_likely_to_keep_to_the_limit_is_not_tagged():
    page = read(a_limit(162.7), "throughput")
    assert numbers(page["metrics"])[-1] > 162.7 and numbers(page["within"])[-1] >= 90
    assert page.tables["choices"][1][0] in ("threads = 16 best", "threads = 16 leads")


def test_a_choice_that_is_passed_over_in_one_context_is_named_in_its_row():
    context = {"site": kb.Choice(["x", "y"])}
    bandit = kb.Bandit(NAMES, context=context, metrics=["gain", "load"], objective="gain", constraints="load <= 2")
    for error, site, arm in product([-0.1, 0.1] * 2, "xy", range(3)):
        bandit.observe(arm, {"gain": 5 + arm + error, "load": arm + error}, context={"site": site})
    page = read(bandit, "gain")
    assert page["headline"].startswith("Of the choices that are likely") and "name = b in all 2" in page["headline"]
    assert all("(name = c) looks better" in row[1] for row in page.tables["for-whom"][1:])


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("`Impurity (%)` <= 1.5", "Impurity (%) at most 1.5"),
        ("0.0525 > lost", "lost under 5.25%"),
        ("-1 <= x <= 0.123456789", "x at least -1 and x at most 0.123456789"),
        ("Solvent != '2-MeTHF'", "Solvent is never 2-MeTHF"),
        ("Solvent not in ['THF', '2-MeTHF']", "Solvent is never THF and Solvent is never 2-MeTHF"),
        ("x**2 + 2*`Impurity (%)` <= 3", "x**2 + 2 × Impurity (%) <= 3"),
    ],
)
def test_a_limit_is_put_into_words(formula, words):
    space = {"x": kb.Real(-2, 2), "Solvent": kb.Choice(["THF", "2-MeTHF", "water"])}
    metrics = {"Impurity (%)": kb.Model(), "lost": RATE}
    bandit = kb.Bandit(space, metrics=metrics, objective="lost", constraints=formula)
    assert f"Limits: {words}." in read(bandit)["counts"]


def test_beside_a_bound_an_estimate_is_quoted_only_within_what_was_measured():
    bandit = kb.Bandit(NAMES, metrics=["gain", "dirt"], objective="gain", constraints="dirt <= 5", rng=0)
    for arm, dirt in ([(2, 1.2), (2, 4.0), (2, 2.0)] + [(0, kb.AtMost(0.1))] * 3) * 3 + [(1, 0.2), (1, 0.6)]:
        bandit.observe(arm, {"gain": [1, 9, 5][arm] + 0.01 * len(bandit.trials), "dirt": dirt})
    page = read(bandit, "gain")
    mean, end = numbers(page["metrics"])
    assert 0.2 <= mean <= 0.6 < end and "very likely at most" in page["metrics"]
    cells = {row[0][:8]: row[2] for row in page.tables["choices"][1:] if len(row) > 1}
    assert cells["name = a"].startswith("at most") and cells["name = b"].startswith(f"{mean} at most")


def traffic_test(pages, **settings):
    labels = {"start": "traffic", "columns": {"n": "visitors"}}
    return kb.Bandit.from_setup(
        new_setup(space=kb.Arms({"page": list(pages)}), model=RATE, labels=labels, seed=0, **settings)
    )


def two_pages(rates, visitors):
    bandit = traffic_test("AB", baseline=0)
    for day, arm in product(range(4), range(2)):
        bandit.observe(arm, rates[arm], n=visitors, block=datetime.date(2026, 12, 1 + day))
    return bandit


def test_how_sure_gives_one_risk_and_the_verdict_is_no_surer():
    risky = 0
    for rate in np.arange(0.051, 0.059, 0.0005):
        page = read(two_pages([0.05, rate], 4000))
        if "certainty" not in page:
            continue
        beats, *others = numbers(page["certainty"])
        assert not others or others[-1] >= 100 - beats - 1
        assert ("risk" in page) == (not others)
        if beats < 90:
            assert not page["advice"].startswith("You can stop.") and "choice is page" not in page["headline"]
            risky += page["advice"].startswith("You can stop, at some risk.")
    assert risky


def test_a_traffic_test_says_what_its_figures_are_per_and_how_long_more_results_take():
    page = read(two_pages([0.05, 0.051], 1000), "purchases")
    assert "average purchases per visitor" in page["estimate"]
    page = read(price_test(1), "price * bought")
    assert "average price × bought per observation is" in page["estimate"]
    assert as_traffic(Subject(two_pages([0.05, 0.06], 1000), "purchases"), 10) == "about 5 days of traffic"
    assert "10 results (about 1 day of traffic)" in page["advice"]
    assert " per " not in read(a_limit(), "throughput")["answer"]


def test_it_says_why_the_largest_share_is_not_the_leaders():
    bandit = traffic_test("ABCD")
    for arm, rate in enumerate([0.0502, 0.05, 0.05] * 3):
        bandit.observe(arm % 3, rate, n=20_000)
    bandit.observe(3, 0.04, n=50)
    page = read(bandit)
    assert "page = A" in page["headline"] and page.tables["shares"][1][0] == "page = D"
    assert "page = D than to the leader because it is less well known" in page["not-the-leader"]
    assert "not-the-leader" not in read(price_test(), "price * bought")


def test_each_context_gets_its_own_winner():
    bandit = six_contexts()
    page = read(bandit)
    assert page["headline"] == "The best choice depends on country and device"
    truth = {f"country = {country}, device = {device}": f"banner = {arm}" for (country, device), arm in WINNERS.items()}
    assert {row[0]: row[1] for row in page.tables["for-whom"][1:]} == truth
    assert {whom: shares.split(";")[0] for whom, shares in page.tables["shares"][1:]} == {
        whom: f"98% to {winner}" for whom, winner in truth.items()
    }
    assert "choices" not in page.tables
    page = read(bandit, context={"country": "FR", "device": "desktop"})
    assert page["headline"] == "For country = FR, device = desktop, the best choice is banner = C"
    assert page["advice"].startswith("You can stop, for this context.")
    assert page.tables["choices"][1][0] == "banner = C best" and page.tables["shares"][1][0] == "banner = C"


def test_a_number_in_the_context_is_shown_at_a_low_a_middle_and_a_high_value():
    bandit = kb.Bandit({"dose": kb.Real(0, 1)}, context={"age": kb.Integer(0, 80)}, rng=0)
    rng = np.random.default_rng(1)
    doses, ages = rng.random(80), rng.integers(80, size=80)
    bandit.observe_table({"dose": doses, "age": ages, "reward": rng.normal(-((doses - ages / 80) ** 2), 0.01)})
    page = read(bandit)
    assert page["headline"] == "The best choice depends on age"
    ages, doses = np.array([numbers(row[0] + " " + row[1]) for row in page.tables["for-whom"][1:]]).T
    assert ages == pytest.approx([13, 40, 67], abs=8) and doses == pytest.approx(ages / 80, abs=0.1)


def test_an_input_that_makes_no_difference_is_not_named():
    context = {"country": kb.Choice(["DE", "FR"]), "device": kb.Choice(["phone", "desktop"])}
    bandit, rng = kb.Bandit(NAMES, context=context, rng=0), np.random.default_rng(0)
    for _, country, device, arm in product(range(5), ["DE", "FR"], ["phone", "desktop"], range(3)):
        reward = rng.normal(arm == (0 if country == "DE" else 2), 0.1)
        bandit.observe(arm, reward, context={"country": country, "device": device})
    assert summary_of(bandit, "reward").best == "The best choice depends on country"


def test_among_many_contexts_the_commonest_are_shown_and_one_winner_is_not_called_everyones():
    bandit = kb.Bandit(NAMES, context={"shop": kb.Choice([], other=True)}, rng=0)
    rng = np.random.default_rng(0)
    shops = np.repeat([f"s{number:02}" for number in range(20)], [3] * 8 + [9] * 12)
    arms = np.arange(len(shops)) % 3
    bandit.observe_table({"arm": arms, "shop": shops.tolist(), "reward": rng.normal(arms, 0.1)})
    page = read(bandit)
    assert page["headline"].endswith("is name = c in all 12 contexts shown")
    assert [row[0] for row in page.tables["for-whom"][1:]] == [f"shop = s{number:02}" for number in range(8, 20)]


def test_among_equal_arms_no_winner_is_declared():
    """The winner and its runner-up are both picked by the results, which must not make a lead look clear."""
    clear = 0
    for seed in range(30):
        bandit = kb.Bandit(kb.Arms({"page": list("ABCDEF")}), model=RATE, rng=0)
        rng = np.random.default_rng(seed)
        rates = rng.binomial(2000, 0.05, 30) / 2000
        bandit.observe_table({"arm": np.arange(30) % 6, "reward": rates, "n": [2000] * 30}, n="n")
        clear += bool(re.fullmatch(r"The best choice( so far)? is page = .", summary_of(bandit, "rate").best))
    assert clear <= 1


def test_a_huge_test_of_equal_arms_may_stop_without_a_winner():
    bandit = kb.Bandit(kb.Arms({"page": ["A", "B"]}), model=RATE, baseline=0, rng=0)
    rng = np.random.default_rng(0)
    for place, count in enumerate(rng.binomial(10**7, 0.05, 20)):
        bandit.observe(place % 2, count / 10**7, n=10**7, block=place // 2)
    page = read(bandit)
    assert page["headline"].startswith("No choice is clearly better than the others")
    assert page["advice"].startswith("You can stop") and page.tables["choices"][1][0].split()[3] == "leads"


@pytest.mark.parametrize("is_asked", [True, False])
def test_pure_noise_gets_no_confident_word(is_asked):
    bandit = kb.Bandit(dict.fromkeys("ab", kb.Real(0, 1)), rng=0)
    rng = np.random.default_rng(0)
    if is_asked:
        bandit.run(lambda a, b: rng.normal(), 25)
    else:
        bandit.observe_table({"a": rng.random(25), "b": rng.random(25), "reward": rng.normal(size=25)})
    page = read(bandit)
    assert page["headline"].startswith("There is no reliable answer yet") and page["advice"].startswith("Go on")
    shown = page["answer"].replace(page["why-so"], "")
    assert "do not trust this yet" in shown and "very likely" not in shown and "chance" not in shown
    assert "What matters" not in page.text and "explains" not in page.text


@pytest.mark.parametrize("baseline", ["c", "b"])
def test_when_minimising_lower_is_better(baseline):
    bandit = kb.Bandit(NAMES, direction="minimize", baseline={"name": baseline}, rng=0)
    rng = np.random.default_rng(0)
    arms = np.arange(30) % 3
    bandit.observe_table({"arm": arms, "reward": rng.normal(np.array([80, 60, 100])[arms], 1)})
    page = read(bandit, "latency")
    assert page["headline"] == "The best choice is name = b"
    other, truth = ("the baseline (name = c)", 40) if baseline == "c" else ("the runner-up (name = a)", 25)
    assert f"% lower than {other}" in page["lift"] and page["lift"].startswith("This is the baseline") == (truth == 25)
    assert numbers(page["lift"])[-2] < truth < numbers(page["lift"])[-1]
    assert f"beats {other.split(' (')[0]} is over 99%" in page["certainty"]
    assert [row[0].split()[2] for row in page.tables["choices"][1:]] == ["b", "a", "c"]


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_no_mean_is_quoted_beyond_a_bound(direction):
    is_best = direction == "maximize"
    bandit = kb.Bandit(NAMES, direction=direction, baseline=0 if is_best else 1, rng=0)
    rng = np.random.default_rng(0)
    for arm in [0, 1, 2] * 5:
        bandit.observe(arm, kb.AtLeast(60) if arm == 1 else rng.normal(10 + 10 * arm))
    page = read(bandit)
    assert page["headline"] == f"The best choice is name = {'b' if is_best else 'a'}"
    (cell,) = (row[1] for row in page.tables["choices"] if row[0].startswith("name = b"))
    assert cell.startswith("at least") and 50 < numbers(cell)[0] <= 60
    assert ("is at least" in page["estimate"]) == is_best
    assert re.search(rf"at least \S+ {'higher' if is_best else 'lower'}", page["lift"])
    assert 35 < numbers(page["lift"])[-1] <= 50


def test_trade_offs_name_their_extremes_and_leave_stopping_to_the_reader():
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, metrics=["yield", "purity"], objective=["yield", "purity"], rng=0)
    for x in np.linspace(0, 1, 11).tolist():
        bandit.observe({"x": x}, {"yield": 100 * x, "purity": 99 - 20 * x})
    page = read(bandit, "yield and purity")
    assert page["headline"] == "There are 11 best trade-offs between yield and purity so far"
    assert numbers(page["ends"]) == pytest.approx([100, 1, 99, 0], abs=1)
    assert len(page.tables["front"]) == 12 and summary_of(bandit, "").stop is None


def test_a_study_that_drifts_names_the_best_now_and_not_the_best_on_average():
    bandit = kb.Bandit(NAMES, model=kb.Model(drift=0.05), rng=0)
    rng = np.random.default_rng(0)
    for time in range(150):
        bandit.observe(time % 3, rng.normal(5 + (time % 3 == (0 if time < 100 else 2)), 0.1))
    page = read(bandit)
    assert page["headline"].startswith("The best choice now is name = c") and "change over time" in page["advice"]
    assert page.tables["choices"][1][0].startswith("name = c")


def test_long_settings_go_below_the_headline_and_into_the_summary():
    names = [f"the share of ingredient {letter}" for letter in "abc"]
    bandit = kb.Bandit(dict.fromkeys(names, kb.Real(0, 1)), rng=0)
    X = np.random.default_rng(0).random((3, 40))
    bandit.observe_table({**dict(zip(names, X, strict=True)), "reward": 5 - ((X - 0.5) ** 2).sum(axis=0)})
    page = read(bandit)
    assert page["headline"].endswith("is this") and numbers(page["best-settings"]) == pytest.approx([0.5] * 3, abs=0.05)
    assert numbers(summary_of(bandit, "reward").best) == numbers(page["best-settings"])
    assert "It has not been tried" in page["estimate"] and "a typical early trial" in page["lift"]


def test_a_mixture_is_not_rounded_out_of_its_constraint():
    bandit = kb.Bandit(dict.fromkeys("abc", kb.Real(0, 100)), constraints="a + b + c == 100", rng=0)
    bandit.run(lambda a, b, c: -((a - 33.333) ** 2 + (b - 33.333) ** 2), 6)
    assert sum(numbers(read(bandit)["headline"])) == pytest.approx(100, abs=2e-4)


def test_a_metric_without_results_gets_no_figure():
    for objective in ("a", ["a", "b"]):
        bandit = kb.Bandit(NAMES, metrics=["a", "b"], objective=objective, constraints="b <= 1", rng=0)
        for arm in range(2):
            bandit.observe(arm, {"a": arm})
        page = read(bandit)
        assert "b has no result yet" in page["estimate"] and "front" not in page.tables
        assert [row[2] for row in page.tables.get("choices", [])[1:]] == ["not known"] * 2 * (objective == "a")


def test_every_arm_retired():
    bandit = unequal_days()
    bandit.retire_arms([0, 1, 2])
    page = read(bandit)
    assert page["headline"] == "There is nothing to choose from" and page["shares"].startswith("No choice may")


def test_what_is_a_traffic_test():
    def told(bandit, n, is_asked=False):
        for arm in range(3):
            bandit.tell(bandit.ask(), 0.5, n=n) if is_asked else bandit.observe(arm, 0.5, n=n)
        return is_traffic_test(bandit.overview())

    assert told(kb.Bandit(NAMES), 1000) and told(kb.Bandit(NAMES, policy=kb.Proportional()), 1, is_asked=True)
    assert not told(kb.Bandit(NAMES), 3)  # a lab's replicates
    assert not told(kb.Bandit(NAMES, model=RATE), 50, is_asked=True)  # a lab's seeds that sprouted
    assert not told(kb.Bandit({"x": kb.Real(0, 1)}), 1000, is_asked=True)
