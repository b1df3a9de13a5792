"""One result, told with options and no table."""

from dataclasses import dataclass

from kernelbandits import Trial
from kernelbandits.sheets.details import Given
from kernelbandits.sheets.totals import are_totals, check_total, may_be_totals
from kernelbandits.spaces import Value
from kernelbandits.study.draft import Draft
from kernelbandits.study.setup import Setup
from kernelbandits.study.trials import detail_of

_AS_OPTIONS = {
    "(observe)": "with --set and --reward, without --trial",
    "(amend)": "with --amend",
    "outside=True": "--outside",
}


@dataclass(frozen=True)
class Single:
    """With no `trial` it is a past result, and with no `values` of the metrics a failure."""

    setup: Setup
    trial: int | None
    values: dict[str, float]
    params: dict[str, Value]
    context: dict[str, Value] | None
    time: float | None
    given: Given
    outside: bool
    amend: bool

    def fill(self, draft: Draft) -> str:
        """Gives the effect: told, failed, amended, noted or duplicate."""
        try:
            return self._observe(draft) if self.trial is None else self._tell(draft, self.trial)
        except ValueError as error:
            message = str(error)
            for name, options in _AS_OPTIONS.items():
                message = message.replace(name, options)
            raise ValueError(message) from None

    def _observe(self, draft: Draft) -> str:
        given = self.given
        reward = self._reward(None)
        draft.observe(self.params, reward, self.context, self.time, self.outside, **given.details, notes=given.notes)
        return "told"

    def _tell(self, draft: Draft, id: int) -> str:
        effect = self._answer(draft)
        is_noted = draft.note(id, self.given.notes)
        return effect or ("noted" if is_noted else "duplicate")

    def _answer(self, draft: Draft) -> str | None:
        trial = draft.trial(self.trial)
        if not self.values:
            return "failed" if draft.fail(trial) else None
        is_correction = self.amend and trial.state not in ("pending", "expired")
        reward = self._reward(trial if is_correction else None)
        if is_correction:
            return "amended" if draft.amend(trial, reward, self.params or None, **self.given.details) else None
        return "told" if draft.tell(trial, reward, self.params or None, **self.given.details) else None

    def _reward(self, corrected: Trial | None) -> float | dict[str, float]:
        means = {
            metric: self._mean(metric, self.given.n or (detail_of(corrected, "n", metric) if corrected else None))
            for metric in self.values
        }
        return means if self.setup.metrics else means[self.setup.goal.lead]

    def _mean(self, metric: str, n: int | None) -> float:
        value, likelihood = self.values[metric], self.setup.models[metric].likelihood
        said = self.given.totals
        if said and n is None:
            raise ValueError("--totals needs --n, the number of pulls")
        said = self.setup.labels.get("totals") if said is None else said
        if said and n is None and likelihood == "bernoulli" and value > 1:
            raise ValueError(f"{value:g} successes need --n, the number of pulls")
        if n is None or not may_be_totals(self.setup, metric):
            return value
        option = f"--metric {metric}" if self.setup.metrics else "--reward"
        if not (are_totals(likelihood, [(value, n)], option) if said is None else said):
            return value
        check_total(likelihood, value, n, option)
        return value / n
