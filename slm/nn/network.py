"""The feed-forward network that serves as a predictor, a tagger or a constructor.

x = the context items' vectors, words first; then any encoder's, for the top heads;
    then any LSTM's output, after the words so far
hidden = f(x hidden_weights + hidden_bias)
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Doubles
from slm._core.kernels import ThreadPool
from slm._core.nn import Classes, CompiledNetwork
from slm._core.search import ContextReader
from slm.data.contexts import MAX_LOOKAHEAD, Context, Item
from slm.data.text.vocabulary import END_ID, Vocabulary
from slm.io.settings import between
from slm.nn.backpropagation import HiddenLayer, SoftmaxNetwork, softmax_shapes, stored_classes
from slm.nn.encoder import Cell, EncoderShape, PhraseInputs
from slm.nn.layers import Dropout, Events, InputLayer, Layers, Output
from slm.nn.parameters import Shapes
from slm.nn.recurrence import LstmLayer, LstmParameters

Activation = Literal["relu", "sigmoid"]
ACTIVATIONS: tuple[str, ...] = get_args(Activation)
Size = Annotated[int, between(1, 1 << 30)]
Count = Annotated[int, between(0, 1 << 30)]

MAX_ENCODED_HEADS = 8
# For one network's first-layer tables. Once they are full, other words are computed at each use.
TABLE_BYTES = 256 << 20
# A label's share of the first layer is always tabled, so a small file could ask for much.
_MOST_LABEL_TABLE_BYTES = 1 << 31
_LSTM = LstmParameters("lstm_weights", "lstm_bias")


@dataclass(frozen=True)
class Shape:
    words: Size
    labels: Size
    outcomes: Size
    word_width: Size
    label_width: Size
    hidden: Size
    activation: Activation
    tied: bool = False
    classes: Count = 0  # 0 for a full softmax
    encoder: Literal["none", Cell] = "none"
    encoded_heads: Count = 0
    gate_width: Count = 0
    signatures: Count = 0
    lstm_units: Count = 0
    lookahead: Annotated[int, between(0, MAX_LOOKAHEAD)] = 0  # words

    def __post_init__(self) -> None:
        heads = range(1, MAX_ENCODED_HEADS + 1) if self.cell else range(1)
        if self.encoded_heads not in heads or (self.tied and self.outcomes != self.words - END_ID):
            raise ValueError(f"no network has {self}")

    @property
    def cell(self) -> EncoderShape | None:
        """The encoder's leaves are the word vectors."""
        if self.encoder == "none":
            return None
        return EncoderShape(self.encoder, self.word_width, self.gate_width)

    def of_parameters(self, context: Context) -> Shapes:
        inputs = self.word_width * (len(context.word_columns) + self.encoded_heads)
        inputs += self.label_width * len(context.label_columns) + self.lstm_units
        tied_width = self.word_width if self.tied else None
        return {
            "word_vectors": (self.words + self.signatures, self.word_width),
            "label_vectors": (self.labels, self.label_width),
            "hidden_weights": (inputs, self.hidden),
            "hidden_bias": (self.hidden,),
            **softmax_shapes(self.hidden, self.outcomes, self.classes, tied_width),
            **(self.cell.of_parameters() if self.cell else {}),
            **(_LSTM.shapes(self.word_width, self.lstm_units) if self.lstm_units else {}),
        }


def stored_shape(shape: Any) -> dict[str, Any]:
    """A network without the later options keeps its stored form, whose digest part files hold."""
    later = "signatures", "lstm_units", "lookahead"
    return {name: value for name, value in asdict(shape).items() if value or name not in later}


