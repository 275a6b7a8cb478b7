"""Tells bracketed trees, CoNLL-U and plain text apart by a file's first lines."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from slm.data.trees.brackets import Comments

_SAMPLE_LINES = 20
_SAMPLE_LINE_LENGTH = 2000
_LONGEST_PREAMBLE = 10_000

_CONLLU_ROW = re.compile(r" *\d+([-.]\d+)?(\t[^\t]*){6}")
_SPACED_CONLLU_ROW = re.compile(r"\d+(\s+\S+){4}\s+(_|\S+=\S+)\s+\d+(\s+\S+){3}")
_CONLLU_COMMENT = re.compile(r"#\s*(sent_id|text|newdoc id|global\.columns)\s*=")
_LEAF = re.compile(r"\(\s*[^\s()]+\s+[^\s()]+\s*\)|\((?:TOP|ROOT)\s*\)", re.ASCII)
_PHRASE_OPENING = re.compile(r"\(\s*(?:[^\s()]+\s*)?(?=\()", re.ASCII)
_ATOM = re.compile(r"[^\s()]+", re.ASCII)
_TREEBANK_OPENING = re.compile(
    r"""\((?:TOP|ROOT)\s*(?:\)|$)                            # an empty tree
      | \(\s*(?:[A-Z][A-Z0-9-]*\s*)?\([A-Z][A-Z0-9$-]*\s    # (S (NP
      | \(\d\s\(\d\s                                        # (3 (2""",
    re.ASCII | re.VERBOSE,
)


def detect_format(lines: Iterator[str]) -> tuple[str | None, Iterator[str]]:
    """The format (None for a blank file), and all the lines again, since a pipe is read once."""
    seen = []
    sample = []
    comments = Comments()
    for line in islice(lines, _LONGEST_PREAMBLE):
        seen.append(line)
        if line.strip() and not comments.include(line):
            sample.append(line.strip()[:_SAMPLE_LINE_LENGTH])
            if len(sample) == _SAMPLE_LINES:
                break
    if comments.awaited and not sample:  # so the reader of trees will say that it never ends
        sample = [line[:_SAMPLE_LINE_LENGTH] for line in seen if line.strip()][1:][-_SAMPLE_LINES:]
    if _is_conllu(sample, seen):
        name = "conllu"
    elif _is_brackets(" ".join(sample)):
        name = "brackets"
    elif len(seen) == _LONGEST_PREAMBLE or any(map(str.strip, seen)):
        name = "text"
    else:
        name = None
    return name, chain(seen, lines)


def _is_conllu(sample: list[str], seen: list[str]) -> bool:
    rows = sum(
        1 for line in sample if _CONLLU_ROW.match(line) or _SPACED_CONLLU_ROW.fullmatch(line)
    )
    if 2 * rows >= len(sample) > 0:
        return True
    # Rows that lost their tabs or some fields deserve an error, not a reading as text.
    return any(map(_CONLLU_COMMENT.match, seen)) and all(line[0].isdigit() for line in sample[:1])


def _is_brackets(sample: str) -> bool:
    """Weighs the evidence, so that neither a broken tree nor a remark in brackets misleads."""
    if _TREEBANK_OPENING.match(sample):
        return True
    phrases = len(_PHRASE_OPENING.findall(sample))
    leaves = len(_LEAF.findall(sample))
    loose_words = len(_ATOM.findall(_PHRASE_OPENING.sub(" ", _LEAF.sub("()", sample))))
    return phrases > 0 and leaves > 0 and phrases + leaves > loose_words
