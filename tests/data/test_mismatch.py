from collections import Counter

import pytest

from slm.data.text.mismatch import SAMPLE_WORDS, mismatch, watched
from slm.data.text.tokeniser import Tokeniser

KNOWN = {"the", "dog", "does", "n't", "bark", "it's", "at", "NATO", "UN", "我们", "喜欢", "小狗"}
USUAL = "the dog does bark at the dog"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("THE DOG", "lower case"),
        ("nato un", "upper case"),
        (f"{USUAL} doesn't bark, (the dog.)", "tokenise the text first"),
        (f"{USUAL} it’s it’s it’s", "quotes"),
        (f"{USUAL} d@@ o@@ ba@@", "subword"),
        ("the|DT dog/NN bark_VB the/1.2", "tags"),
        ("我们都喜欢小狗。", "no spaces"),
        ("ខ្ញុំ ទៅ ផ្សារ", "another language"),
        ("der hund bellt nicht und die katze auch nicht", "another language"),
    ],
)
def test_the_cause_is_named(text, advice):
    assert advice in mismatch(Counter(text.split()), KNOWN.__contains__)


@pytest.mark.parametrize(
    "text",
    ["", "zebra", f"{USUAL} a rare zebra", "<unk> " * 9, f"{USUAL} The", f"{USUAL} dog's " * 3],
)
def test_ordinary_unknown_words_pass(text):
    assert mismatch(Counter(text.split()), KNOWN.__contains__) is None


@pytest.mark.parametrize(
    ("text", "leaves", "helps"),
    [
        ("the dog, the dog. bark!", ["'s"], True),
        ("doesn't doesn't doesn't", ["n't"], True),
        ("doesn't doesn't doesn't", ["doesn't"], False),
        ("我们都喜欢小狗", ["我们", "喜欢", "小狗"], True),
        ("我们都喜欢小狗", ["'s"], False),
    ],
)
def test_raw_is_advised_only_where_it_is_off_and_would_help(text, leaves, helps):
    counts, tokeniser = Counter(text.split()), Tokeniser.learn(Counter(leaves))
    assert "--raw" not in mismatch(counts, KNOWN.__contains__)
    assert ("--raw" in mismatch(counts, KNOWN.__contains__, unused_tokeniser=tokeniser)) == helps


def test_a_long_text_is_judged_once_and_early(caplog):
    entries = watched([["THE"] * SAMPLE_WORDS] * 3, list, KNOWN.__contains__, "m")
    next(entries), next(entries)
    assert "m does not know 100% of the words, such as 'THE'" in caplog.text
    assert (len(list(entries)), len(caplog.records)) == (1, 1)
