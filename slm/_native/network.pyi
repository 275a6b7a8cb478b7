from collections.abc import Mapping

from slm._core.arrays import Floats
from slm._native.arena import ContextReader
from slm._native.cells import Composer
from slm._native.component import Component
from slm._native.outputs import OutputLayers
from slm._native.team import Team

class CompiledNetwork(Component):
    def __init__(
        self,
        team: Team,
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
    ) -> None: ...
