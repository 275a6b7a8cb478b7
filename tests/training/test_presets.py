from itertools import pairwise

import pytest

from slm.lm.structured import ROLES
from slm.training.presets import PRESETS


@pytest.mark.parametrize("name", ["fast", "default"])
def test_more_words_never_get_smaller_networks_more_dropout_or_more_passes(name):
    for role in ROLES:
        networks = [PRESETS[name](10**power).network(role) for power in range(10)]
        for small, large in pairwise(networks):
            assert small.hidden <= large.hidden
            assert small.input_dropout >= large.input_dropout
            assert small.epochs >= large.epochs >= 1
        assert networks[0] != networks[-1]


def test_the_paper_preset_is_the_papers_network_at_any_size():
    assert PRESETS["paper"](10) == PRESETS["paper"](10**7)
    for role in ROLES:
        network = PRESETS["paper"](10).network(role)
        assert (network.word_width, network.hidden, network.activation) == (30, 100, "sigmoid")
        assert (network.optimiser, network.rate, network.epochs) == ("sgd", 0.001, 50)
