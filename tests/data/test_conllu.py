import pytest
from hypothesis import given
from hypothesis import strategies as st

from slm.data.text.normaliser import Normaliser
from slm.data.trees.binarisation import as_tree, unbinarise
from slm.data.trees.brackets import format_tree
from slm.data.trees.conllu import ROOT, Token, dependency_forest, read_conllu
from slm.io.errors import InputError
from tests.oracles.treebank import lifted


def row(identifier, form, tag="_", head="_", relation="_"):
    return f"{identifier}\t{form}\t_\t{tag}\tXP\t_\t{head}\t{relation}\t_\t_"


GERMAN = [
    "# text = wohnt im Haus",
    row(1, "wohnt", "VERB", 0, "root"),
    row("2-3", "im"),
    row(2, "in", "ADP", 4, "case"),
    row(3, "dem", "DET", 4, "det"),
    row("3.1", "gap"),
    row(4, "Haus", "NOUN", 1, "obl"),
]


def test_a_multiword_that_its_parts_do_not_spell_stays_one_token():
    assert list(read_conllu(GERMAN, "test")) == [
        [
            Token("wohnt", "VERB", ROOT, "root"),
            Token("im", "ADP+DET", 2, "case", 2),
            Token("Haus", "NOUN", 0, "obl"),
        ]
    ]


def test_other_multiwords_split_and_odd_forms_survive():
    lines = [row("1-2", "Don’t"), row(1, "Do", head=0), row(2, "n't", head=1), " ", ""]
    lines += [row(1, "_", head=0), row(2, "10 000", head=1)]
    first, second = read_conllu(lines, "test")
    assert [token.form for token in first + second] == ["Do", "n't", "_", "10\xa0000"]
    assert first[0].tag == "XP"


@pytest.mark.parametrize(
    ("bad", "line", "cause"),
    [
        ("2 b _ X", 2, "1 tab-separated fields"),
        (row(3, "b", head=1), 2, "word 2 should come"),
        (row(2, "b"), 2, "not a number"),
        (row(2, "", head=1), 2, "empty"),
        (row(2, "b", head=3), 2, "not a word of this sentence"),
        (row(2, "b", head=2), 1, "cycle"),
        (row("2-3", "b"), 1, "impossible range"),
    ],
)
def test_a_bad_sentence_costs_only_itself(bad, line, cause):
    error, sentence = read_conllu([row(1, "a", head=0), bad, "", *GERMAN], "test")
    assert error.line == line
    assert cause in error.cause
    assert len(sentence) == 3


changes = st.tuples(
    st.integers(1, 6), st.sampled_from([0, 1, 6]), st.sampled_from([*"01234,", "", "1-4", "2-2"])
)


@given(st.lists(changes, max_size=3))
def test_a_mutated_sentence_gives_an_error_or_a_tree_over_its_words(changes):
    rows = [line.split("\t") for line in GERMAN]
    for line, field, value in changes:
        rows[line][field] = value
    (item,) = read_conllu(map("\t".join, rows), "test")
    if not isinstance(item, InputError):
        words = Normaliser().tokens(token.form for token in item)
        assert unbinarise(dependency_forest(item, Normaliser())).words() == words


@st.composite
def head_lists(draw):
    order = draw(st.permutations(range(draw(st.integers(1, 9)))))
    heads = [ROOT] * len(order)
    for rank, word in enumerate(order[1:], 1):
        heads[word] = order[draw(st.integers(0, rank - 1))]
    return heads


def converted(heads):
    """The heads that the binary tree implies."""
    tokens = [Token(str(word), "X", head, f"of{word}") for word, head in enumerate(heads)]
    (tree,) = dependency_forest(tokens, Normaliser(keep_numbers=True))
    nodes = tree.bottom_up()
    assert [int(node.word) for node in nodes if not node.children] == list(range(len(heads)))
    found = [ROOT] * len(heads)
    for node in nodes:
        if node.children:
            dependent = node.children[1 - node.head].word
            assert str(node.label) == f"of{dependent}"
            found[int(dependent)] = int(node.word)
    return found


@given(head_lists())
def test_a_projective_tree_keeps_its_arcs(heads):
    assert converted(lifted(heads)) == lifted(heads)


@given(head_lists())
def test_a_crossing_arc_is_lifted_no_higher_than_stepwise_lifting_takes_it(heads):
    for word, (found, highest) in enumerate(zip(converted(heads), lifted(heads), strict=True)):
        ancestors = [heads[word]]
        while ancestors[-1] != highest:
            ancestors.append(heads[ancestors[-1]])
        assert found in ancestors


def test_the_dependents_of_punctuation_move_to_its_head():
    tokens = [Token("Go", "V", ROOT, "root"), Token(":", "P", 0, "p"), Token("now", "A", 1, "a")]
    for keep, expected in [
        (False, "(TOP (a< (V go) (A now)))"),
        (True, "(TOP (a< (p< (V go) (P :)) (A now)))"),
    ]:
        assert format_tree(as_tree(dependency_forest(tokens, Normaliser(keep)))) == expected


def test_a_dropped_root_leaves_a_forest():
    tokens = [Token("a", "A", 1, "x"), Token("-", "P", ROOT, "root"), Token("b", "B", 1, "y")]
    assert [tree.word for tree in dependency_forest(tokens, Normaliser())] == ["a", "b"]


def test_a_chain_of_ten_thousand_words_converts():
    heads = list(range(ROOT, 9999))
    assert converted(heads) == heads
