import gzip
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from slm.cli.main import slm
from slm.data.text.tokeniser import Tokeniser
from slm.data.trees.brackets import read_brackets
from slm.experiments.li2014 import plan
from slm.experiments.li2014.bags import phrases_of
from slm.experiments.li2014.data import digest_of
from slm.experiments.li2014.report import make_report
from slm.io.text import input_encoding
from slm.lm.storage import save_model
from slm.tasks.classify import training
from slm.tasks.classify.labels import binary
from slm.tasks.classify.parsing import tree_examples
from slm.tasks.classify.settings import PRESETS
from slm.tasks.classify.training import Estimator
from tests.tiny import random_model

pytest.importorskip("gensim")
pytest.importorskip("sklearn")

GRADES = ["awful", "dull", "so-so", "good", "superb"]
STEPS = ["first", "next", "then", "last"]
SMALL = "--parser parser.slm --seeds 2 --folds 2 --epochs 1 --threads 1 --json"


def run(arguments, status=0):
    command = ["experiment", "li2014", "data", "-o", "out", *arguments.split()]
    result = CliRunner().invoke(slm, command, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def write(path, lines):
    path = Path("data", path)
    path.parent.mkdir(parents=True, exist_ok=True)
    content = "".join(f"{line}\n" for line in lines).encode()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def sst_trees(count, grades=GRADES):
    return [f"({n % 5} (2 w{n}) ({n % 5} {grades[n % 5]}))" for n in range(count)]


def reviews(word):
    return [f"w{n} {word}. It is {word}." for n in range(20)]


@pytest.fixture(autouse=True)
def synthetic_data(tmp_path, monkeypatch):
    """One word gives each label away."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLM_CACHE", "cache")
    monkeypatch.setattr(training, "_LEAST_STEPS", 10)
    monkeypatch.setitem(plan._NARROW, "width", 12)
    for name, task in plan.TASKS.items():
        rows = [
            row._replace(model=row.model._replace(constants=[1, 10]))
            if isinstance(row.model, plan.Bag)
            else row
            for row in task.rows
        ]
        monkeypatch.setitem(plan.TASKS, name, task._replace(rows=rows))
    for presets in PRESETS.values():
        monkeypatch.setitem(presets, "default", replace(presets["default"], width=12, rate=0.03))
    save_model(replace(random_model(), tokeniser=Tokeniser.english()), "parser.slm")
    for part, count in (("train", 25), ("dev", 10), ("test", 15)):
        write(f"sst/{part}.txt", sst_trees(count))
    for pole, word in (("neg", "awful"), ("pos", "superb")):
        write(f"rt_polarity/rt-polarity.{pole}", [f"w{n}{pole} {word}" for n in range(20)])
    rows = [{"text": text, "label": n} for n in (0, 1) for text in reviews(GRADES[4 * n])]
    document = {"sentences": [f"{step} w1" for step in STEPS], "permutations": [[3, 2, 0, 1]]}
    for part in ("train", "test"):
        write(f"imdb/{part}.jsonl.gz", map(json.dumps, rows))
        write(f"coherence/accidents.{part}.jsonl", [json.dumps(document)] * 10)
    vectors = np.random.default_rng(0).normal(size=(9, 12)).astype(str)
    write("glove/glove.6B.50d.txt", map(" ".join, np.column_stack([GRADES + STEPS, vectors])))


def test_every_row_learns_an_easy_task_and_is_not_repeated():
    first = run(SMALL)
    tasks = json.loads(first.stdout)["tasks"]
    sizes = {name: task["test"] for name, task in tasks.items()}
    assert sizes == {"mr": 40, "sst5": 15, "sst2": 12, "imdb": 40, "coherence": 10}
    for name, task in tasks.items():
        assert list(task["rows"]) == [row.name for row in plan.TASKS[name].rows if row.model]
        for row, runs in task["rows"].items():
            assert min(each["accuracy"] for each in runs) > 0.75, (name, row)
    assert [each["seed"] for each in tasks["sst2"]["rows"]["BENN"]] == [1, 2]
    assert len(tasks["mr"]["rows"]["RNTN"]) == 2
    assert Path("out/report.html").read_text().count("<table>") == 6
    assert "| entity grid | quoted, not run |  | 0.888 |" in Path("out/report.md").read_text()

    again = run(SMALL)
    assert again.stdout == first.stdout
    assert not re.search("Training|Reading", again.stderr)
    more = run(f"{SMALL} --task coherence --seeds 3")
    assert re.findall(r"Training coherence (\w+), seed 3", more.stderr) == list(
        tasks["coherence"]["rows"]
    )
    assert more.stderr.count("Training") == 3

    # With the test labels turned over, nothing that was chosen may change.
    write("sst/test.txt", sst_trees(15, GRADES[::-1]))
    turned = json.loads(run(f"{SMALL} --task sst2 --seeds 1").stdout)["tasks"]["sst2"]["rows"]
    for row, [found] in turned.items():
        before = tasks["sst2"]["rows"][row][0]
        assert found.pop("accuracy") == pytest.approx(1 - before.pop("accuracy"))
        assert found | {"cpu_seconds": 0} == before | {"cpu_seconds": 0}


def test_no_network_of_a_fold_sees_its_test_part(monkeypatch):
    seen, fit = [], Estimator.fit

    def spy(estimator, train, dev):
        seen.append([{part.sentences(n)[0][0] for n in range(len(part))} for part in (train, dev)])
        return fit(estimator, train, dev)

    monkeypatch.setattr(Estimator, "fit", spy)
    task = plan.TASKS["mr"]
    monkeypatch.setitem(plan.TASKS, "mr", task._replace(rows=task.rows[:3], rate_factors=[1]))
    run(f"{SMALL} --task mr")
    parts = [*seen[0], *seen[1]]  # of two folds, each is the other's test part
    assert list(map(len, parts)) == [18, 2, 18, 2]
    assert len(set().union(*parts)) == 40


def test_imdb_is_read_as_it_is_published():
    task = plan.TASKS["imdb"]
    plan.TASKS["imdb"] = task._replace(rows=task.rows[:4])  # the networks and one bag
    expected = json.loads(run(f"{SMALL} --task imdb").stdout)["tasks"]["imdb"]["rows"]
    for part in ("train", "test"):
        for pole, word in (("neg", "awful"), ("pos", "superb")):
            for number, text in enumerate(reviews(word)):
                write(f"aclImdb/{part}/{pole}/{number:02}_1.txt", text.split(" ", 1))  # wrapped
    result = run(f"{SMALL} --task imdb")
    assert "Training word2vec" in result.stderr
    rows = json.loads(result.stdout)["tasks"]["imdb"]["rows"]
    assert list(rows) == ["recursive", "WNN", "BENN", "unigram SVM"]
    for row, [found] in rows.items():
        assert found | {"cpu_seconds": 0} == expected[row][0] | {"cpu_seconds": 0}


@pytest.mark.parametrize(
    ("missing", "arguments", "message"),
    [
        ("coherence/accidents.test.jsonl", SMALL, "people.csail.mit.edu/regina"),
        ("sst/dev.txt", "--task sst2", "slm corpora get sst"),
        ("glove/glove.6B.50d.txt", "--task sst5", "or give --vectors"),
        ("sst/dev.txt", "--task imdb", "Give --parser"),
    ],
)
def test_what_is_missing_is_named_before_any_work(missing, arguments, message):
    Path("data", missing).unlink()
    assert message in run(arguments, status=1).stderr
    assert not Path("out").exists()


def test_a_bad_file_gets_no_advice_for_another_command():
    write("sst/dev.txt", ["(3 (2 a)"])
    message = run("--task sst5", status=1).stderr
    assert "dev.txt:1: the tree opened here never closes. Correct the file, or get" in message


def test_results_are_not_kept_across_encodings():
    with input_encoding("koi8-r"):
        other = digest_of(["data/sst"])
    assert other != digest_of(["data/sst"])


def test_a_bag_learns_each_phrase_that_has_a_side_once():
    lines = ["(4 (2 A) (3 (1 bad) (4 Joy)))", "(0 (1 bad) (2 a))", "(2 (1 bad) (4 joy))"]
    trees = tree_examples(read_brackets([*lines, "(1 x)", "(3 y)"], "trees"))
    phrases = phrases_of(binary(trees))
    assert sorted(zip(map(" ".join, phrases.words), phrases.labels, strict=True)) == [
        ("a bad joy", 1),
        ("bad", 0),
        ("bad a", 0),
        ("joy", 1),
        ("x", 0),
        ("y", 1),
    ]


def test_the_verdicts_come_from_the_figures():
    figures = {"recursive": 0.8, "WNN": 0.83, "BENN": 0.81, "bigram SVM": 0.82}
    rows = {row.name: [{"accuracy": figures.get(row.name, 0.5)}] for row in plan.TASKS["imdb"].rows}
    task = dict.fromkeys(["train", "held_out", "folds", "vector_width"], 1)
    task |= {"test": 1600, "settings": {"width": 1}, "rows": rows}
    assert make_report({"seed": 1, "tasks": {"imdb": task}}).sections[-1].parts[-1].rows == [
        ["imdb", "WNN", "recursive", "+0.030", "yes"],
        ["imdb", "BENN", "recursive", "+0.010", "within noise"],
        ["imdb", "WNN", "bigram SVM", "+0.010", "within noise"],
        ["imdb", "BENN", "bigram SVM", "-0.010", "no"],
    ]
