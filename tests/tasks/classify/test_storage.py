"""Stored models, against a node-by-node reading of their equations."""

import json
from pathlib import Path

import numpy as np
import pytest

from slm.io.errors import ModelFileError
from slm.lm.container import read_container, write_container
from slm.tasks.classify.parsing import parse_texts
from slm.tasks.classify.picture import gates_of
from slm.tasks.classify.storage import load_classifier
from tests.oracles.encoder import gate, parent
from tests.tasks.classify.samples import bracketed

FIXTURES = Path(__file__).parents[2] / "fixtures"


def opened(kind, version=1):
    model = load_classifier(FIXTURES / f"{kind}-v{version}.slm")
    stored = json.loads((FIXTURES / f"{kind}-v{version}.json").read_text())
    return model, [(parse_texts([text], model.parser), stored[text]) for text in stored]


def vector(model, tree):
    if isinstance(tree, str):
        return model.values["word_vectors"][
            model.vocabulary.ids([tree.lower().replace("\xad", "")])[0]
        ]
    return parent(model.settings.encoder, model.values, *(vector(model, part) for part in tree))


def layer(model, name, x):
    return x @ model.values[f"{name}_weights"] + model.values[f"{name}_bias"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_classifier_still_gives_its_probabilities(version):
    model, cases = opened("classifier", version)
    for example, stored in cases:
        state, *others = (vector(model, tree) for tree in bracketed(example))
        for sentence in others:
            state = parent("benn", model.values, state, sentence, "document")
        grades = np.exp(layer(model, "output", state))
        sides = np.array([grades[:2].sum(), grades[3:].sum()])
        np.testing.assert_allclose(sides / sides.sum(), stored, atol=1e-5)
        np.testing.assert_allclose(model.probabilities(example)[0], stored, atol=1e-5)


def test_a_format_one_coherence_model_still_gives_its_scores():
    model, cases = opened("coherence")
    start, end = model.values["ends"]
    for example, stored in cases:
        row = [start, *(vector(model, tree) for tree in bracketed(example)), end]
        windows = np.array([np.concatenate(row[at : at + 3]) for at in range(len(row) - 2)])
        logits = layer(model, "output", np.maximum(0, layer(model, "hidden", windows)))
        assert -np.log1p(np.exp(-logits)).mean() == pytest.approx(stored, abs=1e-5)
        assert next(model.order_scores(example))[0] == pytest.approx(stored, abs=1e-5)


def test_the_gates_that_are_drawn_belong_to_their_nodes():
    model, cases = opened("classifier")
    example = max((example for example, _ in cases), key=lambda each: len(each.lengths))
    nodes, gates = gates_of(model, example)
    for at, node in enumerate(nodes):
        name = "document" if at in example.roots else "encoder"
        assert gates[at] == pytest.approx(gate(model.values, node, name), abs=1e-5)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda model, arrays: model["vocabulary"].append("extra"),
        lambda model, arrays: model["classes"].pop(),
        lambda model, arrays: model["shape"].update(encoder="future"),
        lambda model, arrays: model["parser"].pop("inventory"),
        lambda model, arrays: arrays.pop("document_bias"),
        lambda model, arrays: arrays["output_bias"].fill(np.nan),
    ],
)
def test_inconsistent_contents_under_a_valid_checksum_are_refused(tmp_path, spoil):
    model, stored = read_container(FIXTURES / "classifier-v1.slm")
    arrays = {name: array.copy() for name, array in stored.items()}
    spoil(model, arrays)
    write_container(tmp_path / "odd.slm", model, arrays)
    with pytest.raises(ModelFileError, match=r"odd\.slm: "):
        load_classifier(tmp_path / "odd.slm")
