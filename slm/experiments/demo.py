"""Compares a model with a trigram, their mixture and a control, on a synthetic treebank."""

from dataclasses import dataclass
from pathlib import Path

from slm.data.blocks import TextBlock
from slm.data.corpus import Corpus, read_blocks, split_sentence
from slm.data.synthetic import generate_treebank
from slm.io import atomic_output
from slm.io.settings import Override
from slm.lm.base import LanguageModel
from slm.lm.mixture import MixtureModel
from slm.lm.storage import save_model
from slm.lm.structured import StructuredModel
from slm.tasks.generation import predict_next
from slm.tasks.mixing import tune_mixture
from slm.tasks.parsing import parse_sentences
from slm.tasks.perplexity import measure_perplexity
from slm.training.ngrams import train_ngram
from slm.training.pipeline import train_model
from slm.training.progress import Progress
from slm.training.request import Request

TREES = {"train": 6000, "dev": 500, "test": 1000}
CONTROL_CONTEXT = "4W"
_EPOCHS = 6
# The two prefixes end in the same seven words, and need different verbs.
PREFIXES = (
    "the contract that the lawyers in the offices signed",
    "the contracts that the lawyers in the offices signed",
)
VERBS = ("ends", "end")


@dataclass(frozen=True)
class Showing:
    """What one model makes of the test trees and the prefixes."""

    ppl: float
    verbs: dict[str, dict[str, float]]  # by prefix: each verb's probability


@dataclass(frozen=True)
class Demo:
    trigram: Showing
    slm: Showing
    mixture: Showing
    trigram_weight: float
    control: Showing
    sentence: str
    parse: str


def run_demo(folder: Path, seed: int, threads: int, progress: Progress) -> Demo:
    """Leaves the trees and the models in the folder."""
    progress.note(f"Generating {sum(TREES.values()):,} synthetic trees.")
    sources = _write_treebank(folder, seed)

    def trained(name: str, context: str | None = None) -> StructuredModel:
        progress.note(f"Training {name}.slm.")
        request = Request(
            sources["train"].paths,
            str(folder / f"{name}.slm"),
            sources["dev"].paths,
            preset="fast",
            context=context,
            epochs=_EPOCHS,
            seed=seed,
            overrides=[Override("cache", False), Override("speller", False)],  # syntax alone
        )
        model = train_model(request, threads, Progress())
        assert isinstance(model, StructuredModel)
        return model

    model = trained("demo")
    control = trained("control", CONTROL_CONTEXT)
    sentence = f"{PREFIXES[0]} {VERBS[0]}"
    (trees,) = parse_sentences(model, [split_sentence(sentence, model.normaliser)], 1, False, 1)
    text = {split: list(read_blocks(sources[split], model.normaliser)) for split in TREES}
    progress.note("Counting trigram.slm, and tuning mixture.slm.")
    trigram = train_ngram(
        text["train"],
        discounts="heldout",
        dev=text["dev"],
        vocabulary=model.vocabulary,
        normaliser=model.normaliser,
        tokeniser=model.tokeniser,
    )
    mixture = MixtureModel([model, trigram], names=["demo.slm", "trigram.slm"])
    mixture = tune_mixture(mixture, text["dev"], threads)
    save_model(trigram, folder / "trigram.slm")
    save_model(mixture, folder / "mixture.slm")
    return Demo(
        trigram=_show(trigram, text["test"], threads),
        slm=_show(model, text["test"], threads),
        mixture=_show(mixture, text["test"], threads),
        trigram_weight=mixture.weights[1],
        control=_show(control, text["test"], threads),
        sentence=sentence,
        parse=trees[0].tree,
    )


def _write_treebank(folder: Path, seed: int) -> dict[str, Corpus]:
    trees = generate_treebank(sum(TREES.values()), seed)
    sources = {}
    for split, count in TREES.items():
        path = folder / f"synthetic.{split}.mrg"
        with atomic_output(path) as stream:
            stream.writelines(f"{tree}\n".encode() for tree in trees[:count])
        del trees[:count]
        sources[split] = Corpus((str(path),))
    return sources


def _show(model: LanguageModel, text: list[TextBlock], threads: int) -> Showing:
    predictions = {prefix: dict(predict_next(model, prefix.split())) for prefix in PREFIXES}
    return Showing(
        measure_perplexity(model, text, threads).ppl,
        {prefix: {verb: words[verb] for verb in VERBS} for prefix, words in predictions.items()},
    )
