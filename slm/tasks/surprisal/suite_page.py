"""Draws each suite's mean surprisal, by region and condition."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np

from slm.tasks.surprisal.suites import Result
from slm.tasks.svg import LINE, MARGIN, Drawing, as_page, caption, stacked, svg_text, text_width

_LEGEND = "Mean surprisal in bits, summed within each region. Bars are one standard error."
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000")
_HEIGHT, _LEFT, _NARROWEST, _DODGE = 220, 50, 80, 4

Point = tuple[float, float]  # a mean and its standard error


def suite_page(results: Sequence[Result], signature: str) -> str:
    return as_page("Test suites", f"{_LEGEND} Model: {signature}", map(_figure, results))


def _figure(result: Result) -> Drawing:
    low, high = result.interval
    title = f"{result.suite.name}: accuracy {result.accuracy:.2f} ({low:.2f} to {high:.2f})"
    return stacked([caption(title, "bold"), _plot(_means(result), result.suite.region_names)])


def _means(result: Result) -> dict[str, dict[int, Point]]:
    values = defaultdict[str, defaultdict[int, list[float]]](lambda: defaultdict(list))
    for item in result.bits:
        for condition, regions in item.items():
            for region, bits in regions.items():
                if math.isfinite(bits):
                    values[condition][region].append(bits)
    return {
        condition: {
            region: (float(np.mean(own)), float(np.std(own)) / math.sqrt(max(1, len(own) - 1)))
            for region, own in sorted(regions.items())
        }
        for condition, regions in values.items()
    }


def _plot(means: dict[str, dict[int, Point]], names: dict[int, str]) -> Drawing:
    across, right, parts = {}, float(_LEFT), []
    for region in sorted({region for own in means.values() for region in own}):
        name = names.get(region, str(region))
        room = max(_NARROWEST, text_width(name))
        across[region], right = right + room / 2, right + room
        parts.append(_label(across[region], MARGIN + _HEIGHT + 18, name, "middle"))
    highest = max([1.0, *(sum(point) for own in means.values() for point in own.values())])
    step = 1 << max(0, math.ceil(math.log2(highest / 6)))
    top = step * math.ceil(highest / step)

    def down(bits: float) -> float:
        return round(MARGIN + _HEIGHT * (1 - bits / top), 1)

    def lines(points: dict[int, Point], shift: float) -> Iterator[str]:
        places = [(across[region] + shift, *point) for region, point in points.items()]
        path = " ".join(f"{x},{down(mean)}" for x, mean, _ in places)
        yield f'<polyline points="{path}" fill="none" stroke-width="2"/>'
        for x, mean, error in places:
            yield f'<path d="M{x} {down(mean - error)}V{down(mean + error)}"/>'
            yield f'<circle cx="{x}" cy="{down(mean)}" r="3"><title>{mean:.2f}</title></circle>'

    for bits in range(0, top + 1, step):
        parts.append(f'<path d="M{_LEFT} {down(bits)}H{right}" stroke="#ddd"/>')
        parts.append(_label(_LEFT - 6, down(bits) + 4, str(bits), "end"))
    for at, ((condition, points), colour) in enumerate(zip(means.items(), cycle(_COLOURS))):
        drawn = "".join(lines(points, _DODGE * (at - len(means) / 2)))
        name = _label(right + MARGIN, MARGIN + LINE * (at + 0.5), condition, "start")
        parts.append(f'<g fill="{colour}"><g stroke="{colour}">{drawn}</g>{name}</g>')
    width = right + max(map(text_width, means), default=0) + 2 * MARGIN
    return Drawing("\n".join(parts), width, max(_HEIGHT + LINE, LINE * len(means)) + 2 * MARGIN)


def _label(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{svg_text(text)}</text>'
