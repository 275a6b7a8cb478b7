import pytest

from slm.data.contexts import NEW_WORD, Context, Item
from slm.io.errors import SettingError


@pytest.mark.parametrize(
    ("spec", "inputs"), [("2H", 4), ("3H-1OP", 8), ("4W", 4), ("3h-1op-4w", 12)]
)
def test_a_spec_has_the_papers_number_of_inputs(spec, inputs):
    assert len(Context.parse(spec).items) == inputs


def test_listed_items_keep_their_order_and_stand_once():
    assert Context.parse("h0.label, op-1.word,w-2,w-1.tag,1H").items == (
        Item("h", 0, "label"),
        Item("op", 1, "word"),
        Item("w", 1, "word"),
        Item("w", 0, "tag"),
        Item("h", 0, "word"),
    )


def test_the_tagger_always_reads_the_new_word():
    assert Context.parse("1L", "tagger").items == (NEW_WORD, Item("h", 0, "label"))
    assert Context.parse("1L,word", "tagger").items == (Item("h", 0, "label"), NEW_WORD)


def test_the_predictor_may_not_read_the_word_that_it_predicts():
    with pytest.raises(SettingError, match="only the tagger"):
        Context.parse("2H,word")


@pytest.mark.parametrize("spec", ["", "H", "0H", "3X", "2H-", "2H,,1W", "h1.word", "w-0", "99H"])
def test_an_unknown_spec_is_refused_by_name(spec):
    with pytest.raises(SettingError) as caught:
        Context.parse(spec)
    assert repr(spec) in str(caught.value)
