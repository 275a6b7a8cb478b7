"""Line plots, as SVG. They need matplotlib, which is the `plot` extra."""

import io
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

from slm.io.resources import check_installed


class Line(NamedTuple):
    label: str
    x: Sequence[float] | Sequence[str]
    y: Sequence[float]


class Plot(NamedTuple):
    name: str  # of its file
    x_label: str
    y_label: str
    lines: Sequence[Line]
    x_scale: str = "linear"


def check_plotting() -> None:
    check_installed("matplotlib", "the report's plots")


def draw(plot: Plot) -> str:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for line, marker in zip(plot.lines, cycle("os^vD*"), strict=False):
        axes.plot(line.x, line.y, label=line.label, marker=marker, markersize=4)
    if plot.x_scale != "linear":
        axes.set_xscale(plot.x_scale)
    elif all(isinstance(x, int) for line in plot.lines for x in line.x):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel=plot.x_label, ylabel=plot.y_label)
    axes.grid(alpha=0.3)
    axes.legend()
    picture = io.StringIO()
    # Without a salt and a date, equal plots are equal files.
    with matplotlib.rc_context({"svg.hashsalt": plot.name}):
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return picture.getvalue()
