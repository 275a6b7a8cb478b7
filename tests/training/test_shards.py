from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slm.data.blocks import TextBlock
from slm.data.text.vocabulary import END_ID, Vocabulary
from slm.training import shards
from slm.training.shards import Spool, block_of, deal
from slm.training.vocabulary import text_vocabulary

VOCABULARY = Vocabulary(list("abc"))


@given(
    st.lists(st.lists(st.sampled_from("abcd"), max_size=9), max_size=40), st.sets(st.integers(0, 9))
)
def test_each_sentence_is_dealt_once_or_held_out(sentences, aside):
    sentences = [["a"], *sentences]
    with (
        TemporaryDirectory() as folder,
        patch.object(shards, "SHARD_TOKENS", 20),
        patch.object(shards, "_CHUNK_TOKENS", 13),
    ):
        spooled = Spool(map(TextBlock.of, (sentences[:5], sentences[5:])), Path(folder) / "s", "")
        text = deal(spooled, aside, VOCABULARY, 0)
        dealt = [
            words for each in text.shards for words in block_of(each.read(), VOCABULARY).sentences()
        ]
        counts = spooled.word_counts(aside)
    typed = list(filter(None, sentences))
    known = [[word.replace("d", "<unk>") for word in words] for words in typed]
    assert block_of(text.held_out, VOCABULARY).sentences() == [
        words for at, words in enumerate(known) if at in aside
    ]
    assert sorted(dealt) == sorted(words for at, words in enumerate(known) if at not in aside)
    assert +Counter(counts) == Counter(
        word for at, words in enumerate(typed) if at not in aside for word in words
    )
    assert text.words == text.stretches.sum() == sum(map(len, dealt))
    assert sum(map(len, text.shards)) == len(dealt)


def test_an_overlong_sentence_is_cut_and_counted_and_loses_no_word(tmp_path, caplog):
    block = TextBlock.of([["a"] * length for length in (500, 1000, 1001)])
    ((tokens, sentences),) = Spool([block], tmp_path / "spool", "long.txt").chunks()
    assert list(Counter(sentences[tokens != END_ID]).values()) == [500] * 5 + [1]
    assert "long.txt: sentences cut into pieces for having over 500 words: 2" in caplog.text


@pytest.mark.parametrize(
    ("has_unknown", "size", "may_grow", "words"),
    [
        (False, 2, True, "ab"),  # 98 of the 100 words
        (False, 2, False, "a"),
        (False, 7, True, "abcdxy"),
        (True, 7, True, "abcde"),
        (True, 3, False, "ab"),
    ],
)
def test_the_texts_words_come_first(has_unknown, size, may_grow, words):
    counts = {"d": 1, "c": 1, "b": 8, "a": 90, "e": 0}  # the last is only in the held-out slice
    chosen = text_vocabulary(counts, has_unknown, list("xayz"), size, may_grow)
    assert chosen.words == tuple(words)
