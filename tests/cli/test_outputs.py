"""No command replaces a file that it reads, or an old output when it fails."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from slm.cli.main import slm
from tests.tiny_ngrams import FIXTURES

LISTS = "id\ttext\tscore\nu\tw1\t-1\n"
FILES = {
    "texts/a.txt": "w1 w2\n",
    "texts/old.arpa": "w1\n",
    "rows/a.html": "text,label\nw1,0\nw2,1\n",
    "lists": LISTS,
    "dev/lists.tsv": LISTS,
    "refs/ref": "u w1\n",
    "weights": '{"lm_weight": 1, "unknown_penalty": 0, "word_penalty": 0}',
    "kaldi/lattice": "u\n0 1 1 0,1,\n1 0,0,\n",
    "kaldi/words.txt": "<eps> 0\nw1 1\n",
    "table": "<eps> 0\nw1 1\n",
    "bad.mrg": "(S (A w1))\n" * 150 + "(S (A w1)\n",
    "old.html": "old",
    "trees.slm": "(S (A w1))\n" * 30,
    "nbest/text": "u-1 w1\n",
    "nbest/ac_cost": "u-1 1\n",
    "nbest/lm_cost": "u-1 1\n",
    "test/text": "u w1\n",
    "srilm/u.nbest": "-1 -2 1 w1\n",
    "srilm/v.nbest": "-1 -2 1 w1\n",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(content)
    shutil.copy(FIXTURES / "structured-v1.slm", "m.slm")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("parse m.slm texts --html texts/a.txt", "would replace"),
        ("ngram texts -o texts/old.arpa", "would replace"),
        ("ngram texts/a.txt --like m.slm -o m.slm", "would replace"),
        ("mix m.slm m.slm --weight .5 --weight .5 -o m.slm", "would replace"),
        ("classify show m.slm rows -o rows/a.html", "would replace"),
        ("rescore m.slm lists --weights weights -o weights", "would replace"),
        ("rescore m.slm lists --ref refs -o refs/ref", "would replace"),
        ("rescore m.slm lists --tune dev refs/ref -o dev/lists.tsv", "would replace"),
        ("rescore m.slm kaldi/lattice -o kaldi/words.txt", "would replace"),
        ("rescore m.slm kaldi/lattice --symbols table -o table", "would replace"),
        ("rescore m.slm nbest --ref test/text --write-list test", "would replace"),
        ("rescore m.slm nbest --write-list test -o test/text", "would replace"),
        ("rescore m.slm srilm/u.nbest srilm/v.nbest --write-list srilm", "would replace"),
        ("train trees.slm -o trees.slm", "would replace"),
        ("train --init m.slm --text trees.slm -o trees.slm", "would replace"),
        ("parse m.slm bad.mrg --html old.html", "bad.mrg:151"),
    ],
)
def test_nothing_is_lost(line, message):
    before = contents()
    result = CliRunner().invoke(slm, line.split(), catch_exceptions=False)
    assert (result.exit_code, message in result.stderr) == (1, True), result.stderr
    assert contents() == before


def test_weights_may_be_saved_where_they_were_read():
    line = "rescore m.slm lists --weights weights --lm-weight 2 --save-weights weights"
    assert CliRunner().invoke(slm, line.split()).exit_code == 0
    assert '"lm_weight": 2' in Path("weights").read_text()
