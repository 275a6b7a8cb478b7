"""Normalised and character error rates, and alignments, beside jiwer's."""

import json
import random
from collections import Counter

import pytest

from slm.tasks.wer.alignment import aligned
from slm.tasks.wer.errors import Reference
from slm.tasks.wer.matching import AS_SCLITE, NORMALISED, Matching
from slm.tasks.wer.subwords import joined
from slm.tasks.wer.word_graph import WordGraph
from tests.parallel.commands import run
from tests.tasks.rescoring.samples import write


def random_pairs(count):
    rng, words = random.Random(0), ["a", "an", "and", "band", "né", "नमस्ते"]
    texts = (" ".join(rng.choices(words, k=rng.randint(1, 9))) for _ in range(2 * count))
    return list(zip(texts, texts, strict=True))


@pytest.mark.parametrize("characters", [False, True])
def test_each_count_is_jiwers(characters):
    jiwer = pytest.importorskip("jiwer")
    process = jiwer.process_characters if characters else jiwer.process_words
    for said, heard in random_pairs(200):
        reference = Reference(WordGraph.of(said), NORMALISED._replace(characters=characters))
        theirs = process(said, heard)
        expected = theirs.hits, theirs.substitutions, theirs.deletions, theirs.insertions
        assert reference.errors(f"{heard.upper()}!") == expected


@pytest.mark.parametrize("matching", [AS_SCLITE, NORMALISED, Matching(characters=True)])
def test_an_alignment_has_the_errors_that_are_counted(matching):
    for said, heard in random_pairs(200):
        reference = Reference(WordGraph.of(said), matching)
        pairs = aligned(reference, WordGraph.of(heard))
        edits = Counter(pair.edit for pair in pairs)
        assert tuple(edits[each] for each in "CSDI") == reference.errors(heard)
        spelled = "".join(pair.hypothesis or "" for pair in pairs)
        assert spelled.replace("␣", "") == heard.replace(" ", "")


@pytest.mark.parametrize(
    "pieces", ["▁un believ able ▁news", "un@@ believ@@ able news", "un ##believ ##able news"]
)
def test_pieces_are_joined(pieces):
    assert joined(pieces) == "unbelievable news"
    assert Reference(WordGraph.of("unbelievable news")).errors(pieces) == (2, 0, 0, 0)


def test_marks_that_are_no_pieces_stay():
    assert joined("C## @@ a@@b ## #1") == "C## @@ a@@b ## #1"


@pytest.mark.parametrize(
    ("said", "heard"), [("你好，世界。", "你好世 界"), ("Oh... no", "oh...no")]
)
def test_normalising_neither_adds_nor_loses_a_space(said, heard):
    assert (
        not Reference(WordGraph.of(said), NORMALISED._replace(characters=True)).errors(heard).errors
    )


@pytest.fixture
def transcripts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said, heard = "u1 MISTER LEE PAID TWENTY FIVE FOR COLOUR", "u1 Mr. Lee, paid 25 for color."
    write(tmp_path, {"ref": said, "hyp": heard, "marked": "u1 Mister Lee, paid twenty-five. For x"})


def test_whispers_rules_forgive_numbers_and_spellings(transcripts):
    pytest.importorskip("whisper_normalizer")
    assert json.loads(run("wer ref hyp --normalise --json").stdout)["wer"] == pytest.approx(400 / 7)
    assert json.loads(run("wer ref hyp --normalise-english --json").stdout)["wer"] == 0


def test_errors_that_are_mostly_punctuation_get_a_warning(transcripts):
    assert "75% of the errors are only of case or punctuation" in run("wer ref marked").stderr
    assert not run("wer ref marked --normalise").stderr


def test_the_character_error_rate_counts_spaces(transcripts):
    fields = json.loads(run("wer ref marked --normalise --cer --json").stdout)
    assert (fields["characters"], fields["cer"]) == (38, pytest.approx(600 / 38))
