"""A new study's settings as a whole. The command, the JSON interface and the page all make a study through this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernelbandits import AutoUCB, Model
from kernelbandits._caching import cached_property
from kernelbandits._randomness import seed_from
from kernelbandits._wording import named
from kernelbandits.io.config.settings import PLAIN_KEYS, baseline_of, chosen, metrics_of, model_of
from kernelbandits.io.sheets.design import Design
from kernelbandits.io.sheets.scales import TOPIC, Scale
from kernelbandits.io.tables.cells import fold
from kernelbandits.spaces import as_spaces
from kernelbandits.study.founding import new_setup
from kernelbandits.study.metrics import Named, named_metrics
from kernelbandits.study.setup import Setup


@dataclass(frozen=True)
class NewStudy:
    """What a user has said of a study that is to be made.

    Attributes:
        settings: The keys of a space file, as `built` gives them. `parameters` may also be `Arms`.
        reward: The name of the result, if the settings name no metrics.
        details: The headers that the user's tables have for n, sem, sd and block.
        totals: Whether those tables hold sums over n pulls; None if that is not said.
        labels: Anything else that the study is to remember.
        path: The space file, if there is one, for messages.
        drift: An option's text, which takes the place of the model's. `likelihood` is alike.
        reward_option: What messages call the option or the field that gives the reward.
    """

    settings: Mapping[str, Any]
    reward: str | None = None
    details: Mapping[str, str] = field(default_factory=dict)
    totals: bool | None = None
    labels: Mapping[str, Any] = field(default_factory=dict)
    path: Path | None = None
    drift: str | None = None
    likelihood: str | None = None
    reward_option: str = "reward"

    @cached_property
    def model(self) -> Model:
        return model_of(Model(), self.settings, self.path, self.drift, self.likelihood)

    @cached_property
    def metrics(self) -> Named:
        return named_metrics(metrics_of(self.settings, self.path, {}, self.model) or ())

    @property
    def rewards(self) -> list[str]:
        """The names of all that is measured."""
        return [name for name, _ in self.metrics] or [str(self.reward)]

    def setup(self, design: Design | None = None, baseline: Sequence[str] | None = None) -> Setup:
        """Checked, and ready for `Bandit.from_setup`.

        Args:
            design: What a table declares. Its rows are the arms, unless the settings have parameters.
            baseline: As NAME=VALUE, in place of that in the settings.
        """
        settings, model, rewards = self.settings, self.model, self.rewards
        choices = design.arms if design and "parameters" not in settings else settings["parameters"]
        seen = settings.get("context", {}) | (design.contexts if design else {})
        units, texts, scales = (design.units, design.texts, design.scales) if design else ({}, {}, {})
        labels = {"reward": rewards[0].strip(), "units": units, "texts": texts, "columns": dict(self.details)}
        records = [scale.record(name) for name, scale in scales.items() if scale != Scale()]
        try:
            space, context = as_spaces(choices, seen or None)
            setup = new_setup(
                baseline_of(baseline, settings, space.kinds, units.get),
                space=space,
                context=context,
                model=model,
                policy=settings.get("policy", AutoUCB()),
                seed=seed_from(settings.get("seed")),
                labels={**labels, "totals": self.totals, TOPIC: records, **self.labels},
                metrics=self.metrics,
                **chosen(dict.fromkeys(PLAIN_KEYS), settings),
            )
        except (TypeError, ValueError) as error:
            if isinstance(error, ValueError) and not self.path:
                raise  # as it is, since a form words some kinds of error in its own way
            raise ValueError(f"{self.path}: {error}" if self.path else str(error)) from None
        self._check_names([*setup.space.kinds, *seen])
        return setup

    def _check_names(self, inputs: list[str]) -> None:
        for name in self.rewards:
            if not fold(name) or fold(name) in map(fold, inputs):
                what = "a metric" if self.metrics else self.reward_option
                raise ValueError(f"{what} must be a name that no input has, got {name!r}")
        for header in self.details.values():
            if fold(header) in map(fold, [*inputs, *self.rewards]):
                raise ValueError(
                    f"{named('column')} must name a column that is neither an input nor the reward, got {header!r}"
                )
