import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slm.data import blocks
from slm.data.blocks import text_blocks
from slm.data.corpus import Corpus, read_blocks
from slm.data.text.normaliser import AS_TYPED
from slm.data.text.vocabulary import Vocabulary
from slm.io.errors import InputError, SettingError
from slm.tasks.perplexity import measure_perplexity
from slm.training.ngrams import train_ngram
from tests.oracles.counts import KneserNey, word_events
from tests.tiny_ngrams import assert_is_consistent, small_ngram, synthetic_text

TEXTS = st.lists(st.lists(st.sampled_from(["a", "b", "c", "<unk>"]), min_size=1), min_size=1)


def assert_equals_oracle(model, text, test, discounts=None):
    words = {word for sentence in text for word in sentence} | {"<unk>", "</s>"}
    oracle = KneserNey(word_events(text, model.order), model.order - 1, len(words))
    discounts = discounts or list(map(oracle.modified_discounts, range(model.order)))
    read = [[word if word in words else "<unk>" for word in sentence] for sentence in test]
    expected = [oracle.probability(c, y, discounts) for c, y, *_ in word_events(read, model.order)]
    np.testing.assert_allclose(np.exp(np.concatenate(model.score(test, 1))), expected, rtol=1e-4)


@pytest.mark.parametrize("order", [1, 2, 3, 5, 9])
@pytest.mark.parametrize("discounts", ["modified", "heldout"])
def test_scores_equal_the_oracle_and_sum_to_one(order, discounts):
    text, test = synthetic_text(300, 60), [[], *synthetic_text(20, 70, seed=1)]
    model = train_ngram(text_blocks(text), order, discounts)
    fitted = model.training["discounts_by_order"] if discounts == "heldout" else None
    assert_equals_oracle(model, text, test + text[:9], fitted)
    assert_is_consistent(model, test[:6] + text[:3])


@settings(max_examples=40)
@given(TEXTS, st.integers(1, 8))
def test_no_text_is_too_small(text, order):
    assert_equals_oracle(train_ngram(text_blocks(text), order), text, [*text, ["a", "z", "b"]])


def test_a_tiny_text_warns_of_safe_discounts(caplog):
    train_ngram(text_blocks(["a b"]))
    train_ngram(text_blocks(["a b"]), discounts="heldout")
    assert caplog.text.count("0.5, 1 and 1.5") == 2


def test_lines_word_lists_and_any_cut_into_blocks_give_one_model(monkeypatch):
    text = synthetic_text(150)
    expected = np.concatenate(small_ngram().score(text, 1))
    monkeypatch.setattr(blocks, "BLOCK_TOKENS", 20)
    for form in ([" ".join(words) for words in text], map(tuple, [[], *text])):
        assert (np.concatenate(train_ngram(text_blocks(form)).score(text, 1)) == expected).all()


def test_a_score_depends_on_no_other_sentence_however_long_they_are():
    model, text = small_ngram(4), synthetic_text(900, seed=1)
    text.insert(400, [word for sentence in text for word in sentence])
    together = model.score(text, 1)
    for at in (0, 399, 400, 401, 900):
        assert (model.score([text[at]], 1)[0] == together[at]).all()


def test_a_given_vocabulary_turns_other_words_to_unk_and_keeps_unseen_ones():
    model = small_ngram(vocabulary=Vocabulary(["w1", "w2", "unseen"]))
    listed = dict(model.next_words(model.start()))
    assert set(listed) == {"w1", "w2", "unseen", "<unk>", "</s>"}
    assert listed["<unk>"] > 0.1 > listed["unseen"] > 0
    assert math.fsum(listed.values()) == pytest.approx(1)


def test_senseless_requests_are_refused():
    with pytest.raises(InputError, match="no words"):
        train_ngram(text_blocks(["", " "]))
    for order, discounts in ((0, "modified"), (3, "other")):
        with pytest.raises(SettingError):
            train_ngram(text_blocks(["a"]), order, discounts)


@pytest.mark.parametrize(
    ("order", "discounts", "published", "margin"),
    [(3, "modified", 148.28, 0.05), (5, "modified", 141.19, 0.05), (3, "heldout", 149.6, 1.496)],
)
def test_penn_treebank_perplexity_is_lmplz_s_or_the_paper_s(
    data_dir, order, discounts, published, margin
):
    def read(split):
        (path,) = (data_dir / "ptb_mikolov").glob(f"*{split}*")
        return read_blocks(Corpus((str(path),)), AS_TYPED)

    model = train_ngram(read("train"), order, discounts, dev=read("valid"))
    total = measure_perplexity(model, read("test"), 1)
    assert (total.tokens, total.ppl) == (82_430, pytest.approx(published, abs=margin))
