from collections import Counter

import pytest

from slm.data.text.mismatch import SAMPLE_WORDS, mismatch, watched

KNOWN = {"the", "dog", "does", "n't", "bark", "it's", "at", "NATO", "UN"}
USUAL = "the dog does bark at the dog"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("THE DOG", "lower case"),
        ("nato un", "upper case"),
        (f"{USUAL} doesn't bark, (the dog.)", "--raw"),
        (f"{USUAL} it’s it’s it’s", "quotes"),
        (f"{USUAL} d@@ o@@ ba@@", "subword"),
        ("the|DT dog/NN bark_VB the/1.2", "tags"),
        ("我们都喜欢小狗", "no spaces"),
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


def test_a_long_text_is_judged_once_and_early(caplog):
    entries = watched([["THE"] * SAMPLE_WORDS] * 3, list, KNOWN.__contains__, "m")
    next(entries), next(entries)
    assert "m does not know 100% of the words, such as 'THE'" in caplog.text
    assert (len(list(entries)), len(caplog.records)) == (1, 1)
