import pytest

from slm.data.text.normaliser import Normaliser
from slm.data.text.vocabulary import UNKNOWN_ID, Vocabulary
from slm.io.errors import InputError, SettingError

COUNTS = {"<unk>": 9, "<s>": 9, "the": 5, "dog": 2, "cat": 2, "ant": 1}


def test_the_size_counts_unk_and_ties_break_by_spelling():
    vocabulary = Vocabulary.most_frequent(COUNTS, 3)
    assert vocabulary.symbols == ("", "<s>", "</s>", "<unk>", "the", "cat")
    assert vocabulary.size == 3
    assert Vocabulary.most_frequent(COUNTS, 100).words == ("the", "cat", "dog", "ant")


def test_reserved_spellings_in_text_are_unknown():
    vocabulary = Vocabulary(["the", "cat"])
    assert vocabulary.ids(["cat", "the"]) == [5, 4]
    assert vocabulary.ids(["<none>", "<s>", "</s>", "<unk>", "dog"]) == [UNKNOWN_ID] * 5
    assert "cat" in vocabulary
    assert "<unk>" not in vocabulary


def test_the_digest_depends_on_the_set_of_words():
    digest = Vocabulary(["a", "b"]).digest
    assert len(digest) == 4
    assert Vocabulary(["b", "a"]).digest == digest != Vocabulary(["ab"]).digest


def test_a_word_list_is_normalised_and_ordered_by_counts(tmp_path):
    (tmp_path / "words").write_text("Zebra 1\n\n<s>\nDog\t7\ndog\n,\nthe\n")
    assert Vocabulary.read(tmp_path / "words", Normaliser(), COUNTS).words == (
        "the",
        "dog",
        "zebra",
    )


def test_nonsense_is_refused(tmp_path):
    (tmp_path / "words").write_text("<unk>\n")
    with pytest.raises(InputError, match="no words"):
        Vocabulary.read(tmp_path / "words", Normaliser(), COUNTS)
    with pytest.raises(SettingError):
        Vocabulary.most_frequent(COUNTS, 1)
    for words in (["a", "a"], ["</s>"]):
        with pytest.raises(ValueError, match="distinct"):
            Vocabulary(words)
