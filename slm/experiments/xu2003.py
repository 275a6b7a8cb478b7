"""Trains and scores the models of Xu, Emami and Jelinek (2003)."""

import hashlib
import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from slm._core.arrays import Doubles
from slm.data.blocks import TextBlock
from slm.data.corpus import Corpus, read_sentences
from slm.data.text.normaliser import Normaliser
from slm.data.text.vocabulary import END_ID, Vocabulary
from slm.experiments.cells import Result, kept_result, key_of
from slm.experiments.splits import Splits
from slm.io import expand_paths, make_folder
from slm.io.errors import InputError, SettingError, warn
from slm.io.settings import Override
from slm.lm.base import LanguageModel
from slm.lm.mixture import fit_weights, mixed_logprobs
from slm.lm.storage import load_parser
from slm.lm.structured import ROLES
from slm.training.ngrams import train_ngram
from slm.training.pipeline import train_model
from slm.training.progress import Progress
from slm.training.request import Request
from slm.training.settings import as_json
from slm.training.shards import block_of
from slm.training.word_statistics import counts_by_stretch, hide_words, hiding_chances, unknown_rate

CONTEXTS = ("2H", "3H", "3H-1OP")
SWEEP = [step / 20 for step in range(21)]  # the trigram's weight, λ
TRAINING_SAMPLE = 20_000  # tokens, on which training perplexity is measured
# The paper's SGD is far from converged after its 50 epochs on a treebank of CRAFT's size.
_CONVERGING = {
    "optimiser": "adamw",
    "schedule": "linear",
    "rate": 0.01,
    "weight_decay": 0.1,
    "batch": 512,
    "epochs": 12,
}
_SHORTEST_TELLING_SENTENCE = 8  # words; shorter ones repeat by chance


class Variant(NamedTuple):
    components: str
    context: str
    iterations: int = 0

    @property
    def name(self) -> str:
        return f"{self.components}-{self.context}-E{self.iterations}"


@dataclass(frozen=True)
class Caps:
    """Ways to take less time than the paper did. None keeps the paper's value."""

    epochs: int | None = None
    em_epochs: int | None = None
    depth: int | None = None
    em_contexts: Sequence[str] = CONTEXTS  # of Table 3
    most_trees: int | None = None  # of each split
    vocab_size: int | None = None


QUICK = Caps(
    epochs=3, em_epochs=2, depth=3, em_contexts=("3H-1OP",), most_trees=300, vocab_size=1000
)


def variants(caps: Caps) -> list[Variant]:
    """Each comes after the one that it starts from."""
    wanted = [Variant(kind, "2H", iterations) for kind in ("di", "kn") for iterations in (0, 3)]
    for kind in ("kn", "neural"):
        wanted += [Variant(kind, context) for context in CONTEXTS]
        wanted += [Variant(kind, context, 1) for context in caps.em_contexts]
    return list(dict.fromkeys(wanted))


