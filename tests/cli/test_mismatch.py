"""Every command that scores says so when the text does not suit the model."""

import pytest
from click.testing import CliRunner

from slm.cli.main import slm
from tests.readers.catalogue import saved
from tests.tiny_ngrams import FIXTURES

WORDS = "ein hund bellt nie und eine katze auch nicht"
FILES = {
    "text": WORDS,
    "trees": f"(S {' '.join(f'(NN {word})' for word in WORDS.split())})",
    "list": f"u1\t{WORDS}\t-1",
    "pairs": f"good\tbad\n{WORDS}\t{WORDS} so",
}


@pytest.mark.parametrize(
    "line",
    [
        "ppl MODEL text",
        "parse MODEL text",
        "parse MODEL trees --evaluate",
        "surprisal MODEL text",
        "pairs MODEL pairs",
        "rescore MODEL list",
        "next MODEL WORDS",
        "sample MODEL -n 0 --prefix WORDS",
        "classify predict CLASSIFIER text --no-cache",
    ],
)
def test_another_language_is_pointed_out(line, tmp_path, monkeypatch):
    monkeypatch.chdir(saved(tmp_path, FILES))
    named = {
        "MODEL": str(FIXTURES / "structured-v1.slm"),
        "CLASSIFIER": str(FIXTURES / "classifier-v1.slm"),
        "WORDS": WORDS,
    }
    result = CliRunner().invoke(slm, [*(named.get(x, x) for x in line.split()), "--threads=1"])
    assert result.exit_code == 0
    assert result.stderr.count("does not know 100% of the words") == 1
    assert "another language" in result.stderr
