"""The running text that EM and the word memories learn from, with its vocabulary and settings."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slm._core.arrays import Doubles, Ids
from slm._core.kernels import ThreadPool
from slm._core.nn import Classes
from slm.data.blocks import TextBlock
from slm.data.text.vocabulary import END_ID, Vocabulary
from slm.lm.structured import StructuredModel
from slm.nn.initialise import cluster_words
from slm.train.inputs import Inputs
from slm.train.new_words import find_proxies
from slm.train.recipe import Recipe, words_learned
from slm.train.request import Request
from slm.train.settings import Settings
from slm.train.shards import ShardedText, block_of, deal
from slm.train.text_vocabulary import text_vocabulary
from slm.train.treebank import held_out_sentences
from slm.train.unknown_words import hiding_chances, unknown_rate
from slm.train.workshop import Effort

_SAMPLE_TOKENS = 2_000_000  # from which word classes and proxies are found


@dataclass
class Lesson:
    text: ShardedText
    vocabulary: Vocabulary
    old_vocabulary: Vocabulary  # of the model that it starts from
    settings: Settings
    first_effort: Effort  # of a network that meets this text for the first time
    thread_pool: ThreadPool

    @property
    def has_new_words(self) -> bool:
        return self.vocabulary.words != self.old_vocabulary.words

    @property
    def held_out(self) -> TextBlock:
        return block_of(self.text.held_out, self.vocabulary)

    @cached_property
    def proxies(self) -> Ids:
        sample = self.text.sample(_SAMPLE_TOKENS)
        return find_proxies(self.old_vocabulary, self.vocabulary, sample, self.thread_pool)

    @cached_property
    def hiding_chances(self) -> Doubles:
        rate = unknown_rate(self.text.held_out) if self.settings.match_unknown_rate else None
        return hiding_chances(self.text.stretches, rate)

    @cached_property
    def predictor_classes(self) -> Classes:
        return self.word_classes(self.settings.predictor.classes)

    def word_classes(self, count: int) -> Classes:
        outcomes = len(self.vocabulary.symbols) - END_ID
        return cluster_words(self.text.sample(_SAMPLE_TOKENS) - END_ID, outcomes, count)


def prepare_lesson(
    request: Request,
    recipe: Recipe,
    inputs: Inputs,
    start: StructuredModel,
    thread_pool: ThreadPool,
) -> Lesson:
    spool = inputs.spool
    assert spool
    aside = held_out_sentences(spool.sentences) if inputs.held_out is None else set()
    counts = spool.word_counts(aside)
    words = max(1, sum(counts.values()))
    settings = recipe.continuing(start, words).settings(words)
    vocabulary, effort = start.vocabulary, Effort(settings.em.epoch_share, settings.em.rate_share)
    if request.text:
        if not request.keep_vocab:
            is_free = not recipe.sets("vocab_size")
            size = max(settings.vocab_size, vocabulary.size if is_free else 0)
            vocabulary = inputs.vocabulary or text_vocabulary(
                counts, spool.has_unknown, vocabulary.words, size, is_free
            )
        # The less new text there is, the more of the old model is worth keeping.
        rate = min(1, max(effort.rate, math.sqrt(words / words_learned(start))))
        effort = Effort(1.0, rate)
    dev = [block.ids(vocabulary) for block in inputs.held_out or []]
    text = deal(spool, np.concatenate(dev) if dev else aside, vocabulary, settings.seed)
    return Lesson(text, vocabulary, start.vocabulary, settings, effort, thread_pool)
