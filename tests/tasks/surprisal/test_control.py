"""What an experimenter can hold fixed: the context, the cache, the trees and the beam."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import slm
from slm.data.moves import build, derive
from slm.data.synthetic import generate_treebank
from slm.data.trees.binarisation import binarise, clean
from slm.data.trees.brackets import read_brackets
from slm.lm.storage import load_parser, save_model
from tests.oracles import exhaustive_search as oracle
from tests.parallel.commands import run
from tests.tiny import random_model

LOW = "(S (NP (NP (DT the) (NN lawyer)) (PP (IN in) (NP (DT the) (NN office)))) (VP (VBZ ends)))"
HIGH = "(S (NP (DT the) (NN lawyer)) (PP (IN in) (NP (DT the) (NN office))) (VP (VBZ ends)))"


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("control"))
        Path("trees").write_text(
            "\n".join([*generate_treebank(100, 0), LOW, HIGH, HIGH, LOW][::-1])
        )
        slm.train("trees", "m.slm", preset="fast", epochs=2, threads=1, dev="trees")
        yield


def rows(text, flags="", name="input"):
    Path(name).write_text(text)
    return json.loads(run(f"surprisal m.slm {name} --json {flags}").stdout)["tokens"]


def bits(*arguments):
    return [row["surprisal"] for row in rows(*arguments)]


@pytest.mark.parametrize(("column", "flag"), [("context", ""), ("before", "--context before")])
def test_a_row_follows_its_context_and_nothing_else(column, flag):
    table = f"{column},sentence\nA zebra ends. The lawyer signed.,The zebra ends\nNA,The zebra\n"
    found = rows(table, f"--documents {flag}", "items.csv")
    after = bits("A zebra ends.\nThe lawyer signed.\nThe zebra ends", "--documents")[-3:]
    assert [row["surprisal"] for row in found] == after + bits("The zebra")
    assert [row["sentence_id"] for row in found] == [1, 1, 1, 2, 2]
    assert after[1] < found[-1]["surprisal"]


def test_a_context_that_only_names_a_condition_is_not_read():
    table = "context,sentence\nzebra,The zebra ends\n"
    assert bits(table, "--documents", "items.csv") == bits("The zebra ends")


def test_without_the_cache_the_parser_scores_alone():
    words = "the lawyer in the office in the lawyer"
    own = -load_parser("m.slm").score([words.split()], 1)[0] / math.log(2)
    assert bits(words, "--no-cache") == own[:-1].tolist() != bits(words)
    assert slm.load("m.slm", cache=False).score(words) == pytest.approx(-own.sum() * math.log10(2))
    assert "is a cache" in run("surprisal m.slm input --no-cache --documents", 2).stderr


def prefixes(model, text):
    """A tree's hypotheses after each word, after its tag, and after its moves."""
    (tree,) = read_brackets([text], "")
    steps = derive(binarise(clean(tree, model.normaliser), model.head_rules))
    assert build(steps)
    now, stages = oracle.Hypothesis(0.0), []
    for step in steps:
        outcome = model.vocabulary.ids([step.word])[0] - 2
        now = now._replace(logprob=now.logprob + oracle.ask(model, "predictor", now.stack)[outcome])
        stages.append(now)
        tagged = oracle.tagged(model, now, step.word)
        stages.append(now := next(each for each in tagged if each.steps[-1].tag == step.tag))
        for move in (*step.moves, None):
            now = dict(oracle.choices(model, now))[move]
        stages.append(now)
    return stages


@pytest.mark.parametrize("trees", [[LOW], [LOW, HIGH], [HIGH, LOW, HIGH]])
def test_given_trees_take_the_place_of_the_beam(trees):
    model = load_parser("m.slm")
    totals = [
        -np.logaddexp.reduce(list({each.steps: each.logprob for each in stage}.values()))
        for stage in zip(*(prefixes(model, tree) for tree in trees), strict=True)
    ]
    word, tag, moves = np.reshape(totals, (-1, 3)).T / math.log(2)
    found = rows("\n".join(trees), "--given-trees --closed")
    assert [row["surprisal"] for row in found] == pytest.approx(np.diff(tag, prepend=0), abs=0.01)
    lexical = word - [0, *moves[:-1]]
    assert [row["lexical_surprisal"] for row in found] == pytest.approx(lexical, abs=0.01)
    assert (found[-2]["parse_entropy"] > 0) == (len(trees) > 1)


def test_given_trees_must_be_trees_with_the_models_labels():
    Path("input").write_text("the lawyer ends")
    assert "input:1: this is text" in run("surprisal m.slm input --given-trees", 1).stderr
    Path("input").write_text(LOW.replace("PP", "FOO"))
    assert "lacks a tag or a label" in run("surprisal m.slm input --given-trees").stderr


def test_only_a_beam_that_has_not_settled_gets_a_warning():
    model = random_model()
    model.components["predictor"].parameters.flat *= 4
    save_model(model, "sharp.slm")
    Path("input").write_text("w1 w2 w3 w4\nw5 w0 w3 w3 w4 w1\nw2 w2 w1 w0")
    narrow = run("surprisal sharp.slm input --depth 1 --threshold 0").stderr
    assert "A wider beam changes" in narrow and "--depth 3 --threshold 3" in narrow
    assert not run("surprisal sharp.slm input --depth 100 --threshold 9").stderr


def test_python_gives_the_commands_rows():
    lines = ["The lawyer's zebra ends.", "The zebra -- ends", "", "A zebra"]
    found = slm.load("m.slm").surprisal(lines, documents=True, measures=["all"])
    assert found == rows("\n".join(lines), "--documents --measures all")
    assert {"entropy", "open_nodes", "closed_nodes", "depth", "reanalysis"} < set(found[0])
    with pytest.raises(slm.SlmError, match="no measure 'width'"):
        slm.load("m.slm").surprisal(lines, measures="depth,width")
