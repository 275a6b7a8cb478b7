"""Typed chunks, the ends of sentences, and words in scripts without spaces."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slm.data.corpus import split_sentence, words_by_chunk
from slm.data.text.normaliser import Normaliser
from slm.data.text.segmentation import sentence_spans
from slm.data.text.tokeniser import Tokeniser

TOKENISER = Tokeniser.learn({"'s": 5, "no": 9, "no.": 5, "``": 3, "-LRB-": 2})
PIECES = ["Don't", "no.", "No", '"', "(a)", ",", ".", "--", "3.5", "<s>", "</s>", "U.S.", "é", " "]
chunk_lists = st.lists(st.sampled_from([*PIECES, " ", " "])).map(
    lambda parts: "".join(parts).split()
)


@given(chunk_lists, st.booleans(), st.booleans())
def test_chunks_give_the_words_that_their_line_does(chunks, raw, keep):
    normaliser = Normaliser(keep_punctuation=keep)
    by_chunk = words_by_chunk(chunks, normaliser, TOKENISER if raw else None)
    assert len(by_chunk) == len(chunks)
    line = split_sentence(" ".join(chunks), normaliser, TOKENISER, raw)
    assert [word for words in by_chunk for word in words] == line.tokens


@pytest.mark.parametrize(
    "text",
    [
        "It rained. | We left! | Why? | Nobody knows",
        "Mr. Smith met Dr. J. Jones of the U.S. Navy at 5 p.m. | He left.",
        "'What boar?' he asked. | 'This one.' | (It was dead.) | So was I. | Yes",
        "he left . | she said `` go . '' | `` no , '' he said .",
        "See No. 5, i.e. Room B, etc. and wait... for it. | Done.",
        "他 来了 。 | 她 走了 。",
    ],
)
def test_sentences_end_where_a_reader_would_end_them(text):
    chunks = text.replace("|", "").split()
    assert " | ".join(" ".join(chunks[span]) for span in sentence_spans(chunks)) == text


@given(st.lists(st.sampled_from([*PIECES, "", "''", ")"])))
def test_sentences_cover_each_chunk_once(chunks):
    sentences = [chunks[span] for span in sentence_spans(chunks)]
    assert all(sentences)
    assert [chunk for sentence in sentences for chunk in sentence] == chunks


CHINESE = dict.fromkeys(["我们", "喜欢", "小", "小狗", "北京", "。"], 5)


def test_the_longest_of_the_treebanks_words_is_taken():
    tokeniser = Tokeniser.from_json(Tokeniser.learn(CHINESE).to_json())
    assert " ".join(tokeniser.split("我们喜欢3只小狗。")) == "我们 喜欢 3 只 小狗 。"
    assert words_by_chunk(["OK", "北京小狗"], Normaliser(), tokeniser) == [["ok"], ["北京", "小狗"]]


def test_segmented_text_keeps_its_unseen_words():
    assert Tokeniser.learn(CHINESE).split("我们 喜欢 熊猫") == ["我们", "喜欢", "熊猫"]


def test_with_no_such_words_a_letter_and_its_signs_are_a_token():
    assert Tokeniser.english().split("小狗") == ["小", "狗"]
    assert Tokeniser.english().split("กินข้าว") == ["กิ", "น", "ข้", "า", "ว"]


def test_a_name_in_english_text_stays_whole():
    tokeniser = Tokeniser.learn({"we": 9, "saw": 9, "北": 1})
    assert tokeniser.split("we saw 北京") == ["we", "saw", "北京"]
