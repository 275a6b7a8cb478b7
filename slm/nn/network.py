"""A feed-forward component: its shape, its parameters, and its compiled form for search.

    x = the context items' vectors, words first; then any encoder's, for the top heads
    hidden = f(x hidden_weights + hidden_bias)
    features = hidden projection if tied, or else hidden
    p = softmax(features output_vectorsᵀ + output_bias)

With classes, p is a softmax over the classes times one within the outcome's class.
The word memory is such a network, with the last word as its context and an LSTM as its f.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from slm._core.arrays import Floats
from slm._core.kernels import ThreadPool
from slm._core.nn import Classes, CompiledLstm, CompiledNetwork, OutputLayers
from slm._core.search import ContextReader
from slm.data.contexts import Context, Item
from slm.data.text.vocabulary import END_ID
from slm.nn.encoder import EncoderShape
from slm.nn.parameters import Parameters, Shapes

Activation = Literal["relu", "sigmoid"]
ACTIVATIONS: tuple[str, ...] = get_args(Activation)
MAX_ENCODED_HEADS = 8
# For one network's first-layer tables. Rarer words than fit are computed when they are read.
TABLE_BYTES = 256 << 20
MEMORY = "memory"
MEMORY_CONTEXT = Context.parse("1W")
LSTM = "lstm"


@dataclass(frozen=True)
class Shape:
    words: int
    labels: int
    outcomes: int
    word_width: int
    label_width: int
    hidden: int
    activation: str
    tied: bool = False
    classes: int = 0  # 0 for a full softmax
    encoder: str = "none"
    encoded_heads: int = 0
    gate_width: int = 0

    def __post_init__(self) -> None:
        if (
            self.activation not in (*ACTIVATIONS, LSTM)
            or min(self.word_width, self.label_width, self.hidden) < 1
            or (self.tied and self.outcomes != self.words - END_ID)
            or self.encoded_heads not in (range(1, MAX_ENCODED_HEADS + 1) if self.cell else [0])
        ):
            raise ValueError(f"no network has {self}")

    @property
    def is_recurrent(self) -> bool:
        return self.activation == LSTM

    @property
    def cell(self) -> EncoderShape | None:
        """The encoder's leaves are the word vectors."""
        if self.encoder == "none":
            return None
        return EncoderShape(self.encoder, self.word_width, self.gate_width)

    def of_parameters(self, context: Context) -> Shapes:
        inputs = self.word_width * (len(context.word_columns) + self.encoded_heads)
        inputs += self.label_width * len(context.label_columns)
        features = self.word_width if self.tied else self.hidden
        logits = 4 * self.hidden if self.is_recurrent else self.hidden
        shapes: dict[str, tuple[int, ...]] = {
            "word_vectors": (self.words, self.word_width),
            "label_vectors": (self.labels, self.label_width),
            "hidden_weights": (inputs, logits),
            "hidden_bias": (logits,),
            "output_bias": (self.outcomes,),
        }
        if self.is_recurrent:
            shapes["recurrent_weights"] = (self.hidden, logits)
        if self.tied:
            shapes["projection"] = (self.hidden, features)
        else:
            shapes["output_vectors"] = (self.outcomes, features)
        if self.classes:
            shapes["class_vectors"] = (self.classes, features)
            shapes["class_bias"] = (self.classes,)
        return {**shapes, **(self.cell.of_parameters() if self.cell else {})}


def output_vectors(parameters: Parameters) -> Floats:
    """When tied, these are the input vectors of the words that can be predicted."""
    if "output_vectors" in parameters:
        return parameters["output_vectors"]
    return parameters["word_vectors"][END_ID:]


