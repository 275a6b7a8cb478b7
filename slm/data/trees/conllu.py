"""Reads dependency trees in the CoNLL-U format, and turns them into binary headed trees."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from slm.data.text.characters import NO_BREAK_SPACE, is_punctuation, plain_spelling, split_at_spaces
from slm.data.text.normaliser import Normaliser
from slm.data.trees.tree import LEFT, RIGHT, Forest, HeadedTree, adjoin, leaf, simple_label
from slm.io.errors import InputError
from slm.io.text import MAX_LINE_LENGTH

MAX_ROWS = 250_000  # in one sentence

_COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_USED = ("ID", "FORM", "UPOS", "XPOS", "HEAD", "DEPREL")
_NAMED_COLUMNS = re.compile(r"\s*#\s*global\.columns\s*=(.*)")  # as CoNLL-U Plus has
_REMEDY = "Fix it, or pass --skip-bad"
_NEW_DOCUMENT = re.compile(r"\s*#\s*newdoc\b")
_HEAD = re.compile(r"[0-9]{1,9}")
_RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
_EMPTY_NODE = re.compile(r"[0-9]+\.[0-9]+")

ROOT = -1


class Token(NamedTuple):
    form: str
    tag: str
    head: int  # an index into the sentence, or ROOT
    relation: str
    words: int = 1  # of the treebank's, since French "du" is read as one token


class NewDocument(NamedTuple):
    """Stands before the first sentence of a document, as `# newdoc` does."""

    path: str


def read_conllu(
    lines: Iterable[str], path: str
) -> Iterator[list[Token] | NewDocument | InputError]:
    """Each sentence's tokens, or in their place the error that says what is wrong with them."""
    columns: Sequence[str] = _COLUMNS
    for filled, block in groupby(enumerate(lines, 1), key=lambda row: bool(row[1].strip())):
        rows, characters = [], 0
        for number, line in block if filled else ():
            if not line.lstrip().startswith("#"):
                rows.append((number, line))
                characters += len(line)
                if len(rows) > MAX_ROWS or characters > MAX_LINE_LENGTH:
                    yield _too_long(len(rows), path, rows[0][0])
                    rows.clear()
                    break
            elif _NEW_DOCUMENT.match(line):
                yield NewDocument(path)
            elif named := _NAMED_COLUMNS.match(line):
                columns = named[1].upper().split()
                if lacking := [name for name in ("ID", "FORM", "HEAD") if name not in columns]:
                    cause = f"global.columns names no {lacking[0]} column"
                    raise InputError(cause, "Give a file that has one", path, number)
        if rows:
            try:
                yield _sentence(rows, columns, path)
            except InputError as error:
                yield error


def _too_long(rows: int, path: str, line: int) -> InputError:
    limit = f"{MAX_ROWS:,} rows" if rows > MAX_ROWS else f"{MAX_LINE_LENGTH:,} characters"
    return InputError(
        f"the sentence that starts here has more than {limit}",
        "Put a blank line after each sentence, or pass --skip-bad",
        path,
        line,
    )


def _sentence(rows: list[tuple[int, str]], columns: Sequence[str], path: str) -> list[Token]:
    used = itemgetter(*(columns.index(name) if name in columns else -1 for name in _USED))
    tokens: list[Token] = []
    numbers = []
    multiwords: list[tuple[range, str]] = []
    for number, line in rows:
        fields = [field.strip(" ") for field in line.strip(" \t").split("\t")]
        if len(fields) != len(columns):
            rule = "CoNLL-U" if columns is _COLUMNS else "global.columns"
            cause = (
                f"the line has {len(fields)} tab-separated fields, where {rule} has {len(columns)}"
            )
            raise InputError(cause, _REMEDY, path, number)
        identifier, form, upos, xpos, head, relation = used([*fields, "_"])
        if not form:
            raise InputError("the word is empty", _REMEDY, path, number)
        if " " in form:  # it must stay one token when written out as text
            form = NO_BREAK_SPACE.join(split_at_spaces(form))
        if identifier == str(len(tokens) + 1):
            if not _HEAD.fullmatch(head):
                raise InputError(f"the head {head[:40]!r} is not a number", _REMEDY, path, number)
            tag = upos if upos not in ("_", "") else xpos
            tokens.append(Token(form, tag or "_", int(head) - 1, relation or "_"))
            numbers.append(number)
        elif (ends := _RANGE.fullmatch(identifier)) and int(ends[1]) == len(tokens) + 1:
            multiwords.append((range(len(tokens), int(ends[2])), form))
        elif not _EMPTY_NODE.fullmatch(identifier):
            cause = f"the id is {identifier[:40]!r} where word {len(tokens) + 1} should come"
            raise InputError(cause, _REMEDY, path, number)
    for token, number in zip(tokens, numbers, strict=True):
        if token.head >= len(tokens):
            cause = f"the head {token.head + 1} is not a word of this sentence"
            raise InputError(cause, _REMEDY, path, number)
    if len(top_down(tokens)) < len(tokens):
        raise InputError("the heads of this sentence form a cycle", _REMEDY, path, rows[0][0])
    covered = 0
    for parts, form in multiwords:
        if not covered <= parts.start < parts.stop <= len(tokens):
            cause = f"the multiword token {form[:40]!r} has an impossible range"
            raise InputError(cause, _REMEDY, path, rows[0][0])
        covered = parts.stop
    fused = [(parts, form) for parts, form in multiwords if not _spells(tokens, parts, form)]
    return _fuse(tokens, fused) if fused else tokens


