"""`slm classify`, as a user runs it."""

import csv
import io
import json
import shlex
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from slm.cli.main import slm
from slm.data.text.tokeniser import Tokeniser
from slm.lm.storage import save_model
from slm.tasks.classify import training
from tests.tasks.classify.samples import reports, reviews
from tests.tiny import random_model

SMALL = "--set width=6 --set gate_width=3 --set rate=0.03 --epochs 3 --threads 1"
FIXTURES = Path(__file__).parents[1] / "fixtures"
GRADED = shlex.quote(str(FIXTURES / "classifier-v1.slm"))
TREES = "".join(f"({at} (2 so) ({at} w{at}))\n" for at in range(5)) * 4


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLM_CACHE", str(tmp_path / "cache"))
    save_model(replace(random_model(), tokeniser=Tokeniser.english()), "parser.slm")
    write_table("train.csv", reviews(120))
    Path("trees.txt").write_text(TREES)


def write_table(name, rows, header=("text", "label"), encoding="utf-8", **dialect):
    with Path(name).open("w", encoding=encoding, newline="") as stream:
        csv.writer(stream, **dialect).writerows([header, *rows])


def write_json(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def run(line, stdin=None, status=0):
    result = CliRunner().invoke(slm, shlex.split(line), stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def figures(line, stdin=None):
    return json.loads(run(f"{line} --json", stdin).stdout)


def test_a_model_holds_its_parser():
    run(f"classify train train.csv --parser parser.slm -o m.slm {SMALL}")
    Path("parser.slm").unlink()
    write_table("test.tsv", reviews(40, seed=1), delimiter="\t")
    scores = figures("classify eval m.slm test.tsv")
    assert scores["examples"] == 40
    assert scores["accuracy"] > 0.9
    assert len(list(Path("cache").iterdir())) == 1
    facts = figures("info m.slm")
    assert (facts["kind"], facts["classes"]) == ("classifier", ["neg", "pos"])
    assert (facts["training"]["examples"], facts["training"]["held_out"]) == (108, 12)
    result = run("classify predict m.slm -", "So good.\n\nThe plot is bad.\n")
    rows = list(csv.DictReader(io.StringIO(result.stdout), delimiter="\t"))
    assert [row["label"] for row in rows[::2]] == ["pos", "neg"]
    assert float(rows[0]["p_pos"]) + float(rows[0]["p_neg"]) == pytest.approx(1, abs=1e-5)
    assert "<stdin>:2: the text is empty" in result.stderr


def test_one_model_comes_of_any_format_and_any_threads():
    rows = [(text, int(label == "pos")) for text, label in reviews(30)]
    write_table("a.csv", rows)
    write_table("b.csv", rows, ("Body", "Stars"), "utf-16", delimiter=";")
    write_json("c.jsonl", ({"Label": float(label), "text": text} for text, label in rows))
    sources = ["a.csv", "b.csv --text-column body --label-column stars", "c.jsonl --threads 3"]
    for number, source in enumerate([*sources, "a.csv --seed 2"]):
        assert (
            "balanced" in run(f"classify train {SMALL} --epochs 1 {source} -o {number}.slm").stderr
        )
    first, *others = (Path(f"{number}.slm").read_bytes() for number in range(4))
    assert [each == first for each in others] == [True, True, False]


@pytest.mark.parametrize(
    ("learning", "scoring", "examples"), [("", "", 20), ("--binary", "", 16), ("", "--binary", 16)]
)
def test_binary_drops_the_neutral_roots(learning, scoring, examples):
    run(f"classify train trees.txt --dev trees.txt -o m.slm {SMALL} {learning}")
    scores = figures(f"classify eval m.slm trees.txt {scoring}")
    assert (scores["examples"], scores["accuracy"]) == (examples, 1)


@pytest.mark.parametrize(("learned", "grades"), [("01", "01234"), ("01234", "12345")])
def test_binary_cuts_another_scale_at_its_own_middle(learned, grades):
    write_table("ours.csv", [(f"w{grade}", grade) for grade in learned] * 4)
    write_table("other.csv", [("w", grade) for grade in grades * 2 + grades[0]])
    run(f"classify train ours.csv -o m.slm {SMALL}")
    result = run("classify eval m.slm other.csv --binary --json")
    scores = json.loads(result.stdout)
    assert [each["examples"] for each in scores["by_class"].values()] == [5, 4]
    assert (scores["neutral"], "cut at their own middle" in result.stderr) == (2, True)


def test_a_label_that_training_lacked_is_an_error_of_the_model():
    write_table("dev.csv", [("So good.", "pos"), ("So good.", "mixed")])
    trained = figures(f"classify train train.csv --dev dev.csv -o m.slm {SMALL}")
    assert trained["held_out_accuracy"] == figures("classify eval m.slm dev.csv")["accuracy"] == 0.5
    assert "the model's are neg, pos" in run("classify eval m.slm trees.txt", status=1).stderr


def test_an_empty_row_keeps_its_place_in_predictions():
    Path("texts.csv").write_text('text\nGood film\n""\nbad\n""\n')
    assert len(figures(f"classify predict {GRADED} texts.csv")["predictions"]) == 3


@pytest.mark.parametrize("row", ["Total,,4", "Total,,"])
def test_a_row_of_totals_is_named_and_is_no_example(row):
    Path("sum.csv").write_text(f"id,text,label\n1,bad,0\n2,good,4\n{row}\n")
    result = run(f"classify eval {GRADED} sum.csv --json")
    assert json.loads(result.stdout)["examples"] == 2
    assert "sum.csv:4: the row 'Total'" in result.stderr


def test_a_new_model_reads_by_unicodes_rules_and_a_stored_one_by_its_own():
    write_table("tr.csv", [("ışık insan", "pos"), ("karanlık", "neg")] * 5)
    run(f"classify train tr.csv -o m.slm {SMALL} --epochs 1")
    plain, typed = figures("classify predict m.slm -", "ışık insan\nIşık İn\xadsan")["predictions"]
    assert typed["probabilities"] == pytest.approx(plain["probabilities"], abs=1e-6)
    lines = "(x w1)\n(x w\xad1)\n(x zorblat)"
    known, typed, unknown = (
        row["probabilities"]
        for row in figures(f"classify predict {GRADED} -", lines)["predictions"]
    )
    assert typed == pytest.approx(unknown, abs=1e-6)
    assert typed != pytest.approx(known, abs=1e-6)


def test_a_label_is_no_live_formula_in_predictions():
    labels = ["+A1+B1", "=1+1"]
    write_table("odd.csv", list(zip(["good", "bad"], labels, strict=True)) * 5)
    run(f"classify train odd.csv -o m.slm {SMALL}")
    rows = run("classify predict m.slm -", "good\nbad\n").stdout.splitlines()
    assert [row.split("\t")[1] for row in rows] == ["label", "'+A1+B1", "'=1+1"]


def test_any_number_of_given_orders_is_scored():
    coherence = shlex.quote(str(FIXTURES / "coherence-v1.slm"))
    orders, scores = [[1, 0, 2], [2, 1, 0], [0, 2, 1]], []
    for times in (1, 15):
        write_json("d.jsonl", [{"text": ["w1 w2", "w3", "w1 w2"], "permutations": orders * times}])
        scores.append(figures(f"classify eval {coherence} d.jsonl"))
    assert scores[1] == scores[0] | {"examples": 45, "ties": 15}


def test_advice_names_no_flag_that_the_command_lacks():
    result = run(f"classify predict {GRADED} - --format brackets", "(x w1,)\n" * 9)
    assert "tokenise the text" in result.stderr
    assert "--raw" not in result.stderr


def test_a_picture_too_large_is_refused():
    result = run(f"classify show {GRADED} - -o g.svg", "(x" + " (x a)" * 20_001 + ")", status=1)
    assert "example 1 has more than 20,000 tokens" in result.stderr


def test_folds_score_each_example_once():
    scores = figures(f"classify train train.csv --folds 3 {SMALL}")
    assert (scores["examples"], len(scores["folds"])) == (120, 3)
    assert scores["accuracy"] == pytest.approx(sum(scores["folds"]) / 3)
    assert min(scores["folds"]) > 0.8


def test_coherence_ranks_documents_above_their_permutations():
    write_json("train.jsonl", ({"sentences": each} for each in reports(20)))
    run(f"classify train train.jsonl --task coherence -o m.slm {SMALL}")
    (document,) = reports(1, seed=1)
    given = [
        {"sentences": document, "permutations": [[1, 0, 2, 3, 4], [0, 1, 2, 3, 4]]},
        {"sentences": ["first a.", "first a."], "permutations": [[1, 0]]},
    ]
    write_json("test.jsonl", given)
    scores = figures("classify eval m.slm test.jsonl")
    assert (scores["examples"], scores["accuracy"], scores["ties"]) == (2, 0.5, 1)
    both = [document, document[::-1]]
    by_line = figures("classify predict m.slm -", "\n".join(map(" ".join, both)))
    assert by_line == figures("classify predict m.slm -", "\n\n".join(map("\n".join, both)))
    true, backwards = by_line["predictions"]
    assert true["score"] > backwards["score"]
    assert true["beats"] == 1 > backwards["beats"]


def test_a_picture_keeps_text_as_text():
    for name in ("g.svg", "g.html"):
        run(f"classify show {GRADED} - -o {name} -n 1", "(x (x <script>) (x &\x07))\n(x left-out)")
        assert "<script>" not in Path(name).read_text()
    picture = ElementTree.parse("g.svg")
    words = [each.text for each in picture.findall(".//{*}text")]
    assert words[-2:] == ["<script>", "&\ufffd"]
    assert len(picture.findall(".//{*}circle")) == 3


def test_a_label_stays_text_in_a_picture():
    write_table("odd.csv", [("a b", "</title><i>"), ("c", "<i>&")] * 3)
    run(f"classify train odd.csv -o m.slm {SMALL}")
    run("classify show m.slm - -o g.svg", "a b")
    picture = ElementTree.parse("g.svg")
    assert picture.findall(".//{*}title")[-1].text.startswith("label </title><i> (p = ")
    assert picture.find(".//{*}i") is None


def test_a_very_deep_tree_is_learned_scored_and_drawn(monkeypatch):
    Path("deep.txt").write_text("(1 (0 a) " * 1100 + "(1 b)" + ")" * 1100 + "\n(0 (0 a) (0 a))\n")
    monkeypatch.setattr(training, "_LEAST_STEPS", 1)
    run(f"classify train deep.txt -o m.slm {SMALL} --epochs 1")
    assert figures("classify eval m.slm deep.txt")["examples"] == 2
    run("classify show m.slm deep.txt -o deep.svg")
    assert len(ElementTree.parse("deep.svg").findall(".//{*}circle")) == 2204


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("body,label\na,x\n", "", "no header row has a column called 'text'"),
        ("text,stars\na,1\n", "", "bad:2: the row has no 'label', only text, stars"),
        ("text,label\na,x\nb,\n", "", "bad:3: the label is empty"),
        ("text,label\na,x\nb,\n", "--skip-bad", "every example has the label 'x'"),
        ("text,label\n" + "".join(f"a,{at}\n" for at in range(30)), "", "have 30 labels"),
        ("text,label\na,x\nb,y\nc,z\n", "--binary", "needs labels on one scale"),
        ("text,label\na,x\nb,y\n", "--folds 3", "2 examples cannot make 3 folds"),
        ("text,label\n,x\n,y\n", "", "every text is empty"),
        (TREES, "--format text", "plain text has no labels"),
        ("text,label\na,x\nb,NaN\nc,y\n", "", "bad:3: the label is NaN"),
        ("text,rating,category\na,1,x\nb,2,y\n", "", "the row has no 'label'"),
        ("text,label\n", "", "there are no examples"),
        ('{"text": "a", "label": 1}\n{"text": "b", "label": [1]}', "", "bad:2: the label is [1]"),
        ('{"text": {"a": 1}, "label": 1}', "", "bad:1: the text is"),
        ("(1 (2 a) (2 b))\n(3 (2 a)\n", "", "bad:2: the tree opened here never closes"),
        (TREES, "train.csv", "some files hold trees and others text"),
        (TREES, "--task coherence", "coherence needs documents"),
        (TREES, "--set widht=3", "Did you mean width? `slm classify train --list-settings`"),
        (TREES, "--set optimiser=sgd", "optimiser cannot be 'sgd'. Make it adagrad or adamw"),
        (TREES, "--vectors train.csv", "train.csv:1: the line has no numbers"),
        (TREES, f"--parser {GRADED}", "this is a classifier, not a language model"),
        ('{"text": "One."}', "--task coherence", "no document has two sentences"),
        ('{"text": "Go. Stop.", "permutations": [[1, 2]]}', "--task coherence", "bad:1: [1, 2]"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_is_named_and_leaves_the_old_model(content, flags, message):
    Path("bad").write_text(content)
    Path("m.slm").write_text("old")
    assert message in run(f"classify train bad -o m.slm {flags}", status=1).stderr
    assert Path("m.slm").read_text() == "old"


def test_models_of_the_wrong_kind_are_refused():
    assert "not a classifier" in run("classify eval parser.slm train.csv", status=1).stderr
    assert "not a language model" in run(f"ppl {GRADED} trees.txt", status=1).stderr
    result = run("classify train train.csv --parser parser.slm -o parser.slm", status=1)
    assert "would replace an input" in result.stderr
