"""The commands `reproduce` and `compare`."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from kernelbandits._phrases import printable
from kernelbandits.cli.output import say
from kernelbandits.cli.targets import check_results_folder

Json = Annotated[bool, typer.Option("--json", help="Print the tables as JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files in --out that no experiment wrote.")]


def reproduce(
    experiments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[EXPERIMENT]...",
            help="synthetic (the default), rosenbrock, hartmann3, temperature, light, coverage, concentration, "
            "bounds, certificates, continuous, grid-refinement, unknown-kernel, drift, safety or calibration.",
        ),
    ] = None,
    data: Annotated[Path | None, typer.Option(help="The sensor readings: a folder or a file.")] = None,
    out: Annotated[Path, typer.Option(help="Each experiment writes a folder in here.")] = Path("results"),
    rounds: Annotated[int | None, typer.Option(min=1, help="Rounds per run; by default the full size.")] = None,
    trials: Annotated[int | None, typer.Option(min=1, help="Runs per policy; by default the full size.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Results depend on this alone.")] = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run the paper's experiments, and write their tables, curves and settings."""
    from kernelbandits.simulation.experiments.named import find
    from kernelbandits.simulation.folders import staged

    results, chosen = {}, find(experiments or ["synthetic"], data)
    for name in chosen:
        check_results_folder(out / name, overwrite, figure=name)
    for name, run in chosen.items():
        with staged(out / name) as folder, _progress(name) as progress:
            results[name] = run(folder, rounds=rounds, trials=trials, data=data, seed=seed, progress=progress)
        if not as_json:
            _print(results[name])
        say(f"Wrote {out / name}")
    if as_json:
        _print_json({name: dict(tables) for name, tables in results.items()})


def compare(
    experiment: Annotated[Path, typer.Argument(metavar="EXPERIMENT.toml", help="Environments, policies and sizes.")],
    out: Annotated[Path | None, typer.Option(help="The folder for results; by default results/EXPERIMENT.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Cores to use here; by default all.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run environments × policies × trials from a file. Finished runs are kept, so a second call resumes."""
    from kernelbandits.simulation.cluster import connect
    from kernelbandits.simulation.folders import staged
    from kernelbandits.simulation.summary import write_comparison
    from kernelbandits.simulation.sweep import read_sweep

    if scheduler is not None and workers is not None:
        raise ValueError("give --workers or --scheduler, not both; a cluster has its own workers")
    sweep, out = read_sweep(experiment), out or Path("results") / experiment.stem
    check_results_folder(out, overwrite)
    for note in sweep.notes:
        say(note)
    with connect(scheduler, say) as executor, _progress(experiment.name) as progress:
        comparison, kept = sweep.run(out, workers, executor, progress)
    with staged(out) as folder:
        tables = write_comparison(comparison, folder, baseline=sweep.baseline, settings=sweep.settings)
    if as_json:
        _print_json(dict(tables))
    else:
        _print(tables)
    say(f"Ran {sweep.plan.size - kept:,} runs and reused {kept:,}. Wrote {out}")


@contextmanager
def _progress(name: str) -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False, refresh_per_second=4)
    task = bar.add_task(printable(name), total=None)

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        bar.start()  # not before, so that a mistake in the input is the only thing printed

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()


def _print(tables: list[tuple[str, list[dict[str, Any]]]]) -> None:
    from kernelbandits.simulation.rows import as_text

    for title, rows in tables:
        if rows:
            typer.echo(printable(f"{title}\n{as_text(rows)}\n"))


def _print_json(value: Any) -> None:
    from kernelbandits.simulation.rows import jsonable

    typer.echo(json.dumps(jsonable(value), indent=2))
