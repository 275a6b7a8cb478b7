"""The binaries were made from synthetic.arpa by KenLM's `build_binary probing` and `trie`."""

import sys

import numpy as np
import pytest

from slm.io.errors import InputError, ModelFileError
from slm.lm.storage import load_model
from tests.tiny_ngrams import FIXTURES, assert_is_consistent, synthetic_text

ARPA, BINARY = FIXTURES / "synthetic.arpa", FIXTURES / "synthetic.probing.bin"
TEST = [[], ["<s>", "w1", "</s>", "<unk>", "w1 w2", "w1\0"], *synthetic_text(9, 6, seed=1)]

needs_kenlm = pytest.mark.usefixtures("kenlm")


@pytest.fixture
def kenlm():
    pytest.importorskip("kenlm")


@needs_kenlm
@pytest.mark.parametrize("form", ["probing", "trie"])
def test_a_binary_scores_as_its_arpa_file_and_in_silence(capfd, form):
    model = load_model(FIXTURES / f"synthetic.{form}.bin")
    expected = np.concatenate(load_model(ARPA).score(TEST, 1))
    np.testing.assert_allclose(np.concatenate(model.score(TEST, 1)), expected, atol=1e-5)
    assert [model.knows(word) for word in ("w1", "<unk>", "<s>", "x")] == [True] + [False] * 3
    assert model.score([], 1) == []
    assert "vocab:unlisted" in model.signature
    assert capfd.readouterr().err == ""
    with pytest.raises(InputError, match=r"\.bin: .*--words FILE"):
        model.next_words(model.start())


@needs_kenlm
def test_a_word_list_gives_the_vocabulary(tmp_path, caplog):
    (tmp_path / "words").write_text("<eps> 0\n<s> 1\n" + "".join(f"w{n} {n}\n" for n in range(9)))
    model = load_model(BINARY, tmp_path / "words")
    assert model.signature == load_model(ARPA).signature
    assert_is_consistent(model, TEST)
    assert not caplog.text
    (tmp_path / "words").write_text("w1\n")
    load_model(BINARY, tmp_path / "words")
    assert "incomplete" in caplog.text
    (tmp_path / "words").write_text("W1\n")
    with pytest.raises(InputError, match=r"words: .*none of the words"):
        load_model(BINARY, tmp_path / "words")


@needs_kenlm
@pytest.mark.parametrize("length", [60, 100, 140, 400])
def test_a_truncated_binary_is_refused(tmp_path, length):
    (tmp_path / "cut").write_bytes(BINARY.read_bytes()[:length])
    with pytest.raises(ModelFileError, match="cut: kenlm cannot load"):
        load_model(tmp_path / "cut")


def test_only_binaries_need_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "kenlm", None)
    assert load_model(ARPA).order == 3
    with pytest.raises(ModelFileError, match="pip install kenlm"):
        load_model(BINARY)