class Network:
    KIND = "neural"

    def __init__(self, context: Context, shape: Shape, classes: Classes | None = None) -> None:
        if classes and (classes.count, classes.outcomes) != (shape.classes, shape.outcomes):
            raise ValueError("the classes do not fit the network")
        self.context = context
        self.shape = shape
        self.classes = classes
        self.parameters = Parameters(shape.of_parameters(context))

    @property
    def size(self) -> int:
        return sum(values.size for values in self.parameters.values())

    @property
    def description(self) -> str:
        shape = self.shape
        softmax = f"{shape.classes} classes" if shape.classes else "full softmax"
        encoder = f" and {shape.encoded_heads} {shape.encoder} vectors" if shape.cell else ""
        return (
            f"reads {self.context.spec}{encoder}; {shape.word_width}-wide words, "
            f"{shape.hidden} {shape.activation} units, {softmax}"
        )

    @property
    def phrase_columns(self) -> list[int]:
        """They follow the context's own."""
        return [len(self.context.items) + depth for depth in range(self.shape.encoded_heads)]

    def reader(self) -> ContextReader:
        phrases = [Item("h", depth, "phrase") for depth in range(self.shape.encoded_heads)]
        return ContextReader([*self.context.items, *phrases])

    def fits(self, words: int, labels: int, outcomes: int) -> bool:
        shape = self.shape
        return (shape.words, shape.labels, shape.outcomes) == (words, labels, outcomes)

    def copy(self) -> "Network":
        network = Network(self.context, self.shape, self.classes)
        network.parameters.flat[:] = self.parameters.flat
        return network

    def output_layers(self) -> OutputLayers:
        return OutputLayers(
            self.shape.hidden,
            projection=self.parameters.get("projection"),
            vectors=output_vectors(self.parameters),
            bias=self.parameters["output_bias"],
            classes=self.classes,
            class_vectors=self.parameters.get("class_vectors"),
            class_bias=self.parameters.get("class_bias"),
        )

    def compile(self, thread_pool: ThreadPool, table_bytes: int = TABLE_BYTES) -> CompiledNetwork:
        """For search, once training is over."""
        parameters, context, shape = self.parameters, self.context, self.shape
        widths = dict.fromkeys(context.word_columns, shape.word_width)
        widths |= dict.fromkeys(context.label_columns, shape.label_width)
        widths |= dict.fromkeys(self.phrase_columns, shape.word_width)
        blocks = np.split(parameters["hidden_weights"], np.cumsum(list(widths.values()))[:-1])
        bytes_per_word = 4 * shape.hidden * max(1, len(context.word_columns))
        return CompiledNetwork(
            thread_pool,
            self.reader(),
            self.output_layers(),
            word_vectors=parameters["word_vectors"],
            label_vectors=parameters["label_vectors"],
            item_weights=dict(zip(widths, blocks, strict=True)),
            hidden_bias=parameters["hidden_bias"],
            activation=shape.activation,
            tabled_words=table_bytes // bytes_per_word,
            composer=shape.cell.composer(parameters) if shape.cell else None,
        )

    def compile_lstm(self) -> CompiledLstm:
        return CompiledLstm(
            self.output_layers(),
            word_vectors=self.parameters["word_vectors"],
            input_weights=self.parameters["hidden_weights"],
            recurrent_weights=self.parameters["recurrent_weights"],
            bias=self.parameters["hidden_bias"],
        )

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.KIND, "context": self.context.spec, "shape": asdict(self.shape)}

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {**self.parameters, **({"class_of": self.classes.class_of} if self.classes else {})}

    @classmethod
    def restore(
        cls, role: str, stored: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> "Network":
        context, shape = Context.parse(stored["context"], role), Shape(**stored["shape"])
        if shape.is_recurrent != (role == MEMORY) or (shape.cell and role != "predictor"):
            raise ValueError(f"the {role} is the wrong kind of network")
        if shape.is_recurrent and context.items != MEMORY_CONTEXT.items:
            raise ValueError("the memory reads more than the last word")
        for name, size in shape.of_parameters(context).items():
            if arrays[name].shape != size or not np.isfinite(arrays[name]).all():
                raise ValueError(f"the {role}'s {name} are the wrong shape or not finite")
        classes = Classes(arrays["class_of"]) if shape.classes else None
        network = cls(context, shape, classes)
        for name, values in network.parameters.items():
            values[...] = arrays[name]
        return network
