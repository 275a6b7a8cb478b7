"""How much faster n-best lists are scored in blocks than a hypothesis at a time.

python -m benchmarks.prefix_sharing MODEL LISTS
"""

from collections.abc import Iterable
from itertools import islice

import click
import numpy as np

from benchmarks.timing import best_seconds
from slm._core.arrays import Doubles, Ids
from slm._core.kernels import instruction_set
from slm._core.machine import obey_forced_instruction_set
from slm._core.search import Search
from slm.data.blocks import TextBlock, blocks
from slm.lm.storage import load_parser
from slm.tasks.rescoring.formats.base import ReadOptions
from slm.tasks.rescoring.inputs import Dataset
from slm.tasks.rescoring.nbest import NBest
from slm.tasks.rescoring.scorer import Scorer


def distinct_prefixes(sentences: Iterable[Ids]) -> int:
    """The nodes of their trie, less its root."""
    nodes: dict[tuple[int, int], int] = {}
    for sentence in sentences:
        node = -1
        for word in sentence.tolist():
            node = nodes.setdefault((node, word), len(nodes))
    return len(nodes)


@click.command(help=__doc__)
@click.argument("model_path", metavar="MODEL")
@click.argument("lists")
@click.option("--threads", default=2, show_default=True)
@click.option("--rounds", default=3, show_default=True, help="Each figure is the best of these.")
@click.option("--utterances", type=int, help="Use only the first so many.")
def main(model_path: str, lists: str, threads: int, rounds: int, utterances: int | None) -> None:
    obey_forced_instruction_set()
    model = load_parser(model_path)
    model.prepare(threads)
    scorer = Scorer(model, model_path)
    read = Dataset([lists], ReadOptions()).utterances
    chosen = islice((each for each in read if isinstance(each, NBest)), utterances)
    text = [
        TextBlock.of(scorer.tokens(each.text) for nbest in block for each in nbest.hypotheses)
        for block in blocks(chosen, lambda nbest: nbest.size)
    ]
    sentences = [
        [sentence[:-1] for sentence in block.by_sentence(block.ids(model.vocabulary))]
        for block in text
    ]
    scores: dict[str, list[Doubles]] = {}

    def shared() -> None:
        scores["shared"] = [model.score_block(block, threads).logprobs for block in text]

    def alone() -> None:
        scores["alone"] = [
            each for block in sentences for each in model.search_each(Search.score, block, threads)
        ]

    seconds = best_seconds({"shared": shared, "alone": alone}, rounds)
    if not np.array_equal(np.concatenate(scores["shared"]), np.concatenate(scores["alone"])):
        raise click.ClickException("sharing changed the scores")
    words = sum(len(sentence) for block in sentences for sentence in block)
    prefixes = distinct_prefixes(sentence for block in sentences for sentence in block)
    speed_up, ideal = seconds["alone"] / seconds["shared"], words / prefixes
    print(f"{threads} threads; kernels: {instruction_set()}; the scores are equal, bit for bit")
    print(f"alone: {seconds['alone']:.2f} s; shared: {seconds['shared']:.2f} s; {speed_up:.2f}×")
    print(f"ideal: {words:,} words over {prefixes:,} distinct prefixes; {ideal:.2f}×")
    print(f"speed-up over the ideal: {speed_up / ideal:.2f}")


if __name__ == "__main__":
    main()
