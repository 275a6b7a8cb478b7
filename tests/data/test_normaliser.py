import pytest
from hypothesis import given
from hypothesis import strategies as st

from slm.data.text.normaliser import Normaliser
from slm.io import read_lines
from slm.io.errors import SettingError

normalisers = st.builds(
    Normaliser, st.booleans(), st.booleans(), st.booleans(), is_turkic=st.booleans()
)
fragments = st.sampled_from(["-LRB-", *"-NJ\u030cİI\u0307’1.\xa0Σ\\/\xad\u200c\u200dیक\u094d"])


def test_words_are_composed_straightened_and_lowered():
    forms = ["Cafe\u0301", "N’T", "’", "<UNK>", "N", "f-LRB-x-RRB-", "U.S."]
    assert Normaliser().tokens(forms) == ["café", "n't", "'", "<unk>", "N", "f(x)", "u.s."]


@pytest.mark.parametrize("form", ["7", "-3.5", "+1,000", "−2", ".5", "10:30", "1/2", "٣٫٥"])
def test_numbers_become_one_word(form):
    assert Normaliser().token(form) == "N"
    assert Normaliser(keep_numbers=True).token(form) == form


@pytest.mark.parametrize("form", [*'.,;:!?…—«»¿。、؟।۔៕፡[}"`', "``", "''", "--", "?!", "[...]"])
def test_punctuation_is_dropped(form):
    assert Normaliser().token(form) is None
    assert Normaliser(keep_punctuation=True).token(form) == form


@pytest.mark.parametrize("form", [*"$%&#/*'+=<@§", "1990s", "1-2", "a."])
def test_symbols_and_mixed_forms_stay(form):
    assert Normaliser().token(form) == form


def test_a_bracket_is_one_word_however_it_is_spelled():
    assert Normaliser().tokens(["-LRB-", "-rcb-"]) == []
    assert Normaliser(keep_punctuation=True).tokens(["-LRB-", "(", "-rsb-"]) == ["(", "(", "]"]


@given(normalisers, st.lists(st.text() | st.lists(fragments).map("".join), max_size=3))
def test_normalising_twice_changes_nothing(normaliser, forms):
    words = normaliser.tokens(forms)
    assert normaliser.tokens(words) == words


def test_choices_by_name():
    assert Normaliser.keeping([]).name == "paper"
    normaliser = Normaliser.keeping(["numbers", "case"])
    assert normaliser.name == "keep-case+numbers"
    assert normaliser.tokens(["Dog", "3", "."]) == ["Dog", "3"]
    with pytest.raises(SettingError, match="colour"):
        Normaliser.keeping(["colour"])


def test_mikolovs_text_is_already_normal_but_for_its_backslashes(data_dir):
    for path in (data_dir / "ptb_mikolov").glob("ptb.*"):
        words = sorted({word for line in read_lines(path) for word in line.split()})
        normal = Normaliser().tokens(words)
        assert normal == [word.replace("\\", "") for word in words]
        assert len(set(normal)) == len(words)
