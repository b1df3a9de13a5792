"""Whether a table writes its rewards as the study's earlier ones were written."""

from kernelbandits.sheets.results import Results
from kernelbandits.sheets.scales import check_reward_unit, check_rewards
from kernelbandits.study.draft import Draft
from kernelbandits.study.trials import reward_columns


def check_scales(draft: Draft, results: Results) -> None:
    """Refuse a table whose rewards are written otherwise than the study's."""
    for metric, told in reward_columns(draft.trials, list(results.rewards)).items():
        column = results.rewards[metric]
        earlier = [value for value in told if value is not None]
        if not results.is_export:
            check_rewards(results.table, column.header, column.numbers, earlier)
        if not column.unit_is_known:
            check_reward_unit(results.table, column.header, column.numbers, earlier)
