"""Write a comparison for a command, and give the tables that it prints."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kernelbandits.simulation.regrets import Comparison
from kernelbandits.simulation.rows import Tables


def write_comparison(
    comparison: Comparison, out: Path, *, baseline: str | None = None, settings: Mapping[str, Any] | None = None
) -> Tables:
    """Write the files of `Comparison.save` into `out`, unchecked. `settings` are added to the comparison's own."""
    out.mkdir(parents=True, exist_ok=True)
    comparison._write(out, baseline, settings or {})
    differences = comparison.differences(baseline)
    return [("Final regret", comparison.summary()), ("Paired differences, with 95% intervals", differences)]
