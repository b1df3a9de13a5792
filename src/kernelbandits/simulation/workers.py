"""Spread jobs over threads, processes or someone else's executor."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import cloudpickle
import loky

from kernelbandits._blas import one_thread
from kernelbandits._checks import shown, whole
from kernelbandits.simulation.jobs import Job, Tally
from kernelbandits.simulation.provenance import ForSameLibrary, check_modules

T = TypeVar("T")
U = TypeVar("U")
Finish = Callable[[Job, Tally], None]
MAX_WORKERS = 1024
WORTH_PROCESSES = 3.0  # seconds of work; less is over before they have started


def run_jobs(
    jobs: list[Job], workers: int | None, executor: Executor | None, start: Callable[[], None], finish: Finish
) -> None:
    """Rehearse every pairing, so that mistakes show early; call `start`; call `finish` here as each job ends."""
    if executor is not None and not isinstance(executor, Executor):
        fix = "; pass client.get_executor()" if hasattr(executor, "get_executor") else ""
        raise TypeError(f"executor must be a concurrent.futures.Executor, got {shown.repr(executor)}{fix}")
    if executor is not None and workers is not None:
        raise ValueError("give workers or executor, not both; an executor has its own workers")
    cores = loky.cpu_count() if workers is None else whole("workers", workers, 1, MAX_WORKERS)
    pairings = {(job.environment, job.policy): job for job in reversed(jobs)}
    seconds = {key: job.rehearse() for key, job in reversed(pairings.items())}
    start()
    if executor is not None:
        return _spread(jobs, executor, finish)
    compiled = [job for job in jobs if not seconds[job.environment, job.policy]]
    interpreted = [job for job in jobs if seconds[job.environment, job.policy]]
    brief = workers is None and sum(seconds[job.environment, job.policy] for job in interpreted) < WORTH_PROCESSES
    for group, pool, most in ((compiled, _threads, cores), (interpreted, _processes, 1 if brief else cores)):
        if (count := min(most, len(group))) > 1:
            with pool(count) as own:
                _spread(group, own, finish)
        else:
            for job in group:
                finish(job, job.run())


def in_processes(work: Callable[[T], U], items: Sequence[T], progress: Callable[[int, int], None]) -> list[U]:
    """The work's result for each item, on every core."""
    progress(0, len(items))
    results = []
    with _processes(loky.cpu_count()) as pool:
        for result in pool.map(work, items):
            results.append(result)
            progress(len(results), len(items))
    return results


@contextmanager
def _threads(count: int) -> Iterator[Executor]:
    """The limit on BLAS is set here, so that the first job to end does not lift it for the others."""
    with one_thread(), ThreadPoolExecutor(count, "kernelbandits") as pool:
        yield pool


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    """Unlike the standard library's, loky's processes neither fork nor run the main script again."""
    pool = loky.ProcessPoolExecutor(count, env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"})
    try:
        yield pool
    except BrokenExecutor as error:
        message = "a worker process was killed or crashed, as when memory runs out; try fewer workers"
        raise type(error)(message) from error
    finally:
        pool.shutdown(kill_workers=True)


def _spread(jobs: list[Job], executor: Executor, finish: Finish) -> None:
    futures: dict[Future[Tally], Job] = {}
    packed: dict[tuple[str, str], bytes] = {}
    try:
        for job in jobs:
            if isinstance(executor, ThreadPoolExecutor):
                futures[executor.submit(job.run)] = job
            else:
                if (key := (job.environment, job.policy)) not in packed:
                    packed[key] = _pack(job)
                futures[executor.submit(run_packed, packed[key], job.trial)] = job
        for future in as_completed(futures):
            finish(futures[future], future.result())
    except BaseException:
        if not isinstance(executor, loky.ProcessPoolExecutor):  # whose shutdown trips over cancelled futures
            for future in futures:
                future.cancel()
        raise


def _pack(job: Job) -> Any:
    """By value, so that lambdas and classes from a notebook reach any executor's workers."""
    try:
        return cloudpickle.dumps(ForSameLibrary(cloudpickle.dumps(job)))
    except (TypeError, pickle.PicklingError) as error:
        raise TypeError(
            f"policy {job.policy!r} or environment {job.environment!r} cannot be sent to another process ({error}); "
            "pass workers=1"
        ) from error


def run_packed(packed: bytes, trial: int) -> Tally:
    job: Job = pickle.loads(packed)
    tally = replace(job, trial=trial).run()
    check_modules(job.modules)  # afterwards, since a function may import a module only when it is called
    return tally
