import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slm.data.blocks import TextBlock
from slm.data.corpus import Corpus, read_blocks, read_sentences, split_sentence
from slm.data.synthetic import generate_treebank
from slm.data.text.normaliser import AS_TYPED, Normaliser
from slm.data.text.tokeniser import Tokeniser

PIECES = [
    *["a", "B", "é", "7", ".", "(", "<s>", "</s>", "<S>", "<unk>", "don't", "eightchr"],
    *" \t\x0b\x1c\x01\xa0!",
    "  ",
]
LINES = st.lists(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), max_size=8)


def assert_read_alike(source, *how):
    found = [words for block in read_blocks(source, *how) for words in block.sentences()]
    assert found == [sentence.tokens for sentence in read_sentences(source, *how)]


@settings(max_examples=150)
@given(LINES)
def test_lines_are_split_as_in_python(lines):
    block = TextBlock.of(lines)
    assert block.sentences() == [split_sentence(line, AS_TYPED).tokens for line in lines]
    assert len(set(block.words[1:])) == len(block.words) - 1


def test_words_that_differ_only_late_or_in_length_stay_apart():
    words = ["x" * length + end for length in range(1, 40) for end in ("", "a", "b", "\0")]
    block = TextBlock.of([words, " ".join(words)])
    assert (block.words[1:], block.sentences()) == (words, [words, words])


@given(LINES, st.sampled_from([AS_TYPED, Normaliser(), Normaliser(True, True)]), st.booleans())
def test_blocks_hold_what_sentences_do(tmp_path_factory, lines, normaliser, raw):
    path = tmp_path_factory.getbasetemp() / "blocks.txt"
    path.write_text("\n".join(["a plain first line", *lines]), "utf-8")
    assert_read_alike(Corpus((str(path),), "text"), normaliser, Tokeniser.english(), raw)


@pytest.mark.parametrize("normaliser", [AS_TYPED, Normaliser()])
def test_so_do_blocks_of_trees(tmp_path, normaliser):
    (tmp_path / "trees").write_text("\n".join([*generate_treebank(20, 0), "( (X (. .)) )"]))
    assert_read_alike(Corpus((str(tmp_path / "trees"),)), normaliser)
