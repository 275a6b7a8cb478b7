"""`slm suites`, against a plain scorer that reads only the rows of `slm surprisal`."""

import csv
import json
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slm.io.errors import InputError
from slm.lm.storage import save_model
from slm.tasks.surprisal.formulas import Formula
from tests.parallel.commands import run
from tests.tiny import random_model

BITS = {"a": {1: 1.0, 2: 4.0}, "no-b_2": {1: 2.5, 2: 4.0005}}


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("(2;%a%) > (1;%no-b_2%)", True),
        ("(2;%a%)-(1;%a%)-(1;%no-b_2%)<1", True),
        ("(2;%a%) - [(1;%a%) - (1;%no-b_2%)] < 1", False),
        ("((*;%no-b_2%) - (*;%a%)) > 1.5", True),
        ("(2;%a%) = (2;%no-b_2%)", True),
        ("(2;%a%) = 4.002", False),
        ("(1;%a%) - (2;%a%) > -3.5e0", True),
        ("1 < 2 | 1 < 2 & 2 < 1", False),
        ("1 < 2 | [1 < 2 & 2 < 1]", True),
        ("[" * 5000 + " 1 < 2 " + "]" * 5000, True),
    ],
    ids=lambda value: str(value)[:40],
)
def test_formulas(text, holds):
    assert Formula(text).holds(BITS) is holds


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "ends where"),
        ("(1;%a%) >", "ends where"),
        ("(1;%a%) + 1", "compares nothing"),
        ("1 < 2 < 3", "'<' needs a number"),
        ("1 & 2", "'&' needs a comparison"),
        ("[1 < 2", "lacks a ']'"),
        ("[1 < 2)", "')' cannot stand at character 7"),
        ("1 <= 2", "'=' cannot stand"),
        ("__import__('os')", "'_' cannot stand at character 1"),
    ],
)
def test_a_bad_formula_says_why(text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        Formula(text)


@given(st.lists(st.sampled_from([*"()[]+-<>=&| 1", "(1;%a%)", "1<2"]), max_size=9).map("".join))
def test_any_formula_is_refused_or_has_a_truth(text):
    try:
        formula = Formula(text)
    except InputError:
        return
    assert formula.holds(BITS) in (True, False)


def suite(name="one", formulas=("(2;%x%) > (2;%y%)", "(*;%x%) > 0"), items=8):
    def condition(label, *texts):
        regions = [{"region_number": at, "content": text} for at, text in enumerate(texts, 1)]
        return {"condition_name": label, "regions": regions[::-1]}

    return {
        "meta": {"name": name, "metric": "sum"},
        "region_meta": {"1": "<b>&", "2": "=1+1"},
        "predictions": [{"type": "formula", "formula": each} for each in formulas],
        "items": [
            {
                "item_number": at + 1,
                "conditions": [
                    condition("x", f"w{at} w1", f" w{at % 3}", ""),
                    condition("y", f"w{at}", f"w{at % 4} ,", "w5"),
                ],
            }
            for at in range(items)
        ],
    }


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(random_model(), "m.slm")


def plain_accuracies(model, files):
    suites = [json.loads(Path(file).read_text()) for file in files]
    keys, lines = [], []
    for each in suites:
        for item in each["items"]:
            for condition in item["conditions"]:
                regions = sorted(condition["regions"], key=lambda region: region["region_number"])
                lines.append(" ".join(region["content"] for region in regions))
                key = each["meta"]["name"], item["item_number"], condition["condition_name"]
                keys += [(*key, r["region_number"]) for r in regions for _ in r["content"].split()]
    Path("lines").write_text("\n".join(lines))
    rows = json.loads(run(f"surprisal {model} lines --format text --json").stdout)["tokens"]
    bits = Counter()
    for (*key, region), row in zip(keys, rows, strict=True):
        for name in (str(region), "*"):
            bits[(*key, name)] += row["surprisal"] or 0

    def holds(name, item, formula):
        numbers = re.sub(
            r"\((\d+|\*);%(.*?)%\)", lambda at: repr(bits[name, item, at[2], at[1]]), formula
        )
        return eval(numbers.translate(str.maketrans("[]", "()")))

    return {
        (name := each["meta"]["name"]): sum(
            all(holds(name, item["item_number"], one["formula"]) for one in each["predictions"])
            for item in each["items"]
        )
        / len(each["items"])
        for each in suites
    }


def test_a_folder_of_suites():
    Path("suites").mkdir()
    Path("suites/notes.txt").write_text("not a suite")
    for name, each in (("one", suite()), ("two", suite("<two>", ["(1;%x%) < 7"], 5))):
        Path(f"suites/{name}.json").write_text(json.dumps(each, indent=1))
    found = json.loads(run("suites m.slm suites --json --table t.tsv --html p.html").stdout)
    expected = plain_accuracies("m.slm", ["suites/one.json", "suites/two.json"])
    assert found["by_suite"] == expected and 0 < expected["one"] < 1
    assert found["accuracy"] == pytest.approx(sum(expected.values()) / 2)
    rows = list(csv.DictReader(Path("t.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(rows) == 13 * 6 and rows[1]["region_name"] == "'=1+1"
    assert (rows[2]["content"], rows[2]["surprisal"]) == ("", "0.000000")
    first, second = re.findall(r"<svg.*?</svg>", Path("p.html").read_text(), re.DOTALL)
    assert {"<b>&", "x", "y"} < set(ElementTree.fromstring(first).itertext())
    assert "<two>: accuracy" in "".join(ElementTree.fromstring(second).itertext())


def test_the_interval_is_wilsons():
    Path("s.json").write_text(json.dumps(suite(formulas=["1 < 2"], items=10)))
    assert run("suites m.slm s.json").stdout.splitlines()[1] == "one\t10\t1.0000\t0.7225\t1.0000"


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (
            suite(formulas=["(9;%x%) > 0"]),
            "suite 'one', item 1 lacks region 9 of the condition 'x'",
        ),
        (suite(formulas=["(1;%z%) > 0"]), "suite 'one', item 1 lacks the condition 'z'"),
        (suite(formulas=["1 < 2", "1 >"]), "suite 'one', prediction 2 is '1 >'"),
        (suite() | {"items": [{"item_number": 7}]}, "suite 'one', item 7 is malformed"),
        (suite() | {"meta": {"name": "one", "metric": "mean"}}, "the metric 'mean'"),
        ([suite(), suite()], "two suites are named 'one'"),
        ({"items": []}, "not a test suite"),
    ],
)
def test_a_fault_is_named(changed, message):
    Path("s.json").write_text(json.dumps(changed))
    error = run("suites m.slm s.json", 1).stderr
    assert "s.json:1: " in error and message in error


def test_the_real_suites(data_dir):
    folder, beam = data_dir / "syntaxgym", "english --depth 2 --threshold 3"
    expected = plain_accuracies(beam, sorted(folder.glob("*.json")))
    assert json.loads(run(f"suites {beam} {folder} --json").stdout)["by_suite"] == expected
    assert len(expected) == 15
