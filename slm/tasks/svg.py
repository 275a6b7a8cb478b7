"""The parts that all pictures are made of. Sizes are in pixels."""

import re
import unicodedata
from collections.abc import Iterable
from html import escape
from typing import NamedTuple

LETTER, MARGIN, LINE = 8, 16, 26
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


class Drawing(NamedTuple):
    elements: str
    width: float
    height: float


def svg_text(text: str) -> str:
    return escape(_NOT_XML.sub("\ufffd", text))


def text_width(text: str) -> int:
    return LETTER * sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def caption(text: str, weight: str) -> Drawing:
    element = f'<text x="{MARGIN}" y="18" font-weight="{weight}">{svg_text(text)}</text>'
    return Drawing(element, text_width(text) + 2 * MARGIN, LINE)


def stacked(drawings: list[Drawing]) -> Drawing:
    parts, height = [], 0.0
    for drawing in drawings:
        parts.append(f'<g transform="translate(0 {height:.0f})">{drawing.elements}</g>')
        height += drawing.height
    return Drawing("\n".join(parts), max(drawing.width for drawing in drawings), height)


def as_image(drawing: Drawing) -> str:
    width, height = round(drawing.width), round(drawing.height)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13">\n'
        f'<rect width="100%" height="100%" fill="#fff"/>\n{drawing.elements}\n</svg>'
    )


def as_page(title: str, legend: str, drawings: Iterable[Drawing]) -> str:
    figures = "".join(f"<div>{as_image(each)}</div>\n" for each in drawings)
    return (
        f'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<title>{title}</title>\n'
        "<style>body{font-family:sans-serif;margin:2em}div{overflow-x:auto;margin:2em 0}</style>\n"
        f"<h1>{title}</h1>\n<p>{svg_text(legend)}</p>\n{figures}</html>\n"
    )
