from collections.abc import Callable, Mapping

from slm._core.arrays import Doubles, Floats, Ids
from slm._core.kernels import ThreadPool
from slm._core.search import Component, ContextReader

class InputLayer:
    def __init__(self, threads: ThreadPool, tables: list[Floats], weights: Floats) -> None: ...
    def forward(self, contexts: Ids, out: Floats, rate: float, key: int) -> None: ...
    def backward(
        self, out_gradient: Floats, table_gradients: list[Floats], weights_gradient: Floats
    ) -> None: ...

def embed_forward(threads: ThreadPool, table: Floats, symbols: Ids, x: Floats) -> None: ...
def embed_backward(
    threads: ThreadPool, table_gradient: Floats, symbols: Ids, x_gradient: Floats
) -> None: ...
def dropout(threads: ThreadPool, x: Floats, rate: float, key: int) -> None: ...
def activate_forward(
    threads: ThreadPool, x: Floats, activation: str, dropout: float, key: int
) -> None: ...
def activate_backward(
    threads: ThreadPool, gradient: Floats, y: Floats, activation: str, dropout: float
) -> None: ...
def bias_backward(threads: ThreadPool, bias_gradient: Floats, y_gradient: Floats) -> None: ...
def adamw(
    threads: ThreadPool,
    values: Floats,
    gradient: Floats,
    mean: Floats,
    variance: Floats,
    *,
    beta1: float,
    beta2: float,
    epsilon: float,
    rate: float,
    shrink: float,
    gradient_scale: float,
) -> None: ...
def blend(threads: ThreadPool, y: Floats, y_scale: float, x: Floats, x_scale: float) -> None: ...
def softmax_loss(
    threads: ThreadPool, logits: Floats, targets: Ids, legal: Ids | None, weights: Floats
) -> Floats: ...

class Classes:
    count: int
    outcomes: int
    largest: int
    class_of: Ids
    def __init__(self, class_of: Ids) -> None: ...
    def loss(
        self,
        threads: ThreadPool,
        hidden: Floats,
        vectors: Floats,
        bias: Floats,
        targets: Ids,
        weights: Floats,
        gradients: tuple[Floats, Floats, Floats] | None = None,
    ) -> Floats: ...

class Composer:
    width: int
    gate_width: int
    def __init__(self, cell: str, width: int, gate_width: int) -> None: ...
    def load(
        self,
        weights: Floats,
        bias: Floats,
        gate_weights: Floats | None = None,
        gate_bias: Floats | None = None,
        gate_vector: Floats | None = None,
    ) -> None: ...

class ForestPass:
    def __init__(self, composer: Composer, threads: ThreadPool) -> None: ...
    def forward(self, leaves: Floats, children: Ids) -> Floats: ...
    def gates(self) -> Floats: ...
    def backward(
        self,
        node_gradients: Floats,
        weights: Floats,
        bias: Floats,
        gate_weights: Floats | None = None,
        gate_bias: Floats | None = None,
        gate_vector: Floats | None = None,
    ) -> Floats: ...

class OutputLayers:
    inputs: int
    outcomes: int
    def __init__(
        self,
        inputs: int,
        *,
        projection: Floats | None,
        vectors: Floats,
        bias: Floats,
        classes: Classes | None,
        class_vectors: Floats | None,
        class_bias: Floats | None,
    ) -> None: ...

class CompiledNetwork(Component):
    def __init__(
        self,
        threads: ThreadPool,
        reader: ContextReader,
        outputs: OutputLayers,
        *,
        word_vectors: Floats,
        label_vectors: Floats,
        item_weights: Mapping[int, Floats],
        hidden_bias: Floats,
        activation: str,
        tabled_words: int,
        composer: Composer | None = None,
        lstm: CompiledRecurrence | None = None,
        lstm_weights: Floats | None = None,
    ) -> None: ...

class Recurrence:
    def __init__(self, threads: ThreadPool, width: int) -> None: ...
    def forward(
        self, gates: Floats, lengths: Ids, weights: Floats, outputs: Floats, for_backward: bool
    ) -> None: ...
    def backward(self, output_gradients: Floats) -> None: ...

class CompiledRecurrence:
    def __init__(
        self,
        *,
        word_vectors: Floats,
        input_weights: Floats,
        recurrent_weights: Floats,
        bias: Floats,
    ) -> None: ...

class LstmReader:
    def __init__(
        self, lstm: CompiledRecurrence, outputs: OutputLayers, poll: Callable[[], None]
    ) -> None: ...
    def start(self) -> Floats: ...
    def after(self, state: Floats, word: int) -> Floats: ...
    def logprob(self, state: Floats, word: int) -> float: ...
    def logprobs(self, state: Floats) -> Floats: ...
    def score(self, sentences: list[Ids], places: list[Doubles]) -> None: ...
