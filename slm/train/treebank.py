"""Reads the training and held-out trees as derivations."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from slm.data.blocks import TextBlock, text_blocks
from slm.data.corpus import Corpus, read_forests
from slm.data.moves import Step, derive
from slm.data.text.normaliser import Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.data.trees.heads import HeadRules
from slm.io.errors import InputError
from slm.train.lengths import without_long_trees

logger = logging.getLogger(__name__)

_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 2000
_HELD_OUT_RUNS = 4


@dataclass(frozen=True)
class Treebank:
    train: list[list[Step]]
    held_out: list[list[Step]]
    normaliser: Normaliser
    tokeniser: Tokeniser
    head_rules: HeadRules

    @classmethod
    def read(
        cls,
        train: Corpus,
        dev: Corpus | None,
        normaliser: Normaliser,
        head_rules: HeadRules,
        most_trees: int | None = None,
    ) -> "Treebank":
        forms: Counter[str] = Counter()
        # The small file first, so that a fault in it is reported at once.
        held_out = _derivations(dev, normaliser, head_rules, None, most_trees) if dev else []
        trees = _derivations(train, normaliser, head_rules, forms, most_trees)
        if not dev:
            if len(trees) < 2:
                raise InputError(
                    "there is one tree, so none can be held out",
                    "Give more trees, or --dev",
                    train.name,
                )
            chosen = held_out_sentences(len(trees))
            held_out = [trees[index] for index in sorted(chosen)]
            trees = [steps for index, steps in enumerate(trees) if index not in chosen]
        return cls(trees, held_out, normaliser, Tokeniser.learn(forms), head_rules)

    def word_counts(self) -> Counter[str]:
        return Counter(step.word for steps in self.train for step in steps)


def words_of(trees: Iterable[Sequence[Step]]) -> Iterator[TextBlock]:
    return text_blocks([step.word for step in steps] for steps in trees)


def _derivations(
    corpus: Corpus,
    normaliser: Normaliser,
    head_rules: HeadRules,
    forms: Counter[str] | None,
    most_trees: int | None,
) -> list[list[Step]]:
    forests = read_forests(corpus, normaliser, head_rules, forms)
    derivations = list(map(derive, islice(forests, most_trees)))
    kept = [steps for steps in derivations if steps]
    if not kept:
        raise InputError(
            "there is no tree with a word in it", "Give bracketed trees or CoNLL-U", corpus.name
        )
    if len(kept) < len(derivations):
        logger.info(
            "%s: trees skipped for having no words: %d.", corpus.name, len(derivations) - len(kept)
        )
    return without_long_trees(kept, corpus.name)


def held_out_sentences(count: int) -> set[int]:
    """A few unbroken runs: they span the corpus's genres, yet are much like unseen documents."""
    wanted = max(1, min(_MOST_HELD_OUT, round(_HELD_OUT_SHARE * count)))
    runs = min(_HELD_OUT_RUNS, wanted)
    ends = [count * (run + 1) // runs for run in range(runs)]
    return {index for end in ends for index in range(end - wanted // runs, end)}
