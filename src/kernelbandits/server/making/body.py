"""The request with which a program makes a study."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from kernelbandits import Bandit
from kernelbandits._wording import worded
from kernelbandits.io.config.settings import built
from kernelbandits.io.new_study import NewStudy
from kernelbandits.server.fields import Body, Index, Values
from kernelbandits.server.refusal import Refusal, about
from kernelbandits.server.wording import Parameters
from kernelbandits.spaces import Arms
from kernelbandits.spaces.goal import REWARD

Keys = dict[str, Any]
_OWN = {"name", "arms", "reward", "columns", "totals"}  # the fields that are no keys of a space file


class Study(Body):
    """Give either `parameters` or `arms`. The fields from `context` on are the keys of a space file."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"name": "a", "parameters": {"x": {"low": 0, "high": 1}}}]}
    )

    name: str
    parameters: Keys | None = Field(
        default=None, description="For each, a list of choices, or an object with `low`, `high` and so on."
    )
    arms: Annotated[list[Values], Field(min_length=1, fail_fast=True)] | None = Field(
        default=None, description="The choices, each as an object with the same keys."
    )
    reward: str | None = Field(default=None, description="The result's name in sheets and formulas, if it is one.")
    columns: dict[Literal["n", "sem", "sd", "block"], Annotated[str, Field(pattern=r"\S")]] = Field(
        default={}, description="The headers that your sheets have for these."
    )
    totals: bool | None = Field(default=None, description="Whether your sheets hold sums over n pulls, and not means.")
    context: Keys | None = Field(default=None, description="What is seen but not chosen, declared as parameters are.")
    model: Keys | None = Field(default=None, description="The arguments of `Model`.")
    policy: str | Keys | None = Field(default=None, description="A name, or an object with the name under `type`.")
    direction: Literal["maximize", "minimize"] | None = None
    metrics: list[str] | dict[str, Keys] | None = Field(
        default=None, description="In place of `reward`: the names of the results, or a model for each."
    )
    objective: str | list[str] | None = None
    constraints: str | list[str] | None = None
    baseline: Values | Index | None = Field(default=None, description="The choice in use, or its arm's index.")
    seed: Index | None = None
    repeats: bool | None = None
    expire_after: float | str | None = Field(default=None, description="A number, or a duration such as `2h`.")
    default_reward: float | dict[str, float] | None = None
    safe: bool | None = None
    conservative: float | None = None
    max_step: float | None = None
    cost: str | None = None

    def make(self) -> Bandit:
        if (self.parameters is None) == (self.arms is None):
            raise Refusal("give the choices, either as parameters or as arms", "parameters")
        if self.reward is not None and self.metrics:
            raise Refusal("give either reward or metrics", "reward")
        if len(set(self.columns.values())) < len(self.columns):
            raise Refusal("each needs a header of its own", "columns")
        settings: Keys = {}
        with worded(Parameters(switches={"column": "columns"})):
            for key, value in self:
                if key not in _OWN and value is not None:
                    with about(key):
                        settings |= built({key: value})
            if self.arms is not None:
                with about("arms"):
                    settings["parameters"] = Arms(self.arms)
            details = {str(role): header.strip() for role, header in self.columns.items()}
            wanted = NewStudy(settings, REWARD if self.reward is None else self.reward, details, self.totals)
            for key in ("model", "metrics"):
                with about(key):
                    getattr(wanted, key)
            with about(None):
                return Bandit.from_setup(wanted.setup())