class Xu2003:
    def __init__(
        self,
        splits: Splits,
        base: Request,
        caps: Caps,
        folder: Path,
        threads: int,
        progress: Progress,
    ) -> None:
        """`base` says how trees are read, and brings the seed and any changes to the preset."""
        if not all(Path(path).is_file() for paths in splits for path in expand_paths(paths)):
            raise SettingError("the experiment reads its trees many times", "Give files, not pipes")
        self._base = replace(
            base,
            trees=splits.train,
            dev=splits.dev,
            preset="paper",
            depth=caps.depth,
            vocab_size=caps.vocab_size,
            most_trees=caps.most_trees,
        )
        self._settings = self._base.settings()
        self._sentences = {name: self._read(paths) for name, paths in splits._asdict().items()}
        self._splits, self._caps, self._threads, self._progress = splits, caps, threads, progress
        self._folder = folder
        make_folder(folder / "models")

    def run(self) -> Result:
        setup = self._setup()
        trigram = {f"{part}_ppl": _ppl(scores) for part, scores in self._trigram.items()}
        models = {}
        for variant in variants(self._caps):
            path = self._folder / "cells" / f"{variant.name}-{self._key(variant)}.json"
            models[variant.name] = kept_result(path, partial(self._measure, variant))
        return {"setup": setup, "lambdas": SWEEP, "trigram": trigram, "models": models}

    def _read(self, paths: tuple[str, ...]) -> list[list[str]]:
        corpus = Corpus(paths, self._base.format, self._base.skip_bad)
        sentences = islice(read_sentences(corpus, Normaliser()), self._base.most_trees)
        kept = [sentence.tokens for sentence in sentences if sentence.tokens]
        if not kept:
            raise InputError("there is no tree with a word in it", "Give trees", corpus.name)
        return kept

    def _setup(self) -> Result:
        known, test = set(map(tuple, self._sentences["train"])), self._sentences["test"]
        repeated = [words for words in test if tuple(words) in known]
        long = sum(len(words) >= _SHORTEST_TELLING_SENTENCE for words in repeated)
        if repeated:
            warn(
                f"{len(repeated)} of the {len(test)} test sentences also occur in training ({long} "
                f"of {_SHORTEST_TELLING_SENTENCE} words or more), which flatters every model."
            )
        words = [word for sentence in test for word in sentence]
        return {
            "sentences": {part: len(each) for part, each in self._sentences.items()},
            "tokens": {
                part: sum(map(len, each)) + len(each) for part, each in self._sentences.items()
            },
            "vocab_size": self._vocabulary.size,
            "test_oov_rate": sum(word not in self._vocabulary for word in words) / len(words),
            "test_sentences_in_training": len(repeated),
            "training_sample_tokens": len(self._blocks["train"].tokens),
            "epochs": self._epochs,
            "em_epochs": self._em_epochs,
            "depth": self._settings.search.depth,
            "em_contexts": list(self._caps.em_contexts),
            "most_trees": self._caps.most_trees,
            "changes": [f"{key}={value}" for key, value, _ in self._base.overrides],
            "seed": self._settings.seed,
        }

    @property
    def _epochs(self) -> int:
        return self._request(Variant("neural", CONTEXTS[0])).settings().predictor.epochs

    @property
    def _em_epochs(self) -> int:
        return self._caps.em_epochs or max(1, round(self._settings.em.epoch_share * self._epochs))

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        counts = Counter(word for words in self._sentences["train"] for word in words)
        return Vocabulary.most_frequent(counts, self._settings.vocab_size)

    @cached_property
    def _blocks(self) -> dict[str, TextBlock]:
        train = self._sentences["train"]
        sample = train[:: math.ceil((sum(map(len, train)) + len(train)) / TRAINING_SAMPLE)]
        return {
            part: TextBlock.of(each) for part, each in {**self._sentences, "train": sample}.items()
        }

    @cached_property
    def _trigram(self) -> dict[str, Doubles]:
        """It learns `<unk>` as the structured models do, which matters if every word fits."""
        vocabulary, dev = self._vocabulary, self._blocks["dev"]
        words = TextBlock.of(self._sentences["train"]).ids(vocabulary)
        stretches = counts_by_stretch(words[words != END_ID], len(vocabulary.symbols))
        rate = unknown_rate(dev.ids(vocabulary)) if self._settings.match_unknown_rate else None
        random = np.random.default_rng(self._settings.seed)
        text = [block_of(hide_words(words, hiding_chances(stretches, rate), random), vocabulary)]
        return self._scores(train_ngram(text, 3, "heldout", dev=[dev], vocabulary=vocabulary))

    @cached_property
    def _data_key(self) -> str:
        paths = expand_paths([*self._splits.train, *self._splits.dev, *self._splits.test])
        paths += filter(None, [self._base.head_rules])
        contents = [hashlib.sha256(Path(path).read_bytes()).hexdigest() for path in paths]
        return key_of(contents, list(map(len, self._sentences.values())))

    def _scores(self, model: LanguageModel) -> dict[str, Doubles]:
        return {
            part: model.score_block(block, self._threads).logprobs
            for part, block in self._blocks.items()
        }

    def _request(self, variant: Variant) -> Request:
        is_neural = variant.components == "neural"
        request = replace(self._base, components=variant.components, context=variant.context)
        if is_neural:
            request = replace(request, defaults=[Override(*each) for each in _CONVERGING.items()])
        if not variant.iterations:
            return replace(request, epochs=self._caps.epochs if is_neural else None)
        changes = {
            "em.keep_best": False,
            "em.depth": self._settings.search.depth,
            "em.epoch_share": 1,
        }
        if is_neural:
            changes["epochs"] = self._em_epochs
        return replace(
            request,
            em=variant.iterations,
            vocab_size=None,
            overrides=[*request.overrides, *(Override(*change) for change in changes.items())],
        )

    def _key(self, variant: Variant) -> str:
        start = self._key(variant._replace(iterations=0)) if variant.iterations else self._data_key
        settings = as_json(self._request(variant).settings())
        del settings["lstm"], settings["cache"], settings["speller"]  # no cell's name has these
        if variant.components != "neural":
            settings |= {role: settings[role]["context"] for role in ROLES}
        return key_of(start, variant, settings)

    def _trained(self, variant: Variant) -> str:
        """A model that is trained but not yet scored is kept too."""
        path = self._folder / "models" / f"{variant.name}-{self._key(variant)}.slm"
        if not path.exists():
            start = self._trained(variant._replace(iterations=0)) if variant.iterations else None
            resume = Path(f"{path}.checkpoint").exists()
            self._progress.note(f"Training {variant.name}.")
            request = replace(self._request(variant), output=str(path), init=start, resume=resume)
            train_model(request, self._threads, self._progress)
        return str(path)

    def _measure(self, variant: Variant) -> Result:
        start = time.monotonic()
        path = self._trained(variant)
        model = load_parser(path)
        self._progress.note(f"Scoring {variant.name}.")
        scores = self._scores(model)
        pairs = {part: np.array([self._trigram[part], scores[part]]) for part in scores}

        def mixed(weight: float) -> float:
            return _ppl(mixed_logprobs(pairs["test"], [weight, 1 - weight]))

        tuned = fit_weights(pairs["dev"])[0]
        stage = model.training["em"][-1] if variant.iterations else model.training
        return {
            "model": f"models/{Path(path).name}",
            **{f"{part}_ppl": _ppl(each) for part, each in scores.items()},
            "sweep": list(map(mixed, SWEEP)),
            "tuned_lambda": tuned,
            "tuned_ppl": mixed(tuned),
            "predictor_epochs": stage.get("epochs", {}).get("predictor", []),
            "seconds": time.monotonic() - start,
        }


def _ppl(logprobs: Doubles) -> float:
    return math.exp(-float(logprobs.mean()))
