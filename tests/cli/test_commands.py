"""The commands as a user runs them, on a small synthetic treebank."""

import json
import math
from pathlib import Path

import pytest
from click.testing import CliRunner

from slm.cli.main import slm
from slm.data.synthetic import generate_treebank

SMALL = "--preset", "fast", "--epochs", 4, "--set", "batch=64"
SENTENCE = "The contract that the lawyers signed ends."


def run(*arguments, status=0, stdin=None):
    result = CliRunner().invoke(slm, list(map(str, arguments)), stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def fields(*arguments, stdin=None):
    return json.loads(run(*arguments, "--json", stdin=stdin).stdout)


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "trees.mrg"
    path.write_text("\n".join(generate_treebank(600, 0)))
    return path


@pytest.fixture(scope="module")
def model(trees):
    run("train", trees, "-o", trees.with_name("model.slm"), *SMALL)
    return trees.with_name("model.slm")


def test_training_reports_on_stderr_and_repeats_byte_for_byte(trees, model, tmp_path):
    result = run("train", trees, "-o", tmp_path / "again.slm", *SMALL, "--threads", 1, "--json")
    assert "Estimated time" in result.stderr
    assert "predictor epoch 4" in result.stderr
    assert json.loads(result.stdout)["held_out_ppl"] > 1
    assert (tmp_path / "again.slm").read_bytes() == model.read_bytes()


def test_training_flags_reach_the_model(trees, tmp_path):
    (tmp_path / "words").write_text("The 5\ncontract\n")
    (tmp_path / "config").write_text(run("train", "--list-settings", "--set", "hidden=7").stdout)
    out = tmp_path / "m"
    flags = "--context", "2W", "--keep", "case,numbers", "--depth", 5, "--epochs", 1, "--quiet"
    files = "--vocab", tmp_path / "words", "--config", tmp_path / "config", "--dev", trees
    assert run("train", trees, "-o", out, *flags, *files).stderr == ""
    info = fields("info", out)
    assert (info["vocab_size"], info["depth"], info["normaliser"]) == (3, 5, "keep-case+numbers")
    assert info["components"]["predictor"]["context"] == "2W"
    assert info["components"]["tagger"]["shape"]["hidden"] == 7
    assert info["training"]["held_out_ppl"] == pytest.approx(fields("ppl", out, trees)["ppl"])
    assert "reads 2W" in run("info", out).stdout


def test_trees_and_their_text_have_one_perplexity(trees, model):
    text = run("text", trees, "--model", model).stdout
    of_trees, of_text = (
        fields("ppl", model, trees),
        fields("ppl", model, "-", "--threads", 1, stdin=text),
    )
    # The text has <unk> for each unknown word, so it has no spellings to pay for.
    assert of_text["ppl_open"] == of_text["ppl"] < of_trees["ppl_open"]
    close = ("ppl", "ppl_no_oov", "logprob10")
    apart = dict.fromkeys(("seconds", "ppl_open", "bits_per_byte", *close), 0)
    # Nor has its one <unk> a signature, which the next words' probabilities read.
    for name in close:
        assert of_trees[name] == pytest.approx(of_text[name], rel=1e-3)
    assert of_trees | apart == of_text | apart
    assert (of_text["sentences"], of_text["words"]) == (600, len(text.split()))
    assert of_text["oovs"] == text.count("<unk>")
    assert of_text["ppl"] == pytest.approx(10 ** (-of_text["logprob10"] / of_text["tokens"]))
    assert of_text["weights"] == [1]
    assert f"{of_text['ppl']:.2f}" in run("ppl", model, trees).stdout


def test_search_flags_change_the_score_and_the_signature(trees, model):
    narrow = fields("ppl", model, trees, "--depth", 1, "--threshold", 0)
    assert "|depth:1|threshold:0|" in narrow["signature"]
    assert fields("ppl", model, "-", "--raw", stdin="a")["signature"].endswith("|raw:yes")
    assert narrow["ppl"] > fields("ppl", model, trees)["ppl"]


def test_next_is_the_distribution_that_ppl_uses(model):
    logprob10 = 0
    for prefix, word in (("", "the"), ("The", "<unk>"), ("“The zzz", "</s>")):
        words = fields("next", model, prefix, "--top", 0)["words"]
        probabilities = [probability for _, probability in words]
        assert probabilities == sorted(probabilities, reverse=True)
        assert sum(probabilities) == pytest.approx(1, abs=1e-5)
        logprob10 += math.log10(dict(words)[word])
    assert fields("ppl", model, "-", stdin="the zzz")["logprob10"] == pytest.approx(
        logprob10, abs=1e-4
    )
    assert len(run("next", model, "the", "--top", 3).stdout.splitlines()) == 3


def test_parses_stay_aligned_with_lines_and_keep_their_spelling(model):
    lines = run("parse", model, "-", stdin=f"{SENTENCE}\n\n...\n{SENTENCE}\n").stdout.splitlines()
    assert lines == [lines[0], "", "", lines[0]]
    assert lines[0].startswith("(TOP (S (NP (NP (DT The) (NN contract)) (SBAR")
    assert run("text", "-", stdin=lines[0]).stdout == SENTENCE.lower()[:-1] + "\n"


def test_nbest_lists_are_ranked_and_distinct(model):
    wide = "--depth", 20, "--threshold", 30
    rows = run("parse", model, "-", "--nbest", 5, *wide, stdin=f"\n{SENTENCE}").stdout.splitlines()
    numbers, ranks, scores, parses = zip(*(row.split("\t") for row in rows), strict=True)
    assert (set(numbers), ranks, len(set(parses))) == ({"2"}, tuple("12345"), 5)
    assert list(scores) == sorted(scores, key=float, reverse=True)
    assert fields("parse", model, "-", *wide, stdin=SENTENCE)["parses"][0][0]["tree"] == parses[0]


def test_evaluation_scores_gold_trees(trees, model):
    scores = fields("parse", model, trees, "--evaluate")
    assert all(0.9 < scores[name] <= 1 for name in ("precision", "recall", "f1", "tagging"))
    wrong = "( (X (Y the) (Y contract)) )"
    assert fields("parse", model, "-", "--evaluate", stdin=wrong)["f1"] == 0


def test_text_and_trees_show_each_stage():
    tree = "( (S (NP-SBJ (NNS Dogs)) (VP (VBP eat) (NP (CD 2))) (. .)) )\n( (X (. .)) )"
    assert run("text", "-", stdin=tree).stdout == "dogs eat N\n\n"
    assert fields("text", "-", "--keep", "case", stdin=tree) == {"sentences": ["Dogs eat N", ""]}
    assert run("text", "-", "--raw", stdin="Don't, Sam!").stdout == "do n't sam\n"
    cleaned = "(TOP (S (NP (NNS dogs)) (VP (VBP eat) (NP (CD N)))))\n\n"
    assert run("trees", "-", stdin=tree).stdout == cleaned
    assert run("trees", "-", "--moves", stdin=tree).stdout == (
        "dogs/NNS unary(NP) null eat/VBP null "
        "N/CD unary(NP) adjoin-left(VP) adjoin-right(S) null\n\n"
    )
    assert "(S> " in run("trees", "-", "--binarised", stdin=tree).stdout


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("( (NN a) )\n( (S (NN b)\n", (), "bad.mrg:2: "),
        ("", (), "bad.mrg: there is no tree"),
        ("( (X (. .)) )", (), "bad.mrg: there is no tree"),
        ("( (NN a) )", (), "--dev"),
        ("just some words\n", (), "plain text"),
        ("", ("--context", "3Q"), "'3Q'"),
        ("", ("--set", "hiden=3"), "no setting"),
        ("", ("--vocab-size", 1), "vocab_size"),
        ("", ("--dev", "missing.mrg"), "missing.mrg: "),
        ("", ("-o", "missing/out.slm"), "missing/out.slm: "),
        ("( (NN a) )\n( (NN b) )", ("-o", "./bad.mrg"), "would replace an input"),
        ("( (NN a) )\n( (NN b) )", ("-o", "other.mrg"), "is not a model"),
        ("", ("-o", "-"), "a stream"),
    ],
)
def test_bad_training_input_stops_early_and_spares_old_files(
    tmp_path, monkeypatch, content, flags, message
):
    monkeypatch.chdir(tmp_path)
    Path("bad.mrg").write_text(content)
    Path("out.slm").write_text("old")
    Path("other.mrg").write_text("( (NN c) )")
    result = run("train", "bad.mrg", "-o", "out.slm", *flags, status=1)
    assert message in result.stderr.partition("Error: ")[2]
    assert "Plan" not in result.stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == {
        "bad.mrg": content,
        "other.mrg": "( (NN c) )",
        "out.slm": "old",
    }


