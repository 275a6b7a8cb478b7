"""HTK's Standard Lattice Format, as HTK, SRILM, PocketSphinx and Sphinx-4 write it."""

import math
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import PurePosixPath
from typing import NamedTuple

from slm.io.errors import InputError
from slm.io.json_values import json_text
from slm.tasks.rescoring.formats import table
from slm.tasks.rescoring.formats.base import (
    NEVER,
    NOT_WORDS,
    Format,
    LatticeLines,
    Location,
    ReadOptions,
    Source,
    check_lattice_size,
)
from slm.tasks.rescoring.lattice import END, START, Arc, Lattice
from slm.tasks.wer.transcripts import file_id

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
    "ngram": "n",
    "time": "t",
    "var": "v",
    "div": "d",
    "states": "s",
}
_LINES_BETWEEN_CHECKS = 100_000
_LINE_STARTS = {"I": "I", "NODE": "I", "J": "J", "LINK": "J"}
# Each score's scale in the header, and its default, as in SRILM.
_SCALES = {
    "a": ("acscale", 1.0),
    "r": ("prscale", 1.0),
    "ds": ("duscale", 0.0),
    **{f"x{n}": (f"x{n}scale", 0.0) for n in range(1, 10)},
    "l": ("lmscale", 1.0),
    "n": ("ngscale", 1.0),
}
_LM_SCORES = "l", "n"
_NOT_SCORES = {"I", "J", "S", "E", "W", "t", "v", "d", "s"}
_HAS_L = re.compile(r"\s(l|language)=")
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_FILLER = re.compile(r"\[[A-Z_]+\]|\+\+\w+\+\+")
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")


class _Line(NamedTuple):
    number: int
    fields: dict[str, str]


@dataclass
class _Parts:
    header: dict[str, _Line] = field(default_factory=dict)  # the line that has each field
    nodes: LatticeLines = field(default_factory=LatticeLines)
    links: LatticeLines = field(default_factory=LatticeLines)


def recognises(head: Sequence[str]) -> bool:
    lines = [line.strip() for line in head if not line.lstrip().startswith("#")]
    return bool(lines and _FIELD.match(lines[0])) and any("=" in line for line in lines[1:])


def read(source: Source, options: ReadOptions) -> Iterator[Lattice]:
    """Several lattices may follow each other in one file."""
    parts, start = _Parts(), 0
    for number, text in source.filled_lines():
        kind = _LINE_STARTS.get(text.partition("=")[0])
        if not kind:
            if text.lstrip().startswith("#") or text.strip() == ".":
                continue
            fields = _fields(text, source.name, number)
            kind = next((name for name in "JI" if name in fields), None)
        if kind:
            lines = parts.links if kind == "J" else parts.nodes
            lines.append(number, text)
            if not (count := len(lines)) % _LINES_BETWEEN_CHECKS:
                _Builder(parts, source, options).check_counts(is_whole=False)
        else:
            if parts.nodes or parts.links:
                yield _Builder(parts, source, options).lattice()
                parts, start = _Parts(), source.characters
            parts.header |= dict.fromkeys(fields, _Line(number, fields))
            count = len(parts.header)
        check_lattice_size(count, source.characters - start, source.name, number)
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


def _utterance(name: str, stem: str) -> str:
    """HTK writes its input's name, perhaps as `alias=file`. `stem` is the lattice file's."""
    name = _unescaped(name).partition("(duration=")[0].partition("=")[0].strip()
    return stem if not name or PurePosixPath(name).stem == stem else file_id(name)


class _Node(NamedTuple):
    word: str
    scores: dict[str, float]  # scaled


_NO_NODE = _Node("", {})


