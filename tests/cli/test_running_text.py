"""Paragraphs and JSON Lines read as the same sentences would, set one on a line."""

import json
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

from slm.cli.main import slm
from slm.data.running_text import sentence_lines
from slm.lm.storage import load_model
from slm.training.inputs import read_inputs
from slm.training.request import Request
from tests.tiny_ngrams import FIXTURES

MODEL = str(FIXTURES / "speller-v2.slm")
DOCUMENTS = [["W1 w2, zorb.", "Zorb (w3) w1?", "W2 w2!"], ["W3 zorb's w1.", "W1 café."]]
RECORDS = [json.dumps({"id": 1, "text": " ".join(each)}) for each in DOCUMENTS]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lines").write_text("\n\n".join(map("\n".join, DOCUMENTS)), "utf-8")
    Path("prose").write_text("\n\n".join(map(" ".join, DOCUMENTS)), "utf-8")
    Path("records").write_text("\n".join(RECORDS), "utf-8")


def run(line):
    return CliRunner().invoke(slm, [*line.replace("MODEL", MODEL).split(), "--threads=1"])


def figures(line):
    return json.loads(run(f"{line} --json").stdout)


@pytest.mark.parametrize(
    "text",
    [
        "It rained. | We left! | Why?",
        "it rained. | we left.",
        "it rained . | we left .",
        "the calif. firm said so",
        "on oct. N boeing co. <unk> fell",
        "We thank Drs. Lee and Roe . | They helped .",
        "1. See Eq. 3 and Suppl. data. | Then stop. :)",
        "<s> It rained . </s>",
        "雨。 | 2 人。",
    ],
)
def test_a_line_is_split_only_where_that_is_clear(text):
    assert " | ".join(sentence_lines(text.replace("|", ""))) == text


def test_any_space_may_follow_a_sentence():
    assert sentence_lines("It is 5\xa0feet.\xa0Or so?\u2009No.\0") == [
        "It is 5\xa0feet.",
        "Or so?",
        "No.",
    ]


@pytest.mark.parametrize(
    "source", ["records", "records --format jsonl", "prose --format paragraphs"]
)
def test_running_text_gives_its_sentences_and_documents(source):
    for command in ("text", "parse MODEL"):
        printed, expected = run(f"{command} {source}"), run(f"{command} lines --raw")
        assert printed.stdout.replace("\n\n", "\n") == expected.stdout.replace("\n\n", "\n") != ""
    total = figures(f"ppl MODEL {source} --documents")["ppl_open"]
    assert total == figures("ppl MODEL lines --raw --documents")["ppl_open"]
    assert total != figures("ppl MODEL lines --raw")["ppl_open"]


def test_perplexity_agrees_with_the_records_scores():
    Path("records").write_text("\n".join([*RECORDS, '{"text": ""}', r'{"text": "w1\n\nw1 w2"}']))
    total = figures("ppl MODEL records --documents")
    logprob10 = sum(
        row["logprob10"] for row in figures("score MODEL records --documents")["scores"]
    )
    assert total["ppl_open"] == pytest.approx(10 ** (-logprob10 / total["tokens"]), rel=1e-5)


@pytest.mark.parametrize("bad", ['{"text": "cut', '{"body": "a"}', "[1]", r'{"text": "\ud800"}'])
def test_a_bad_record_is_named_or_skipped(bad):
    Path("bad").write_text("\n".join([RECORDS[0], "", bad, RECORDS[1]]))
    refused, skipped = run("text bad"), run("text bad --skip-bad")
    assert (refused.exit_code, "bad:3: " in refused.stderr) == (1, True)
    assert "Skipped 1 malformed record, at bad:3" in skipped.stderr
    assert skipped.stdout == run("text records").stdout


@pytest.mark.parametrize(
    ("flags", "is_split"), [("", False), ("--raw", True), ("--like MODEL --own-vocab", True)]
)
def test_an_ngram_takes_words_as_typed_unless_it_has_a_tokeniser(flags, is_split):
    assert run(f"ngram records -o out.slm {flags}").exit_code == 0
    assert load_model("out.slm").knows("w2,") != is_split


@pytest.mark.parametrize(
    "line", ["trees records", "trees prose --format paragraphs", "parse MODEL records --evaluate"]
)
def test_running_text_is_refused_where_trees_are_needed(line):
    result = run(f"{line} --skip-bad")
    assert (result.exit_code, "holds text, and trees are needed" in result.stderr) == (1, True)


def test_paragraphs_read_as_lines_are_pointed_out():
    result = run("text prose --raw")
    assert (len(result.stdout.splitlines()), "--format paragraphs" in result.stderr) == (3, True)
    assert run("text lines --raw").stderr == run("text prose --raw --format text").stderr == ""


@pytest.mark.parametrize(
    ("path", "flags", "sentences"),
    [
        ("records", {}, 5),
        ("prose", {"raw": True}, 5),
        ("lines", {"raw": True}, 5),
        ("prose", {"format": "paragraphs"}, 5),
        ("prose", {"raw": True, "format": "text"}, 2),
        ("records", {"format": "brackets"}, 5),
        ("prose", {}, 2),
    ],
)
def test_training_splits_its_text_and_its_held_out_text(path, flags, sentences, tmp_path):
    Path("trees").write_text("(S (NN w1) (VB w2))\n" * 3)
    request = Request(trees=("trees",), text=(path,), dev=(path,), **flags)
    inputs = read_inputs(request, None, tmp_path)
    assert (inputs.spool.sentences, sum(map(len, inputs.held_out))) == (sentences, sentences)


@pytest.mark.parametrize("command", ["ppl --raw --json", "score", "surprisal"])
def test_newdoc_ends_a_document_as_a_blank_line_does(command):
    name, *flags = command.split()
    line = f"{name} MODEL lines --documents {' '.join(flags)}"
    outputs = [run(line).stdout]
    Path("lines").write_text(Path("lines").read_text().replace("\n\n", "\n# newdoc id = b\n"))
    outputs.append(run(line).stdout)
    one, other = (json.loads(each)["logprob10"] if flags else each for each in outputs)
    assert one == other


def test_a_paragraph_scores_as_its_record_does():
    _, *rows = run("score MODEL prose --format paragraphs").stdout.splitlines()
    records = map(json.loads, run("score MODEL records").stdout.splitlines())
    expected = [each["logprob10"] for each in records]
    assert [float(row.split("\t")[3]) for row in rows[::2]] == pytest.approx(expected)
    assert "looks like paragraphs" in run("score MODEL prose").stderr


def test_wrapped_lines_get_a_warning():
    sentence = "The mice that lived under the old mill had never seen a cat. "
    Path("wrapped").write_text(textwrap.fill(sentence * 12, 72))
    Path("whole").write_text(f"{sentence}\n" * 12)
    assert "line breaks inside" in run("ppl MODEL wrapped").stderr
    assert "line breaks inside" not in run("ppl MODEL whole").stderr
