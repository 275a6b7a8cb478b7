import pytest

from slm.data.text.signatures import learn_signatures, signature_of
from slm.data.text.vocabulary import UNKNOWN_ID, Vocabulary


@pytest.mark.parametrize(
    ("word", "signature"),
    [
        ("hunted", "a-ted"),
        ("Hunted", "Aa-ted"),
        ("TP53", "A0-p53"),
        ("mRNA", "aA-rna"),
        ("wild-type", "a_-ype"),
        ("1984", "0-984"),
        ("Книгами", "Aa-ами"),
        ("x", "a-"),
    ],
)
def test_a_signature_is_the_shape_and_the_ending(word, signature):
    assert signature_of(word) == signature


def test_rare_endings_pool_their_words_under_a_shorter_one():
    letters = "bcdfghjklmnprst"
    words = [f"{each}oping" for each in letters] + [f"lo{each}ed" for each in letters]
    assert learn_signatures([*words, "TP53"]) == ["a-ing", "a-ed"]


def test_a_small_text_adds_to_the_kept_signatures():
    counts = {f"{each}oping": 1 for each in "bcdfghjklmnprst"}
    assert Vocabulary(["a"]).with_signatures(counts, ["a-ly"]).signatures == ("a-ly", "a-ing")


def test_an_unknown_word_is_read_as_its_longest_learned_signature():
    vocabulary = Vocabulary(["walked"], ["a-ted", "a-ed", "a-"])
    words = ["walked", "hunted", "jumped", "cat", "TP53", "<unk>"]
    assert vocabulary.input_ids(words) == [4, 5, 6, 7, UNKNOWN_ID, UNKNOWN_ID]
    assert vocabulary.ids(words) == [4, *[UNKNOWN_ID] * 5]
