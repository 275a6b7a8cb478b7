"""`slm surprisal`, `pairs`, `sample` and `parse --html`, as a user runs them."""

import csv
import html
import io
import json
import math
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from click.testing import CliRunner

from slm.cli import generate, pairs, parse, surprisal
from slm.data.text.tokeniser import Tokeniser
from slm.io.errors import SlmError
from slm.lm.storage import save_model
from tests.tiny import random_model

MODEL = replace(random_model(), tokeniser=Tokeniser.english())
ARPA = "\\data\\\nngram 1=4\n\n\\1-grams:\n-2\t<unk>\n-99\t<s>\n-1\t</s>\n-0.5\tHi,\n\n\\end\\\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(MODEL, "m.slm")
    (tmp_path / "m.arpa").write_text(ARPA)
    return tmp_path


def run(module, *arguments, stdin=None):
    result = CliRunner().invoke(module.command, arguments, stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout), delimiter="\t"))


def bits(text):
    return -MODEL.score([text.split()], 1)[0] / math.log(2)


def test_a_no_break_space_parts_tokens_except_in_a_known_word():
    save_model(replace(MODEL, tokeniser=Tokeniser.learn({"học\xa0sinh": 5})), "m.slm")
    rows = rows_of(run(surprisal, "m.slm", "-", stdin="w1\xa0w2 Học\xa0sinh.\n"))
    assert [row["token"] for row in rows] == ["w1", "w2", "Học\xa0sinh."]


def test_surprisal_has_a_row_for_each_typed_token():
    result = run(surprisal, "m.slm", "-", stdin='\n"W1 -- w2\'s w0."\n')
    assert result.stdout.startswith("sentence_id\ttoken_id\ttoken\tsurprisal\t")
    rows, expected = rows_of(result), bits("w1 w2 's w0")
    assert [list(row.values())[:3] for row in rows] == [
        ["2", "1", '"W1'],
        ["2", "2", "--"],
        ["2", "3", "w2's"],
        ["2", "4", 'w0."'],
    ]
    assert [row["dropped"] + row["unknown"] for row in rows] == ["00", "10", "01", "00"]
    assert [row["scored_as"] for row in rows] == ["w1", "", "w2 <unk>", "w0"]
    assert rows.pop(1)["surprisal"] == ""
    totals = [float(row["surprisal"]) for row in rows]
    assert totals == pytest.approx([expected[0], expected[1:3].sum(), expected[3]], abs=1e-5)
    parts = [float(row["syntactic_surprisal"]) + float(row["lexical_surprisal"]) for row in rows]
    assert parts == pytest.approx(totals, abs=1e-5)
    assert "(1 in all): 's" in result.stderr


@pytest.mark.parametrize("stop", ["\u06d4", "\u0589", "\u1362"])
def test_a_full_stop_of_any_script_ends_a_sentence_of_rows(stop):
    table = f"word\nبارش\nہوئی{stop}\nہم\nگھر\nگئے{stop}\n"
    rows = rows_of(run(surprisal, "m.arpa", "-", "--word-per-row", stdin=table))
    assert [row["sentence_id"] for row in rows] == list("11222")


@pytest.mark.parametrize("flag", ["--raw", "--no-raw"])
def test_raw_is_advised_only_where_it_is_off(flag):
    result = run(surprisal, "m.slm", "-", flag, stdin="zz, yy; (xx) vv. w1, w2.\n" * 40)
    assert "does not know" in result.stderr
    assert ("pass --raw" in result.stderr) == (flag == "--no-raw")


def test_a_skipped_tree_keeps_its_number():
    result = run(surprisal, "m.slm", "-", "--skip-bad", stdin="(S (A w1))\n(S (A))\n(S (A w2))\n")
    assert [(row["sentence_id"], row["token"]) for row in rows_of(result)] == [
        ("1", "w1"),
        ("3", "w2"),
    ]
    assert "Skipped 1 malformed tree, at <stdin>:2" in result.stderr


