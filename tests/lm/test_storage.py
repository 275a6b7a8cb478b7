import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import slm
from slm.io.errors import ModelFileError, OutputError
from slm.lm import container
from slm.lm.storage import load_model, save_model
from tests.tiny import random_model, random_sentences

FIXTURES = Path(__file__).parents[1] / "fixtures"
FIXTURE = FIXTURES / "structured-v1.slm"


@pytest.mark.parametrize("kind", [{}, {"tied": False, "classes": 0, "activation": "sigmoid"}])
def test_a_loaded_model_scores_and_saves_the_same(tmp_path, kind):
    model = random_model(**kind).with_search(4, float("inf"))
    save_model(model, tmp_path / "one")
    loaded = load_model(tmp_path / "one")
    sentences = random_sentences(model, 10, 9)
    assert loaded.parse(sentences, 3, 1) == model.parse(sentences, 3, 1)
    assert loaded.signature == model.signature
    save_model(loaded, tmp_path / "two")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()


@pytest.mark.parametrize(
    "name",
    [
        *("structured-v1", "encoder-v1", "counts-v1", "interpolated-v1", "second-stage-v1"),
        *("ensemble-v1", "cache-v2", "speller-v2", "wider-contexts-v2", "quantised-v2"),
    ],
)
def test_a_stored_file_still_gives_its_scores(name):
    """The first two and `wider-contexts` have the exhaustive oracle's; the rest, their first."""
    model = load_model(FIXTURES / f"{name}.slm").with_search(10**5, float("inf"))
    for sentence, logprobs in json.loads((FIXTURES / f"{name}.json").read_text()).items():
        np.testing.assert_allclose(model.score([sentence.split()], 1)[0], logprobs, atol=1e-4)


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_any_cut_or_changed_byte_is_refused(tmp_path_factory, place, change):
    content = bytearray(FIXTURE.read_bytes())
    at = int(place * len(content))
    if change:
        content[at] ^= change
    else:
        del content[at:]
    path = tmp_path_factory.getbasetemp() / "damaged.slm"
    path.write_bytes(content)
    with pytest.raises(ModelFileError, match=r"damaged\.slm: "):
        load_model(path)


def test_a_later_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(container, "FORMAT_VERSION", 99)
        save_model(random_model(), tmp_path / "new.slm")
    with pytest.raises(ModelFileError, match=r"version 99.*Upgrade"):
        load_model(tmp_path / "new.slm")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda model, arrays: model["vocabulary"].append("extra"),
        lambda model, arrays: model["inventory"]["moves"].pop(),
        lambda model, arrays: model["inventory"].update(tags=[]),
        lambda model, arrays: model["components"]["tagger"].update(context="9H"),
        lambda model, arrays: model["components"]["predictor"].update(context="word"),
        lambda model, arrays: model["components"]["tagger"]["shape"].update(activation="tanh"),
        lambda model, arrays: model["components"]["tagger"]["shape"].update(hidden=10**12),
        lambda model, arrays: model["components"]["tagger"].update(kind="future"),
        lambda model, arrays: model["search"].update(depth=0),
        lambda model, arrays: model.pop("tokeniser"),
        lambda model, arrays: arrays.pop("tagger.hidden_bias"),
        lambda model, arrays: arrays["predictor.class_of"].fill(-1),
        lambda model, arrays: arrays["predictor.class_of"].fill(0),
        lambda model, arrays: arrays["constructor.output_bias"].fill(np.nan),
    ],
)
def test_inconsistent_contents_under_a_valid_checksum_are_refused(tmp_path, spoil):
    model, stored = container.read_container(FIXTURE)
    arrays = {name: array.copy() for name, array in stored.items()}
    spoil(model, arrays)
    container.write_container(tmp_path / "odd.slm", model, arrays)
    with pytest.raises(ModelFileError, match=r"odd\.slm: "):
        load_model(tmp_path / "odd.slm")


def test_a_model_that_the_first_release_pickled_still_opens():
    model = pickle.loads((FIXTURES / "ensemble-v1.pickle").read_bytes())
    assert model.score("w1 w0") == slm.load(FIXTURES / "ensemble-v1.slm").score("w1 w0")


def test_a_vocabulary_too_large_for_the_header_is_refused_with_advice(tmp_path):
    with pytest.raises(OutputError, match=r"too large.*\.arpa.*--vocab"):
        container.write_container(tmp_path / "huge.slm", {"vocabulary": ["я" * 15_000_000]}, {})
    assert list(tmp_path.iterdir()) == []
