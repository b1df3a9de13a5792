"""The decision in words: what is best, by how much, how sure that is, and whether to go on."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from kernelbandits import Best
from kernelbandits._phrases import as_chance, counted, listed
from kernelbandits.plot.report.choices import LIKELY, Values, may_break
from kernelbandits.plot.report.contexts import Contexts, representative
from kernelbandits.plot.report.finding import Comparison, Finding
from kernelbandits.plot.report.notation import Band, Quantity
from kernelbandits.plot.report.shares import as_traffic, per_count
from kernelbandits.plot.report.subject import DELTA, Subject
from kernelbandits.study.bandit import Bandit

MAX_NAME = 70  # characters of a choice's settings in a headline; more are listed below it
LEAST_COVERAGE = 0.85  # below it, a model that fails its checks may be wrong, and not merely short of a pattern
NONE_FEASIBLE = "no point is known to meet the constraints"  # as the library says it

Standing = Literal["settled", "open", "unreliable"]


class Summary(NamedTuple):
    """The headline, and the advice in a few words. `stop` is None if there is no telling whether to."""

    best: str
    advice: str
    stop: bool | None


class Recommendation(NamedTuple):
    """Whether to `stop`, as a short `verdict` and its `reason`."""

    stop: bool | None
    verdict: str
    reason: str = ""


_AT_SOME_RISK = "You can stop, at some risk"
_LOOK_FURTHER = Recommendation(False, "Go on", "More results may show one.")
_GATHER_MORE = Recommendation(False, "Go on", "More results are needed before the answer can be relied on.")


@dataclass(frozen=True)
class Decision:
    """All text is plain, and what does not apply is empty.

    Attributes:
        headline: It stands alone, but for a choice whose `settings` are too long for it.
        standing: Whether the answer is settled, still open, or not to be relied on.
        passed_over: The choice that looks better, but is not sure enough to keep to the limits.
        estimate: What to expect of the best choice.
        metrics: The same for each metric that is constrained.
        within: The chance that it meets the constraints.
        lift: By how much it is better than another.
        certainty: How sure that is.
        own_risk: The chance by which the advice goes, if it is more confident than the `certainty`.
        findings: One for each of the `contexts`; without those, one for the `context`; and none for trade-offs.
        front: The best trade-offs, in a study that has several objectives.
        context: The one that all this is for, if it is for one.
    """

    headline: str
    standing: Standing
    advice: Recommendation
    settings: dict[str, str] = field(default_factory=dict)
    passed_over: str = ""
    estimate: str = ""
    metrics: str = ""
    within: str = ""
    lift: str = ""
    certainty: str = ""
    own_risk: str = ""
    findings: Sequence[Finding] = ()
    front: Sequence[Best] = ()
    context: Values | None = None
    contexts: Contexts | None = None


def summary_of(bandit: Bandit, reward: str) -> Summary:
    """The decision in two short lines of plain text, as for a list of studies."""
    decision = decide(Subject(bandit, reward), None)
    settings = listed([f"{name} = {value}" for name, value in decision.settings.items()], 4)
    best = f"{decision.headline}: {settings}" if settings else decision.headline
    return Summary(best, decision.advice.verdict, decision.advice.stop)


def decide(subject: Subject, context: Values | None) -> Decision:
    """For one context, or with None for all that the study has."""
    setup = subject.setup
    has_several_aims = len(setup.objective) > 1
    whom = None
    if context is not None:
        values = setup.checked_context(context)
        assert setup.context and values
        context = setup.context.params(setup.context.codes(values))
        whom = subject.notation.named(context)
    elif typical := subject.typical_context:
        contexts = representative(subject, typical)
        if len(contexts.each) > 1 and not has_several_aims:
            return _for_each(subject, contexts) if subject.overview.told else _before_results(contexts=contexts)
        context, whom = typical, None if contexts.are_all and len(contexts.each) == 1 else "a typical context"
    if not subject.overview.told:
        return _before_results(context=context)
    decision = _of_trade_offs(subject, context) if has_several_aims else _of_one(Finding(subject, context))
    if whom:
        whom = whom if len(whom) <= MAX_NAME else "the context given"
        headline, advice = f"For {whom}, {decision.headline[0].lower()}{decision.headline[1:]}", decision.advice
        if advice.stop:  # which does not settle it for the study
            advice = advice._replace(stop=None, verdict=f"{advice.verdict}, for this context")
        decision = replace(decision, headline=headline, advice=advice)
    return replace(decision, context=context)


def _before_results(**where: Any) -> Decision:
    advice = Recommendation(False, "Get the first results", "The best choice appears here with the first one.")
    return Decision("There are no results yet", "open", advice, **where)


def _of_one(finding: Finding) -> Decision:
    """The intervals and the chances of a model that is not to be trusted would only mislead, and are left out."""
    subject, best = finding.subject, finding.best
    if best is None:
        return _without_a_best(finding)
    notation, choice = subject.notation, finding.choice
    name = notation.named(choice.params, choice.arm)
    is_named = len(name) <= MAX_NAME
    claim, standing = _claim(finding)
    is_reliable = standing != "unreliable"
    estimate = _expected(_aim(subject), choice.objective, is_reliable)
    certainty, own_risk = _certainty(finding) if is_reliable else ("", "")
    metrics = (_expected(notation.metrics[name], band, is_reliable) for name, band in _other_metrics(finding).items())
    return Decision(
        headline=_qualified(claim, [finding]).format(name if is_named else "this"),
        passed_over=passed_over(finding),
        standing=standing,
        advice=_recommendation(finding),
        settings={} if is_named else notation.values(choice.params),
        estimate=estimate
        if finding.is_tried
        else f"{estimate} It has not been tried: this comes from similar choices.",
        metrics=" ".join(metrics),
        within=_within(subject, best) if is_reliable else "",
        lift=_lift(finding, is_reliable),
        certainty=certainty,
        own_risk=own_risk,
        findings=[finding],
    )


def _aim(subject: Subject) -> Quantity:
    """The objective, with what it is per."""
    quantity = subject.notation.objectives[0]
    return quantity._replace(name=quantity.name + per_count(subject))


def among(finding: Finding) -> str:
    """The choices from which the best was picked, in a study with outcome constraints."""
    assert finding.best
    return (
        f"the choices that {'have an even chance' if may_break(finding.best) else 'are likely'} to keep to the limits"
    )


def _qualified(claim: str, findings: Sequence[Finding]) -> str:
    """If a choice was passed over, the last clause of a headline says what its own is the best of."""
    finding = next((each for each in findings if each.passed_over), None)
    if finding is None:
        return claim
    opening, stop, clause = claim.rpartition("; ")
    clause = (clause[0].lower() + clause[1:]).replace("the best choice", "the best", 1)
    return _capital(f"{opening}{stop}of {among(finding)}, {clause}")


def passed_over(finding: Finding) -> str:
    if not (other := finding.passed_over):
        return ""
    quantity, band = _aim(finding.subject), other.objective
    name = finding.subject.notation.named(other.params, other.arm)
    estimate = f"about {quantity.mean(band)}" if band.has_mean else quantity.mean(band)
    return (
        f"{'The baseline' if other.is_baseline else 'Another choice'} ({name}) looks better, with an average "
        f"{quantity.name} of {estimate}, but it {' and '.join(other.objections)}. "
        f"{'Repeating' if other.results else 'Trying'} it would help to show whether it keeps to "
        f"{'that limit' if len(other.objections) == 1 else 'those limits'}."
    )


def _other_metrics(finding: Finding) -> dict[str, Band]:
    """Those in a constraint, but for one that is the objective."""
    return {name: band for name, band in finding.choice.limited.items() if name != finding.subject.objective_metric}


def _without_a_best(finding: Finding) -> Decision:
    if finding.is_exhausted:
        advice = Recommendation(True, "Stop, or add choices", f"{_capital(finding.why_none)}.")
        return Decision("There is nothing to choose from", "open", advice, findings=[finding])
    if finding.advice.stop:
        advice = Recommendation(True, "Stop, or add choices", "Nothing is left to try.")
    elif _all_break_a_limit(finding):
        advice = Recommendation(True, "Relax a limit, or add choices", "Every choice has been tried, and breaks one.")
    else:
        advice = _LOOK_FURTHER
    return replace(_none_yet(finding.why_none, advice), findings=[finding])


def _none_yet(why: str, advice: Recommendation) -> Decision:
    headline = "No choice is known to keep to the limits" if NONE_FEASIBLE in why else "There is no best choice yet"
    return Decision(headline, "open", advice, estimate=f"So far, {why}.")


def _all_break_a_limit(finding: Finding) -> bool:
    """Clearly, by a model that is trusted."""
    subject = finding.subject
    if NONE_FEASIBLE not in finding.why_none or subject.space.rows is None or not subject.diagnosis.trusted:
        return False
    ranking = finding.ranking
    is_out = all(choice.is_ruled_out for choice in ranking)
    return is_out and sum(bool(choice.results) for choice in ranking) >= len(subject.space.rows)


def _claim(finding: Finding) -> tuple[str, Standing]:
    """A headline with a place for the choice's name. It is never surer than the sentences below it."""
    assert finding.best
    comparison, when = finding.comparison, "now" if finding.subject.drifts else "so far"
    if _is_a_tie(finding):
        return "No choice is clearly better than the others; {} leads by a little", "settled"
    if not finding.subject.diagnosis.trusted:
        return "There is no reliable answer yet; {} leads so far", "unreliable"
    if may_break(finding.best):
        return "The leader is {}, but it may break a limit", "open"
    if _is_settled(finding):
        claim = f"The best choice{' now' * finding.subject.drifts} is{' probably' * finding.is_unsure} {{}}"
        claim += ", though not by a clear margin" * finding.is_close
        return claim, "open" if finding.is_risky else "settled"
    if finding.is_close and comparison and comparison.role != "a typical early trial":
        return "There is no clear winner yet; {} leads so far", "open"
    return f"The best choice {when} is {{}}", "open"


