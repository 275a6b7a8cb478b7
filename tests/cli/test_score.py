"""`slm score`, against the Python interface and sums by hand."""

import csv
import gzip
import io
import json
import math

import pytest
from click.testing import CliRunner

import slm
from slm.cli.main import slm as command
from tests.tiny_ngrams import FIXTURES

MODEL = str(FIXTURES / "speller-v2.slm")
LINES = [
    "W0 zebra, w1.",
    "w1 w1 e\u0301te\u0301",
    "",
    "...",
    "qzqzqzqzqz xkxkxkxkxk",
    "w0 zebra w1",
    "w2",
]


def run(*arguments, text=None, status=0):
    arguments = [*map(str, arguments), "--threads", "1"]
    result = CliRunner().invoke(command, arguments, text, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def rows(*arguments):
    output = run("score", MODEL, "-", *arguments, text="\n".join(LINES)).stdout
    return list(csv.DictReader(io.StringIO(output), delimiter="\t"))


@pytest.fixture(scope="module")
def general(tmp_path_factory):
    path = tmp_path_factory.mktemp("general") / "general.slm"
    flags = "--like", MODEL, "--own-vocab", "--speller", "-o", path
    run("ngram", "-", *flags, text="w2\nw2 w1\nqzqz xkxk w2\n")
    return path


@pytest.mark.parametrize("flag", ["", "documents", "closed"])
def test_each_line_has_a_row_with_its_score(flag):
    found = rows(*[f"--{flag}"] * bool(flag))
    assert list(found[0]) == ["line", "words", "oovs", "logprob10", "ppl", "bits_per_byte"]
    assert [(row["line"], row["words"], row["oovs"]) for row in found] == [
        *zip("1234567", "3300231", "1100210", strict=True)
    ]
    expected = slm.load(MODEL).score_many(LINES, **({flag: True} if flag else {}))
    for at, size in ((0, 12), (1, 12), (4, 22), (5, 12)):
        logprob10, ppl, bits = (float(value) for value in list(found[at].values())[3:])
        assert logprob10 == pytest.approx(expected[at], abs=1e-6)
        assert ppl == pytest.approx(10 ** (-expected[at] / (int(found[at]["words"]) + 1)))
        assert bits == pytest.approx(-expected[at] * math.log2(10) / size, abs=1e-6)
    assert found[2]["ppl"] == found[3]["bits_per_byte"] == ""


def test_the_difference_is_of_cross_entropies_and_decides_what_is_kept(general):
    found, other = rows("--against", general), slm.load(general)
    for row, line in zip(found, LINES, strict=True):
        if row["ppl"]:
            expected = math.log2(float(row["ppl"]) / other.perplexity(line))
            assert float(row["difference"]) == pytest.approx(expected, abs=1e-4)
    for column, flags in (("difference", ["--against", general]), ("ppl", [])):
        ranked = sorted((float(row[column]), at) for at, row in enumerate(found) if row[column])
        kept = run("score", MODEL, "-", "--keep-best", 0.8, *flags, text="\n".join(LINES)).stdout
        assert kept.splitlines() == [LINES[at] for at in sorted(at for _, at in ranked[:4])]


def test_a_record_comes_back_as_it_was_and_is_one_document(tmp_path):
    first = '{"id":1.50,"body":"W0 zebra. Zebra w1!\\n\\nw2","é":[]} '
    (tmp_path / "in").write_text(f'{first}\n\n{{"body": "zebra", "ppl": "old"}}\n')
    run(
        "score", MODEL, tmp_path / "in", "--field", "body", "--documents", "-o", tmp_path / "out.gz"
    )
    lines = gzip.decompress((tmp_path / "out.gz").read_bytes()).decode().splitlines()
    assert lines[0].startswith(first[:-2])
    one, other = map(json.loads, lines)
    model = slm.load(MODEL)
    whole = sum(model.score_many(["w0 zebra", "zebra w1", "w2"], documents=True))
    assert (one["line"], one["words"], one["logprob10"]) == (1, 5, pytest.approx(whole))
    assert (other["line"], other["ppl"]) == (3, pytest.approx(model.perplexity("zebra")))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"text": "w0', "not valid JSON"),
        ('["w0"]', "not a JSON object"),
        ('{"body": "w0", "text": null}', "no text in a field 'text' (only in: body)"),
        ('{"text": "\\udc80"}', "lone surrogate"),
        (json.dumps({"text": "a " * 100_001}), "100,001 words"),
    ],
    ids=range(5),
)
def test_a_bad_record_is_named_or_skipped_and_counted(bad, cause, tmp_path):
    text = "\n".join(['{"text": "w0"}', bad, '{"text": "w1"}'])
    (tmp_path / "out").write_text("old")
    message = run("score", MODEL, "-", "-o", tmp_path / "out", text=text, status=1).stderr
    assert "<stdin>:2: " in message and cause in message
    assert (tmp_path / "out").read_text() == "old"
    result = run("score", MODEL, "-", "--skip-bad", text=text)
    assert [json.loads(line)["line"] for line in result.stdout.splitlines()] == [1, 3]
    assert "Skipped 1 malformed record, at <stdin>:2" in result.stderr


def test_shards_give_one_process_s_documents(tmp_path, general):
    (tmp_path / "text").write_text("\n".join([*LINES[:2], *LINES[3:]] * 1500))
    line = "score", MODEL, tmp_path / "text", "--documents", "--against", general
    for number in (1, 2):
        run(*line, "--shard", f"{number}/2", "--parts", tmp_path / "parts")
    assert run(*line, "--parts", tmp_path / "parts").stdout == run(*line).stdout


def test_a_model_with_no_speller_gets_a_warning():
    assert (
        "unknown words are cheap" in run("score", FIXTURES / "synthetic.arpa", "-", text="a").stderr
    )
    assert run("score", MODEL, "-", text="a").stderr == ""


def test_json_that_is_set_over_many_lines_gets_a_warning():
    text = json.dumps([{"text": "w0 w1"}, {"text": "w2"}], indent=2)
    assert "looks like JSON" in run("score", MODEL, "-", text=text).stderr
    assert not run("score", MODEL, "-", "--format", "text", text=text).stderr
