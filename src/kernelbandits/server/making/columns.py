"""A sheet whose columns the user has confirmed."""

from collections.abc import Sequence
from typing import Any, Literal

from kernelbandits._phrases import listed
from kernelbandits.io.sheets.design import Design, design_of
from kernelbandits.io.sheets.input_checks import has_value
from kernelbandits.io.sheets.replicates import replicates_in
from kernelbandits.io.sheets.results import Results, states_in
from kernelbandits.io.sheets.roles import MEASURED, Measure, Role, result_name
from kernelbandits.io.sheets.vectors import is_list_column
from kernelbandits.server.fields import Body
from kernelbandits.server.making.reading import ROLES, Reading

_DETAILS: dict[Role, str] = {"count": "n", "day": "block", "sd": "sd", "sem": "sem"}


class Column(Body):
    """`measure` counts only for a result."""

    name: str
    role: Role
    measure: Measure | Literal[""] = ""


class Sheet:
    """`measures` has each result's by its name, and `details` the headers of n, block, sd and sem."""

    def __init__(self, reading: Reading, data: bytes, columns: Sequence[Column]) -> None:
        self.reading = reading
        self._roles = {column.name: column.role for column in columns}
        table = reading.table(data)
        if list(self._roles) != list(dict.fromkeys(table.names)):
            raise ValueError("The columns on the page are not those of the sheet. Choose the file again.")
        results = {column.name: column.measure or None for column in columns if column.role in MEASURED}
        self.table = table = reading.with_percentages(table, data, results)
        self.measures: dict[str, Measure] = {}
        for header, measure in results.items():
            if measure is None:
                raise ValueError(f"{header} may be an average or a sum over the count. Say which under “It holds”.")
            self.measures.setdefault(self._result_in(header), measure)
        self.has_results = any(any(has_value(table, header)) for header in results)
        self.details = self._details()
        if "block" in self.details:
            reading.check_days(table, self.details["block"])

    def _with_role(self, *roles: Role) -> list[str]:
        return [name for name, role in self._roles.items() if role in roles]

    def _result_in(self, header: str) -> str:
        if self._roles[header] == "result":
            return header
        name = result_name(self.table, header)
        group = [each for each in replicates_in(self.table, name) if self._roles[each] != "left out"]
        if len(group) < 2 or any(self._roles[each] != "replicate" for each in group):
            raise ValueError(f"Make two or more numbered columns of {name} replicates, and leave any others out.")
        return name

    def _details(self) -> dict[str, str]:
        """Among several results, each error is found by its name, such as `yield sd`."""
        details: dict[str, str] = {}
        for role, detail in _DETAILS.items():
            headers = [] if role in ("sd", "sem") and len(self.measures) > 1 else self._with_role(role)
            if len(headers) > 1:
                raise ValueError(f"Only one column can be “{ROLES[role]}”. Choose among {listed(headers)}.")
            details |= {detail: headers[0]} if headers else {}
        return details

    def design(self, results: list[str]) -> Design:
        table, settings, contexts = self.table, self._with_role("setting"), self._with_role("context")
        if not settings:
            raise ValueError(f"No column is “{ROLES['setting']}”. The study needs at least one.")
        inputs = [name for name in (*settings, *contexts) if not is_list_column(table, name)]
        self.reading.check_inputs(table, [name for name in inputs if name in settings])
        others = [name for name in self._roles if name not in (*settings, *contexts, *results)]
        confirmed = [name for name in inputs if name in settings or self.reading.as_written]
        return design_of(table, results, others, confirmed, contexts, {}, self.details, "")

    @property
    def labels(self) -> dict[str, Any]:
        """What the study is to remember, so that it reads later sheets as it did this one."""
        labels: dict[str, Any] = {"left_out": self._with_role("left out")}
        if "trial" in self.table and not states_in(self.table, "state") and "check" not in self.table:
            labels["id"] = "trial_id"  # the sheet's own numbers are not the study's
        return labels

    def check_read_as_said(self, results: Results) -> None:
        """Columns called n, block, sd and sem are read as those in any sheet, unless they are left out."""
        for header, role in self._roles.items():
            read = results.detail_columns.get(header)
            if read and read != _DETAILS.get(role):
                meant = next(ROLES[each] for each, detail in _DETAILS.items() if detail == read)
                raise ValueError(f"By its name, {header} is “{meant}”. Make it that or “{ROLES['left out']}”.")
            if role in ("sd", "sem") and not read:
                example = f"{next(iter(self.measures))} {role}"
                raise ValueError(
                    f"{header} cannot be used as “{ROLES[role]}”. That needs a result that is a measured number, a "
                    f"count too for a deviation, and among several results a name such as “{example}”."
                )
