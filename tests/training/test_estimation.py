"""Estimating n-grams in little memory, with pruning, and over pieces of words."""

import json
import resource
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import slm
from slm.data.blocks import TextBlock
from slm.lm.container import TABLE
from slm.lm.storage import load_model
from slm.training.ngrams import Resources, train_ngram
from tests.parallel.commands import run
from tests.tiny_ngrams import assert_is_consistent, synthetic_text

TEXT = synthetic_text(2000, words=200)
BLOCKS = [TextBlock.of(TEXT[at : at + 100]) for at in range(0, len(TEXT), 100)]


@pytest.fixture(autouse=True)
def text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text").write_text("".join(" ".join(each) + "\n" for each in TEXT))


@pytest.mark.parametrize("order", [1, 3, 12])
def test_many_runs_and_threads_give_the_same_bytes(order):
    one, many = (
        train_ngram(BLOCKS, order, resources=each).table.arrays[TABLE].tobytes()
        for each in (Resources(), Resources(20_000, 3))
    )
    assert one == many


@pytest.mark.parametrize("prune", [[0, 1, 2], [2]])
def test_pruning_keeps_the_ngrams_that_are_common_enough(prune):
    model, padded = train_ngram(BLOCKS, 3, prune=prune), [["<s>", *x, "</s>"] for x in TEXT]
    for order, least in zip((2, 3), [*prune, 2, 2][1:3], strict=True):
        counts = Counter(
            tuple(x[at : at + order]) for x in padded for at in range(len(x) - order + 1)
        )
        listed = np.array(model.vocabulary.symbols)[model.table.section(order, 0).words].tolist()
        assert set(map(tuple, listed)) == {each for each, n in counts.items() if n > least}
    assert_is_consistent(model, TEXT[:10])


@pytest.mark.skipif(not shutil.which("lmplz"), reason="it needs KenLM's lmplz")
@pytest.mark.parametrize("prune", ["0", "0 1 1", "0 0 2 5", "3"])
def test_every_probability_is_lmplzs(prune):
    line = f"lmplz -o 4 -S 50M --discount_fallback --text text --arpa theirs --prune {prune}"
    subprocess.run(line.split(), check=True, capture_output=True)
    run(f"ngram text --order 4 -o ours --prune {prune}")
    ours, theirs = load_model("ours"), load_model("theirs")
    assert ours.table.layout.ngrams == theirs.table.layout.ngrams
    text = [*TEXT, *synthetic_text(500, words=300, seed=1)]
    np.testing.assert_allclose(
        *(np.concatenate(x.score(text, 1)) for x in (ours, theirs)), atol=1e-4
    )


def test_thresholds_that_fall_are_refused():
    assert "none lower than the one before" in run("ngram text -o m --prune 0,2,1", 1).stderr


def test_a_full_disk_is_named_and_leaves_nothing():
    done = subprocess.run(
        [sys.executable, "-m", "slm", "ngram", Path("text").resolve(), "-o", Path("m").resolve()],
        cwd=Path(slm.__file__).parents[1],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert str(Path.cwd()) in done.stderr and "Traceback" not in done.stderr
    assert [path.name for path in Path().iterdir()] == ["text"]


@pytest.fixture
def pieces():
    import sentencepiece

    sentencepiece.SentencePieceTrainer.train(
        input="text", model_prefix="sp", vocab_size=30, minloglevel=2, num_threads=1
    )
    return sentencepiece.SentencePieceProcessor(model_file="sp.model")


def test_a_model_of_pieces_reads_plain_text(pieces):
    lines = Path("text").read_text().splitlines()
    Path("split").write_text(
        "".join(" ".join(pieces.encode(x, out_type=str)) + "\n" for x in lines)
    )
    run("ngram text --pieces sp.model -o own.slm")
    run("ngram split -o plain.slm")
    Path("sp.model").unlink()
    own, plain = (
        json.loads(run(f"ppl {x} --json").stdout) for x in ("own.slm text", "plain.slm split")
    )
    assert (own["ppl"], own["tokens"]) == (plain["ppl"], plain["tokens"])
    split = " ".join(pieces.encode("w1 w177 w0", out_type=str))
    assert slm.load("own.slm").score("w1 w177 w0") == pytest.approx(
        slm.load("plain.slm").score(split)
    )


def test_nemo_gets_a_character_for_each_piece(pieces):
    run("ngram text --pieces sp.model --piece-offset 100 -o nemo.arpa")
    used = {n for ids in pieces.encode(Path("text").read_text().splitlines()) for n in ids}
    assert set(slm.load("nemo.arpa").vocabulary[2:]) == {chr(100 + n) for n in used}


def test_a_file_that_is_no_sentencepiece_model_is_named():
    assert "text: it is not a SentencePiece" in run("ngram text --pieces text -o m", 1).stderr
