"""Trains a copy of the predictor on log Σ ρ(T) P(word | T), with the beam's ρ held fixed.

That is the very quantity that perplexity measures. Its gradient is that of an ordinary loss on the
beam's contexts, each weighted by its posterior probability once the word is known.
"""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from slm._core.arrays import Doubles, Floats, Ids
from slm.data.text.vocabulary import END_ID, closed_ids
from slm.io.errors import TrainingError
from slm.lm.structured import ROLES, SECOND_STAGE, StructuredModel
from slm.nn.backpropagation import Backpropagation
from slm.nn.layers import Events
from slm.nn.network import Network
from slm.training.budget import probed, shortened
from slm.training.examples import cut_into_batches
from slm.training.loop import HeldOut
from slm.training.network_trainer import NetworkTrainer
from slm.training.resolve import RunSettings
from slm.training.shards import TextShard, split_sentences
from slm.training.stage import Run, Stage
from slm.training.stages.em import held_out_ppl

_LEAST_SHARE = 0.01  # of the beam, for a context to be considered
# A lighter event is trained only now and then, at this weight, so that its mean weight is kept.
_LEAST_WEIGHT = 0.25

logger = logging.getLogger(__name__)


class SecondStage(Stage[StructuredModel]):
    """It is kept only if held-out perplexity falls."""

    name = SECOND_STAGE

    def describe(self, settings: RunSettings) -> str:
        return f"a copy of the predictor, on the search's beams over {settings.text_words:,} words"

    def run(self, model: StructuredModel, run: Run) -> StructuredModel:
        parser, held_out = model.first_stage(), len(run.text.held_out)
        try:
            schedule = run.schedule(
                self,
                lambda: shortened(
                    {self.name: probed(_Trainer(parser, run), held_out)}, run.seconds_left()
                ),
            )
            trainer = _Trainer(parser, run)
            curve = run.fit(trainer, self.name, schedule)
        except TrainingError as error:
            logger.warning("There is no second stage, since %s.", error.cause)
            return model
        staged = replace(parser, components={**parser.components, SECOND_STAGE: trainer.network})
        ppl, before = held_out_ppl(staged, run), held_out_ppl(model, run)
        is_kept = not run.settings.on_text.em.keep_best or ppl < before
        run.progress.note(f"Second stage: held-out perplexity {ppl:.2f}{' (kept)' * is_kept}.")
        record: dict[str, Any] = {
            SECOND_STAGE: {"epochs": curve, "held_out_ppl": ppl, "kept": is_kept}
        }
        if not run.settings.iterations:
            record |= {"em": [{"iteration": 0, "held_out_ppl": before}], "em_kept": 0}
        return replace(staged if is_kept else model, training=model.training | record)


class Beams(NamedTuple):
    """Some words, and for each the contexts that the beam had before it."""

    sizes: Ids  # by word: its contexts
    contexts: Ids
    outcomes: Ids  # by context
    shares: Doubles  # by context: ρ
    phrases: Ids  # the children of those that the contexts read

    @classmethod
    def joined(cls, parts: list["Beams"]) -> "Beams":
        offsets = np.cumsum([0, *(len(part.phrases) for part in parts[:-1])]).tolist()
        renumbered = map(Beams._after_phrases, parts, offsets)
        return cls(*map(np.concatenate, zip(*renumbered, strict=True)))

    def _after_phrases(self, count: int) -> "Beams":
        contexts, phrases = (np.where(a < 0, a - count, a) for a in (self.contexts, self.phrases))
        return self._replace(contexts=contexts, phrases=phrases)

    def posterior(self, backpropagation: Backpropagation) -> tuple[Floats, float]:
        """Each context's weight, and the loss."""
        ones = np.ones(len(self.outcomes), np.float32)
        events = Events(self.contexts, self.outcomes, None, ones, self.phrases)
        logprobs = backpropagation.logprobs(events)
        starts = np.cumsum(self.sizes) - self.sizes
        shares = self.shares / np.add.reduceat(self.shares, starts).repeat(self.sizes)
        with np.errstate(all="ignore"):  # the trainer deals with a loss that is not finite
            joint = np.log(shares) + logprobs
            totals = np.logaddexp.reduceat(joint, starts)
            return np.exp(joint - totals.repeat(self.sizes), dtype=np.float32), -float(totals.sum())


def find_beams(model: StructuredModel, text: Ids, least_share: float, threads: int) -> list[Beams]:
    """For each sentence of some running text."""
    sentences, symbols = split_sentences(text), len(model.vocabulary.symbols)
    found = model.search_each(
        lambda search, words: search.beam_contexts(words, least_share), sentences, threads
    )
    return [
        Beams(
            np.bincount(positions).astype(np.int32),
            contexts,
            np.append(closed_ids(words, symbols) - END_ID, np.int32(0))[positions],
            shares,
            phrases,
        )
        for words, (positions, contexts, shares, phrases) in zip(sentences, found, strict=True)
    ]


class _Trainer(NetworkTrainer[TextShard]):
    """Each pass searches the text again, so nothing is stored."""

    network: Network

    def __init__(self, model: StructuredModel, run: Run) -> None:
        predictor, settings = model.components["predictor"], run.settings.on_text
        assert isinstance(predictor, Network)
        self.network, self._model, self._held_out = predictor.copy(), model, run.text.held_out
        super().__init__(
            "predictor",
            self.network,
            settings.em.effort.applied(settings.predictor),
            run.text.shards,
            run.word_statistics,
            run.thread_pool,
            np.random.default_rng([settings.seed, len(ROLES) + 1]),
        )

    def batches(self, shard: int) -> Iterator[Events]:
        text = self.with_words_hidden(self.shards[shard].read())
        sentences = find_beams(self._model, text, _LEAST_SHARE, self.thread_pool.size)
        count = self.batch_count(self.shards[shard])
        for beams in _in_batches(sentences, count, self.random):
            weights, _ = beams.posterior(self.backpropagation)
            kept = ~(_LEAST_WEIGHT * self.random.random(len(weights)) >= weights)
            weights = np.maximum(weights[kept], np.float32(_LEAST_WEIGHT))
            yield Events(beams.contexts[kept], beams.outcomes[kept], None, weights, beams.phrases)

    def evaluate(self) -> HeldOut:
        losses = (beams.posterior(self.backpropagation)[1] for beams in self._held_out_beams)
        return HeldOut(sum(losses) / len(self._held_out))

    @cached_property
    def _held_out_beams(self) -> list[Beams]:
        sentences = find_beams(self._model, self._held_out, _LEAST_SHARE, self.thread_pool.size)
        count = min(len(sentences), 1 + len(self._held_out) // self.settings.batch)
        return list(_in_batches(sentences, count, None))


def _in_batches(
    sentences: list[Beams], count: int, random: np.random.Generator | None
) -> Iterator[Beams]:
    sizes = np.array([len(beams.sizes) for beams in sentences])
    for numbers in cut_into_batches(sizes, count, random):
        yield Beams.joined([sentences[number] for number in numbers])
