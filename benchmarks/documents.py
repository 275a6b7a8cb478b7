"""Open-vocabulary perplexity and speed, by sentence and by document, with and without the parser.

python -m benchmarks.documents TRAIN DEV TEST FOLDER

FOLDER keeps the models: `slm train TRAIN --dev DEV`, and the same with `--context 4W`, whose
predictor reads only words.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from benchmarks.kept_models import kept_training
from benchmarks.timing import best_seconds
from slm._core.kernels import instruction_set
from slm.data.corpus import Corpus, read_blocks
from slm.tasks.perplexity import measure_perplexity
from slm.training.request import Request


@click.command(help=__doc__)
@click.argument("train")
@click.argument("dev")
@click.argument("test")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--threads", default=2, show_default=True)
@click.option("--rounds", default=5, show_default=True, help="Each speed is the best of these.")
def main(train: str, dev: str, test: str, folder: Path, threads: int, rounds: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    request = Request(trees=(train,), dev=(dev,))
    models = {
        name: kept_training(replace(request, context=context), folder / f"{name}.slm", threads)[0]
        for name, context in (("default", None), ("words-only", "4W"))
    }
    text = list(read_blocks(Corpus((test,)), models["default"].normaliser))
    print("| model | reads | `ppl` | `ppl_open` | `bits_per_byte` |\n" + "|---" * 5 + "|")
    for name, model in models.items():
        for documents in (False, True):
            total = measure_perplexity(model, text, threads, documents=documents)
            figures = f"{total.ppl:.1f} | {total.ppl_open:.1f} | {total.bits_per_byte:.3f}"
            print(f"| {name} | {'documents' if documents else 'sentences'} | {figures} |")
    score = partial(measure_perplexity, models["default"], text, threads)
    seconds = best_seconds({False: score, True: partial(score, documents=True)}, rounds)
    print(
        f"\nThe default scores {total.tokens / seconds[False]:,.0f} tokens/s by sentence, on "
        f"{threads} threads with {instruction_set()}, and by document at "
        f"{seconds[False] / seconds[True]:.2f} of that speed."
    )


if __name__ == "__main__":
    main()