def test_an_arpa_model_takes_text_as_typed_and_has_no_beam():
    result = run(surprisal, "m.arpa", "-", "--json", "--next-entropy", stdin="Hi, hi")
    known, unknown = json.loads(result.stdout)["tokens"]
    assert [known["surprisal"], unknown["surprisal"]] == pytest.approx(
        [0.5 * math.log2(10), 2 * math.log2(10)]
    )
    assert known["parse_entropy"] is known["syntactic_surprisal"] is None
    assert known["next_entropy"] > 0


def test_other_columns_are_kept_across_files_without_hiding_ours(folder):
    (folder / "a.csv").write_text("Sentence,surprisal\nw1,high\n")
    (folder / "b.mrg").write_text("(S (NN w1) (. .))\n")
    rows = rows_of(run(surprisal, "m.slm", "a.csv", "b.mrg"))
    assert [(row["file"], row["token"], row["input_surprisal"]) for row in rows] == [
        ("a.csv", "w1", "high"),
        ("b.mrg", "w1", ""),
        ("b.mrg", ".", ""),
    ]
    assert rows[0]["surprisal"] == rows[1]["surprisal"] == f"{bits('w1')[0]:.6f}"


@pytest.mark.parametrize(
    ("other", "kind"),
    [("w1, w2 5", "punctuation"), ("W1 w2 5", "case"), ("w1 w2 6", "numbers"), ("w1  w2 5", None)],
)
def test_a_difference_that_the_normaliser_removes_is_pointed_out(other, kind):
    warnings = run(surprisal, "m.slm", "-", stdin=f"w1 w2 5\n{other}\n").stderr
    assert re.findall(r"<stdin>:1 and <stdin>:2.*--keep (.*)\.", warnings) == [kind] * bool(kind)


def test_pairs_count_wins_and_ties_by_group_in_either_format(folder):
    better, worse = sorted(["w1 w2", "w2 w1"], key=lambda text: bits(text).sum())
    cases = [(better, worse, "a"), (worse, better, "a"), (better, worse, "b"), ("w1.", "w1!", "b")]
    cases.append((better, worse, "b"))
    names = "sentence_good", "sentence_bad", "UID"
    lines = [json.dumps(dict(zip(names, case, strict=True))) for case in cases]
    (folder / "p.jsonl").write_text("\n".join(lines))
    (folder / "p.csv").write_text("\n".join(map(";".join, [("Good", "Bad", "Group"), *cases])))
    for name in ("p.jsonl", "p.csv"):
        result = run(pairs, "m.slm", name, "--json")
        found = json.loads(result.stdout)
        assert (found["pairs"], found["accuracy"], found["ties"]) == (5, 3 / 5, 1)
        assert found["by_group"] == {"a": 1 / 2, "b": 2 / 3}
        assert "--keep punctuation" in result.stderr
    swapped = run(pairs, "m.slm", "p.csv", "--good", "bad", "--bad", "good")
    assert rows_of(swapped)[-1] == {"group": "all", "pairs": "5", "ties": "1", "accuracy": "0.2000"}


@pytest.mark.parametrize(
    ("module", "text", "message"),
    [
        (pairs, '{"good": "a", "bad": "b"}\n{"good": "a"}', ":2: the pair has no 'sentence_bad'"),
        (pairs, "good,bad\na,\n", ":2: one of the pair is ''"),
        (pairs, "x,y\na,b\n", "x, y.*--good"),
        (pairs, "good,bad\n", "no pairs"),
        (pairs, ARPA, "<stdin>: this is a model, not text"),
        (surprisal, "\n", "no words"),
        (surprisal, ARPA, "<stdin>: this is a model, not text"),
    ],
)
def test_bad_input_is_refused(module, text, message):
    with pytest.raises(SlmError, match=message):
        run(module, "m.slm", "-", stdin=text)


def test_pairs_skip_a_row_of_units():
    result = run(pairs, "m.slm", "-", "--json", stdin="good,bad,rt\n,,ms\nw1,w2,5\nw2,w3,6\n")
    assert json.loads(result.stdout)["pairs"] == 2
    assert "<stdin>:2: this row is read as units" in result.stderr


