"""The bag-of-words baselines, from scikit-learn."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from slm.experiments.cells import Result
from slm.experiments.li2014.data import Split, words_of
from slm.experiments.li2014.plan import Bag
from slm.tasks.classify.examples import UNLABELLED, Examples
from slm.tasks.classify.labels import poles


class Texts(NamedTuple):
    words: list[Sequence[str]]
    labels: list[int]


def texts_of(examples: Examples) -> Texts:
    return _labelled(words_of(examples), examples.labels.tolist())


def phrases_of(examples: Examples) -> Texts:
    """Each distinct labelled phrase, once."""
    assert examples.phrase_labels is not None
    phrases: list[tuple[str, ...]] = [(word,) for words in words_of(examples) for word in words]
    for left, right in examples.children.tolist():
        phrases.append(phrases[left] + phrases[right])
    grades = examples.phrase_labels.tolist()
    if examples.scale:
        sides = [*poles(examples.scale, examples.scale), UNLABELLED]
        grades = [sides[grade] for grade in grades]
    labels = dict(zip(phrases, grades, strict=True))
    return _labelled(list(labels), list(labels.values()))


def _labelled(words: Sequence[Sequence[str]], labels: list[int]) -> Texts:
    kept = [at for at, label in enumerate(labels) if label != UNLABELLED]
    return Texts([words[at] for at in kept], [labels[at] for at in kept])


def measure_bag(bag: Bag, split: Split) -> Result:
    """Test accuracy, with the training texts and the constant that do best on held-out ones."""
    with warnings.catch_warnings():
        # At the largest C it may stop early, and held-out accuracy judges that fit as any other.
        warnings.filterwarnings("ignore", "Liblinear failed to converge")
        choice, model, features, everything = max(
            _fits(bag, split), key=lambda fit: fit[0]["held_out_accuracy"]
        )
    if split.dev_is_a_slice:
        model.fit(*everything)
    test = texts_of(split.test)
    return {"accuracy": float(model.score(features.transform(test.words), test.labels)), **choice}


def _fits(bag: Bag, split: Split) -> Iterator[tuple[Result, Any, Any, tuple[Any, list[int]]]]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.svm import LinearSVC

    def grams(words: Sequence[str]) -> Sequence[str]:
        return [*words, *map(" ".join, pairwise(words))] if bag.bigrams else words

    dev, trainings = texts_of(split.dev), {"examples": texts_of(split.train)}
    if split.train.phrase_labels is not None:
        trainings["phrases"] = phrases_of(split.train)
    for name, train in trainings.items():
        features = TfidfVectorizer(
            analyzer=grams, binary=True, use_idf=bag.is_svm, norm="l2" if bag.is_svm else None
        )
        rows = features.fit_transform(train.words + (dev.words if split.dev_is_a_slice else []))
        train_rows, dev_rows = rows[: len(train.words)], features.transform(dev.words)
        for constant in bag.constants:
            model = (
                LinearSVC(C=constant, dual=True, tol=0.01, random_state=0)
                if bag.is_svm
                else MultinomialNB(alpha=constant)
            )
            accuracy = float(model.fit(train_rows, train.labels).score(dev_rows, dev.labels))
            choice = {"held_out_accuracy": accuracy, "trained_on": name, "constant": constant}
            yield choice, model, features, (rows, train.labels + dev.labels)