def _is_settled(finding: Finding) -> bool:
    """Whether no other choice is likely to be much better. The advice also says to stop when nothing is left to try."""
    return finding.advice.stop and 1 - finding.advice.probability >= LIKELY


def _is_a_tie(finding: Finding) -> bool:
    """Whether the model finds no pattern because there is none that matters, as in a large test of equal arms."""
    diagnosis = finding.subject.diagnosis
    if diagnosis.trusted or not _is_settled(finding) or finding.subject.goal.outcome_constraints:
        return False
    checks = [diagnosis.metrics[name] for name in finding.subject.goal.used] if diagnosis.metrics else [diagnosis]
    return finding.is_close and all((check.coverage or 0.0) >= LEAST_COVERAGE for check in checks)


def _is_reliable(finding: Finding) -> bool:
    return finding.subject.diagnosis.trusted or _is_a_tie(finding)


def _expected(quantity: Quantity, band: Band, is_reliable: bool) -> str:
    if not (band.has_mean if band.is_open else band.has_range):
        return f"Its average {quantity.name} is {quantity.mean(band)}."
    if not is_reliable:
        return f"Its average {quantity.name} seems to be about {quantity.number(band.mean)}, but that may be far off."
    ends = quantity.known_end(band) if band.is_open else "between {} and {}".format(*quantity.ends(band))
    return f"Its average {quantity.name} is about {quantity.mean(band)}, and very likely {ends}."


