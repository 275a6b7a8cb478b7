"""The formats of a corpus's files: how each is told by its first lines, and how it is read."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice

from slm.data.running_text import is_json_lines
from slm.data.trees.binarisation import text_forms
from slm.data.trees.brackets import Comments, read_brackets
from slm.data.trees.conllu import NewDocument, Token, read_conllu
from slm.data.trees.tree import Tree
from slm.io.errors import InputError
from slm.io.text import MAX_LINE_LENGTH, model_for_text, peek

Parsed = Tree | list[Token]  # a sentence, as a treebank has it
# A line of plain text, a tree, a mark between them, or what is wrong with a malformed tree.
Record = str | Parsed | NewDocument | InputError

TREE_READERS: dict[str, Callable[[Iterator[str], str], Iterator[Record]]] = {
    "brackets": read_brackets,
    "conllu": read_conllu,
}
RUNNING_FORMATS = ("paragraphs", "jsonl")
TEXT_FORMATS = ("text", *RUNNING_FORMATS)
FORMATS = (*TREE_READERS, *TEXT_FORMATS)

_SAMPLE_LINES = 20
_SAMPLE_LINE_LENGTH = 2000
_LONGEST_PREAMBLE = 10_000
_LONGEST_ARPA_PREAMBLE = 100

_ARPA_OPENING = re.compile(r"^\\data\\\n+ngram\s+\d+\s*=", re.MULTILINE)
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


def forms_of(tree: Parsed) -> list[str]:
    """The sentence's tokens as written."""
    return text_forms(tree) if isinstance(tree, Tree) else [token.form for token in tree]


def without_model(lines: Iterator[str], path: str | None) -> Iterator[str]:
    """All the same lines, unless they are an ARPA file, which is text but holds no sentences."""
    top, lines = peek(lines, _LONGEST_ARPA_PREAMBLE)
    if _ARPA_OPENING.search("\n".join(line.strip()[:_SAMPLE_LINE_LENGTH] for line in top)):
        raise model_for_text(path)
    return lines


def detect_format(
    lines: Iterator[str], path: str | None = None
) -> tuple[str | None, Iterator[str]]:
    """The format (None for a blank file), and all the lines again, since a pipe is read once."""
    lines = without_model(lines, path)
    seen = []
    sample = []
    characters = 0
    comments = Comments()
    for line in islice(lines, _LONGEST_PREAMBLE):
        seen.append(line)
        characters += len(line)
        if line.strip() and not comments.include(line):
            sample.append(line.strip()[:_SAMPLE_LINE_LENGTH])
        if len(sample) == _SAMPLE_LINES or characters > MAX_LINE_LENGTH:
            break
    if comments.awaited and not sample:  # so the reader of trees will say that it never ends
        sample = [line[:_SAMPLE_LINE_LENGTH] for line in seen if line.strip()][1:][-_SAMPLE_LINES:]
    if is_json_lines(sample):
        name = "jsonl"
    elif _is_conllu(sample, seen):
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
    if any(line.startswith("# global.columns") for line in seen[:1]):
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