@pytest.mark.parametrize("other", ["WORD ORDER", "word-order.", "ｗｏｒｄ_order", "-word order"])
def test_groups_that_may_be_one_are_pointed_out(other):
    table = f"good,bad,group\nw1,w2,word order\nw2,w3,{other}\n"
    assert ("counted apart" in run(pairs, "m.slm", "-", stdin=table).stderr) == (other[0] != "-")


def test_the_rest_of_a_word_that_holds_spaces_is_not_dropped():
    save_model(replace(MODEL, tokeniser=Tokeniser.learn({"học\xa0sinh": 5})), "m.slm")
    result = run(surprisal, "m.slm", "-", "--regions", "a,b", stdin="a,b\nhọc,sinh -- w1\n")
    rows = rows_of(result)
    assert [row["dropped"] for row in rows] == list("0010")
    assert rows[1]["surprisal"] == rows[1]["lexical_surprisal"] == "0.000000"
    assert ":2: a word of the model runs over 'học sinh', from one row or region" in result.stderr


def test_a_next_word_is_no_formula(folder):
    (folder / "m.arpa").write_text(ARPA.replace("Hi,", "=A1"))
    result = CliRunner().invoke(generate.next_command, ["m.arpa", ""])
    assert result.stdout.startswith("'=A1\t0.316228\n")


def test_samples_depend_on_the_seed_alone():
    def lines(*flags):
        result = CliRunner().invoke(generate.sample_command, ["m.slm", "--prefix", "W3,", *flags])
        assert result.exit_code == 0, result.output
        return result.stdout.splitlines()

    first = lines("-n", "40", "--threads", "1")
    assert len(first) == 40
    assert all(line.startswith("w3") for line in first)
    assert lines("--threads", "3") == first[:10] != lines("--seed", "2")
    assert "<unk>" in str(first)
    assert "<unk>" not in str(lines("-n", "40", "--no-unk"))


MARKUP = "</script><!--<b>x</b>"


def write_page(folder):
    text = f"\nw1 {MARKUP} w2\n"
    trees = run(parse, "m.slm", "-", "--no-raw", "--html", "p.html", stdin=text).stdout
    assert trees == run(parse, "m.slm", "-", "--no-raw", stdin=text).stdout
    return (folder / "p.html").read_text("utf-8")


def test_the_page_holds_the_model_s_numbers_and_nothing_from_outside(folder):
    page = write_page(folder)
    assert MARKUP not in page
    assert not re.search(r"\b(src|href)=|url\(|@import", page)
    (story,) = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])["sentences"]
    assert [step["surprisal"] for step in story["steps"][1:]] == pytest.approx(bits("w1 ? w2"))

    def leaves(number):
        _, word, _, children = story["nodes"][number]
        return [leaf for child in children for leaf in leaves(child)] or [word]

    for count, step in zip([0, 1, 2, 3, 3], story["steps"], strict=True):
        for each in step["parses"]:
            assert [leaf for head in each["heads"] for leaf in leaves(head)] == list(range(count))
    with pytest.raises(SlmError, match="replace an input"):
        run(parse, "m.slm", "-", "--html", "m.slm", stdin="w1")


def test_the_page_cannot_share_standard_output(folder):
    result = CliRunner().invoke(parse.command, ["m.slm", "-", "--html", "-"], "w1")
    assert result.exit_code == 2
    assert not (folder / "-").exists()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_steps_through_the_page_by_keyboard(folder):
    press = '<script>dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight"}))</script>'
    (folder / "p.html").write_text(write_page(folder) + press, "utf-8")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--dump-dom",
    ] + ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["chromium", *flags, f"--user-data-dir={folder}/b", (folder / "p.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert f'<small id="word">{html.escape(MARKUP)}, read as' in shown
    assert shown.count('role="img"') == 5
    assert "<b>x</b>" not in re.sub(r'aria-label="[^"]*"', "", shown)