def _within(subject: Subject, best: Best) -> str:
    if best.probability is None:
        return ""
    limits = list(dict.fromkeys(margin.text for margin in subject.goal.outcome_constraints))
    limit = f"the limit ({subject.notation.limit(limits[0])})" if len(limits) == 1 else "all limits"
    chance = min(best.probability, LIKELY - 0.01) if may_break(best) else best.probability  # not rounded up to likely
    return f"The chance that it keeps to {limit} is {as_chance(chance)}."


def _lift(finding: Finding, is_reliable: bool) -> str:
    comparison, notation = finding.comparison, finding.subject.notation
    opening = "This is the baseline: no choice looks better so far. " if finding.choice.is_baseline else ""
    if comparison is None:
        return opening or "There is nothing to compare it with yet."
    lift, quantity = comparison.lift, notation.objectives[0]
    name = notation.named(lift.over, comparison.arm)
    other = f"{comparison.role} ({name})" if len(name) <= MAX_NAME else comparison.role
    band = Band(lift.mean, lift.lower, lift.upper)
    against = _against_the_baseline(finding)
    if not (band.has_range and lift.mean and is_reliable):
        verb = "is" if is_reliable else "seems"
        return f"{opening}Compared with {other}, it {verb} {margin_of(comparison, quantity)}.{against}"
    size = quantity.difference(abs(lift.mean), lift.upper - lift.lower)
    in_units = "" if lift.relative is None else f", a difference of {size}"
    margin = f"That is about {margin_of(comparison, quantity)} than {other}{in_units}."
    return f"{opening}{margin} It is very likely {_range(comparison, quantity)}.{against}"


def _against_the_baseline(finding: Finding) -> str:
    baseline = finding.baseline
    if not (baseline and baseline.objections):
        return ""
    standing = "ruled out" if baseline.is_ruled_out else "passed over for now"
    return f" The baseline itself is {standing} ({'; '.join(baseline.objections)})."


