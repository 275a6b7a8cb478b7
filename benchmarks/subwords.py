"""`--preset best` beside a subword LSTM with a continuous cache, on a test file as one document.

python -m benchmarks.subwords TRAIN DEV TEST FOLDER

Both read the same normalised text, and `ppl_open` is over its words and sentence ends. Time is the
processor's, summed over the threads. FOLDER keeps the models.
"""

import math
from pathlib import Path

import click
import torch

from benchmarks.controls import print_with_controls
from benchmarks.kept_models import kept_training
from benchmarks.subword_lstm import (
    DESIGN,
    PIECES,
    RunningLstm,
    as_pieces,
    test_logprobs,
    train_running_lstm,
)
from slm.data.corpus import Corpus, read_blocks
from slm.data.text.normaliser import Normaliser
from slm.experiments.cells import kept_result
from slm.training.request import Request


def peer_figures(paths: tuple[str, ...], kept: Path, minutes: float) -> dict[str, float]:
    texts = [
        [
            " ".join(words)
            for block in read_blocks(Corpus((path,)), Normaliser())
            for words in block.without_empty_sentences().sentences()
        ]
        for path in paths
    ]
    train, dev, test = as_pieces(*texts)
    if not kept.exists():
        torch.save(train_running_lstm(train, dev, 60 * minutes).state_dict(), kept)
    lstm = RunningLstm(PIECES, DESIGN)
    lstm.load_state_dict(torch.load(kept))
    tokens = sum(line.count(" ") + 2 for line in texts[2])
    alone, cached = (math.exp(-logprob / tokens) for logprob in test_logprobs(lstm, dev, test))
    return {"tokens": tokens, "alone": alone, "cached": cached}


@click.command(help=__doc__)
@click.argument("paths", nargs=3)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--minutes", default=26.0, show_default=True, help="The peer's, and our most.")
@click.option("--threads", default=2, show_default=True)
@click.option("--peer-only", is_flag=True)
def main(
    paths: tuple[str, ...], folder: Path, minutes: float, threads: int, peer_only: bool
) -> None:
    torch.set_num_threads(threads)
    folder.mkdir(parents=True, exist_ok=True)
    kept = folder / f"subwords-{minutes:g}.pt"
    peer = kept_result(folder / f"{kept.name}.json", lambda: peer_figures(paths, kept, minutes))
    print(f"The peer, after {minutes:g} processor minutes, over {peer['tokens']:,} tokens:")
    print(f"`ppl_open` {peer['alone']:.1f} alone, and {peer['cached']:.1f} with its cache.\n")
    if peer_only:
        return
    train, dev, _ = paths
    request = Request((train,), dev=(dev,), preset="best", minutes=minutes / threads)
    model, seconds = kept_training(request, folder / "best.slm", threads)
    print(f"`best`, after {seconds / 60:.1f} processor minutes:\n")
    dev_text, test = (list(read_blocks(Corpus((path,)), model.normaliser)) for path in paths[1:])
    ours = print_with_controls(model, dev_text, test, threads)
    print(f"Its `ppl_open` is {ours.ppl_open / peer['cached']:.2f} of the peer's.")


if __name__ == "__main__":
    main()
