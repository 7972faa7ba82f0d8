"""Draws a run's figures, from the record that `anystride bench --json` writes."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_MOST_ROWS = 60
_INCHES_A_ROW = 0.16
_INCHES_A_PANEL = 1.1
_STYLE: Any = {
    "font.sans-serif": ["DejaVu Sans"],  # An SVG repeats this list for each label.
    "font.size": 8.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "anystride",
}
# Okabe and Ito's colours. The shapes tell the columns apart without them.
_COLOURS = ("#D55E00", "#555555", "#0072B2", "#009E73", "#CC79A7", "#E69F00")
_MARKERS = "os^Dvp"


def _label_groups(axes: Axes, groups: list[str]) -> None:
    """Unless the rows are in another order, as the sweep's are."""
    if groups != sorted(groups, key=groups.index):
        return
    for group in dict.fromkeys(groups):
        top = groups.index(group) - 0.5
        axes.axhline(top, color="#999999", linewidth=0.6)
        middle = top + groups.count(group) / 2
        axes.text(1.01, middle, group, transform=axes.get_yaxis_transform(), va="center")


def _draw_suite(axes: Axes, suite: dict[str, Any]) -> None:
    """A line for each case, with a mark for each column, on a scale of ratios."""
    rows = suite["rows"][:_MOST_ROWS]
    columns = dict.fromkeys(c for row in rows for c in row["figures"] if c != "/ best peer")
    for index, (column, colour, marker) in enumerate(zip(columns, _COLOURS, _MARKERS)):
        axes.plot(
            [row["figures"].get(column, float("nan")) for row in rows],
            range(len(rows)),
            marker,
            label=column,
            color=colour,
            markerfacecolor="none" if index else colour,
            markersize=7 if index else 4.5,  # So that ours hides no peer that it ties with.
            zorder=2 if index else 3,
        )
    _label_groups(axes, [row["group"] for row in rows])
    axes.set_yticks(range(len(rows)), [row["case"] for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(ticker.FormatStrFormatter("%g"))
    axes.tick_params(length=0)
    axes.grid(color="#E4E4E4", linewidth=0.6)
    axes.spines[:].set_visible(False)
    part = f"; the first {len(rows)} cases" if len(suite["rows"]) > len(rows) else ""
    axes.set_xlabel(f"{suite['title']}{part}. Lower is better.")
    if columns:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(columns), frameon=False)


def draw(record: dict[str, Any], file: Path) -> None:
    """One panel a suite. The file's suffix chooses the format, such as SVG or PNG."""
    suites = list(record["suites"].values())
    heights = [_INCHES_A_PANEL + _INCHES_A_ROW * min(len(s["rows"]), _MOST_ROWS) for s in suites]
    with matplotlib.rc_context(_STYLE):
        figure = Figure((8, sum(heights)), layout="constrained")
        figure.suptitle("anystride {anystride} beside {library}, on {device}".format(**record))
        panels = figure.subplots(len(suites), height_ratios=heights, squeeze=False)
        for axes, suite in zip(panels.flat, suites):
            _draw_suite(axes, suite)
        figure.savefig(file)