def margin_of(comparison: Comparison, quantity: Quantity) -> str:
    """As in "12% higher". Where the other choice's mean may be 0, it is in the objective's units."""
    lift = comparison.lift
    if Band(lift.mean, lift.lower, lift.upper).is_open:
        if not comparison.is_clear:
            return "not clearly better"
        least = lift.lower if comparison.sign > 0 else lift.upper
        return f"at least {_change(least, quantity.difference(abs(least)))}"
    if not lift.mean:
        return "no different"
    if lift.relative is None:
        return _change(lift.mean, quantity.difference(abs(lift.mean), lift.upper - lift.lower))
    return _change(lift.relative, _percent(lift.relative))


def _range(comparison: Comparison, quantity: Quantity) -> str:
    lift = comparison.lift
    if lift.relative_lower is None or lift.relative_upper is None:
        ends = [(end, quantity.difference(abs(end), lift.upper - lift.lower)) for end in (lift.lower, lift.upper)]
    else:
        ends = [(end, _percent(end)) for end in (lift.relative_lower, lift.relative_upper)]
    worst, best = ends if comparison.sign > 0 else ends[::-1]
    return f"between {worst[1] if comparison.is_clear else _change(*worst)} and {_change(*best)}"


def _change(signed: float, size: str) -> str:
    return f"{size} {'lower' if signed < 0 else 'higher'}"


def _percent(share: float) -> str:
    """Its size, to two digits or to a whole number."""
    size = 100 * abs(share)
    return f"{size:,.0f}%" if size >= 10 else f"{size:.2g}%" if size >= 0.01 else "under 0.01%"


def _certainty(finding: Finding) -> tuple[str, str]:
    """How sure the choice is; and apart from that, the advice's own chance if it would contradict the comparison's."""
    rivalry, advice = finding.rivalry, finding.advice
    beats = f"The chance that it beats {rivalry.role} is {as_chance(rivalry.chance)}." if rivalry else ""
    if advice.tolerance is None or not math.isfinite(advice.gain):
        return beats, ""
    tolerance = finding.subject.notation.objectives[0].difference(advice.tolerance)
    better = f"is noticeably better (by over {tolerance})" if advice.tolerance else "is better"
    risk = f"chance that another choice {better}"
    if not rivalry or max(advice.probability, 0.01) >= 1 - rivalry.chance:
        return f"{beats} The {risk} is {as_chance(advice.probability)}.".lstrip(), ""
    if finding.is_close and rivalry.greatest_loss <= advice.tolerance:
        beats += " If it does not, the difference is very likely too small to matter."
    return beats, (
        f"The advice puts the {risk} at {as_chance(advice.probability)}. That is more confident than the figure under "
        "“How sure”, which counts even the smallest difference, and allows for picking the winner and for looking "
        "again and again."
    )


def _recommendation(finding: Finding) -> Recommendation:
    assert finding.best
    advice = finding.advice
    if advice.stop and not _is_settled(finding):
        return Recommendation(True, "Stop, or add choices", "Nothing that looks promising is left to try.")
    if math.isinf(advice.gain):
        return Recommendation(False, "Go on", _capital(advice.text.removeprefix("Go on: ")))
    if not _is_reliable(finding):
        if advice.stop:
            return Recommendation(None, "Check before you stop", "Little seems left to gain, but that may be wrong.")
        return _GATHER_MORE
    if not advice.stop:
        traffic, aim = as_traffic(finding.subject, advice.trials), _aim(finding.subject)
        results = f"{advice.trials} results{f' ({traffic})' if traffic else ''}"
        if advice.gain <= (advice.tolerance or 0.0):
            reason = f"Another choice may still be better, though the next {results} should gain little."
            return Recommendation(False, "Go on if you can", reason)
        gain = aim.difference(float(f"{advice.gain:.2g}"))
        reason = f"Another {results} are expected to improve the best average {aim.name} by about {gain}."
        return Recommendation(False, "Go on", reason)
    if may_break(finding.best):
        return Recommendation(None, "Check before you stop", "Repeat it, to see whether it keeps to the limits.")
    caveat = " But the results change over time, so look again later." if finding.subject.drifts else ""
    if finding.is_risky and finding.rivalry:
        reason = f"More results are expected to gain little, but {finding.rivalry.role} may still be the better choice."
        return Recommendation(True, _AT_SOME_RISK, f"{reason} Go on if you need to be surer.{caveat}")
    return Recommendation(True, "You can stop", f"More results are unlikely to show a much better choice.{caveat}")


