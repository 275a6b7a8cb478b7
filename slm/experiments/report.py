"""An experiment's report, written as JSON, as Markdown and as one self-contained HTML page."""

import base64
import io
import json
import re
from collections.abc import Mapping, Sequence
from html import escape
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

from slm.io import atomic_output
from slm.io.resources import check_installed

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { border-bottom: 1px solid #ccc; padding: .3rem .8rem; text-align: left }
img { max-width: 100% }
"""
_MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]<>|&]")


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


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


class Section(NamedTuple):
    title: str
    parts: Sequence[str | Table | Plot]  # a string is a paragraph of plain text


class Report(NamedTuple):
    title: str
    sections: Sequence[Section]
    results: Mapping[str, Any]


def check_plotting() -> None:
    """Plots need matplotlib, which is the `plot` extra."""
    check_installed("matplotlib", "the report's plots")


def write_report(report: Report, folder: Path) -> None:
    """results.json, report.md with an SVG file for each plot, and report.html."""
    plots = [
        part for section in report.sections for part in section.parts if isinstance(part, Plot)
    ]
    pictures = {plot.name: as_svg(plot) for plot in plots}
    files = {
        "results.json": json.dumps(report.results, indent=1, ensure_ascii=False),
        "report.md": as_markdown(report),
        "report.html": _as_html(report, pictures),
        **{f"{name}.svg": picture for name, picture in pictures.items()},
    }
    for name, text in files.items():
        with atomic_output(folder / name) as stream:
            stream.write(text.encode(errors="replace"))


def as_markdown(report: Report) -> str:
    def row(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_plain, cells))} |"

    blocks = [f"# {_plain(report.title)}"]
    for section in report.sections:
        blocks.append(f"## {_plain(section.title)}")
        for part in section.parts:
            if isinstance(part, Table):
                rule = "|---" * len(part.header) + "|"
                blocks.append("\n".join([row(part.header), rule, *map(row, part.rows)]))
            elif isinstance(part, Plot):
                blocks.append(f"![{_plain(section.title)}]({part.name}.svg)")
            else:
                blocks.append(_plain(part))
    return "\n\n".join(blocks) + "\n"


def _plain(text: str) -> str:
    return _MARKDOWN_MARKS.sub(r"\\\g<0>", " ".join(text.split()))


def _as_html(report: Report, pictures: Mapping[str, str]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    lines = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(report.title)}</title><style>{_STYLE}</style>",
        f"<h1>{escape(report.title)}</h1>",
    ]
    for section in report.sections:
        lines.append(f"<h2>{escape(section.title)}</h2>")
        for part in section.parts:
            if isinstance(part, Table):
                rows = [row("th", part.header), *(row("td", cells) for cells in part.rows)]
                lines += ["<table>", *rows, "</table>"]
            elif isinstance(part, Plot):
                data = base64.b64encode(pictures[part.name].encode()).decode()
                source = f"data:image/svg+xml;base64,{data}"
                lines.append(f'<p><img alt="{escape(section.title)}" src="{source}"></p>')
            else:
                lines.append(f"<p>{escape(part)}</p>")
    return "\n".join([*lines, "</html>\n"])


def as_svg(plot: Plot) -> str:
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
