"""The starting points that the page offers, each with its defaults and an example of a sheet."""

from typing import NamedTuple

from kernelbandits.io.sheets.roles import Measure, Purpose


class Start(NamedTuple):
    """`result` and `measure` are proposed where no sheet shows them. A `batch` of 0 stands for shares of traffic."""

    title: str
    description: str
    result: str
    measure: Measure
    direction: str
    batch: int
    example: str

    @property
    def rows(self) -> list[list[str]]:
        return [line.split(",") for line in self.example.splitlines()]


STARTS: dict[Purpose, Start] = {
    "lab": Start(
        "A lab campaign",
        "Find the conditions or the recipe with the best result, a few experiments at a time.",
        "yield",
        "number",
        "maximize",
        4,
        "run,temperature (°C),solvent,yield,comment\n"
        "1,40,water,31.5,\n"
        "2,60,ethanol,58.2,\n"
        "3,80,water,44.0,cloudy\n"
        "4,80,ethanol,61.0,\n",
    ),
    "traffic": Start(
        "An A/B or price test",
        "Share each day’s visitors among prices or variants, and report how many of them bought.",
        "purchases",
        "successes",
        "maximize",
        0,
        "date,price,visitors,purchases\n"
        "2026-05-17,19,412,31\n"
        "2026-05-17,24,398,27\n"
        "2026-05-17,29,405,16\n"
        "2026-05-18,19,377,26\n"
        "2026-05-18,24,391,25\n"
        "2026-05-18,29,384,17\n",
    ),
    "tuning": Start(
        "System tuning",
        "Find the configuration that is fastest or cheapest, one measurement at a time.",
        "latency",
        "number",
        "minimize",
        1,
        "threads,cache (MB),codec,latency (ms),memory (MB)\n"
        "1,16,lz4,212,140\n"
        "4,256,zstd,96,520\n"
        "16,64,lz4,71,610\n"
        "32,2048,zstd,88,2900\n",
    ),
}
