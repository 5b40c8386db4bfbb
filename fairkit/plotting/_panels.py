"""A row of panels that share their labels."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import group_label
from fairkit.plotting._style import plain, prepare_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def prepare_panels(ax: Any, n_panels: int, width: float, height: float) -> "list[Axes]":
    """Style the given axes, or those of a new pyplot figure."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(ncols=n_panels, figsize=(width, height), layout="constrained")
    if np.size(ax) != n_panels:
        raise InputError(
            Parameter("ax"), f" must hold axes for each of {n_panels} panels; got {np.size(ax)}."
        )
    return [prepare_axes(panel) for panel in np.ravel(ax)]


def is_one_axes(ax: Any) -> bool:
    """Whether the user gave one axes, so that all panels must share it."""
    return ax is not None and np.size(ax) == 1


def label_rows(panels: "list[Axes]", names: Any) -> None:
    """Give all panels a row per name, from the top, and write the names beside the first."""
    for panel in panels:
        panel.set(yticks=[], ylim=(len(names) - 0.4, -0.6))
    panels[0].set_yticks(range(len(names)), [short_label(name) for name in names])
    panels[0].grid(False, axis="y")


def short_label(name: Any) -> str:
    """A group's or a feature's name, on at most two lines."""
    lines = textwrap.wrap(group_label(name), 30)
    # Long names often differ only at the end.
    return plain("\n".join(lines if len(lines) <= 2 else [lines[0], f"…{lines[-1]}"]))
