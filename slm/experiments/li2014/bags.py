"""The bag-of-words baselines, from scikit-learn."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from slm.experiments.cells import Result

# The SVM's C, and the count that naive Bayes adds.
_CHOICES = {"svm": (0.03, 0.1, 0.3, 1, 3), "bayes": (0.1, 0.3, 1, 3)}


class Texts(NamedTuple):
    words: Sequence[Sequence[str]]
    labels: Sequence[int]


class Bag(NamedTuple):
    learner: str  # "svm" or "bayes"
    bigrams: bool  # as well as single words

    def features(self, words: Sequence[str]) -> list[str]:
        return [*words, *map(" ".join, pairwise(words))] if self.bigrams else list(words)


def measure_bag(bag: Bag, trainings: dict[str, Texts], dev: Texts, test: Texts) -> Result:
    """Test accuracy, with the training set, weighting and constant that do best on `dev`."""
    accuracy, choice, model, features = max(_fits(bag, trainings, dev), key=lambda fit: fit[0])
    return {
        "accuracy": float(model.score(features.transform(test.words), test.labels)),
        "dev_accuracy": accuracy,
        **choice,
    }


def _fits(
    bag: Bag, trainings: dict[str, Texts], dev: Texts
) -> Iterator[tuple[float, Result, Any, Any]]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.svm import LinearSVC

    is_svm = bag.learner == "svm"
    for name, train in trainings.items():
        features = TfidfVectorizer(
            analyzer=bag.features, binary=True, use_idf=is_svm, norm="l2" if is_svm else None
        )
        rows, dev_rows = features.fit_transform(train.words), features.transform(dev.words)
        for constant in _CHOICES[bag.learner]:
            model = (
                LinearSVC(C=constant, dual=True, tol=0.01, random_state=0)
                if is_svm
                else MultinomialNB(alpha=constant)
            )
            accuracy = float(model.fit(rows, train.labels).score(dev_rows, dev.labels))
            yield accuracy, {"trained_on": name, "constant": constant}, model, features
