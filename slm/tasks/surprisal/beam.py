"""What a parser's beam says of each word. One search gives it all, and the word's probability."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from slm._core.arrays import Doubles, Ids
from slm._core.search import Search
from slm.data.blocks import TextBlock
from slm.data.text.vocabulary import END_ID, closed_ids
from slm.lm.structured import SECOND_STAGE, StructuredModel, check_lengths
from slm.nn.network import Network

_SENTENCES_AT_ONCE = 32
_WORDS_ASKED = 4  # of each class, for its tag
_CONTEXTS_ASKED = 40  # the commonest tags, which must reach those before verbs

_categories = WeakKeyDictionary[StructuredModel, tuple[Ids, Ids]]()


class BeamMeasures(NamedTuple):
    """A value for each token. Logarithms are natural."""

    logprobs: Doubles
    category: Doubles  # the probability of all the words of its category
    reanalysis: Doubles
    entropy: Doubles  # of the parses' weights
    opened: Doubles
    closed: Doubles
    depth: Doubles


def measure_beam(parser: StructuredModel, block: TextBlock, threads: int) -> BeamMeasures:
    check_lengths(block.sentences())
    parser.prepare(threads)
    words = block.input_ids(parser.vocabulary)
    class_of, categories = categories_of(parser)
    own = categories[class_of[closed_ids(words, len(parser.vocabulary.symbols)) - END_ID]]
    sentences, own_by_sentence = block.by_sentence(words), block.by_sentence(own)
    inventory = parser.inventory
    phrases = [len(label.chain) * (not label.primed) for label in inventory.phrase_labels]
    by_label = np.array([-1] * (inventory.table.labels - len(phrases)) + phrases, np.int32)

    def measure(search: Search, first: int) -> Doubles:
        some = slice(first, first + _SENTENCES_AT_ONCE)
        texts = [sentence[:-1] for sentence in sentences[some]]
        return search.measure(texts, np.concatenate(own_by_sentence[some]), categories, by_label)

    parts = parser.search_each(measure, range(0, len(block), _SENTENCES_AT_ONCE), threads)
    return BeamMeasures(*np.concatenate(parts).T.copy())


def categories_of(parser: StructuredModel) -> tuple[Ids, Ids]:
    """Each outcome's class, and each class's category: the usual tag of its commonest words.

    The predictor gives every class's probability on its way to a word's, so a category's is free.
    A predictor with no classes has one for each word.
    """
    if parser in _categories:
        return _categories[parser]
    predictor = parser.components.get(SECOND_STAGE, parser.components["predictor"])
    class_of = np.arange(len(parser.vocabulary.symbols) - END_ID, dtype=np.int32)
    if isinstance(predictor, Network) and predictor.classes:
        class_of = predictor.classes.class_of
    order = np.argsort(class_of, kind="stable")
    ranks = np.arange(len(order)) - np.searchsorted(class_of[order], class_of[order])
    asked = order[(ranks < _WORDS_ASKED) & (order > 0)].astype(np.int32)  # outcome 0 is no word
    votes = np.zeros((class_of.max() + 1, parser.inventory.table.tags))
    tags = parser.searcher().tag_probabilities(asked + END_ID, _CONTEXTS_ASKED)
    np.add.at(votes, class_of[asked], tags / asked[:, None])  # frequency falls with rank
    categories = np.where(votes.any(axis=1), votes.argmax(axis=1), -1).astype(np.int32)
    return _categories.setdefault(parser, (class_of, categories))
