"""One result, told with options and no table."""

from dataclasses import dataclass

from kernelbandits.sheets.details import Given
from kernelbandits.sheets.totals import are_totals, check_total
from kernelbandits.spaces import Value
from kernelbandits.study.draft import Draft
from kernelbandits.study.setup import Setup

_AS_OPTIONS = {
    "(observe)": "with --set and --reward, without --trial",
    "(amend)": "with --amend",
    "outside=True": "--outside",
}


@dataclass(frozen=True)
class Single:
    """With no `trial` it is a past result, and with no `reward` a failure."""

    setup: Setup
    trial: int | None
    reward: float | None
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
        reward = self._mean(given.n)
        draft.observe(self.params, reward, self.context, self.time, self.outside, **given.details, notes=given.notes)
        return "told"

    def _tell(self, draft: Draft, id: int) -> str:
        effect = self._answer(draft)
        is_noted = draft.note(id, self.given.notes)
        return effect or ("noted" if is_noted else "duplicate")

    def _answer(self, draft: Draft) -> str | None:
        trial = draft.trial(self.trial)
        if self.reward is None:
            return "failed" if draft.fail(trial) else None
        is_correction = self.amend and trial.state not in ("pending", "expired")
        reward = self._mean(self.given.n or (trial.n if is_correction else None))
        if is_correction:
            return "amended" if draft.amend(trial, reward, self.params or None, **self.given.details) else None
        return "told" if draft.tell(trial, reward, self.params or None, **self.given.details) else None

    def _mean(self, n: int | None) -> float | None:
        said = self.given.totals
        if said and n is None:
            raise ValueError("--totals needs --n, the number of pulls")
        likelihood = self.setup.model.likelihood
        said = self.setup.labels.get("totals") if said is None else said
        if said and n is None and likelihood == "bernoulli" and (self.reward or 0) > 1:
            raise ValueError(f"{self.reward:g} successes need --n, the number of pulls")
        if self.reward is None or n is None:
            return self.reward
        if not (are_totals(likelihood, [(self.reward, n)], "--reward") if said is None else said):
            return self.reward
        check_total(likelihood, self.reward, n, "--reward")
        return self.reward / n
