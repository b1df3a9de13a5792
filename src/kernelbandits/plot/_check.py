"""Draws each result against what the others predict of it."""

import numpy as np
from matplotlib.axes import Axes

from kernelbandits import Diagnosis
from kernelbandits.plot._scene import thinned
from kernelbandits.plot._style import FAILED, MODEL, dots, literal

FAR = 3.0  # spans of the predictions' intervals; a result that lies further off would shrink the rest to a dot


def draw_check(ax: Axes, name: str, diagnosis: Diagnosis) -> None:
    low, high = np.median(diagnosis.lower), np.median(diagnosis.upper)
    low, high = min(low, diagnosis.predicted.min()), max(high, diagnosis.predicted.max())
    shown = np.clip(diagnosis.observed, low - FAR * (high - low), high + FAR * (high - low))
    is_odd = np.isin(diagnosis.trials, diagnosis.suspects)
    is_far = shown != diagnosis.observed
    chosen, label = thinned(np.flatnonzero(~is_odd & ~is_far))
    ax.plot(diagnosis.predicted[chosen], shown[chosen], label=label, **dots(len(chosen)))
    if is_far.any():
        far = thinned(np.flatnonzero(is_far))[0]
        ax.plot(diagnosis.predicted[far], shown[far], "x", color=FAILED, label="off the scale")
    if (is_odd & ~is_far).any():
        ax.plot(diagnosis.predicted[is_odd & ~is_far], shown[is_odd & ~is_far], "D", color=FAILED, label="suspect")
    for id, across, up in zip(diagnosis.trials[is_odd], diagnosis.predicted[is_odd], shown[is_odd], strict=True):
        ax.annotate(f"trial {id}", (across, up), (6, -3), textcoords="offset points", fontsize="small")
    middle = np.median(diagnosis.predicted)
    ax.axline((middle, middle), slope=1, color=MODEL, linewidth=1, label="perfect")
    ax.set_xlabel(literal(f"predicted {name}"))
    ax.set_ylabel(literal(f"measured {name}"))