def _for_each(subject: Subject, contexts: Contexts) -> Decision:
    findings = [Finding(subject, context) for context in contexts.each]
    answered = [finding for finding in findings if finding.best]
    if not answered:
        return replace(_without_a_best(findings[0]), findings=findings, contexts=contexts)
    names = [subject.notation.named(finding.choice.params, finding.choice.arm) for finding in answered]
    ((name, wins),) = Counter(names).most_common(1)
    where = f"in all {len(findings)} contexts{'' if contexts.are_all else ' shown'}"
    advice = _for_all(findings, contexts)
    is_settled = advice.stop and all(map(_is_settled, findings))
    standing: Standing = "settled" if is_settled and advice.verdict != _AT_SOME_RISK else "open"
    if is_settled and all(map(_is_a_tie, findings)):
        headline = f"No choice is clearly better than the others {where}"
    elif not subject.diagnosis.trusted:
        headline, standing = "There is no reliable answer yet on what is best for whom", "unreliable"
    elif wins == len(findings):
        is_clear = not any(each.is_close for each in findings)
        name = name if len(name) <= MAX_NAME else "the same"
        claim = f"The {'best choice' if is_clear and standing == 'settled' else 'leader so far'} is"
        headline = f"{_qualified(claim, findings)} {name} {where}"
    elif deciding := [each for each in contexts.varied if _decides(each, findings, contexts)]:
        headline = f"The best choice depends on {' and '.join(deciding) if len(deciding) <= 2 else 'the context'}"
    elif any(_differ(each, answered[names.index(name)]) for each in findings):
        headline = "The best choice depends on the context"
    else:
        headline = "The best choice may depend on the context, but that is not clear yet"
    return Decision(headline, standing, advice, findings=findings, contexts=contexts)


def _decides(name: str, findings: Sequence[Finding], contexts: Contexts) -> bool:
    """Whether the best choice clearly changes between contexts that differ in this input alone."""
    first: dict[tuple[Any, ...], Finding] = {}
    for context, finding in zip(contexts.each, findings, strict=True):
        rest = tuple(context[each] for each in contexts.varied if each != name)
        if _differ(finding, first.setdefault(rest, finding)):
            return True
    return False


def _differ(one: Finding, other: Finding) -> bool:
    """Whether the other's best choice will clearly not do in the first one's context, or only one has a best."""
    return one.beats(other.choice) if one.best and other.best else bool(one.best or other.best)


def _for_all(findings: Sequence[Finding], contexts: Contexts) -> Recommendation:
    """To stop, each context must allow it."""
    risky = None
    for finding in findings:
        advice = _recommendation(finding) if finding.best else _without_a_best(finding).advice
        assert finding.context is not None
        whom = finding.subject.notation.named({name: finding.context[name] for name in contexts.varied})
        if not advice.stop:
            is_general = not finding.subject.diagnosis.trusted
            return advice if is_general else advice._replace(reason=f"The answer is still open, at least for {whom}.")
        if advice.verdict == _AT_SOME_RISK:
            risky = risky or advice._replace(reason=f"For {whom}, {advice.reason[0].lower()}{advice.reason[1:]}")
    if risky:
        return risky
    return advice._replace(reason=f"{advice.reason} That holds for each context{'' if contexts.are_all else ' shown'}.")


def _of_trade_offs(subject: Subject, context: Values | None) -> Decision:
    notation = subject.notation
    if untold := [name for name in subject.goal.used if not subject.has_results(name)]:
        return _none_yet(f"{untold[0]} has no result yet", _LOOK_FURTHER)
    front = subject.bandit.front(delta=DELTA, context=context)
    if not front:
        why = NONE_FEASIBLE if subject.setup.constraints else "no choice that has a result is on offer"
        return _none_yet(why, _LOOK_FURTHER)
    aims = " and ".join(each.name for each in notation.objectives) if len(notation.objectives) == 2 else "the aims"
    name = notation.named(front[0].params, front[0].arm)
    if len(front) > 1:
        headline = f"There are {counted(len(front), 'best trade-off')} between {aims} so far"
    else:
        headline = f"The best choice so far for all aims is {name if len(name) <= MAX_NAME else 'the one below'}"
    if not subject.diagnosis.trusted:
        headline = f"There is no reliable answer yet on how to balance {aims}"
        return Decision(headline, "unreliable", _GATHER_MORE, front=front)
    reason = "With several aims, only you can say what is good enough. More results may improve the trade-offs."
    return Decision(headline, "open", Recommendation(None, "Stop when one is good enough", reason), front=front)


def best_for(front: Sequence[Best], objective: str, sign: float) -> Best:
    """The end of a front at which one objective is best."""
    return max(front, key=lambda choice: sign * (choice.objectives or {})[objective][0])


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
