"""Every command that scores says so when the text does not suit the model."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from slm.cli.main import slm
from tests.readers.catalogue import saved
from tests.tiny_ngrams import FIXTURES

SCORING = [
    "ppl MODEL text",
    "parse MODEL text",
    "surprisal MODEL text",
    "pairs MODEL pairs",
    "rescore MODEL list",
    "next MODEL WORDS",
]
WORDS = "ein hund bellt nie und eine katze auch nicht"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command line in a folder whose files hold these words."""
    monkeypatch.chdir(tmp_path)

    def invoke(line, words=WORDS):
        files = {
            "text": words,
            "trees": f"(S {' '.join(f'(NN {word})' for word in words.split())})",
            "list": f"u1\t{words}\t-1",
            "pairs": f"good\tbad\n{words}\t{words} so",
            "arpa": "\\data\\\nngram 1=1\n\n\\1-grams:\n-1\tdog\n\n\\end\\\n",
        }
        saved(tmp_path, files)
        named = {
            "MODEL": str(FIXTURES / "structured-v1.slm"),
            "CLASSIFIER": str(FIXTURES / "classifier-v1.slm"),
            "WORDS": words,
        }
        return CliRunner().invoke(slm, [*(named.get(x, x) for x in line.split()), "--threads=1"])

    return invoke


@pytest.mark.parametrize(
    "line",
    [
        *SCORING,
        "parse MODEL trees --evaluate",
        "sample MODEL -n 0 --prefix WORDS",
        "classify predict CLASSIFIER text --no-cache",
    ],
)
def test_another_language_is_pointed_out(line, run):
    result = run(line)
    assert result.exit_code == 0
    assert result.stderr.count("does not know 100% of the words") == 1
    assert "another language" in result.stderr


@pytest.mark.parametrize("raw", ["--raw", "--no-raw"])
@pytest.mark.parametrize("line", SCORING)
def test_raw_is_advised_only_while_it_is_off(line, raw, run):
    result = run(f"{line} {raw}", "w1, w2, w1; (w2) w1!")
    assert (result.exit_code, "--raw" in result.stderr) == (0, raw == "--no-raw")


@pytest.mark.parametrize(
    "line",
    [
        "ppl MODEL arpa",
        "parse MODEL arpa",
        "surprisal MODEL arpa",
        "text arpa",
        "trees arpa",
        "ngram arpa -o out.slm",
        "ngram text --vocab arpa -o out.slm",
        "train arpa -o out.slm",
        "train --init MODEL --text arpa -o out.slm",
        "classify predict CLASSIFIER arpa --no-cache",
    ],
)
def test_an_arpa_file_is_not_taken_for_text(line, run):
    result = run(line)
    assert result.exit_code == 1
    assert "arpa: this is a model, not text" in result.stderr


def test_a_model_reads_capitals_as_its_treebank_does(run):
    Path("turkish").write_text("(NP (NN Işık) (NN ılık) (NN İnsan))\n" * 4, "utf-8")
    assert run("train turkish --preset fast --epochs 1 -o out.slm").exit_code == 0
    assert run("text text --model out.slm", "ışık ILIK İNSAN").stdout == "ışık ılık insan\n"
