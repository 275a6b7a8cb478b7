import gzip
import itertools
import math
import shutil
import subprocess
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slm.data.blocks import text_blocks
from slm.io.errors import InputError, ModelFileError, OutputError
from slm.lm.ngram.arpa import save_arpa
from slm.lm.storage import load_model
from slm.tasks.perplexity import measure_perplexity
from slm.training.ngrams import train_ngram
from tests.oracles.counts import backed_off
from tests.tiny_ngrams import assert_is_consistent, small_ngram, synthetic_text

CLEAN = """\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-1\t<unk>\t0
-99\t<s>\t-0.3
-0.5\t</s>\t0
-0.4\thi\t-0.2
-0.7\tcafé\t0

\\2-grams:
-0.1\t<s> hi
-0.25\thi café
-0.6\thi </s>

\\end\\
"""
SPHINX_PROSE = """Language model created by a tool
Beginning of data mark: \\data\\
\\data\\
ngram 1=nr            # number of 1-grams

\\1-grams:
p_1     wd_1 bo_wt_1
end of data mark: \\end\\

"""
TEST = [[], *synthetic_text(30, 14, seed=1)]


def loaded(folder, text):
    (folder / "lm").write_text(text, "utf-8")
    return load_model(folder / "lm")


def scores10(model, sentences):
    return np.concatenate(model.score(sentences, 1)) / math.log(10)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SPHINX_PROSE + CLEAN.replace("\t", "  "),
        "\ufeff" + CLEAN.replace("\n", " \r\n"),
        CLEAN.replace("\n\n", "\n").rstrip(),
        CLEAN.replace("<unk>", "<UNK>").replace("s>", "S>"),
        CLEAN.replace("ngram 1=", "ngram  1=      ").replace("2=", "2 = "),
        CLEAN.replace("-99", "-inf").replace("\t0\n", "\n").replace("-0.25", "-2.5E-1"),
        CLEAN.replace("-99", "0") + "Made by hand.\n",
        CLEAN.replace("2=3", "2=5").replace(
            "-0.6", "-3\t<s> <s>\t-1\n-3\t</s> <s>\n# note\n\n-0.6"
        ),
        CLEAN.replace("2=3", "2=3\nngram 3=0"),
        CLEAN.replace("1=5", "1=6").replace("-0.7", "-3\tcafe\u0301\t-1\n-0.7"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("2=3", "2=4").replace("-0.6", "-2\t<s> hi\n-0.6"),
    ],
)
def test_every_dialect_gives_the_same_scores(tmp_path, text):
    found = scores10(loaded(tmp_path, text), [["hi", "café", "other"], ["café", "hi"]])
    np.testing.assert_allclose(found, [-0.1, -0.25, -1, -0.5, -1, -0.4, -0.6], atol=1e-6)


