"""Parses as data: CoNLL-U, attachment scores, partial parses, and trees for Python."""

import json
import pickle
import random
from pathlib import Path
from xml.etree import ElementTree

import pytest

import slm
from slm.data.text.normaliser import Normaliser
from slm.data.trees.conllu import ROOT, Token, dependency_forest, read_conllu
from slm.lm.storage import save_model
from slm.tasks.dependencies import AttachmentScores, dependency_tree, format_conllu
from tests.parallel.commands import run
from tests.tiny import random_model


def projective_tree(draw, length):
    tokens = [None] * length

    def grow(start, end, head):
        if start < end:
            at = draw.randrange(start, end)
            relation = "root" if head == ROOT else draw.choice(["obj", "obl:tmod", "obl"])
            tokens[at] = Token(f"w{draw.randrange(9)}", draw.choice("AB"), head, relation)
            for first, last in ((start, at), (at + 1, end)):
                cut = draw.randint(first, last)
                grow(first, cut, at)
                grow(cut, last, at)

    grow(0, length, ROOT)
    return tokens


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("seed", range(20))
def test_a_projective_tree_comes_back_from_its_forest_and_its_file(seed):
    tokens = projective_tree(random.Random(seed), 1 + seed)
    forms = [token.form for token in tokens]
    assert dependency_tree(dependency_forest(tokens, Normaliser()), forms, forms) == tokens
    assert list(read_conllu(format_conllu(tokens, 1).split("\n"), "")) == [tokens]


@pytest.mark.parametrize("keep", ["punctuation", "case"])
def test_scores_are_those_of_the_printed_trees_over_every_word(keep):
    draw = random.Random(0)
    trees = [
        [*projective_tree(draw, 1 + n % 6), Token(".", "PUNCT", 0, "punct")] for n in range(40)
    ]
    trees.append([Token("!", "PUNCT", ROOT, "root")])
    Path("gold").write_text("".join(format_conllu(tree, 1) for tree in trees))
    slm.train("gold", "m.slm", keep=keep, preset="fast", epochs=2, threads=1)
    printed = list(read_conllu(run("parse m.slm gold --conllu").stdout.split("\n"), ""))
    assert all([token.head for token in tree].count(ROOT) == 1 for tree in printed)
    pairs = [pair for both in zip(trees, printed, strict=True) for pair in zip(*both, strict=True)]
    assert all(gold.form == ours.form for gold, ours in pairs)
    attached = [(gold, ours) for gold, ours in pairs if gold.head == ours.head]
    labelled = sum(gold.relation[:3] == ours.relation[:3] for gold, ours in attached)
    scores = json.loads(run("parse m.slm gold --evaluate --json").stdout)
    assert (scores["uas"], scores["las"]) == (len(attached) / len(pairs), labelled / len(pairs))
    assert 0 < scores["las"] < scores["uas"] < 1


def test_a_token_of_several_words_matches_none_of_them():
    gold = [
        Token("va", "V", ROOT, "root"),
        Token("au", "P+D", 2, "case", 2),
        Token("lit", "N", 0, "obl"),
    ]
    (scores := AttachmentScores()).add(gold, gold)
    assert scores.las == 2 * 2 / (4 + 3)


def test_a_model_of_phrases_writes_no_conllu():
    save_model(random_model(), "m.slm")
    Path("text").write_text("w1 w2")
    assert "no dependency relations" in run("parse m.slm text --conllu", 1).stderr


def test_partial_parses_cover_the_words_so_far_and_share_the_beams_weight():
    save_model(random_model(), "m.slm")
    Path("text").write_text("W1 w2 w3\n" * 101)
    found = json.loads(run("parse m.slm text --json").stdout)
    assert (len(found["parses"]), len(found["partial_parses"])) == (101, 100)
    all_parses = json.loads(run("parse m.slm text --json --partial 99").stdout)["partial_parses"]
    for at, step in enumerate(all_parses[100], 1):
        weights = [parse["weight"] for parse in step["parses"]]
        assert sum(weights) == pytest.approx(1) and weights == sorted(weights, reverse=True)
        assert all(parse["tree"].lower().count(" w") == at for parse in step["parses"])
        assert step["parses"][:5] == found["partial_parses"][0][at - 1]["parses"]


def test_python_gives_the_commands_trees_and_draws_them():
    save_model(random_model(), "m.slm")
    Path("text").write_text(sentence := "w1 <b> f(x) w3")
    (expected,) = json.loads(run("parse m.slm text --json --nbest 3").stdout)["parses"]
    parses = pickle.loads(pickle.dumps(slm.load("m.slm").parse(sentence, nbest=3)))
    assert [{"tree": each, "logprob10": each.logprob10} for each in parses] == expected
    assert "<b>" in ElementTree.fromstring(parses._repr_svg_()).itertext()
    assert slm.load("m.slm").parse("") == []
    nltk = pytest.importorskip("nltk")
    assert nltk.Tree.fromstring(parses[0]).leaves()[:2] == ["w1", "<b>"]
