"""Estimates a count-based component from weighted derivations."""

import math
from collections.abc import Iterator

import numpy as np

from slm._core.arrays import Ids
from slm.data.contexts import Context
from slm.lm.ngram.component import CountComponent
from slm.lm.ngram.counts import EventCounts
from slm.lm.ngram.smoothing import (
    deleted_interpolation,
    held_out_discounts,
    held_out_weights,
    kneser_ney,
    modified_discounts,
)
from slm.lm.structured import ROLES
from slm.nn.backpropagation import Events
from slm.train.examples import Examples, TrainingData
from slm.train.settings import Settings
from slm.train.unknown_words import hide_words

_SENTENCES_AT_ONCE = 2000
_MOST_HELD_OUT = 200_000  # events


def estimate_counts(
    role: str, smoothing: str, settings: Settings, data: TrainingData, outcomes: int
) -> CountComponent:
    context = Context.parse(settings.network(role).context, role, labels_first=True)
    counts = EventCounts(len(context.items))
    # The same stream for each role, so that all three have the same words hidden.
    random = np.random.default_rng([settings.seed, len(ROLES)])
    for shard in data.train:
        examples = shard.load(random)
        words = hide_words(examples.words, data.hiding_chances, random)
        for events, sentences in _in_order(Examples(examples.derivations, words), role, context):
            counts.add(events.contexts, events.outcomes, events.weights, sentences)
    levels = counts.levels(continuation=smoothing == "kn")
    if smoothing == "kn" and settings.discounts == "modified":
        # Levels that read only labels have too few rare events, so some always fall back.
        backoff = kneser_ney(levels, modified_discounts(levels)[0], outcomes)
        return CountComponent(context, smoothing, backoff)
    trace = counts.trace(*_held_out_sample(data.held_out, role, context, random))
    if smoothing == "kn":
        backoff = kneser_ney(levels, held_out_discounts(levels, trace, outcomes), outcomes)
    else:
        backoff = deleted_interpolation(levels, held_out_weights(levels, trace, outcomes), outcomes)
    return CountComponent(context, smoothing, backoff)


def _in_order(examples: Examples, role: str, context: Context) -> Iterator[tuple[Events, Ids]]:
    """Events, and the sentence of each."""
    sizes = examples.derivations.event_counts(role)
    for sentences in examples.batches(role, math.ceil(len(examples) / _SENTENCES_AT_ONCE)):
        yield examples.events(role, context.reader(), sentences), sentences.repeat(sizes[sentences])


def _held_out_sample(
    examples: Examples, role: str, context: Context, random: np.random.Generator
) -> tuple[Ids, Ids]:
    """Contexts and outcomes, each kept with a chance in proportion to its weight."""
    events = examples.events(role, context.reader(), np.arange(len(examples), dtype=np.int32))
    scale = max(1.0, float(events.weights.sum()) / _MOST_HELD_OUT)
    kept = scale * random.random(len(events.weights)) < events.weights
    return events.contexts[kept], events.outcomes[kept]
