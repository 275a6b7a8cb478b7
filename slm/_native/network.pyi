from collections.abc import Mapping

from slm._native.arena import ContextReader
from slm._native.cells import Composer
from slm._native.component import Component
from slm._native.softmax import Classes
from slm._native.team import Team
from slm.arrays import Floats

class CompiledNetwork(Component):
    def __init__(
        self,
        team: Team,
        reader: ContextReader,
        *,
        word_vectors: Floats,
        label_vectors: Floats,
        item_weights: Mapping[int, Floats],
        hidden_bias: Floats,
        activation: str,
        projection: Floats | None,
        output_vectors: Floats,
        output_bias: Floats,
        classes: Classes | None,
        class_vectors: Floats | None,
        class_bias: Floats | None,
        tabled_words: int,
        composer: Composer | None = None,
    ) -> None: ...
