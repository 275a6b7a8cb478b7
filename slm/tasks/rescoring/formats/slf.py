"""HTK's Standard Lattice Format, as HTK, SRILM, PocketSphinx and Sphinx-4 write it."""

import math
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from slm.io.errors import InputError
from slm.io.json_values import json_text
from slm.tasks.rescoring.formats import table
from slm.tasks.rescoring.formats.base import (
    NEVER,
    NOT_WORDS,
    Format,
    Location,
    ReadOptions,
    Source,
    check_lattice_size,
)
from slm.tasks.rescoring.lattice import END, START, Arc, Lattice

# What a language model usually weighs against unscaled acoustic scores.
USUAL_LM_SCALE = 10.0

_FIELD = re.compile(r"""(\w+)=(?:"((?:\\.|[^"\\])*)"|'([^'=]+)'|(\S*))(?:\s+|$)""", re.ASCII)
_SHORT_NAMES = {
    "VERSION": "V",
    "UTTERANCE": "U",
    "NODES": "N",
    "LINKS": "L",
    "NODE": "I",
    "LINK": "J",
    "WORD": "W",
    "START": "S",
    "END": "E",
    "acoustic": "a",
    "language": "l",
}
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_FILLER = re.compile(r"\[[A-Z_]+\]|\+\+\w+\+\+")
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")


class _Line(NamedTuple):
    number: int
    fields: dict[str, str]


@dataclass
class _Parts:
    header: dict[str, _Line] = field(default_factory=dict)  # the line that has each field
    # Numbered lines, left as text, which takes a fraction of their fields' memory.
    nodes: list[tuple[int, str]] = field(default_factory=list)
    links: list[tuple[int, str]] = field(default_factory=list)


def recognises(head: Sequence[str]) -> bool:
    lines = [line.strip() for line in head if not line.lstrip().startswith("#")]
    return bool(lines and _FIELD.match(lines[0])) and any("=" in line for line in lines[1:])


def read(source: Source, options: ReadOptions) -> Iterator[Lattice]:
    """Several lattices may follow each other in one file."""
    parts = _Parts()
    for number, text in source.filled_lines():
        if text.lstrip().startswith("#") or text.strip() == ".":
            continue
        fields = (
            {text[0]: ""} if text.startswith(("J=", "I=")) else _fields(text, source.name, number)
        )
        if "J" in fields or "I" in fields:
            lines = parts.links if "J" in fields else parts.nodes
            lines.append((number, text))
            check_lattice_size(len(lines), source.name, number)
        else:
            if parts.nodes or parts.links:
                yield _Builder(parts, source, options).lattice()
                parts = _Parts()
            parts.header |= dict.fromkeys(fields, _Line(number, fields))
    yield _Builder(parts, source, options).lattice()


def _fields(text: str, path: str, number: int) -> dict[str, str]:
    fields, place, text = {}, 0, text.strip()
    while found := _FIELD.match(text, place):
        fields[_SHORT_NAMES.get(found[1], found[1])] = found[2] or found[3] or found[4] or ""
        place = found.end()
    if text[place:] and text[place] != "#":
        raise InputError(
            f"{text[place:][:40]!r} is not a field of a lattice",
            "Write fields as name=value, with quotes around a value that has spaces",
            path,
            number,
        )
    return fields


def _unescaped(value: str) -> str:
    """HTK writes a byte beyond ASCII as three octal digits."""
    if "\\" not in value:
        return value
    raw = _ESCAPE.sub(lambda x: bytes([int(x[1], 8)]) if len(x[1]) == 3 else x[1], value.encode())
    try:
        return json_text(raw.decode())
    except UnicodeError:
        return raw.decode("latin-1")


def _word(label: str) -> str:
    word = _VARIANT.sub("", _unescaped(label))
    return "" if word in NOT_WORDS or _FILLER.fullmatch(word) else sys.intern(word)


