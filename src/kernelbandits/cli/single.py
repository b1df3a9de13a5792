"""One result, told with options and no table."""

from collections.abc import Sequence
from dataclasses import replace

from kernelbandits import Trial
from kernelbandits._censored import Bound, Reading
from kernelbandits.io.sheets.bounds import is_bound
from kernelbandits.io.sheets.details import Given
from kernelbandits.io.sheets.fields import Format, fields_of
from kernelbandits.io.sheets.input_scales import check_input
from kernelbandits.io.sheets.reward_scales import check_columns
from kernelbandits.io.sheets.rewards import FAILED, Rewards
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.sheets.totals import are_totals, check_total, may_be_totals
from kernelbandits.io.sheets.values import number_from, split
from kernelbandits.io.tables.typed import OptionTable
from kernelbandits.io.tables.units import is_quantity
from kernelbandits.study.rows import Effect, Row, record_row
from kernelbandits.study.transaction import Transaction
from kernelbandits.study.trials import detail_of

_AS_OPTIONS = {
    "(observe)": "with --set and --reward, without --trial",
    "(amend)": "with --amend",
    "outside=True": "--outside",
}


class Single:
    """With no `trial` it is a past result, and with a `reward` such as "failed" a failure.

    `metrics`, `used` and `context` hold NAME=VALUE. The values are read and checked as one row of a table would be.
    """

    def __init__(
        self,
        schema: Schema,
        trial: int | None,
        *,
        reward: str | None,
        metrics: Sequence[str],
        used: Sequence[str],
        context: Sequence[str],
        time: float | None,
        form: Format,
        given: Given,
        outside: bool,
        amend: bool,
    ) -> None:
        self.schema, self.trial, self.time = schema, trial, time
        self.given, self.outside, self.amend = given, outside, amend
        self.is_failure = (reward or "").lower() in FAILED
        results = _results(schema, reward, metrics)
        inputs = _quantities(used, list(schema.parameters), "--set")
        inputs |= _quantities(context, list(schema.contexts), "--context")
        inputs = {name: given for name, given in inputs.items() if name not in schema.vectors}
        table = OptionTable(results | inputs, form.decimal, form.percent)
        self.rewards = {
            metric: Rewards(table, name, None, schema.scale(name), None)
            for metric, name in schema.rewards.items()
            if name in results
        }
        self.fields = fields_of(schema, table, {name: schema.inputs[name] for name in inputs}, {})
        trials = schema.bandit.trials
        informed = schema.assuming(
            {
                name: check_input(table, name, name, field.column, schema.scale(name), trials)
                for name, field in self.fields.items()
            }
        )
        self.params = informed.assignments(used, schema.parameters, "--set")
        self.context = informed.context(context) if trial is None else None

    def fill(self, transaction: Transaction) -> Effect:
        try:
            return record_row(transaction, self._row(transaction), outside=self.outside)[1]
        except ValueError as error:
            message = str(error)
            for name, options in _AS_OPTIONS.items():
                message = message.replace(name, options)
            raise ValueError(message) from None

    def _row(self, transaction: Transaction) -> Row:
        trial = None if self.trial is None else transaction.trial(self.trial)
        corrects = self.amend and trial is not None and trial.state not in ("pending", "expired")
        params = self.params if trial is None else self.params or None
        row = Row(trial, corrects, self.is_failure, None, params, self.context, self.time, notes=self.given.notes)
        if not self.rewards:  # a failure, or a correction of the time alone
            return row
        reward, given = self._result(transaction, trial if corrects else None)
        return row._replace(reward=reward, details=given.details)

    def _result(self, transaction: Transaction, corrected: Trial | None) -> tuple[Reading | dict[str, Reading], Given]:
        """The reward and its details, on the study's scale."""
        means = {
            metric: self._mean(metric, self.given.n or (detail_of(corrected, "n", metric) if corrected else None))
            for metric in self.rewards
        }
        others = [trial for trial in transaction.trials if trial is not corrected]
        check_columns(transaction, self.schema, self.fields, self.rewards, others)
        setup, given = self.schema.setup, self.given
        if given.sem and len(self.rewards) == 1:
            given = replace(given, sem=next(iter(self.rewards.values())).error_on_scale(given.sem, "--sem"))
        return (means if setup.metrics else means[setup.goal.primary_metric]), given

    def _mean(self, metric: str, n: int | None) -> Reading:
        setup, column = self.schema.setup, self.rewards[metric]
        likelihood = setup.models[metric].likelihood
        said = self.given.totals
        if said and n is None:
            raise ValueError("--totals needs --n, the number of pulls")
        said = setup.labels.get("totals") if said is None else said
        if likelihood != "gaussian":
            column.refuse_bounds(f"under the {likelihood} likelihood a result")
        if said and may_be_totals(setup, metric):
            if n is not None:
                column.refuse_bounds("a total")
            column.read_as_counts()
        value = column.outcomes[0]
        if isinstance(value, Bound):
            return value
        assert isinstance(value, float)
        if said and n is None and likelihood == "bernoulli" and value > 1:
            raise ValueError(f"{value:g} successes need --n, the number of pulls")
        if n is None or not may_be_totals(setup, metric):
            return value
        option = column.table.where(0, column.header)
        if said is None and not column.table.is_percentage(0, column.header):
            said = are_totals(likelihood, [(value, n)], option)
        if not said:
            return value
        check_total(likelihood, value, n, option)
        column.are_totals = True
        return value / n


def _results(schema: Schema, reward: str | None, metrics: Sequence[str]) -> dict[str, tuple[str, str]]:
    """The option and the text of each result, by its column's name."""
    given = [split(pair, schema.rewards.values(), "--metric") for pair in metrics]
    results = {name: (f"--metric {name}", text) for name, text in given}
    if len(results) < len(given):
        raise ValueError("--metric takes each name once")
    if reward is not None and reward.lower() not in FAILED:
        if len(schema.rewards) > 1:
            raise ValueError(f"this study has several metrics; give each as in --metric {schema.reward}={reward}")
        results[schema.reward] = ("--reward", reward)
    return {
        name: (option, text if is_quantity(text) or is_bound(text.strip()) else repr(number_from(text, option)))
        for name, (option, text) in results.items()
    }


def _quantities(pairs: Sequence[str], names: list[str], option: str) -> dict[str, tuple[str, str]]:
    """The same for the inputs that are given as numbers."""
    given = (split(pair, names, option) for pair in pairs)
    return {name: (f"{option} {name}", text) for name, text in given if is_quantity(text)}
