import pytest

from slm.data.trees.heads import HeadRules
from slm.data.trees.tree import leaf
from slm.io.errors import InputError


def headword(rules, phrase):
    """`phrase` is a label, then each child as word/label."""
    label, *children = phrase.split()
    leaves = [leaf(*child.split("/")) for child in children]
    return leaves[rules.head(label, leaves)].word


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [
        ("S dogs/NP bark/VP", "bark"),
        ("VP often/ADVP eats/VBZ food/NP", "eats"),
        ("NP the/DT dogs/NNS home/NN", "home"),
        ("NP man/NP who/SBAR friend/NP", "man"),
        ("NP dogs/NNS '/POS", "'"),
        ("PP just/RB in/IN time/NP", "in"),
        ("SBAR that/IN left/S", "that"),
        ("NP big/JJ --/NN", "big"),
        ("PRN '/`` (/-LRB- so/UH", "so"),
        ("PRN (/-LRB- )/-RRB-", "("),
    ],
)
def test_english_heads(phrase, expected):
    assert headword(HeadRules.english(), phrase) == expected


def test_a_users_rules(tmp_path, caplog):
    (tmp_path / "rules").write_text("# note\nA|B right X Y|Z\nA left W\n\n* right\n")
    rules = HeadRules.read(tmp_path / "rules")
    assert headword(rules, "A 1/X 2/X 3/Y") == "2"
    assert headword(rules, "B 1/Y 2/Z 3/W") == "2"
    assert headword(rules, "A 1/Q 2/W 3/W") == "2"
    assert headword(rules, "A 1/Q 2/Q") == "1"
    assert headword(rules, "C 1/X 2/Q") == "2"
    rules.warn_of_unknown_labels()
    assert not caplog.records


def test_unknown_labels_take_the_leftmost_child_with_one_warning(caplog):
    rules = HeadRules.english()
    for _ in range(2):
        assert [headword(rules, f"{label} a/X b/Y") for label in range(20)] == ["a"] * 20
        rules.warn_of_unknown_labels()
    assert len(caplog.records) == 1
    assert "and 12 more (20 of 20 phrases)" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"), [("S left VP\nNP NN\n", ":2: .* no direction"), ("# a\n", "no head rules")]
)
def test_bad_rules_are_refused(tmp_path, text, message):
    (tmp_path / "rules").write_text(text)
    with pytest.raises(InputError, match=message):
        HeadRules.read(tmp_path / "rules")
