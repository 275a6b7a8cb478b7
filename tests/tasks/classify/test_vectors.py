import gzip

import numpy as np
import pytest

from slm.io.errors import InputError
from slm.io.text import input_encoding
from slm.tasks.classify import vectors
from slm.tasks.classify.vectors import read_vectors

WORDS = ["the", "naïve", "1", "-lrb-"]
VALUES = np.random.default_rng(0).normal(size=(4, 5)).astype(np.float32)


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2"])
@pytest.mark.parametrize("form", [{"binary": True}, {}, {"write_header": False}])
def test_what_gensim_writes_is_read(tmp_path, form, suffix):
    stored = pytest.importorskip("gensim.models").KeyedVectors(5)
    stored.add_vectors(WORDS, VALUES)
    stored.save_word2vec_format(path := str(tmp_path / f"vectors{suffix}"), **form)
    found = read_vectors(path)
    assert found.words == WORDS
    np.testing.assert_array_equal(found.values, VALUES)


@pytest.mark.parametrize(
    "content",
    [
        "кот 0,5 -2\r\n".encode("koi8-r"),
        b"1 2\n" + "кот ".encode("koi8-r") + np.float32([0.5, -2]).tobytes(),
        b"1 2\n" + "кот ".encode() + np.float32([0.5, -2]).tobytes(),
    ],
)
def test_the_given_encoding_is_used_for_words(tmp_path, content):
    (path := tmp_path / "v").write_bytes(content)
    with input_encoding("koi8-r"):
        found = read_vectors(str(path))
    assert (found.words, found.values.tolist()) == (["кот"], [[0.5, -2]])


def test_a_typographic_minus_is_a_minus(tmp_path):
    (path := tmp_path / "v").write_text("a 1 \u22122\n", "utf-8")
    assert read_vectors(str(path)).values.tolist() == [[1, -2]]


def test_a_huge_file_gives_its_first_words_and_the_needed_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "MOST_SPARE_WORDS", 2)
    (path := tmp_path / "v").write_text("a 1 2\n. . . 3 4\nc 5 6\nd 7 8\n")
    found = read_vectors(str(path), ["D"])
    assert (found.words, found.values[:, 0].tolist()) == (["a", ". . .", "d"], [1, 3, 7])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\nb 1\n", "v:2: the vector has 1 numbers, and the others have 2"),
        (b"a 1 2\nb 1 2 3\n", "v:2: the vector has 3 numbers"),
        (b"2 3\na 1 2\n", "v:2: the vector has 2 numbers"),
        (b"a 1 2\nb 1 x\n", "v:2: 'x' is not a number"),
        (b"a 1 nan\n", "v:1: the vector is not finite"),
        (b"word\n", "v:1: the line has no numbers"),
        (b"a" + b" 1" * 8193, "v:1: a vector has more than 8,192 numbers"),
        (b"1 8193\na " + bytes(8), "v:1: a vector has more than 8,192 numbers"),
        (b"1 2\n" + bytes(10_001), "word 1 is longer than 10,000 bytes"),
        (b"1 2\na " + np.float64([1, 2]).tobytes(), "more than the 1 vectors of 32-bit"),
        (b"", "no word vectors"),
        (b"3 2\na 1 2\n", "promises 3 vectors, and there are 1"),
        (b"2 2\na " + bytes(8) + b"\nb " + bytes(5), "promises 2 vectors, and there are 1"),
        (gzip.compress(b"a 1 2\n" * 9, mtime=0)[:-9], "cut short"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused(tmp_path, content, message):
    (path := tmp_path / "v").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_vectors(str(path))
