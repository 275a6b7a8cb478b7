import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from slm.data.moves import Step
from slm.data.text.vocabulary import Vocabulary
from slm.training.examples import Examples, batch_count
from tests.tiny import INVENTORY


@given(st.lists(st.integers(1, 60), min_size=1, max_size=40), st.integers(1, 300))
def test_an_epoch_is_one_pass_in_the_planned_number_of_batches(lengths, size):
    treebank = [[Step("a", "NN", ())] * length for length in lengths]
    examples = Examples.from_treebank(treebank, Vocabulary(["a"]), INVENTORY)
    count = batch_count(examples, "tagger", size)
    batches = examples.batches("tagger", count, np.random.default_rng(0))
    assert len(batches) == count
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    for sentences in batches:
        assert 0 < sum(lengths[sentence] for sentence in sentences) <= size + max(lengths)