def test_bad_input_exits_with_one_and_bad_usage_with_two(trees, model):
    assert "not an slm model" in run("ppl", trees, model, status=1).stderr
    assert "no words" in run("ppl", model, "-", stdin="\n.\n", status=1).stderr
    assert "plain text" in run("parse", model, "-", "--evaluate", stdin="a b", status=1).stderr
    for arguments in (["ppl", model], ["train", trees], ["ppl", model, trees, "--depth", 0], ["x"]):
        assert "Usage" in run(*arguments, status=2).stderr


def test_the_demo_shows_that_syntax_helps(tmp_path, monkeypatch):
    monkeypatch.setattr("slm.experiments.demo.TREES", {"train": 3000, "dev": 100, "test": 200})
    demo = fields("demo", "--threads", 1, "--out", tmp_path / "demo")
    assert demo["slm"]["ppl"] < 0.92 * demo["control"]["ppl"]
    singular, plural = demo["slm"]["verbs"].values()
    assert singular["ends"] > 5 * singular["end"]
    assert plural["end"] > 5 * plural["ends"]
    singular, plural = demo["control"]["verbs"].values()
    assert singular == pytest.approx(plural)
    assert demo["parse"].endswith("(VP (VBZ ends))))")
    kept = fields("ppl", tmp_path / "demo/demo.slm", tmp_path / "demo/synthetic.test.mrg")
    assert kept["ppl"] == demo["slm"]["ppl"]
    garden_path, with_comma = map(dict, demo["english"]["surprisals"])
    assert garden_path["ran"] > with_comma["ran"]
    assert max(demo["english"]["hypotheses"], key=lambda each: each[2])[1] == -4.6
    assert '"hunted"' in (tmp_path / "demo/parses.html").read_text()


@pytest.mark.parametrize("corpus", ["gum/dev.mrg.gz", "ud_english_ewt/dev.conllu.gz"])
def test_a_real_treebank_trains_a_parser(data_dir, tmp_path, corpus):
    run("train", data_dir / corpus, "-o", tmp_path / "m", "--preset", "fast")
    scores = fields("parse", tmp_path / "m", data_dir / corpus.replace("dev", "test"), "--evaluate")
    assert scores["tagging"] > 0.7
    assert scores["f1"] > 0.3
