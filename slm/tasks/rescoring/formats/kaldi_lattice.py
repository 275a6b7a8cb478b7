"""Kaldi's Lattice and CompactLattice in text form: an id, arcs and final states, a blank line."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from slm.data.text.characters import split_at_spaces
from slm.io.errors import InputError
from slm.tasks.rescoring.formats.reading import (
    NEVER,
    NUMBER,
    Input,
    Reading,
    check_lattice_size,
    read_score,
)
from slm.tasks.rescoring.formats.symbols import Symbols, acoustic_scale
from slm.tasks.rescoring.lattice import END, START, Arc, Lattice

_WEIGHT = re.compile(rf"({NUMBER}),({NUMBER})(,[\d_]*)?")
_LINE = re.compile(
    r"\s*(?P<source>\d{1,18})(\s+(?P<target>\d{1,18})(\s+\d+)??\s+(?P<label>\S+))?"
    r"(\s+(?P<weight>[^\s,]+,[^\s,]+(,\S*)?))?\s*",
    re.ASCII,
)
_SAMPLE_LATTICES = 10
_SAMPLE_ARCS = 10_000

logger = logging.getLogger(__name__)

Block = list[tuple[int, str]]


def recognises(head: Sequence[str]) -> bool:
    if re.search(r"[\t,;]", head[0].strip()) or len(head[0].split()) > 2:
        return False
    arcs = [found for found in map(_LINE.fullmatch, head[1:]) if found]
    ids = sum(len(line.split()) == 1 and not _LINE.fullmatch(line) for line in head[1:])
    return 2 * len(arcs) >= len(head) - ids and any(arc["weight"] or arc["target"] for arc in arcs)


def read(source: Input, reading: Reading) -> Iterator[Lattice]:
    blocks = _blocks(source)
    first: list[Block] = []
    for block in islice(blocks, _SAMPLE_LATTICES):
        first.append(block)
        if len(block) > _SAMPLE_ARCS:
            break
    sample = (_LINE.fullmatch(line) for block in first for _, line in block[1:])
    symbols = Symbols(
        (arc["label"] for arc in sample if arc and arc["label"]), source.path, reading
    )
    for (_, title), *lines in chain(first, blocks):
        utterance = title.strip()
        arcs = [
            _arc(line, utterance, source.name, number, symbols, acoustic_scale(reading))
            for number, line in lines
        ]
        if not arcs:
            logger.warning("%s: the lattice of utterance %r is empty.", source.name, utterance)
        start = Arc(START, arcs[0].source if arcs else END)
        possible = [arc for arc in arcs if min(arc.score, arc.old_lm) > NEVER]
        yield Lattice.of(utterance, source.name, 1.0, [start, *possible])


def _blocks(source: Input) -> Iterator[Block]:
    block: Block = []
    for number, line in enumerate(chain(source.lines(), [""]), 1):
        # An id needs no blank line before it, if it cannot be taken for a state.
        is_id = len(split_at_spaces(line)) == 1 and not line.strip().isdigit()
        if block and (is_id or not line.strip()):
            yield block
            block = []
        if line.strip():
            if not block and (arc := _LINE.fullmatch(line)) and (arc["weight"] or arc["target"]):
                raise InputError(
                    "a lattice starts here without an id",
                    "Put the id above it, and blank lines only between lattices",
                    source.name,
                    number,
                )
            check_lattice_size(len(block), source.name, number)
            block.append((number, line))


def _arc(line: str, utterance: str, path: str, number: int, symbols: Symbols, scale: float) -> Arc:
    found = _LINE.fullmatch(line)
    weight = found and _WEIGHT.fullmatch(found["weight"] or "0,0")
    if not found or not weight:
        raise InputError(
            f"in utterance {utterance!r}, this is neither an arc nor a final state",
            "Write `from to word graph,acoustic,` as `lattice-copy ark:- ark,t:-` does",
            path,
            number,
        )
    return Arc(
        int(found["source"]),
        int(found["target"] or END),
        symbols.spell([found["label"]], utterance, number) if found["label"] else "",
        read_score(weight[2], utterance, path, number, -scale),
        read_score(weight[1], utterance, path, number, -1),
    )
