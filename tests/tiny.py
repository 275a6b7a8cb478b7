"""Small models with random weights, which give every parse a different, sizeable probability."""

from dataclasses import replace

import numpy as np

from slm._core.nn import Classes
from slm.data.contexts import Context
from slm.data.moves import Inventory, Move, MoveKind
from slm.data.text.normaliser import Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import Vocabulary
from slm.data.trees.heads import HeadRules
from slm.data.trees.tree import Label
from slm.lm.lstm import LstmModel
from slm.lm.structured import (
    LOOKAHEAD,
    ROLE_OF,
    ROLES,
    SearchSettings,
    StructuredModel,
    outcome_counts,
)
from slm.nn.lstm import Lstm, LstmShape
from slm.nn.network import Network, Shape

RICH_CONTEXTS = ("3H-2T-1OP-2W-2P-1F", "2H-1W-1P", "3H-2OP-2F")
INVENTORY = Inventory(
    ["NN", "VB"],
    [
        Move(MoveKind.UNARY, Label(("S", "NP"), False)),
        Move(MoveKind.ADJOIN_LEFT, Label(("NP",), True)),
        Move(MoveKind.ADJOIN_RIGHT, Label(("S",), False)),
    ],
)


def random_network(context, shape, random):
    classes = None
    if shape.classes:
        classes = Classes(random.permutation(shape.outcomes) % shape.classes)
    network = Network(context, shape, classes)
    for values in network.parameters.values():
        values[...] = random.normal(0, 0.4, values.shape)
    return network


def random_model(
    contexts=RICH_CONTEXTS,
    words=6,
    hidden=9,
    activation="relu",
    tied=True,
    classes=3,
    seed=0,
    encoder=None,
    signatures=(),
    lstm_units=0,
    lookahead=0,
):
    random = np.random.default_rng(seed)
    vocabulary = Vocabulary([f"w{number}" for number in range(words)], signatures)
    outcomes = outcome_counts(vocabulary, INVENTORY)
    networks = {}
    for name in (*ROLES, *LOOKAHEAD) if lookahead else ROLES:
        role, ahead = ROLE_OF[name], lookahead * (name in LOOKAHEAD)
        output = (tied, classes) if role == "predictor" else ()
        if role == "predictor" and encoder:
            output += (encoder, 2, 4)
        symbols = len(vocabulary.symbols), INVENTORY.table.labels
        shape = Shape(*symbols, outcomes[role], 5, 3, hidden, activation, *output)
        shape = replace(shape, signatures=len(signatures), lstm_units=lstm_units, lookahead=ahead)
        context = Context.parse(contexts[ROLES.index(role)], role).looking_ahead(ahead)
        networks[name] = random_network(context, shape, random)
    return StructuredModel(
        Normaliser(),
        Tokeniser.learn({}),
        HeadRules.english(),
        vocabulary,
        Inventory(INVENTORY.tags, INVENTORY.moves),
        networks,
        SearchSettings(3, 6.91, 12),
        {},
    )


def random_lstm(words=6, hidden=7, word_width=5, seed=0):
    vocabulary, random = Vocabulary([f"w{n}" for n in range(words)]), np.random.default_rng(seed)
    classes = Classes(random.permutation(words + 2) % 3)
    network = Lstm(LstmShape(words + 4, word_width, hidden, 3), classes)
    for values in network.parameters.values():
        values[...] = random.normal(0, 0.4, values.shape)
    network.parameters["recurrent_weights"] *= 2.5 / np.sqrt(hidden)
    return LstmModel(Normaliser(), Tokeniser.learn({}), vocabulary, network)


def random_sentences(model, count, longest, seed=0):
    random = np.random.default_rng(seed)
    words = [*model.vocabulary.words, "unseen"]
    lengths = random.integers(0, longest + 1, count)
    return [random.choice(words, length).tolist() for length in lengths]