class _Builder:
    def __init__(self, parts: _Parts, source: Source, options: ReadOptions) -> None:
        self._parts, self._path = parts, source.name
        name = _unescaped(parts.header["U"].fields["U"]).strip() if "U" in parts.header else ""
        self._id = (PurePosixPath(name).stem if "/" in name else name) or source.stem
        self._base = self._setting("base", math.e)
        if self._base < 0 or self._base == 1:
            raise self._fault(f"the base {self._base:g}", parts.header["base"])
        self._lm_scale = self._setting("lmscale", 1.0)
        if options.decoder_lm_scale is not None:
            self._lm_scale = options.decoder_lm_scale
        self._scales = {
            "a": options.acoustic_scale or self._setting("acscale", 1.0),
            "r": self._setting("prscale", 1.0),
        }
        self._word_penalty = self._setting("wdpenalty", 0.0) * math.log(self._base or math.e)

    def lattice(self) -> Lattice:
        self._check_counts()
        words = dict(map(self._node, self._parsed(self._parts.nodes)))
        arcs = [self._arc(link, words) for link in self._parsed(self._parts.links)]
        sources, targets = {arc.source for arc in arcs}, {arc.target for arc in arcs}
        for node in self._ends("start", sources - targets if arcs else set(words)):
            word = words.get(node, "")
            arcs.append(Arc(START, node, word, self._word_penalty * bool(word)))
        arcs += [Arc(node, END) for node in self._ends("end", targets - sources or set(words))]
        lm_scale = self._lm_scale
        if lm_scale <= 0 or (lm_scale == 1 and not any(arc.old_lm for arc in arcs)):
            lm_scale = USUAL_LM_SCALE * self._scales["a"]
        return Lattice.of(self._id, self._path, lm_scale, arcs)

    def _parsed(self, lines: list[tuple[int, str]]) -> Iterator[_Line]:
        return (_Line(number, _fields(text, self._path, number)) for number, text in lines)

    def _node(self, node: _Line) -> tuple[int, str]:
        if "L" in node.fields:
            raise self._fault("sub-lattices", node, "Expand them first")
        return self._integer(node, "I"), _word(node.fields.get("W", ""))

    def _arc(self, link: _Line, words: dict[int, str]) -> Arc:
        source, target = self._integer(link, "S"), self._integer(link, "E")
        if words and not (source in words and target in words):
            raise self._fault("a link to a node that is not defined", link)
        word = _word(link.fields["W"]) if "W" in link.fields else words.get(target, "")
        score = sum(scale * self._logprob(link, name) for name, scale in self._scales.items())
        score += self._word_penalty * bool(word)
        return Arc(source, target, word, score, self._lm_scale * self._logprob(link, "l"))

    def _logprob(self, link: _Line, name: str) -> float:
        if name not in link.fields:
            return 0.0
        factor = math.log(self._base) if self._base else 1.0
        value = self._at(link).score(link.fields[name], factor)
        if self._base:
            return value
        return math.log(value) if value > 0 else NEVER

    def _ends(self, name: str, otherwise: set[int]) -> list[int]:
        line = self._parts.header.get(name)
        return [self._integer(line, name)] if line else sorted(otherwise)

    def _check_counts(self) -> None:
        header, nodes, links = self._parts.header, self._parts.nodes, self._parts.links
        for name, kind, lines in (("L", "links", links), ("N", "nodes", nodes)):
            stated = self._integer(header[name], name) if name in header else len(lines)
            if stated != len(lines) and (lines or kind == "links"):
                raise self._fault(f"{len(lines)} {kind}, and states {stated}", header[name])
        if "SUBLAT" in header:
            raise self._fault("sub-lattices", header["SUBLAT"], "Expand them first")

    def _setting(self, name: str, default: float) -> float:
        line = self._parts.header.get(name)
        return self._at(line).score(line.fields[name]) if line else default

    def _integer(self, line: _Line, name: str) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", line.fields.get(name, "")):
            raise self._fault(f"no whole number for {name}=", line)
        return int(line.fields[name])

    def _at(self, line: _Line) -> Location:
        return Location(self._id, self._path, line.number)

    def _fault(
        self, what: str, line: _Line, remedy: str = "Check that the file is whole"
    ) -> InputError:
        return self._at(line).error(f"the lattice of utterance {self._id!r} has {what}", remedy)


FORMAT = Format("slf", "HTK lattices", read, table.write, recognises)
