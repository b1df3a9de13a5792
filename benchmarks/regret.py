"""The default's regret at every horizon beside other players', and how often its intervals hold."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from playing import MARKS, RECORDED, Runs, bandit_with, load, record
from problems import problems
from report import figure, mean_and_error, table
from set_aside_problems import set_aside_problems

import kernelbandits as kb

FIGURE = Path(__file__).parent.parent / "docs" / "figures" / "regret.png"
HORIZONS = (10, 30, 100, 1000, 10_000)
LONG = ("buchwald_a", "lnp3", "storm_6d", "x264", "colors_bob", "hsqldb", "bump", "cliff")  # played for 10,000 rounds
FIRST_TABLE = ("branin", "hartmann6", "crossed_barrel", "direct_arylation", "storm")
FAR_SHORT = 0.1  # of a round of uniform play

DEFAULT = "Default"
BASELINE = "UCB(2.0) of b06ff88"
OWN = {DEFAULT: None, "UCB(2.0)": kb.UCB(2.0), "Thompson()": kb.Thompson()}
PEERS = {
    "Optuna TPE": "optuna-tpe",
    "Optuna GP": "optuna-gp",
    "BoTorch, 1σ": "botorch-1sigma",
    "BoTorch, 2σ": "botorch-2sigma",
}


def play(path: Path, policy: kb.Policy | None, args: argparse.Namespace, names: list[str], is_main: bool) -> None:
    """The default and the baseline get all the seeds, and the long runs."""
    player = partial(bandit_with, policy)
    if is_main:
        record(path, player, args.tables, [n for n in names if n in LONG], args.few_seeds, 10_000, args.workers)
    record(path, player, args.tables, names, args.seeds if is_main else args.few_seeds, 1000, args.workers)


def regret(runs: Runs, name: str, t: int) -> float:
    """The mean over the seeds; NaN if there are no runs so long."""
    values = runs[name][t]["regret"]
    return float(np.mean(values)) if values else np.nan


def ratio(runs: Runs, baseline: Runs, names: list[str], t: int) -> float:
    """The geometric mean over the problems that both have played."""
    ratios = np.array([regret(runs, name, t) / regret(baseline, name, t) for name in names])
    ratios = ratios[~np.isnan(ratios)]
    return float(np.exp(np.log(ratios).mean())) if len(ratios) else np.nan


def cells(values: list[float]) -> list[str]:
    return ["" if np.isnan(value) else f"{value:.2f}" for value in values]


def print_ratios(players: dict[str, Runs], names: list[str], aside: list[str]) -> None:
    sets = {"set aside": aside, "used for tuning": [name for name in names if name not in aside]}
    rows = [
        (f"**{player}, on the {len(chosen)} problems {key}**" if player == DEFAULT else player, player, chosen)
        for key, chosen in sets.items()
        for player in with_every_problem(players, chosen)
        if player != BASELINE
    ]
    table(
        [f"Regret ÷ that of {BASELINE}", *(f"Round {t:,}" for t in HORIZONS)],
        (
            [title, *cells([ratio(players[player], players[BASELINE], chosen, t) for t in HORIZONS])]
            for title, player, chosen in rows
        ),
    )


def with_every_problem(players: dict[str, Runs], names: list[str]) -> list[str]:
    return [player for player, runs in players.items() if all(runs[name][100]["regret"] for name in names)]


def print_problems(players: dict[str, Runs], names: list[str], aside: list[str]) -> None:
    own = players[DEFAULT]
    horizons = HORIZONS[1:]
    rows = []
    for name in names:
        regrets = [mean_and_error(own[name][t]["regret"]) if own[name][t]["regret"] else "" for t in horizons]
        ratios = cells([ratio(own, players[BASELINE], [name], t) for t in horizons])
        both = [f"{value} ({share})" if value else "" for value, share in zip(regrets, ratios, strict=True)]
        far_short = np.mean(np.array(own[name][100]["shortfall"]) > FAR_SHORT)
        rows.append([name + " †" * (name in aside), *both, f"{far_short:.0%}"])
    table(["Problem", *(f"Round {t:,}" for t in horizons), "`best()` far short at 100"], rows)
    far_short = np.concatenate([own[name][100]["shortfall"] for name in names]) > FAR_SHORT
    print(f"At round 100, `best()` is over {FAR_SHORT} short in {far_short.mean():.1%} of all runs.\n")


def print_best_peers(players: dict[str, Runs], names: list[str]) -> None:
    rows = []
    ratios = []
    for name in (name for name in FIRST_TABLE if name in names):
        runs = {peer: players[peer][name][100]["regret"] for peer in PEERS if peer in players}
        runs = {peer: regrets for peer, regrets in runs.items() if regrets}
        best = min(runs, key=lambda peer: np.mean(runs[peer]))
        own = players[DEFAULT][name][100]["regret"]
        ratios.append(np.mean(own) / np.mean(runs[best]))
        theirs = f"{best}: {mean_and_error(runs[best])} ({len(runs[best])})"
        rows.append([name, mean_and_error(own), theirs, f"{ratios[-1]:.2f}"])
    table(["100 rounds of", DEFAULT, "The best peer (seeds)", "Ratio"], rows)
    print(f"The geometric mean of these ratios is {np.exp(np.log(ratios).mean()):.2f}.\n")


def print_intervals(own: Runs, names: list[str]) -> None:
    rows = []
    for t in MARKS:
        holds, gap, shortfall = (
            np.concatenate([own[name][t][column] for name in names]) for column in ("holds", "gap", "shortfall")
        )
        shares = (f"{share.mean():.0%}" for share in (holds, gap >= shortfall))
        rows.append([f"{t:,}", len(holds), *shares, figure(np.median(gap)), figure(np.median(shortfall))])
    table(["Round", "Runs", "`best()`'s interval holds", "The gap holds", "Median gap", "Median shortfall"], rows)


def draw(players: dict[str, Runs], names: list[str], aside: list[str]) -> None:
    canvas = Figure(figsize=(13, 2.1 * (len(names) // 5 + 1)), layout="constrained")
    panels = canvas.subplots(len(names) // 5 + 1, 5, sharex=True).ravel()
    marks = [t for t in MARKS if t >= 3]
    for name, panel in zip(names, panels, strict=False):
        for index, player in enumerate(players):
            style = {"color": "black", "linewidth": 2, "zorder": 3} if player == DEFAULT else {"color": f"C{index - 1}"}
            panel.loglog(marks, [regret(players[player], name, t) for t in marks], ".-", label=player, **style)
        panel.set_title(name + " †" * (name in aside), fontsize=10)
        panel.tick_params(which="minor", labelleft=False)
        panel.tick_params(labelbottom=True)
        panel.set_ylim(0.1, 3000)
    for panel in panels[len(names) :]:
        panel.set_axis_off()
    panels[len(names)].legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    canvas.supxlabel("Round")
    canvas.supylabel("Cumulative regret, in rounds of uniform play")
    canvas.savefig(FIGURE, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="folder with the public tables")
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--few-seeds", type=int, default=3, help="for the long runs, and for our other policies")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="folder in which to keep our own runs, and to resume from")
    parser.add_argument("--baseline", action="store_true", help="record the baseline; put b06ff88 on PYTHONPATH")
    args = parser.parse_args()
    aside = list(set_aside_problems(args.tables))
    names = [*aside, *problems(args.tables)]
    if args.baseline:
        play(RECORDED / "baseline.csv", kb.UCB(2.0), args, names, is_main=True)
        return
    players = {}
    with tempfile.TemporaryDirectory() as scratch:
        for player, policy in OWN.items():
            path = (args.keep or Path(scratch)) / f"{player}.csv"
            play(path, policy, args, names, is_main=player == DEFAULT)
            players[player] = load(path)
    players |= {player: load(RECORDED / f"{stem}.csv") for player, stem in ({BASELINE: "baseline"} | PEERS).items()}
    players = {player: runs for player, runs in players.items() if runs}
    draw(players, names, aside)
    print_ratios(players, names, aside)
    print_problems(players, names, aside)
    if players.keys() >= PEERS.keys():
        print_best_peers(players, names)
    print_intervals(players[DEFAULT], names)


if __name__ == "__main__":
    main()
