"""The exposed heads' vectors as inputs of a network, with gradients through their trees."""

import numpy as np

from slm._native import layers
from slm._native.team import Team
from slm.arrays import Floats, Ids
from slm.neural.encoder import Encoder, EncoderShape
from slm.neural.parameters import Parameters


class PhraseInputs:
    """A phrase's symbol is its only word, or else -1 - its row in a table of children's symbols."""

    def __init__(self, shape: EncoderShape, parameters: Parameters, team: Team) -> None:
        self._encoder = Encoder(shape, parameters, team)
        self._word_vectors = parameters["word_vectors"]
        self._team = team

    def forward(self, heads: Ids, children: Ids, x: Floats) -> None:
        """heads: (events, heads); children: (phrases, 2); x: (events, heads × width)"""
        symbols = np.concatenate([heads.ravel(), children.ravel()])
        is_word = symbols >= 0
        # Each mention of a word is a leaf of its own, so that the trees stay apart.
        self._words = symbols[is_word]
        leaves = np.cumsum(is_word, dtype=np.int32) - 1
        nodes = np.where(is_word, leaves, len(self._words) - 1 - symbols)
        self._heads = nodes[: heads.size].reshape(heads.shape)
        self._vectors = self._encoder.forward(
            self._word_vectors[self._words], nodes[heads.size :].reshape(-1, 2)
        )
        layers.embed_forward(self._team, self._vectors, self._heads, x)

    def backward(self, x_gradient: Floats, gradients: Parameters) -> None:
        of_nodes = self._vectors
        of_nodes.fill(0)
        layers.embed_backward(self._team, of_nodes, self._heads, x_gradient)
        of_leaves = self._encoder.backward(of_nodes, gradients)
        layers.embed_backward(
            self._team, gradients["word_vectors"], self._words[:, None], of_leaves
        )
