from itertools import accumulate, groupby
from operator import itemgetter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slm.data.blocks import TextBlock, recut, text_blocks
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


def documents_of(text):
    """Each document's sentences, as typed."""
    rows = (
        row for block in text for row in zip(block.documents, block.sentences(True), strict=True)
    )
    return [[" ".join(words) for _, words in run] for _, run in groupby(rows, itemgetter(0))]


@pytest.mark.parametrize("block_tokens", [1, 4, 1000])
def test_spellings_and_documents_outlast_normalising_and_selecting(
    tmp_path, monkeypatch, block_tokens
):
    monkeypatch.setattr("slm.data.blocks.BLOCK_TOKENS", block_tokens)
    row = "1\t{}\t_\tX\t_\t_\t0\troot\t_\t_\n\n".format
    files = [
        "The Dog , 2\n. . .\n<s> </s>\nTHE end\n \t\n\n!\nNext\n",
        "Another file",
        "( (S (NN One)))\n\n( (S (NN Two)))",
        f"# newdoc id = a\n{row('A')}{row('B')}# newdoc\nbad\n\n{row('C')}# newdoc\n\n{row('D')}",
    ]
    for number, content in enumerate(files):
        (tmp_path / str(number)).write_text(content)
    text = read_blocks(Corpus((str(tmp_path),), skip_bad=True), Normaliser())
    text = [block.without_empty_sentences() for block in text]
    assert text[0].sentences()[0] == ["the", "dog", "N"]
    assert documents_of(text) == [
        ["The Dog 2", "THE end"],
        ["Next"],
        ["Another file"],
        ["One", "Two"],
        ["A", "B"],
        ["C"],
        ["D"],
    ]


@given(st.lists(LINES, max_size=4), st.integers(1, 9))
def test_text_that_is_cut_again_is_cut_as_its_sentences_would_be(blocks_of_lines, size):
    def cut(entries, words):
        entries = list(entries)
        ends = accumulate(words(entry) + 1 for entry in entries)
        return [list(piece) for _, piece in groupby(entries, lambda _: next(ends) // size)]

    text = [
        block.normalised(Normaliser()) for lines in blocks_of_lines for block in text_blocks(lines)
    ]
    text += text[-1:]
    pieces = list(recut(text, cut))
    sentences = [words for block in text for words in block.sentences()]
    assert [piece.sentences() for piece in pieces] == cut(sentences, len)
    assert documents_of(pieces) == documents_of(text)
    assert all(len(piece.words) == len(set(piece.tokens)) for piece in pieces)
