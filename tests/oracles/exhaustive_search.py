"""The model's definition, followed literally: every parse, as a tuple of nested phrases."""

from typing import NamedTuple

import numpy as np

from slm.data.contexts import Item
from slm.data.moves import MoveKind, Step
from tests.oracles import network as plain


class Phrase(NamedTuple):
    word: int
    tag: int
    label: int
    leaves: tuple
    opposite: "Phrase | None" = None
    tree: int | tuple = 0


def leaf(word, label):
    return Phrase(word, label, label, (Phrase(word, label, label, ()),), tree=word)


class Hypothesis(NamedTuple):
    logprob: float
    stack: tuple = (leaf(1, 1),)
    steps: tuple = ()


def read(item, stack, new_word):
    if item.source == "word":
        return new_word
    row = [each for phrase in stack for each in phrase.leaves] if item.source == "w" else stack
    phrase = row[-1 - item.depth] if item.depth < len(row) else None
    if phrase and item.source == "op":
        phrase = phrase.opposite
    if phrase and item.source == "first":
        phrase = phrase.leaves[0]
    return getattr(phrase, item.field) if phrase else 0


def ask(model, role, stack, new_word=None, legal=None):
    network = model.components[role]
    context = [read(item, stack, new_word) for item in network.context.items]
    trees = [read(Item("h", at, "tree"), stack, None) for at in range(network.shape.encoded_heads)]
    prefix = [each.word for phrase in stack[1:] for each in phrase.leaves]
    return plain.logprobs(network, context, legal, trees=trees, prefix=prefix)


def is_unary(move):
    return move is not None and move.kind == MoveKind.UNARY


def numbered_moves(inventory):
    """None is null."""
    unary = [move for move in inventory.moves if move.kind == MoveKind.UNARY]
    return [*unary, None, *inventory.moves[len(unary) :]]


def choices(model, hypothesis):
    """Each legal move, with the hypothesis that it leads to."""
    logprob, stack, steps = hypothesis
    moves = numbered_moves(model.inventory)
    legal = [
        number
        for number, move in enumerate(moves)
        if move is None or (not steps[-1].moves if move.kind == MoveKind.UNARY else len(stack) > 2)
    ]
    scores = ask(model, "constructor", stack, legal=legal)
    for number in legal:
        move, total = moves[number], logprob + scores[number]
        if move is None:
            yield None, Hypothesis(total, stack, steps)
            continue
        label = 2 + len(model.inventory.tags) + model.inventory.phrase_labels.index(move.label)
        if move.kind == MoveKind.UNARY:
            after = (*stack[:-1], stack[-1]._replace(label=label))
        else:
            left, right = stack[-2:]
            head, other = (left, right) if move.kind == MoveKind.ADJOIN_LEFT else (right, left)
            joined = Phrase(head.word, head.tag, label, left.leaves + right.leaves, other)
            joined = joined._replace(tree=(left.tree, right.tree))
            after = (*stack[:-2], joined)
        step = steps[-1]._replace(moves=(*steps[-1].moves, move))
        yield move, Hypothesis(total, after, (*steps[:-1], step))


def tagged(model, hypothesis, word):
    """A hypothesis that has predicted the word, with each of its tags."""
    logprob, stack, steps = hypothesis
    (number,) = model.vocabulary.input_ids([word])
    for tag, score in enumerate(ask(model, "tagger", stack, number)):
        step = Step(word, model.inventory.tags[tag], ())
        yield Hypothesis(logprob + score, (*stack, leaf(number, 2 + tag)), (*steps, step))


def merged(hypotheses, key):
    totals = {}
    for each in hypotheses:
        first = totals.get(key(each), each._replace(logprob=-np.inf))
        totals[key(each)] = first._replace(logprob=np.logaddexp(first.logprob, each.logprob))
    return totals.values()


def extend(model, pool, word, depth=None, threshold=np.inf, key=id):
    """The pool after one more word. With a depth, the multi-stack search.

    Hypotheses of one stack that have the same key are merged.
    """

    def pruned(hypotheses, keep, threshold=threshold, rank=lambda each: each.logprob):
        ranked = sorted(((rank(each), each) for each in hypotheses), key=lambda pair: -pair[0])
        return [each for score, each in ranked[:keep] if score >= ranked[0][0] - threshold]

    def without_unaries(hypothesis):
        options = choices(model, hypothesis)
        return np.logaddexp.reduce([after.logprob for move, after in options if not is_unary(move)])

    (number,) = model.vocabulary.ids([word])
    pool = [
        each._replace(logprob=each.logprob + ask(model, "predictor", each.stack)[number - 2])
        for each in pool
    ]
    pool = pruned(pool, None, 0.75 * threshold)
    waiting = [each for hypothesis in pool for each in tagged(model, hypothesis, word)]
    done = []
    for heads in range(max(len(each.stack) for each in waiting), 1, -1):
        stack = pruned([each for each in waiting if len(each.stack) == heads], depth)
        for hypothesis in list(stack):
            stack += [after for move, after in choices(model, hypothesis) if is_unary(move)]
        for hypothesis in merged(pruned(stack, depth, rank=without_unaries), key):
            for move, after in choices(model, hypothesis):
                if move is None:
                    done.append(after)
                elif move.kind != MoveKind.UNARY:
                    waiting.append(after)
    return pruned(done, depth and 12 * depth)


def next_word_distribution(model, pool):
    total = np.logaddexp.reduce([each.logprob for each in pool])
    return sum(np.exp(each.logprob - total + ask(model, "predictor", each.stack)) for each in pool)


def search(model, words, depth=None, threshold=np.inf, key=id):
    """Each token's log probability, and each complete parse's."""
    pool, logprobs = [Hypothesis(0.0)], []
    for word, number in zip(words, model.vocabulary.ids(words), strict=True):
        logprobs.append(np.log(next_word_distribution(model, pool)[number - 2]))
        pool = extend(model, pool, word, depth, threshold, key)
    logprobs.append(np.log(next_word_distribution(model, pool)[0]))
    parses = {each.steps: each.logprob + ask(model, "predictor", each.stack)[0] for each in pool}
    return np.array(logprobs), parses
