"""The `english` model, and training that starts from it."""

import json
from pathlib import Path

import pytest

import slm
from slm.io.resources import model_file
from tests.parallel.commands import run

# Synthetic minutes, whose names no general text has.
MINUTES = "".join(
    f"The {part} of the Zorblat {thing} was {done} on Monday. Nobody didn't want it {done}.\n"
    for part in ("flange", "gasket", "sprocket", "manifold")
    for thing in ("pump", "valve", "press")
    for done in ("recalibrated", "replaced", "checked")
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def english():
    return slm.load("english")


def test_it_fits_in_the_wheel():
    assert Path(model_file("english")).stat().st_size <= 25_000_000


def test_it_prefers_english_to_its_words_in_another_order_and_to_junk(english):
    texts = "We didn't get home until 11 o'clock.", "until get We 11 didn't o'clock home."
    good, shuffled, junk = map(english.score, [*texts, "Xq wvvk zzj qqpl hhxv 0x9f bbn."])
    assert good > shuffled + 5 and shuffled > junk


def test_a_recognisers_capitals_score_as_lower_case_does(english):
    said = "he said that he would come back in the morning"
    assert english.score(said.upper()) == english.score(said) > english.score(f"{said} the") + 1
    assert english.perplexity(said) < 100


def test_a_verb_is_syntactically_likelier_than_a_noun_after_a_modal(english):
    verb, noun = (english.surprisal(f"She will {word}")[-1] for word in ("go", "table"))
    assert verb["syntactic_surprisal"] + 1 < noun["syntactic_surprisal"]


def test_a_file_of_that_name_comes_first_but_a_folder_does_not(english):
    Path("english").mkdir()
    assert slm.load("english").vocabulary == english.vocabulary
    Path("english").rmdir()
    slm.train_ngram(["a b"]).save("english")
    assert slm.load("english").order == 3


def test_raw_paragraphs_alone_train_a_model_with_their_words(english):
    Path("my.txt").write_text(MINUTES)
    report = json.loads(run("train --text my.txt -o my.slm --epochs 2 --threads 1 --json").stdout)
    model, unseen = slm.load("my.slm"), "The gasket of the Zorblat pump was replaced on Friday."
    assert "Zorblat" in model and "Zorblat" not in english
    assert model.score(unseen) > english.score(unseen) + 10
    assert report["text_words"] > len(MINUTES.split())  # so the text was tokenised
    assert "(VP" in model.parse(unseen)[0]


@pytest.mark.parametrize(
    "line", ["Der Hund ist heute nicht in dem Garten gewesen.", "Собака сегодня не была в саду."]
)
def test_another_language_is_sent_to_its_treebank(line):
    Path("my.txt").write_text(f"{line}\n" * 20, "utf-8")
    with pytest.raises(slm.SlmError, match=r"(?s)my\.txt: this does not look like English.*conllu"):
        slm.train(text="my.txt")


def test_the_letter_n_is_no_number(english):
    assert english.score("ROCK N ROLL") == english.score("rock n roll")