class Network(SoftmaxNetwork):
    KIND = "neural"

    def __init__(self, context: Context, shape: Shape, classes: Classes | None = None) -> None:
        super().__init__(shape.of_parameters(context), classes)
        self.context = context
        self.shape = shape
        self.phrase_columns = [len(context.items) + depth for depth in range(shape.encoded_heads)]
        self.word_columns = context.word_columns + self.phrase_columns

    def initialise(
        self, frequencies: Doubles, random: np.random.Generator, vector_range: float = 0.1
    ) -> None:
        is_sigmoid = self.shape.activation == "sigmoid"
        super().initialise(frequencies, random, 1.0 if is_sigmoid else vector_range)
        if self.shape.cell:
            self.shape.cell.initialise(self.parameters, random)

    def hidden_layer(self, layers: Layers) -> HiddenLayer:
        shape, words, labels = self.shape, self.context.word_columns, self.context.label_columns
        tables = ["word_vectors"] * len(words) + ["label_vectors"] * len(labels)
        items = InputLayer(layers, tables, "hidden_weights", "hidden_bias")
        phrases = shape.cell and PhraseInputs(shape.cell, self.parameters, layers.thread_pool)
        lstm = LstmLayer(layers, _LSTM) if shape.lstm_units else None
        width = shape.encoded_heads * shape.word_width + shape.lstm_units

        def forward(events: Events, dropout: Dropout, learns: bool) -> Output:
            contexts = events.contexts
            x, passes = layers.buffers.matrix("x", len(contexts), width), []
            if phrases:
                passes.append(phrases.embed(contexts[:, self.phrase_columns], events.phrases, x))
            if lstm:
                passes.append(lstm.embed(events.text, events.places, x, dropout, learns))
            if width:
                passes.append(layers.dropout(x, dropout.inputs, ~dropout.input_key % (1 << 32)))
            hidden, backward = items.forward(contexts.take(words + labels, axis=1), x, dropout)
            return hidden, [*passes, backward, layers.activate(hidden, shape.activation, dropout)]

        return forward

    def reader(self) -> ContextReader:
        phrases = [Item("h", depth, "phrase") for depth in range(self.shape.encoded_heads)]
        return ContextReader([*self.context.items, *phrases])

    def compile(self, thread_pool: ThreadPool, table_bytes: int = TABLE_BYTES) -> CompiledNetwork:
        """For search, once training is over."""
        parameters, context, shape = self.parameters, self.context, self.shape
        widths = dict.fromkeys(context.word_columns, shape.word_width)
        widths |= dict.fromkeys(context.label_columns, shape.label_width)
        widths |= dict.fromkeys(self.phrase_columns, shape.word_width)
        *blocks, of_lstm = np.split(parameters["hidden_weights"], np.cumsum(list(widths.values())))
        bytes_per_word = 4 * shape.hidden * max(1, len(context.word_columns))
        return CompiledNetwork(
            thread_pool,
            self.reader(),
            self.output_layers(shape.hidden),
            word_vectors=parameters["word_vectors"],
            label_vectors=parameters["label_vectors"],
            item_weights=dict(zip(widths, blocks, strict=True)),
            hidden_bias=parameters["hidden_bias"],
            activation=shape.activation,
            tabled_words=table_bytes // bytes_per_word,
            composer=shape.cell.composer(parameters) if shape.cell else None,
            lstm=_LSTM.compile(parameters) if shape.lstm_units else None,
            lstm_weights=of_lstm,
        )

    @property
    def description(self) -> str:
        shape = self.shape
        softmax = f"{shape.classes} classes" if shape.classes else "full softmax"
        encoder = f" and {shape.encoded_heads} {shape.encoder} vectors" if shape.cell else ""
        encoder += f" and an LSTM of {shape.lstm_units} units" if shape.lstm_units else ""
        encoder += f" and the next {shape.lookahead} words" if shape.lookahead else ""
        return (
            f"reads {self.context.spec}{encoder}; {shape.word_width}-wide words, "
            f"{shape.hidden} {shape.activation} units, {softmax}"
        )

    def fits(self, vocabulary: Vocabulary, labels: int, outcomes: int) -> bool:
        shape, inputs = self.shape, (len(vocabulary.symbols), len(vocabulary.signatures))
        return (shape.words, shape.signatures, shape.labels, shape.outcomes) == (
            *inputs,
            labels,
            outcomes,
        )

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.KIND, "context": self.context.spec, "shape": stored_shape(self.shape)}

    @classmethod
    def restore(
        cls, role: str, stored: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> "Network":
        shape = msgspec.convert(stored["shape"], Shape)
        context = Context.parse(stored["context"], role).looking_ahead(shape.lookahead)
        if shape.cell and role != "predictor":
            raise ValueError(f"the {role} has a tree encoder")
        if 4 * shape.labels * shape.hidden * len(context.label_columns) > _MOST_LABEL_TABLE_BYTES:
            raise ValueError("a network has too many labels for its size")
        classes = stored_classes(shape.of_parameters(context), arrays)
        return cls(context, shape, classes).load(arrays)
