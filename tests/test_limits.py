"""What docs/limits.md promises of models, search and training."""

import math
import re
import time

import numpy as np
import pytest
from click.testing import CliRunner

import slm
from slm.cli.main import slm as root_command
from slm.data.synthetic import generate_treebank
from slm.io.errors import InputError, SettingError
from slm.lm import structured
from slm.training import inputs
from tests.tiny import random_model
from tests.tiny_ngrams import FIXTURES
from tests.training.small import trained

LONG = " ".join(f"w{number}" for number in np.random.default_rng(0).integers(7, size=10_000))
PARSERS = ["structured", "encoder", "counts", "second-stage", "ensemble"]


def output_of(*arguments):
    arguments = [*map(str, arguments), "--threads", "1"]
    result = CliRunner().invoke(root_command, arguments, LONG, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("kind", [*PARSERS, "ngram", "mixture"])
def test_ten_thousand_words_score_alike_at_once_and_word_by_word(kind):
    model = slm.load(FIXTURES / f"{kind}-v1.slm", raw=False, depth=None if kind == "ngram" else 2)
    state, logprob10 = model.advance(model.start(), LONG)
    assert -50_000 < logprob10 < -1000
    assert model.score(LONG) == pytest.approx(logprob10 + model.finish(state), abs=0.01)


@pytest.mark.parametrize("kind", PARSERS)
def test_ten_thousand_words_parse(kind):
    tree = output_of("parse", FIXTURES / f"{kind}-v1.slm", "-")
    assert re.findall(r" (w\d)\)", tree) == LONG.split()


def test_ten_thousand_words_get_lists_a_page_surprisal_and_a_class(tmp_path):
    model, page = FIXTURES / "ensemble-v1.slm", tmp_path / "page.html"
    trees = output_of("parse", model, "-", "--nbest", 2, "--depth", 2, "--html", page)
    assert re.findall(r" (w\d)\)", trees) == 2 * LONG.split()
    assert page.stat().st_size < 1 << 20  # it shows only the sentence's start
    rows = output_of("surprisal", model, "-", "--depth", 2).splitlines()
    assert len(rows) == 10_001
    assert not any("nan" in row or "inf" in row for row in rows)
    output = output_of("classify", "predict", FIXTURES / "classifier-v1.slm", "-", "--no-cache")
    assert sum(map(float, output.splitlines()[1].split()[2:])) == pytest.approx(1, abs=1e-5)


def test_a_sentence_past_the_limit_is_refused_by_its_first_words():
    model, words = random_model(), ["w1"] * (structured.MAX_SENTENCE_WORDS + 1)
    for work in (lambda: model.score([[], words], 1), lambda: model.parse([words], 1, 1)):
        with pytest.raises(InputError, match=r"starts 'w1 w1.*100,001 words"):
            work()


def test_too_deep_a_search_and_too_large_a_vocabulary_are_refused(tmp_path, monkeypatch):
    with pytest.raises(SettingError, match="100,000"):
        slm.load(FIXTURES / "ensemble-v1.slm", depth=100_001)
    (tmp_path / "trees").write_text("\n".join(generate_treebank(10, 0)))
    with pytest.raises(SettingError, match="1,000,000"):
        slm.train(tmp_path / "trees", vocab_size=1_000_001)
    monkeypatch.setattr(inputs, "MAX_VOCABULARY", 2)
    (tmp_path / "words").write_text("a\nb\nc\n")
    with pytest.raises(InputError, match=r"words: .*up to 2 words"):
        slm.train(tmp_path / "trees", vocab=tmp_path / "words")


def test_a_search_can_be_stopped_within_a_word_and_used_again(monkeypatch):
    def stop():
        if time.monotonic() < stopping_until:
            raise KeyboardInterrupt

    monkeypatch.setattr(structured, "stop_if_cancelled", stop)
    model, stopping_until = random_model().with_search(300, math.inf), 0
    state = model.start()
    for word in LONG.split()[:8]:
        state, _ = model.advance(state, word)
    expected = model.finish(model.advance(state, "w1")[0])
    time.sleep(0.1)  # so that a poll is due
    stopping_until = math.inf
    with pytest.raises(KeyboardInterrupt):
        model.advance(state, "w1")
    stopping_until = 0
    assert model.finish(model.advance(state, "w1")[0]) == expected


def test_an_overlong_tree_or_held_out_line_is_skipped_and_counted(tmp_path, caplog):
    trees, words = "\n".join(generate_treebank(30, 0)), inputs.LONGEST_KEPT + 1
    held_out = "the lawyers signed\n"
    contents = {
        "trees": trees,
        "dev": held_out,
        "odd trees": f"{trees}\n(S{' (NN word)' * words})",
        "odd dev": held_out + "word " * words,
    }
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    clean, odd = (
        trained(trees=(f"{tmp_path}/{kind}trees",), dev=(f"{tmp_path}/{kind}dev",))
        for kind in ("", "odd ")
    )
    assert odd.training["held_out_ppl"] == clean.training["held_out_ppl"]
    assert "trees skipped for having over 10000 words: 1." in caplog.text
    assert "sentences skipped for having over 10000 words: 1." in caplog.text