def _spells(tokens: list[Token], parts: range, form: str) -> bool:
    spelled = "".join(tokens[part].form for part in parts)
    return plain_spelling(spelled).casefold() == plain_spelling(form).casefold()


def _fuse(tokens: list[Token], multiwords: list[tuple[range, str]]) -> list[Token]:
    """Makes one token of each multiword. It hangs where its highest part did, so no cycle forms."""
    depths = {ROOT: 0}
    for index in top_down(tokens):
        depths[index] = depths[tokens[index].head] + 1
    starting = {parts.start: (parts, form) for parts, form in multiwords}
    fused: list[Token] = []
    positions = {ROOT: ROOT}
    for index, token in enumerate(tokens):
        if index not in positions:
            parts, form = starting.get(index, (range(index, index + 1), token.form))
            positions.update(dict.fromkeys(parts, len(fused)))
            highest = tokens[min(parts, key=depths.__getitem__)]
            tag = "+".join(tokens[part].tag for part in parts)
            fused.append(Token(form, tag, highest.head, highest.relation, len(parts)))
    return [token._replace(head=positions[token.head]) for token in fused]


class _Span(NamedTuple):
    """A finished subtree over the words from `start` up to `end`, not yet attached."""

    start: int
    end: int
    tree: HeadedTree
    relation: str
    rank: int  # of its headword in the top-down order


def top_down(tokens: Sequence[Token]) -> list[int]:
    """The tokens that lead to the root, each followed at once by all its descendants."""
    dependents: dict[int, list[int]] = {}
    for index, token in enumerate(tokens):
        dependents.setdefault(token.head, []).append(index)
    order = []
    waiting = [ROOT]
    while waiting:
        order.append(waiting.pop())
        waiting += dependents.get(order[-1], ())
    return order[1:]


def dependency_forest(tokens: Sequence[Token], normaliser: Normaliser) -> Forest:
    """Each head takes the subtrees beside it that descend from it, the left ones first.

    A dependent that other words cut off from its head is thus left for the nearest ancestor that
    can reach it, which lifts crossing arcs in linear time.
    """
    tokens = _normalised(tokens, normaliser)
    order = top_down(tokens)
    sizes = dict.fromkeys([ROOT, *order], 1)
    starting: dict[int, _Span] = {}
    ending: dict[int, _Span] = {}
    for rank, index in reversed(list(enumerate(order))):
        token = tokens[index]
        sizes[token.head] += sizes[index]
        descendants = range(rank + 1, rank + sizes[index])
        start, end, tree = index, index + 1, leaf(token.form, token.tag)
        while start in ending and ending[start].rank in descendants:
            span = starting.pop(ending.pop(start).start)
            start, tree = span.start, adjoin(simple_label(span.relation), span.tree, tree, RIGHT)
        while end in starting and starting[end].rank in descendants:
            span = ending.pop(starting.pop(end).end)
            end, tree = span.end, adjoin(simple_label(span.relation), tree, span.tree, LEFT)
        starting[start] = ending[end] = _Span(start, end, tree, token.relation, rank)
    return [starting[start].tree for start in sorted(starting)]


def _normalised(tokens: Sequence[Token], normaliser: Normaliser) -> list[Token]:
    """The kept tokens. The dependents of a dropped one, or of punctuation, move to its head."""
    words = {
        index: word for index, token in enumerate(tokens) if (word := normaliser.token(token.form))
    }
    positions = {index: position for position, index in enumerate(words)}
    stand_ins = {ROOT: ROOT}
    for index in top_down(tokens):
        may_head = index in words and not is_punctuation(words[index])
        stand_ins[index] = positions[index] if may_head else stand_ins[tokens[index].head]
    return [
        Token(word, tokens[index].tag, stand_ins[tokens[index].head], tokens[index].relation)
        for index, word in words.items()
    ]
