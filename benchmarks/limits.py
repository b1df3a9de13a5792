"""What this core can do at most, and a plain NumPy loop as a second baseline."""

import time
from collections.abc import Callable

import numpy as np


def seconds(job: Callable[[], object], repeats: int = 5) -> float:
    """The median time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def bandwidth(size: int) -> float:
    """Bytes a second in streaming an array of `size` bytes, from whichever cache holds it."""
    import numba

    @numba.njit
    def stream(matrix: np.ndarray, passes: int) -> None:
        weights, total = np.ones(len(matrix)), np.empty(matrix.shape[1])
        for _ in range(passes):
            np.dot(weights, matrix, total)

    width, passes = 100 if size < 2**20 else 10_000, max(2**29 // size, 1)
    matrix = np.ones((size // 8 // width, width))
    stream(matrix, 1)
    return size * passes / min(seconds(lambda: stream(matrix, passes), 1) for _ in range(15))  # a limit is a peak


def update_seconds(points: int) -> float:
    """The least for one result on a basis of so many points: two passes over half of L, and four over S."""
    matrix = 8 * points**2
    return 5 * matrix / bandwidth(2 * matrix)


def flops() -> float:
    matrix = np.ones((1000, 1000))
    return 2e9 / seconds(lambda: matrix @ matrix)


def numpy_round(gram: np.ndarray, means: np.ndarray, thompson: bool, rounds: int) -> float:
    """Seconds a round of the textbook rank-one update: on Σ for UCB, and on a square root for Thompson sampling."""
    rng, mean = np.random.default_rng(0), np.zeros(len(means))
    if thompson:
        values, vectors = np.linalg.eigh(gram)
        gram = np.ascontiguousarray((vectors * np.sqrt(np.abs(values))).T)
    state, start = gram.copy(), time.perf_counter()
    for _ in range(rounds):
        spread = rng.standard_normal(len(mean)) @ state if thompson else np.sqrt(np.abs(state.diagonal()))
        arm = (mean + 5 * spread).argmax()
        column = state[:, arm] @ state if thompson else state[arm].copy()
        total = column[arm] + 0.01
        mean += column * (means[arm] + 0.1 * rng.standard_normal() - mean[arm]) / total
        state -= np.outer(state[:, arm] / (total + 0.1 * total**0.5) if thompson else column / total, column)
    return (time.perf_counter() - start) / rounds
