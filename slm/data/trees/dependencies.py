"""Turns a dependency tree into binary headed trees."""

from collections.abc import Sequence
from typing import NamedTuple

from slm.data.text.characters import is_punctuation
from slm.data.text.normaliser import Normaliser
from slm.data.trees.headed import LEFT, RIGHT, Forest, HeadedTree, adjoin, leaf, simple_label

ROOT = -1


class Token(NamedTuple):
    form: str
    tag: str
    head: int  # an index into the sentence, or ROOT
    relation: str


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
