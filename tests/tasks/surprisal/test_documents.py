"""Unknown words and documents, in every way of getting surprisals."""

import json
import math
import re

import pytest

import slm
from slm.lm.documents import following
from slm.lm.storage import load_model
from slm.tasks.surprisal.measures import entropy_bits
from tests.cli.test_commands import fields, run
from tests.tiny_ngrams import FIXTURES

MODEL = FIXTURES / "speller-v2.slm"
DOCUMENTS = [["w1 zorb w2", "zorb w2", "w3 zorb w2"], ["w1 zorb", "w2 zorb w1"]]
ROWS = [(d, s, text) for d, own in enumerate(DOCUMENTS, 1) for s, text in enumerate(own, 1)]
WORDS = [(d, s, at, word) for d, s, text in ROWS for at, word in enumerate(text.split(), 1)]
TEXT = "\n\n".join(map("\n".join, DOCUMENTS))


def word_by_word():
    """Each word's surprisal and next entropy, and the surprisal of all sentence ends."""
    whole, surprisals, entropies, ends = load_model(MODEL), [], [], 0
    for document, sentence, text in ROWS:
        model = following(whole, map(str.split, DOCUMENTS[document - 1][: sentence - 1]))
        state = model.start()
        for word in text.split():
            state, logprob = model.advance(state, word)
            surprisals.append(-logprob / math.log(2))
            entropies.append(entropy_bits(model.distribution(state)))
        ends -= model.finish(state) / math.log(2)
    return surprisals, entropies, ends


def column(result, name="surprisal"):
    return [token[name] for token in result["tokens"]]


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


CONLLU = "".join(
    "\n" * (at == 1)
    + "# newdoc\n" * (s == at == 1)
    + f"{at}\t{word}\t_\tX\t_\t_\t{at - 1}\tx\t_\t_\n"
    for _, s, at, word in WORDS
)


@pytest.mark.parametrize(
    ("texts", "flags"),
    [
        ([TEXT], ()),
        (["\n".join(own) for own in DOCUMENTS], ()),
        ([CONLLU], ()),
        (["\n".join(json.dumps({"text": "\n".join(own)}) for own in DOCUMENTS)], ()),
        (["\n".join(json.dumps({"t": "\n".join(own)}) for own in DOCUMENTS)], ("--column", "t")),
        ([table("part,n,sentence", ROWS)], ("--group", "part")),
        (
            [table("part,n,sentence", [(d * (s == 1) or "", s, x) for d, s, x in ROWS])],
            ("--group", "part"),
        ),
        ([table("story,sent_id,zone,word", WORDS[::-1])], ()),
        ([table("part,sent_id,zone,word", WORDS[::-1])], ("--group", "part")),
        ([table("part,sent_id,n,word", WORDS)], ("--group-by", "part")),
    ],
)
def test_documents_end_where_each_format_says(tmp_path, texts, flags):
    paths = [tmp_path / f"in{at}" for at in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    result = fields("surprisal", MODEL, *paths, "--documents", *flags)
    assert column(result) == pytest.approx(word_by_word()[0], abs=1e-4)
    assert result["signature"].endswith("|documents:yes")


@pytest.mark.parametrize("block", [4, 50_000])
def test_documents_add_up_to_the_perplexity_in_blocks_of_any_size(tmp_path, monkeypatch, block):
    monkeypatch.setattr("slm.data.blocks.BLOCK_TOKENS", block)
    (tmp_path / "in").write_text(TEXT)
    arguments = MODEL, tmp_path / "in", "--documents", "--raw"
    result, ppl = fields("surprisal", *arguments, "--next-entropy"), fields("ppl", *arguments)
    _, entropies, ends = word_by_word()
    assert 2 ** ((sum(column(result)) + ends) / ppl["tokens"]) == pytest.approx(ppl["ppl_open"])
    assert column(result, "next_entropy") == pytest.approx(entropies, abs=1e-4)


@pytest.mark.parametrize("form", ["paragraphs", "jsonl"])
def test_running_text_is_split_into_sentences(tmp_path, form):
    texts = ["W1 zorb sank. Zorb rose!", "W2 zorb."]
    lines = texts if form == "paragraphs" else [json.dumps({"text": text}) for text in texts]
    (tmp_path / "in").write_text("\n\n".join(lines))
    (tmp_path / "plain").write_text("W1 zorb sank.\nZorb rose!\n\nW2 zorb.")
    found = fields("surprisal", MODEL, tmp_path / "in", "--documents", "--format", form)
    assert column(found) == column(fields("surprisal", MODEL, tmp_path / "plain", "--documents"))
    assert column(found, "token_id") == [1, 2, 3, 1, 2, 1, 2]


def test_a_group_that_comes_back_is_pointed_out(tmp_path):
    (tmp_path / "in.csv").write_text("story,sentence\n1,w1 w2\n,w2 w1\n1,w3 w1\n1,w1 w1\n")
    result = run("surprisal", MODEL, tmp_path / "in.csv", "--documents", "--group", "story")
    assert "in.csv:4: story 1 comes back" in result.stderr


@pytest.mark.parametrize("closed", [False, True])
def test_all_ways_give_an_unknown_word_one_score(tmp_path, closed):
    text, page, flags = tmp_path / "in", tmp_path / "page.html", ["--closed"] * closed
    text.write_text("w1 zorb w2\n")
    model = load_model(MODEL)
    scores = (model.without_speller() if closed else model).score([["w1", "zorb", "w2"]], 1)[0]
    bits = pytest.approx(-scores[:-1] / math.log(2), abs=1e-4)
    assert column(fields("surprisal", MODEL, text, *flags)) == bits
    python = slm.load(MODEL).score("w1 zorb w2", closed=closed)
    assert python == pytest.approx(scores.sum() / math.log(10))
    run("parse", MODEL, text, "--html", page, *flags)
    data = json.loads(re.search(r'application/json">(.*?)</script>', page.read_text("utf-8"))[1])
    assert [step["surprisal"] for step in data["sentences"][0]["steps"][1:-1]] == bits
    how = "as <unk>" if closed else "by their spelling"
    assert f"scored {how} (1 in all): zorb" in run("surprisal", MODEL, text, *flags).stderr
    text.write_text("good,bad\nw1 zorb,w1 zorbqxjzorbqxj\n")
    result = fields("pairs", MODEL, text, *flags)
    assert (result["accuracy"], result["ties"]) == (1 - closed, closed)
