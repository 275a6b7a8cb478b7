import hashlib
import re
from statistics import mean

import pytest

from slm.data.synthetic import generate_treebank
from slm.io import read_toml
from slm.io.errors import SettingError
from slm.io.resources import resource_path

NOUN_FOR_VERB = {"VBZ": "NN", "VBP": "NNS"}


def parse(text):
    """Nested lists, [label, child, ...], without the outer bracket."""
    stack = [[]]
    for token in re.findall(r"[()]|[^() ]+", text):
        if token == "(":
            stack.append([])
        elif token == ")":
            node = stack.pop()
            stack[-1].append(node)
        else:
            stack[-1].append(token)
    [[[tree]]] = stack
    return tree


def leaves(node):
    if isinstance(node[1], str):
        return [node]
    return [leaf for child in node[1:] for leaf in leaves(child)]


def head_noun(phrase):
    return head_noun(phrase[1]) if phrase[1][0] == "NP" else phrase[-1]


def subjects_and_verbs(node, modified=None):
    """A clause without a subject has the noun that it modifies as one."""
    if isinstance(node[1], str):
        return
    if node[0] == "S":
        yield (head_noun(node[1]) if node[1][0] == "NP" else modified), node[-1][1]
    for child in node[1:]:
        yield from subjects_and_verbs(child, head_noun(node) if node[0] == "NP" else modified)


def between_subject_and_verb(tree):
    subject = leaves(tree[1])
    return subject[subject.index(head_noun(tree[1])) + 1 :]


@pytest.fixture(scope="module")
def trees():
    return [parse(text) for text in generate_treebank(5000, seed=1)]


def test_every_present_verb_agrees_with_its_subject(trees):
    pairs = [pair for tree in trees for pair in subjects_and_verbs(tree) if pair[1][0] != "VBD"]
    assert len(pairs) > 1.4 * len(trees)
    assert all(noun[0] == NOUN_FOR_VERB[verb[0]] for noun, verb in pairs)


def test_tags_match_the_spelling_of_verbs(trees):
    for tag, word in (leaf for tree in trees for leaf in leaves(tree)):
        if tag in NOUN_FOR_VERB:
            assert word.endswith("s") == (tag == "VBZ"), word


def test_the_subject_is_mostly_out_of_a_five_grams_sight(trees):
    assert mean(len(between_subject_and_verb(tree)) >= 4 for tree in trees) > 0.8


def test_the_nearest_noun_does_not_give_the_number_away(trees):
    attracts = []
    for tree in trees:
        nouns = [tag for tag, _ in between_subject_and_verb(tree) if tag.startswith("NN")]
        if nouns:
            attracts.append(nouns[-1] != head_noun(tree[1])[0])
    assert mean(attracts) == pytest.approx(0.5, abs=0.03)


def test_verbs_select_their_subjects(trees):
    pairs = [pair for tree in trees for pair in subjects_and_verbs(tree)]
    subjects = {noun[1] for noun, verb in pairs if verb[1] == "ends"}
    assert "contract" in subjects
    assert subjects.isdisjoint({"contracts", "lawyer", "office", "dog"})


def test_lengths_and_vocabulary(trees):
    lengths = [len(leaves(tree)) for tree in trees]
    assert 12 <= mean(lengths) <= 15
    assert max(lengths) <= 26
    listed = read_toml(resource_path("demo_grammar.toml"))["words"].values()
    words = {word for tree in trees for _, word in leaves(tree)}
    assert words == set(" ".join(listed).split())
    assert 300 <= len(words) <= 500


@pytest.mark.parametrize(
    "sentence",
    [
        "the/DT contract/NN that/WDT the/DT lawyers/NNS in/IN the/DT offices/NNS signed/VBD "
        "ends/VBZ",
        "the/DT contracts/NNS that/WDT the/DT lawyer/NN in/IN the/DT office/NN signed/VBD end/VBP",
    ],
)
def test_the_demos_sentences_are_of_a_kind_that_is_generated(trees, sentence):
    words, tags = zip(*(token.split("/") for token in sentence.split()), strict=True)
    generated = [tuple(zip(*leaves(tree), strict=True)) for tree in trees]
    assert any(found_tags == tags for found_tags, _ in generated)
    assert set(words) <= {word for _, found in generated for word in found}
    subject, verb = words[1], words[-1]
    assert any(found[1] == subject and {"signed", verb} <= set(found) for _, found in generated)


def test_a_seed_fixes_the_trees_on_every_python():
    text = "\n".join(generate_treebank(200, seed=1))
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "af941d37b3e76a05"
    assert text != "\n".join(generate_treebank(200, seed=2))


def test_a_negative_count_is_refused():
    assert generate_treebank(0, seed=1) == []
    with pytest.raises(SettingError, match="-1 trees"):
        generate_treebank(-1, seed=1)