class _Builder:
    def __init__(self, parts: _Parts, source: Source, options: ReadOptions) -> None:
        self._parts, self._path, self._options = parts, source.name, options
        header = parts.header
        self._id = _utterance(header["U"].fields["U"] if "U" in header else "", source.stem)
        self._base = self._setting("base", math.e)
        if self._base < 0 or self._base == 1:
            raise self._fault(f"the base {self._base:g}", header["base"])
        self._is_backward = "dir" in header and header["dir"].fields["dir"].startswith("b")
        self._scales = {
            name: self._setting(scale, default)
            for name, (scale, default) in _SCALES.items()
            if default or scale in header
        }
        self._scales["a"] = options.acoustic_scale or self._scales["a"]
        penalty = self._setting("wdpenalty", 0.0)
        is_probability = not self._base and penalty > 0
        self._word_penalty = (
            math.log(penalty) if is_probability else penalty * math.log(self._base or math.e)
        )
        self._scores_met: set[str] = set()

    def lattice(self) -> Lattice:
        self.check_counts()
        has_l = any(_HAS_L.search(text) for _, text in chain(self._parts.nodes, self._parts.links))
        for name in ("l",) if has_l else _LM_SCORES:
            self._scales[name] = self._options.decoder_lm_scale or self._scales[name]
        nodes = dict(map(self._node, self._parsed(self._parts.nodes)))
        arcs = [self._link(link, nodes) for link in self._parsed(self._parts.links)]
        sources, targets = {arc.source for arc in arcs}, {arc.target for arc in arcs}
        starts = self._ends("start", sources - targets if arcs else set(nodes))
        ends = self._ends("end", targets - sources or set(nodes))
        # No link gives the words of the nodes at one end. Their scores count only between rivals.
        outer = ends if self._is_backward else starts
        words = {
            n: nodes[n] if outer[1:] else _Node(nodes[n].word, {}) for n in outer if n in nodes
        }
        before, after = ({}, words) if self._is_backward else (words, {})
        arcs += [self._arc(START, node, *before.get(node, _NO_NODE)) for node in starts]
        arcs += [self._arc(node, END, *after.get(node, _NO_NODE)) for node in ends]

        is_ngram = "n" in self._scores_met and not has_l
        lm_scale = self._scales["n" if is_ngram else "l"]
        if lm_scale <= 0 or (lm_scale == 1 and not any(arc.old_lm for arc in arcs)):
            lm_scale = USUAL_LM_SCALE * self._scales["a"]
        return Lattice.of(self._id, self._path, lm_scale, arcs)

    def _parsed(self, lines: LatticeLines) -> Iterator[_Line]:
        return (_Line(number, _fields(text, self._path, number)) for number, text in lines)

    def _node(self, node: _Line) -> tuple[int, _Node]:
        if "L" in node.fields:
            raise self._fault("sub-lattices", node, "Expand them first")
        return self._integer(node, "I"), _Node(_word(node.fields.get("W", "")), self._scores(node))

    def _link(self, link: _Line, nodes: dict[int, _Node]) -> Arc:
        """It takes the word and scores that it lacks from its end node; backwards, its start."""
        source, target = self._integer(link, "S"), self._integer(link, "E")
        if nodes and not (source in nodes and target in nodes):
            raise self._fault("a link to a node that is not defined", link)
        node = nodes.get(source if self._is_backward else target, _NO_NODE)
        word = _word(link.fields.get("W", "")) or node.word
        return self._arc(source, target, word, node.scores | self._scores(link))

    def _arc(self, source: int, target: int, word: str, scores: dict[str, float]) -> Arc:
        lm = [scores[name] for name in _LM_SCORES if name in scores]
        others = [each for name, each in scores.items() if name not in _LM_SCORES]
        # The digests in part files depend on the signs of these zeros.
        score = sum(others, -0.0 if source == START else 0.0)
        old_lm = sum(lm, -0.0) if lm else 0.0
        return Arc(source, target, word, score + self._word_penalty * bool(word), old_lm)

    def _scores(self, line: _Line) -> dict[str, float]:
        names = [name for name in line.fields if name not in _NOT_SCORES]
        if not self._scores_met.issuperset(names):
            self._scores_met.update(names)
            unused = (f"{name}=" for name in names if name not in self._scales)
            reason = (
                "The first pass has a, l, n and r, and ds and x1 to x9 if the header scales them"
            )
            self._options.warn_of_unused(unused, self._at(line), reason)
        scaled = (name for name in names if name in self._scales)
        return {name: self._scales[name] * self._logprob(line, name) for name in scaled}

    def _logprob(self, line: _Line, name: str) -> float:
        if self._base:
            return self._at(line).score(line.fields[name], math.log(self._base))
        probability = self._at(line).score(line.fields[name])
        return math.log(probability) if probability > 0 else NEVER

    def _ends(self, name: str, otherwise: set[int]) -> list[int]:
        line = self._parts.header.get(name)
        return [self._integer(line, name)] if line else sorted(otherwise)

    def check_counts(self, is_whole: bool = True) -> None:
        header, nodes, links = self._parts.header, self._parts.nodes, self._parts.links
        for name, kind, lines in (("L", "links", links), ("N", "nodes", nodes)):
            stated = self._integer(header[name], name) if name in header else len(lines)
            if stated < len(lines) or (is_whole and stated > len(lines) and (lines or name == "L")):
                found = f"{len(lines)} {kind}{'' if is_whole else ' or more'}"
                raise self._fault(f"{found}, and states {stated}", header[name])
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
