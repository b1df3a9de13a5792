"""`run`."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from kernelbandits._phrases import counted
from kernelbandits.cli import options as o
from kernelbandits.cli.output import answer, say

if TYPE_CHECKING:
    from kernelbandits import Trial
    from kernelbandits.cli.session import Session

_ENDINGS = {
    "interrupted": "Interrupted. Finished trials are saved; the same command resumes.",
    "budget": "Stopped: the budget pays for no more trials. To go on, raise --budget or add --more.",
    "exhausted": "Stopped: no arm is left to offer.",
    "tolerance": "Stopped: the best choice is within the tolerance of the optimum.",
    "failures": "Stopped: too many failures in a row; see --max-failures.",
    "signals": "Stopped: something keeps ending the program.",
}


def run(
    study: o.Location,
    command: Annotated[list[str], Argument(metavar="-- COMMAND {parameter}...", help="The program and its arguments.")],
    rounds: Annotated[
        int | None, Option(metavar="N", min=1, help="Trials in all, those of earlier runs included.")
    ] = None,
    budget: Annotated[
        str | None, Option(metavar="AMOUNT", help="To spend in all, of the study's cost or else of time, such as 2h.")
    ] = None,
    more: Annotated[bool, Option("--more", help="Count --rounds and --budget for this run alone.")] = False,
    workers: Annotated[int, Option(metavar="K", min=1, max=256, help="Programs to run at once.")] = 1,
    timeout: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Stop a trial that takes longer. It fails, unless a result is its duration."),
    ] = None,
    duration: Annotated[
        str | None,
        Option(
            metavar="NAME", help="The result that is the program's duration; '' for none. By default it is inferred."
        ),
    ] = None,
    tolerance: Annotated[
        float | None, Option(metavar="GAP", help="Stop once no choice is likely to be better by so much.")
    ] = None,
    delta: o.Delta = 0.05,
    max_failures: Annotated[int, Option(metavar="N", min=0, help="Stop after N failures in a row; 0: never.")] = 25,
    pending: Annotated[bool, Option("--pending", help="First run every pending trial, whoever asked it.")] = False,
    omit: Annotated[
        list[str] | None, Option(metavar="NAME", help="A parameter that the command need not pass. Repeatable.")
    ] = None,
    context: o.Context = None,
    time: o.Time = None,
    available: o.Available = None,
    only: o.Only = None,
    as_json: o.Json = False,
) -> None:
    """Tune a program that prints its reward as its last line.

    {name} in an argument stands for a parameter or a context, and {trial} for the trial's id. No shell is used.
    An inactive parameter is left out, with its option. A crash is a failed trial.
    After Ctrl-C, the same command resumes.
    """
    from kernelbandits._checks import positive, probability
    from kernelbandits.cli.budget import Budget
    from kernelbandits.cli.claims import Claims
    from kernelbandits.cli.program import execute
    from kernelbandits.cli.session import Session
    from kernelbandits.cli.status import in_words
    from kernelbandits.cli.template import Template, positional
    from kernelbandits.cli.timing import Timing
    from kernelbandits.cli.tuning import Tuning
    from kernelbandits.io.sheets.fields import Format
    from kernelbandits.io.sheets.schema import inputs_of
    from kernelbandits.io.sheets.selection import select
    from kernelbandits.io.sheets.status import status_of
    from kernelbandits.io.sheets.values import time_from

    if rounds is None and budget is None:
        raise ValueError("say when to stop, with --rounds N or --budget AMOUNT")
    probability("--delta", delta)
    timeout = None if timeout is None else positive("--timeout", timeout)
    tolerance = None if tolerance is None else positive("--tolerance", tolerance, or_zero=True)
    time_from(time)
    with Session(study) as session:
        bandit, seen = session.bandit, session.context(context)
        if tolerance is not None and len(session.setup.objective) > 1:
            raise ValueError("with several objectives there is no gap, so run takes no --tolerance")
        conditions = {name: column.when for name, column in session.space.columns.items() if column.when}
        template = Template(command, list(session.parameters), [*session.contexts, session.id], conditions)
        template.check(_needed(session, template.used, omit or []))
        mask = select(session, available, only, Format(), "--only")
        offered = None if mask is None else mask.nonzero()[0]
        timing = Timing(session, duration, timeout)
        allowance = None if budget is None else Budget(session, budget, timing, more=more)

        def ask(left: float | None) -> "Trial | None":
            """A trial that is expected to end in time, or if there is none, any that the budget pays for."""
            where: dict[str, Any] = {"context": seen, "available": offered, "time": time_from(time)}
            most = timing.most_cost
            if most and (left is None or most < left) and (trial := bandit.ask_within(most, **where)):
                return trial
            return bandit.ask(**where) if left is None or not session.setup.cost else bandit.ask_within(left, **where)

        def good_enough() -> bool:
            return tolerance is not None and bool(bandit.reason_to_stop(tolerance, delta, seen, time_from(time)))

        with closing(Claims(session, study)) as claims:
            waiting = [trial for trial in bandit.overview().pending if trial.id not in claims.others]
            claims.orphans += [trial for trial in waiting if pending and claims.add(trial)]
            if left := [trial for trial in waiting if trial not in claims.orphans]:
                say(f"Leaving {counted(len(left), 'pending trial')} to whoever asked; see --pending.")
            tuning = Tuning(
                session,
                claims,
                ask,
                lambda trial, stop: execute(
                    template.fill(session.as_written(positional(inputs_of(trial))) | {session.id: trial.id}),
                    timing.keys,
                    timeout,
                    stop,
                ),
                good_enough,
                timing,
                rounds,
                allowance,
                more,
                workers,
                max_failures,
                stopped="tolerance" if good_enough() else None,
            )
            if allowance and (spent := tuning.spent()):
                say(f"Earlier trials have spent {allowance.in_words(spent)}.")
            if rounds and (done := tuning.finished):
                advice = "Raise --rounds, or add --more." if done >= rounds else f"Going on to {rounds:,}."
                say(f"The study has played {counted(done, 'round')}. {advice}")
            tuning.play()
        if tuning.error:
            raise tuning.error
        outcome: dict[str, Any] = {"played": tuning.counts.total(), "stopped": tuning.stopped or "rounds"}
        if allowance:
            outcome["spent"] = tuning.spent()
            say(f"Spent {allowance.in_words(outcome['spent'])}.")
        if tuning.stopped:
            say(_ENDINGS[tuning.stopped])
        if all_failed := bool(tuning.counts["failed"] and not tuning.counts["told"]):
            say("Every trial of this run failed.")
        data = status_of(session, delta, seen, time_from(time), tolerance=tolerance)
    answer(in_words(data), data | outcome, as_json)
    raise Exit(128 + tuning.signal if tuning.signal else int(all_failed or tuning.stopped in ("failures", "signals")))


def _needed(session: "Session", passed: set[str], omitted: list[str]) -> list[str]:
    """The parameters that a command must pass: all that vary, except the descriptors of a name that it passes."""
    from kernelbandits._checks import hint
    from kernelbandits.spaces.columns import Categories

    for name in omitted:
        if name not in session.parameters:
            raise ValueError(f"--omit: unknown parameter {name!r}; {hint(name, session.parameters)}")
    excused = {*omitted, *session.descriptors.of_any(passed)}
    if (rows := session.space.rows) is not None:
        excused |= {name for name, part in session.space.inputs.items() if (rows[:, part] == rows[0, part]).all()}
    excused |= {
        name
        for name, column in session.parameters.items()
        if isinstance(column, Categories) and len(column.values) == 1
    }
    return [name for name in session.parameters if name not in excused]
