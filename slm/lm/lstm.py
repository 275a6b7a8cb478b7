"""An LSTM that reads a sentence's words, as a language model."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slm._core.arrays import Doubles, Floats
from slm._core.machine import map_in_threads, stop_if_cancelled
from slm._core.nn import CompiledRecurrence, LstmReader, OutputLayers
from slm.data.blocks import TextBlock
from slm.data.text.normaliser import Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import END_ID, UNKNOWN_ID, Vocabulary, closed_ids
from slm.lm.base import LanguageModel, Scores, restore_text_rules, stored_vocabulary
from slm.lm.container import Stored
from slm.nn.lstm import Lstm
from slm.nn.network import stored_shape

_SENTENCES_IN_STEP = 96


@dataclass(eq=False)
class LstmModel(LanguageModel):
    KIND = "lstm"

    normaliser: Normaliser
    tokeniser: Tokeniser | None
    vocabulary: Vocabulary
    network: Lstm

    def __post_init__(self) -> None:
        shape, vocabulary = self.network.shape, self.vocabulary
        if (shape.words, shape.signatures) != (len(vocabulary.symbols), len(vocabulary.signatures)):
            raise ValueError("an LSTM was made for other words")
        self._compiled: tuple[CompiledRecurrence, OutputLayers] | None = None
        self._local = threading.local()

    @property
    def method(self) -> str:
        return f"lstm:{self.network.shape.hidden}"

    def prepare(self, threads: int) -> None:
        self._reader()

    def start(self) -> Floats:
        return self._reader().start()

    def advance(self, state: Floats, word: str) -> tuple[Floats, float]:
        reader, (number,) = self._reader(), self.vocabulary.input_ids([word])
        return reader.after(state, number), reader.logprob(state, number)

    def finish(self, state: Floats) -> float:
        return self._reader().logprob(state, END_ID)

    def distribution(self, state: Floats) -> Doubles:
        return np.exp(self._reader().logprobs(state), dtype=np.float64)

    def score_block(self, block: TextBlock, threads: int) -> Scores:
        """Sentences are read in sorted order, so that most shared prefixes are read once."""
        words = block.input_ids(self.vocabulary)
        logprobs = np.empty(len(words))
        sentences, places = block.by_sentence(words), block.by_sentence(logprobs)
        order = sorted(range(len(sentences)), key=lambda number: sentences[number].tobytes())

        def score_group(first: int) -> None:
            group = order[first : first + _SENTENCES_IN_STEP]
            self._reader().score([sentences[at] for at in group], [places[at] for at in group])

        self.prepare(threads)
        map_in_threads(score_group, range(0, len(order), _SENTENCES_IN_STEP), threads)
        return Scores(logprobs, closed_ids(words, len(self.vocabulary.symbols)) == UNKNOWN_ID)

    def store(self) -> Stored:
        fields = {**stored_vocabulary(self.vocabulary), "shape": stored_shape(self.network.shape)}
        return Stored(fields, self.network.arrays())

    @classmethod
    def restore(cls, stored: Stored, members: Sequence[LanguageModel]) -> "LstmModel":
        network = Lstm.restore(stored.fields["shape"], stored.arrays)
        return cls(*restore_text_rules(stored.fields), network)

    def _reader(self) -> LstmReader:
        """The calling thread's own scratch space."""
        if not hasattr(self._local, "reader"):
            self._compiled = self._compiled or self.network.compile()
            self._local.reader = LstmReader(*self._compiled, stop_if_cancelled)
        reader: LstmReader = self._local.reader
        return reader
