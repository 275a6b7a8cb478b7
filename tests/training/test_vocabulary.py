from dataclasses import replace

import numpy as np
import pytest

from slm._core.kernels import ThreadPool
from slm.data.blocks import TextBlock
from slm.data.corpus import Corpus, read_trees
from slm.data.text.vocabulary import UNKNOWN_ID, Vocabulary
from slm.tasks.parsing import evaluate_parser
from slm.training.vocabulary import carried_over, find_proxies
from tests.tiny import random_model, random_sentences
from tests.training.small import trained


def test_a_new_word_gets_a_known_one_that_is_used_alike():
    old = Vocabulary(["the", "cat", "sat", "did"])
    new = Vocabulary(["the", "did", "cat", "sat", "wug", "dax", "absent"])
    lines = ["the cat", "did sat", "the wug", "did dax"] * 10
    proxies = find_proxies(old, new, TextBlock.of(lines).ids(new), ThreadPool(1))
    spelled = [old.symbols[proxy] for proxy in proxies[UNKNOWN_ID:]]
    assert spelled == ["<unk>", "the", "did", "cat", "sat", "cat", "sat", "<unk>"]


@pytest.mark.parametrize("form", [{}, {"tied": False, "classes": 0}])
def test_words_that_share_a_proxy_share_its_probability(form):
    old = random_model(**form)
    words = [*old.vocabulary.words[::-1], "twin"]
    proxies = np.array([0, 1, 2, 3, *old.vocabulary.ids([*words[:-1], "w2"])], np.int32)
    components = {
        role: carried_over(each, proxies, 0, role == "predictor")
        for role, each in old.components.items()
    }
    new = replace(old, vocabulary=Vocabulary(words), components=components)
    for sentence in random_sentences(old, 10, 6):
        halved = np.log(2) * np.array([word == "w2" for word in [*sentence, ""]])
        twins = [word.replace("w2", "twin") for word in sentence]
        expected = old.score([sentence], 1)[0] - halved
        np.testing.assert_allclose(new.score([twins], 1)[0], expected, atol=1e-4)


def test_text_teaches_the_parser_words_that_the_trees_lack(files, tmp_path):
    def tagging(model):
        return evaluate_parser(model, read_trees(Corpus(files.dev)), 1)[0].tagging

    start, blind = str(tmp_path / "start"), ("signatures=false", "lookahead=0")
    before = tagging(trained("epochs=15", *blind, trees=files.trees, output=start))
    after = tagging(trained(init=start, text=files.more_text, em=1))
    assert 1 - after < 0.8 * (1 - before)


def test_further_training_keeps_the_choice_of_signatures_and_looking_ahead(files, tmp_path):
    start = str(tmp_path / "start")
    trained("epochs=1", "signatures=false", "lookahead=0", trees=files.trees, output=start)
    model = trained("epochs=1", init=start, trees=files.trees, text=files.more_text)
    assert (model.vocabulary.signatures, model.looks_ahead) == ((), False)


def test_new_text_loses_no_signature_and_settings_that_cannot_apply_say_so(files, tmp_path, caplog):
    start = str(tmp_path / "start")
    before = trained("epochs=1", trees=files.trees, vocab_size=30, output=start).vocabulary
    (tmp_path / "text").write_text("the zebra saw an okapi\nan okapi saw the zebra\n" * 30)
    text = (str(tmp_path / "text"),)
    after = trained("epochs=1", "lookahead=5", init=start, text=text, em=1).vocabulary
    assert "zebra" in after
    assert after.signatures == before.signatures != ()
    assert "`lookahead` has no effect" in caplog.text
