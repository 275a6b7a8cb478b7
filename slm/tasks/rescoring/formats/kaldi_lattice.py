"""Kaldi's Lattice and CompactLattice in text form: an id, arcs and final states, a blank line."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from slm.io import NotTextError
from slm.io.errors import InputError, warn
from slm.tasks.rescoring.formats import table
from slm.tasks.rescoring.formats.base import (
    NEVER,
    NUMBER,
    Format,
    LatticeLines,
    Location,
    ReadOptions,
    Source,
    check_lattice_size,
)
from slm.tasks.rescoring.formats.kaldi import Symbols, acoustic_scale, find_symbols
from slm.tasks.rescoring.lattice import END, START, Arc, Lattice

_WEIGHT = re.compile(rf"({NUMBER}),({NUMBER})(,[\d_]*)?")
_LINE = re.compile(
    r"\s*(?P<source>\d{1,18})(\s+(?P<target>\d{1,18})(\s+\d+)??\s+(?P<label>\S+))?"
    r"(\s+(?P<weight>[^\s,]+,[^\s,]+(,\S*)?))?\s*",
    re.ASCII,
)
_ARCHIVE_NAME = re.compile(r"lat(\.\d+)?(\.gz)?|.*\.ark(\.gz)?")
_SAMPLE_LATTICES = 10
_SAMPLE_ARCS = 10_000


def recognises(head: Sequence[str]) -> bool:
    if re.search(r"[\t,;]", head[0].strip()) or len(head[0].split()) > 2:
        return False
    arcs = [found for found in map(_LINE.fullmatch, head[1:]) if found]
    ids = sum(len(line.split()) == 1 and not _LINE.fullmatch(line) for line in head[1:])
    return 2 * len(arcs) >= len(head) - ids and any(arc["weight"] or arc["target"] for arc in arcs)


def refuse_binary_archive(source: Source) -> None:
    """Kaldi's decoders write these, so they are what its users try first."""
    try:
        if _ARCHIVE_NAME.fullmatch(Path(source.path).name):
            source.head()
    except NotTextError:
        raise InputError(
            "this is binary, and only Kaldi's text archives can be read",
            'Convert it, as with `lattice-copy "ark:gunzip -c lat.1.gz |" ark,t:lat.1.txt`',
            source.name,
        ) from None


def read(source: Source, options: ReadOptions) -> Iterator[Lattice]:
    blocks = _blocks(source)
    first: list[LatticeLines] = []
    for block in islice(blocks, _SAMPLE_LATTICES):
        first.append(block)
        if len(block) > _SAMPLE_ARCS:
            break
    sample = (_LINE.fullmatch(line) for block in first for _, line in islice(block, 1, None))
    symbols = Symbols(
        (arc["label"] for arc in sample if arc and arc["label"]), source.path, options
    )
    for (_, title), *lines in chain(first, blocks):
        utterance = title.strip()
        arcs = [
            _arc(line, Location(utterance, source.name, number), symbols, acoustic_scale(options))
            for number, line in lines
        ]
        if not arcs:
            warn(f"the lattice of utterance {utterance!r} is empty.", source.name)
        start = Arc(START, arcs[0].source if arcs else END)
        possible = [arc for arc in arcs if min(arc.score, arc.old_lm) > NEVER]
        yield Lattice.of(utterance, source.name, 1.0, [start, *possible])


def _blocks(source: Source) -> Iterator[LatticeLines]:
    block, start = LatticeLines(), 0
    for number, line in enumerate(chain(source.lines(), [""]), 1):
        # An id needs no blank line before it, if it cannot be taken for a state.
        text = line.strip()
        if not (" " in text or "\t" in text or text.isdigit()) and block:
            yield block
            block, start = LatticeLines(), source.characters
        if text:
            if not block and (arc := _LINE.fullmatch(line)) and (arc["weight"] or arc["target"]):
                raise InputError(
                    "a lattice starts here without an id",
                    "Put the id above it, and blank lines only between lattices",
                    source.name,
                    number,
                )
            check_lattice_size(len(block), source.characters - start, source.name, number)
            block.append(number, line)


def _arc(line: str, at: Location, symbols: Symbols, scale: float) -> Arc:
    found = _LINE.fullmatch(line)
    weight = found and _WEIGHT.fullmatch(found["weight"] or "0,0")
    if not found or not weight:
        raise at.error(
            f"in {at}, this is neither an arc nor a final state",
            "Write `from to word graph,acoustic,` as `lattice-copy ark:- ark,t:-` does",
        )
    return Arc(
        int(found["source"]),
        int(found["target"] or END),
        symbols.spell([found["label"]], at) if found["label"] else "",
        at.score(weight[2], -scale),
        at.score(weight[1], -1),
    )


FORMAT = Format(
    "kaldi-lattice", "a text archive", read, table.write, recognises, find_symbols=find_symbols
)
