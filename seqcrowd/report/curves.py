"""Plot learning curves."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from seqcrowd.simulation.curves import CurvePoint
from seqcrowd.storage.atomic import PathLike, atomic_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, and markers as well, so that no curve is told by its colour alone.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#555555", "#56B4E9")
_MARKERS = "os^DvPXh"


def plot_curves(points: Sequence[CurvePoint], path: PathLike, *, unit: str = "tokens") -> None:
    """Draw F1 against the share of `unit` paid for, in the format that the extension names.

    One method's strategies share a panel. Several methods get a panel for each strategy.
    """
    from matplotlib.figure import Figure

    several = len({point.method for point in points}) > 1
    panels: dict[str, dict[str, list[CurvePoint]]] = {}
    for point in points:
        panel, name = (point.strategy, point.method) if several else (point.method, point.strategy)
        panels.setdefault(panel, {}).setdefault(name, []).append(point)

    figure = Figure(figsize=(2 + 4.5 * len(panels), 4.5), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, curves) in zip(row, panels.items(), strict=True):
        for (name, curve), colour, marker in zip(curves.items(), cycle(_COLOURS), cycle(_MARKERS)):
            _draw(axes, curve, unit, name, colour, marker)
            axes.axhline(
                100 * curve[0].f1_all_votes, color=colour if several else "k", ls=":", lw=1
            )
        paid = "token labels" if unit == "tokens" else "votes"
        axes.set(title=title, xlabel=f"Share of all {paid} paid for (%)", xlim=(0, None))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    row[0].set_ylabel("F1 (%), with 95% intervals")
    row[-1].plot([], [], "k:", lw=1, label="with all votes")
    row[-1].legend(loc="lower right", frameon=False)
    with atomic_file(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:], dpi=110)


def _draw(
    axes: "Axes", curve: Sequence[CurvePoint], unit: str, name: str, colour: str, marker: str
) -> None:
    paid = [100 * (point.token_share if unit == "tokens" else point.vote_share) for point in curve]
    f1 = [100 * point.f1 for point in curve]
    axes.plot(paid, f1, color=colour, marker=marker, markersize=4, label=name)
    if curve[0].repeats > 1:
        low, high = 100 * np.array([(point.f1_low, point.f1_high) for point in curve]).T
        axes.fill_between(paid, low, high, color=colour, alpha=0.2, linewidth=0)