def test_doubtful_contents_are_read_with_a_warning(tmp_path, caplog):
    model = loaded(tmp_path, CLEAN.replace("<unk>", "ho").replace("-0.1", "0.001"))
    np.testing.assert_allclose(scores10(model, [["hi", "other"]]), [0, -100.2, -0.5], atol=1e-4)
    assert "lm:13: a log probability is above 0" in caplog.text
    assert "has no <unk>" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN[: CLEAN.index("-0.6")], "lm:14: .*truncated.*2 of 3 2-grams"),
        (CLEAN[: CLEAN.index("é\n")], "lm:14: .*truncated"),
        (CLEAN[:16], "lm:2: .*truncated"),
        (CLEAN.replace("2=3", "2=4"), "lm:3: the header counts 4 2-grams.*line 17 has 3"),
        (CLEAN.replace("1=5", "1=4"), "lm:2: the header counts 4"),
        (CLEAN.replace("1=5", "1=five"), "lm:2: .*count"),
        (CLEAN.replace("2=3", "3=3"), "lm:5: .*each order"),
        (CLEAN.replace("ngram 2=3", ""), "lm:12: .*end"),
        (CLEAN.replace("2-grams", "3-grams"), "lm:12: .*2-grams"),
        (CLEAN.replace("-0.25", "-0,25"), "lm:14: '-0,25'"),
        (CLEAN.replace("-0.2\n", "nan\n"), "lm:9: 'nan'"),
        (CLEAN.replace("hi café", "hi ho"), "lm:14: the word 'ho' is not among the 1-grams"),
        (CLEAN.replace("hi café", "hi"), "lm:14: .*3 or 4 fields"),
        (CLEAN.replace("</s>", "ho"), "lack </s>"),
        ("iARPA\n\n" + CLEAN, "lm:1: .*compile-lm"),
        ("qARPA 2 256 256\n" + CLEAN, "lm:1: .*quantised"),
        ("some text\n", "not an slm model, an ARPA file"),
        ("", "not an slm model"),
        ("a\0b", "not an slm model"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(ModelFileError, match=message):
        loaded(tmp_path, text)


@given(st.integers(0, len(CLEAN) - 3), st.sampled_from("\n \\9-xe\0"))
def test_any_cut_is_refused_and_no_edit_crashes(tmp_path_factory, at, character):
    folder = tmp_path_factory.getbasetemp()
    with pytest.raises(ModelFileError):
        loaded(folder, CLEAN[:at])
    with suppress(InputError):
        model = loaded(folder, CLEAN[:at] + character + CLEAN[at + 1 :])
        assert np.isfinite(scores10(model, [["hi", "café"]])).all()


@settings(max_examples=30)
@given(st.integers(0, 999), st.lists(st.sampled_from([0, 0.05, 0.6]), min_size=3, max_size=3))
def test_a_model_with_any_gaps_follows_the_textbook_rule(tmp_path_factory, seed, shares):
    random, ngrams = np.random.default_rng(seed), {}
    header = body = ""
    for order, share in enumerate([1, *shares], 1):
        every = itertools.product(["<s>", "</s>", "<unk>", "a", "b"], repeat=order)
        kept = {words: -random.random(2).round(3) for words in every if random.random() < share}
        header += f"ngram {order}={len(kept)}\n"
        body += f"\\{order}-grams:\n"
        body += "".join(f"{p} {' '.join(words)} {b}\n" for words, (p, b) in kept.items())
        ngrams |= kept
    model = loaded(tmp_path_factory.getbasetemp(), f"\\data\\\n{header}{body}\\end\\")
    sentences = random.choice(["a", "b", "<unk>"], (20, 6)).tolist()
    padded = [("<s>", *sentence, "</s>") for sentence in sentences]
    expected = [backed_off(ngrams, s[: at + 1][-4:]) for s in padded for at in range(1, 8)]
    np.testing.assert_allclose(scores10(model, sentences), expected, atol=1e-5)
    assert_is_consistent(model, sentences[:2], total=math.inf)


@pytest.mark.parametrize(
    ("order", "name"), [(1, "a.arpa"), (2, "a.ARPA.gz"), (4, "a.arpa.bz2"), (8, "a.arpa.xz")]
)
def test_a_written_model_reads_back(tmp_path, caplog, order, name):
    model = small_ngram(order)
    save_arpa(model, tmp_path / name)
    again = load_model(tmp_path / name)
    np.testing.assert_allclose(scores10(again, TEST), scores10(model, TEST), atol=1e-5)
    assert again.signature == model.signature
    assert ("KENLM_MAX_ORDER" in caplog.text) == (order > 6)
    assert (b"\\data\\\n" in (tmp_path / name).read_bytes()[:7]) == (name == "a.arpa")


def test_a_damaged_archive_is_refused(tmp_path):
    (tmp_path / "lm").write_bytes(gzip.compress(CLEAN.encode())[:-6])
    with pytest.raises(InputError, match="cut short"):
        load_model(tmp_path / "lm")


@pytest.mark.parametrize("order", [1, 2, 3, 6])
def test_kenlm_gives_our_scores_and_orders(tmp_path, order):
    kenlm = pytest.importorskip("kenlm")
    model = small_ngram(order)
    save_arpa(model, tmp_path / "a.arpa")
    theirs = kenlm.Model(str(tmp_path / "a.arpa"))
    expected = [each for words in TEST for each in theirs.full_scores(" ".join(words))]
    found = model.score_block(next(text_blocks(TEST)), 1)
    found = np.c_[found.logprobs / math.log(10), found.orders, found.unknown]
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.skipif(not shutil.which("irstlm"), reason="IRSTLM is not installed")
def test_irstlm_and_we_read_each_other_s_files(tmp_path):
    text = synthetic_text(150)
    (tmp_path / "text").write_text("".join(f"<s> {' '.join(words)} </s>\n" for words in text))
    save_arpa(small_ngram(4), tmp_path / "ours.arpa")

    def irstlm(*arguments):
        done = subprocess.run(["irstlm", *arguments], cwd=tmp_path, capture_output=True, check=True)
        return done.stdout.decode()

    irstlm("tlm", "-tr=text", "-n=3", "-lm=wb", "-o=theirs.arpa")
    for name in ("ours.arpa", "theirs.arpa"):
        ppl = measure_perplexity(load_model(tmp_path / name), text_blocks(text), 1).ppl
        assert f"PP={ppl:.2f} " in irstlm("compile-lm", name, "--eval=text")


def test_a_space_in_a_word_does_not_split_it(tmp_path):
    model = train_ngram(text_blocks([["new york", "is"]]))
    save_arpa(model, tmp_path / "a.arpa")
    found = scores10(load_model(tmp_path / "a.arpa"), [["new\xa0york", "is"]])
    np.testing.assert_allclose(found, scores10(model, [["new york", "is"]]), atol=1e-5)
    with pytest.raises(OutputError, match="white space"):
        save_arpa(train_ngram(text_blocks([["a b", "a\xa0b"]])), tmp_path / "a.arpa")
