"""Surprisal along the user's own trees, which take the place of the beam."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from slm._core.arrays import Doubles
from slm.data.corpus import forest_of
from slm.data.moves import Step, derive
from slm.io.errors import InputError, warn
from slm.lm.base import LanguageModel
from slm.lm.structured import StructuredModel, check_lengths
from slm.tasks.surprisal.measures import LN_2, Measures, entropy_bits
from slm.tasks.surprisal.stimuli import Stimulus


def with_analyses_joined(stimuli: Iterator[Stimulus]) -> Iterator[Stimulus]:
    """Trees that follow each other and have the same words are analyses of one sentence."""
    for _, run in groupby(stimuli, lambda each: (each.document, each.chunks)):
        first, *others = run
        if first.tokens and not first.trees:
            raise InputError(
                "this is text, and --given-trees needs trees",
                "Give bracketed trees or CoNLL-U",
                first.place,
            )
        yield first._replace(trees=[tree for each in (first, *others) for tree in each.trees])


def measure_analyses(
    model: LanguageModel, parser: StructuredModel, stimulus: Stimulus, words: Sequence[str]
) -> list[Measures]:
    """As in Roark and colleagues (2009): a word also pays for its tag, and the moves before it."""
    if not words:
        return []
    check_lengths([words])
    forests = (forest_of(tree, parser.normaliser, parser.head_rules) for tree in stimulus.trees)
    analyses = [_as_known(parser, derive(forest), words, stimulus.place) for forest in forests]
    ids = np.array(parser.vocabulary.input_ids(words), np.int32)
    numbers = [np.array(parser.inventory.encode(steps), np.int32) for steps in analyses]
    scores = parser.searcher().score_parses(ids, numbers)

    # Analyses that have not yet parted are one parse. Each is known by the first that shares it.
    firsts = [0] * len(analyses)

    def distinct(scores: Doubles, choices: Sequence[object]) -> Doubles:
        found: dict[object, int] = {}
        firsts[:] = [
            found.setdefault(key, at) for at, key in enumerate(zip(firsts, choices, strict=True))
        ]
        return scores[list(found.values())]

    measures, before, attached = [], 0.0, 0.0
    for at, word in enumerate(words):
        after_word, after_tag, after_moves = scores[3 * at : 3 * at + 3]
        predicted = np.logaddexp.reduce(after_word[sorted(set(firsts))])
        tagged = np.logaddexp.reduce(distinct(after_tag, [each[at].tag for each in analyses]))
        syntactic = (before - attached) + (predicted - tagged)
        whole = before - tagged - model.spelling(word)
        pool = distinct(after_moves, [each[at].moves for each in analyses])
        before, attached = tagged, np.logaddexp.reduce(pool)
        entropy, unknown = entropy_bits(np.exp(pool - attached)), not model.knows(word)
        measures.append(Measures(float(whole / LN_2), unknown, entropy, float(syntactic / LN_2)))
    return measures


def _as_known(
    parser: StructuredModel, steps: list[Step], words: Sequence[str], place: str
) -> list[Step]:
    if [step.word for step in steps] != list(words):
        raise InputError("the tree has a leaf that is not one word", "Remove that leaf", place)
    known = parser.inventory.decode(words, parser.inventory.encode(steps))
    for given, taken in zip(steps, known, strict=True):
        if given != taken:
            warn(
                f"the model lacks a tag or a label at {given.word!r}, and takes its nearest. "
                "`slm parse` shows the labels that it uses.",
                place,
            )
            break
    return known
