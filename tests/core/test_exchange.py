import numpy as np

from slm._core.ngram import Exchange


def class_bigram_likelihood(tokens, class_of):
    classes = class_of[tokens]
    _, pairs = np.unique([classes, np.roll(classes, -1)], axis=1, return_counts=True)
    _, singles = np.unique(classes, return_counts=True)
    return pairs @ np.log(pairs) - 2 * singles @ np.log(singles)


def test_sweeps_climb_to_a_point_that_no_single_move_improves():
    tokens = np.minimum(np.random.default_rng(0).zipf(1.3, 600), 20).astype(np.int32) - 1
    exchange = Exchange(tokens, 20, 4, 20)
    likelihoods = [class_bigram_likelihood(tokens, exchange.assignment())]
    while exchange.sweep():
        likelihoods.append(class_bigram_likelihood(tokens, exchange.assignment()))
    assert len(likelihoods) > 1
    assert (np.diff(likelihoods) > 0).all()
    for word, group in np.ndindex(20, 4):
        moved = exchange.assignment()
        moved[word] = group
        assert class_bigram_likelihood(tokens, moved) <= likelihoods[-1] + 1e-5


def test_no_class_is_empty_or_too_large():
    tokens = np.random.default_rng(1).integers(60, size=300, dtype=np.int32)
    exchange = Exchange(tokens, 80, 10, 9)
    for _ in range(5):
        exchange.sweep()
    sizes = np.bincount(exchange.assignment(), minlength=10)
    assert 1 <= sizes.min() <= sizes.max() <= 9
