"""Following a best arm that moves: on synthetic prices, or on the warmest of some real sensors."""

from collections.abc import Mapping

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.gp.kernels import SquaredExponential
from kernelbandits.gp.model import Model
from kernelbandits.policies import AutoUCB, Policy, SlidingWindowUCB
from kernelbandits.simulation.environment import Environment
from kernelbandits.simulation.experiments.claims.findings import Findings, Panel, counted, summary
from kernelbandits.simulation.paper import DELTA
from kernelbandits.simulation.plan import Progress
from kernelbandits.simulation.sensor_data import SensorData
from kernelbandits.simulation.sensors import Snapshots
from kernelbandits.simulation.simulate import simulate
from kernelbandits.spaces import Arms
from kernelbandits.theory import greedy_gain, window_length

WIDTH, NOISE = 0.15, 0.1


def _regret(environment: Environment, policy: Policy, model: Model, trials: int, seed: int) -> Floats:
    """Trials × rounds."""
    rounds, seeds = len(environment.means), (np.random.default_rng([seed, trial]) for trial in range(trials))
    return np.array([simulate(environment, policy, model=model, rounds=rounds, rng=rng).regret for rng in seeds])


def _record(found: Findings, world: str, means: Floats, regret: Mapping[str, Floats]) -> None:
    fixed = means.max(axis=1) - means[:, means.sum(axis=0).argmax()]
    t, row = np.unique(np.linspace(1, len(means), 200).round().astype(np.int64)), {"world": world}
    panel = Panel(world, "round", "regret")
    for method, own in regret.items():
        found.curve(panel, method, t, own.cumsum(axis=1)[:, t - 1])
        row |= summary(method, own.sum(axis=1))
    found.curve(panel, "best fixed arm in hindsight", t, fixed.cumsum()[t - 1], kind="reference")
    found.row("Regret against the best arm of each round", row | {"best fixed arm in hindsight": fixed.sum()})


def measure(progress: Progress, seed: int, rounds: int = 20_000, trials: int = 1) -> Findings:
    """The reward is a kernel centred on the best price, so its norm is 1 and its variation is known exactly."""
    found = Findings(rounds=rounds, trials=trials, seed=seed, noise=NOISE, delta=DELTA, windows={})
    prices, kernel, share = np.linspace(0, 1, 50)[:, None], SquaredExponential(WIDTH), np.arange(rounds) / rounds
    centres = {
        "steady drift": np.linspace(0.3, 0.7, rounds),
        "three jumps": np.array([0.3, 0.7, 0.45, 0.15])[(4 * share).astype(int)],
        "no drift": np.full(rounds, 0.5),
    }
    gain = float(greedy_gain(kernel, prices, min(rounds, 1000), NOISE**2).lower[-1])
    for world, centre in counted(list(centres.items()), progress):
        variation = np.sqrt(-2 * np.expm1(-0.5 * (np.diff(centre) / WIDTH) ** 2)).sum()
        found.settings["windows"][world] = window = window_length(rounds, variation, gain)
        environment = Environment(Arms(prices), kernel(centre[:, None], prices), noise=NOISE)
        methods = {
            'drift="auto"': (AutoUCB(), Model(drift="auto")),
            "no settings": (AutoUCB(), Model()),
            "no forgetting": (AutoUCB(), Model(drift=0)),
            "SlidingWindowUCB": (SlidingWindowUCB(window, DELTA), Model(kernel, noise=NOISE, norm_bound=1.0)),
        }
        regret = {name: _regret(environment, *method, trials, seed) for name, method in methods.items()}
        _record(found, world, environment.means, regret)
    return found


def measure_sensors(
    progress: Progress, seed: int, sensors: SensorData, rounds: int | None = None, trials: int = 5
) -> Findings:
    """The earlier snapshots give the kernel and the mean, and the later ones are played in order."""
    snapshots = Snapshots(sensors)
    later, arms, unit = snapshots.later[:rounds], Arms({"sensor": np.arange(len(sensors.names))}), snapshots.unit
    found = Findings(rounds=len(later), trials=trials, seed=seed, added_noise=unit * snapshots.noise)
    found.settings["notes"] = [f"{sensors.source}: {snapshots!r}.", *sensors.notes, "Regret is in the readings' units."]
    models = {
        'drift="auto"': Model(snapshots.kernel, mean=snapshots.mean, drift="auto"),
        "no forgetting": Model(snapshots.kernel, mean=snapshots.mean),
    }
    for world, added, runs in counted([("as read", 0.0, 1), ("with added noise", snapshots.noise, trials)], progress):
        environment = Environment(arms, later, noise=added)
        regret = {name: unit * _regret(environment, AutoUCB(), model, runs, seed) for name, model in models.items()}
        _record(found, f"sensors {world}", unit * later, regret)
    return found
