"""Perplexity and speed of each preset, beside a 5-gram and PyTorch LSTMs. Needs `bench` and `plot`.

python -m benchmarks.quality TRAIN_TREES DEV_TREES TEST_FILE FOLDER

The tuned LSTM is the best on dev of several designs, each trained for as long as `best` took. The
2×200 ones are trained for as long as `default` took. FOLDER keeps every model, and gets the plot.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
import torch

from benchmarks.kept_models import kept_training
from benchmarks.lstm import Design, Lstm, fastest_scoring, make_batch
from benchmarks.lstm_training import perplexity, sentences_of, train_lstm
from benchmarks.timing import best_seconds
from slm._core.arrays import Doubles, Ids
from slm._core.machine import obey_forced_instruction_set
from slm._core.ngram import Cache
from slm.data.corpus import Corpus, read_blocks
from slm.experiments.cells import key_of
from slm.experiments.report import Line, Plot, as_svg, check_plotting
from slm.tasks.perplexity import measure_perplexity
from slm.training.ngrams import train_ngram
from slm.training.request import Request
from slm.training.stages.cache import fit_cache

DEPTHS = {"fast": (2, 3, 5), "default": (2, 4, 10), "best": (2, 5, 10)}
SMALL = Design(dropout=0.15, rate=0.01, weight_decay=0.06)
SMALL_DESIGNS = (SMALL, SMALL._replace(cutoff_shares=(0.02, 0.2)))
DESIGNS = (
    Design(192, 384, 1, dropout=0.35, rate=0.01, weight_decay=0.08),
    Design(256, 512, 1, dropout=0.45, rate=0.007, weight_decay=0.08),
    Design(192, 320, 2, dropout=0.3, rate=0.007, weight_decay=0.08),
)


def kept_lstm(
    folder: Path, design: Design, words: int, train: Ids, dev: Ids, seconds: float
) -> Lstm:
    path = folder / f"lstm-{key_of(design, round(seconds))}.pt"
    if not path.exists():
        torch.save(train_lstm(design, words, train, dev, seconds).state_dict(), path)
    lstm = Lstm(words, design)
    lstm.load_state_dict(torch.load(path))
    return lstm


def with_cache(lstm: Lstm, dev: Ids, test: Ids) -> float:
    """The peer's test perplexity, were it given slm's cache."""

    @torch.inference_mode()
    def logprobs(text: Ids) -> Doubles:
        scores = [lstm.logprobs(make_batch([ids])) for ids in sentences_of(text)]
        return torch.cat(scores).double().numpy()

    cache = Cache(fit_cache(dev, logprobs(dev)))
    return float(np.exp(-cache.score(test, logprobs(test)).mean()))


@click.command(help=__doc__)
@click.argument("train")
@click.argument("dev")
@click.argument("test")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--minutes", default=30.0, show_default=True, help="The most for each preset.")
@click.option("--designs", default=len(DESIGNS), show_default=True, help="How many LSTMs to try.")
@click.option("--threads", default=2, show_default=True)
@click.option("--rounds", default=2, show_default=True, help="Each speed is the best of these.")
def main(
    train: str,
    dev: str,
    test: str,
    folder: Path,
    minutes: float,
    designs: int,
    threads: int,
    rounds: int,
) -> None:
    obey_forced_instruction_set()
    check_plotting()
    torch.set_num_threads(threads)
    folder.mkdir(parents=True, exist_ok=True)
    models, taken = {}, {}
    for preset in DEPTHS:
        request = Request((train,), dev=(dev,), preset=preset, minutes=minutes)
        models[preset], seconds = kept_training(request, folder / f"{preset}.slm", threads)
        taken[preset] = seconds / threads
    vocabulary, normaliser = models["best"].vocabulary, models["best"].normaliser
    texts = [
        [block.without_empty_sentences() for block in read_blocks(Corpus((path,)), normaliser)]
        for path in (train, dev, test)
    ]
    train_ids, dev_ids, test_ids = (
        np.concatenate([block.ids(vocabulary) for block in text]) for text in texts
    )
    trained = partial(
        kept_lstm, folder, words=len(vocabulary.symbols), train=train_ids, dev=dev_ids
    )
    lstms = {design.name: trained(design, seconds=taken["default"]) for design in SMALL_DESIGNS}
    tried = [trained(design, seconds=taken["best"]) for design in DESIGNS[:designs]]
    tuned = lstms["tuned LSTM"] = min(tried, key=lambda lstm: perplexity(lstm, dev_ids))
    points = {
        (preset, f"depth {depth}"): model.with_search(depth, None)
        for preset, model in models.items()
        for depth in DEPTHS[preset]
    }
    points["5-gram", ""] = train_ngram(
        texts[0], order=5, vocabulary=vocabulary, normaliser=normaliser
    )
    rivals: dict[tuple[str, str], Callable[[], object]] = {}
    ppls = {}
    for point, model in points.items():
        rivals[point] = partial(measure_perplexity, model, texts[2], threads)
        ppls[point] = rivals[point]().ppl
    for name, lstm in lstms.items():
        rivals[name, ""] = fastest_scoring([lstm], sentences_of(test_ids))
        ppls[name, ""] = perplexity(lstm, test_ids)
    rates = {point: len(test_ids) / each for point, each in best_seconds(rivals, rounds).items()}
    print("\n| model | test perplexity | over the 5-gram's | over the tuned LSTM's | tokens/s |")
    print("|---" * 5 + "|")
    for point, ppl in ppls.items():
        print(
            f"| {', '.join(filter(None, point))} | {ppl:.1f} | {ppl / ppls['5-gram', '']:.2f} "
            f"| {ppl / ppls['tuned LSTM', '']:.2f} | {rates[point]:,.0f} |"
        )
    print("\nTraining:", ", ".join(f"{name} {each / 60:.1f} min" for name, each in taken.items()))
    print(f"The tuned LSTM is {tuned.design}.")
    print(f"With slm's cache it would have {with_cache(tuned, dev_ids, test_ids):.1f}.")
    lines = [
        Line(name, *([of[point] for point in ppls if point[0] == name] for of in (rates, ppls)))
        for name in dict.fromkeys(name for name, _ in ppls)
    ]
    plot = Plot("frontier", "tokens a second", "test perplexity", lines, x_scale="log")
    (folder / "frontier.svg").write_text(as_svg(plot))


if __name__ == "__main__":
    main()
