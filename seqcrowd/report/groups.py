"""Heat maps of the groups of annotators that CMM or C-MoA has learnt."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from seqcrowd.data.arrays import Floats
from seqcrowd.errors import InputError
from seqcrowd.storage.atomic import PathLike, atomic_file

if TYPE_CHECKING:
    from seqcrowd.learning.groups import GroupModel

_FORMATS = "png", "svg", "pdf"
_PER_ROW = 3
_MOST_WITH_FIGURES = 10  # Classes, beyond which the cells are too small to hold their values.
_LONGEST_NAME = 20


def image_format(path: PathLike) -> str:
    """Return the format that the name of an image asks for, or refuse it."""
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in _FORMATS:
        raise InputError("Heat maps are images", "End the name in .png, .svg or .pdf", path=path)
    return format


def plot_groups(model: "GroupModel", path: PathLike | None = None) -> Figure:
    """Draw each group's confusion matrix, with its share of the labels and Mena's measures.

    Parameters
    ----------
    model : CMM or CMoA
        A fitted one.
    path : path, optional
        A .png, .svg or .pdf to write.
    """
    names = [str(name)[:_LONGEST_NAME] for name in model.classes_]
    n_rows, n_columns = -(-model.n_groups_ // _PER_ROW), min(model.n_groups_, _PER_ROW)
    side = min(2.8 + 0.25 * len(names), 12)
    # Names of classes are not formulas, and in SVG the viewer's fonts cover every script.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
        figure = Figure((side * n_columns + 1, side * n_rows + 0.4), layout="constrained")
        for group, share, entropy, similarity in model.groups_.itertuples():
            axes = figure.add_subplot(n_rows, n_columns, group + 1)
            image = _heat_map(axes, model.group_confusion_[group], names)
            measures = f"entropy {entropy:.2f}, similarity to identity {similarity:.2f}"
            axes.set_title(f"Group {group}: {share:.0%} of the labels\n{measures}", fontsize=10)
        figure.colorbar(image, ax=figure.axes, shrink=0.6, label="Probability of the label")
        figure.suptitle(model.caption, fontsize=10)
        if path is not None:
            with atomic_file(path) as file:
                figure.savefig(file, format=image_format(path), dpi=150)
    return figure


def _heat_map(axes: Axes, confusion: Floats, names: list[str]) -> AxesImage:
    image = axes.imshow(confusion, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Given", ylabel="True")
    if len(names) <= _MOST_WITH_FIGURES:
        for true, given in np.argwhere(confusion >= 0.005):
            value = confusion[true, given]
            colour = "white" if value > 0.6 else "black"
            axes.text(given, true, f"{value:.2f}", ha="center", va="center", color=colour, size=8)
    return image
