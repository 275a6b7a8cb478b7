"""How much of the ideal speed-up prefix sharing gives on ESPnet n-best lists.

python benchmarks/prefix_sharing.py MODEL DECODE_DIR [--utterances N]
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from slm._native.kernels import instruction_set
from slm.blocks import TextBlock, blocks
from slm.corpus import split_sentence
from slm.files import read_lines
from slm.models.storage import load_parser

# Both ways are timed in turn, a block at a time, so that a busy machine slows them alike.
REPEATS = 3


def read_lists(model, folder):
    lists = defaultdict(list)
    for path in sorted(Path(folder).glob("*best_recog/text")):
        for line in read_lines(path):
            utterance, _, text = line.partition(" ")
            words = split_sentence(text, model.normaliser, model.tokeniser, raw=True).tokens
            lists[utterance].append(words)
    return list(lists.values())


def score_alone(model, sentences):
    return np.concatenate([model.searcher().score(ids) for ids in sentences])


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folder")
    parser.add_argument("--utterances", type=int)
    arguments = parser.parse_args()
    model = load_parser(arguments.model)
    model.prepare(1)
    words = prefixes = alone_seconds = shared_seconds = 0
    lists = read_lists(model, arguments.folder)[: arguments.utterances]
    for turn in blocks(lists, lambda hypotheses: sum(map(len, hypotheses))):
        block = TextBlock.of(hypothesis for hypotheses in turn for hypothesis in hypotheses)
        sentences = [ids[:-1] for ids in block.by_sentence(block.ids(model.vocabulary))]
        words += sum(map(len, sentences))
        prefixes += len({ids[: end + 1].tobytes() for ids in sentences for end in range(len(ids))})
        seconds = np.empty((2, REPEATS))
        for repeat in range(REPEATS):
            fresh = model.with_search(None, None)  # which remembers nothing of the last repeat
            alone, seconds[0, repeat] = timed(score_alone, fresh, sentences)
            shared, seconds[1, repeat] = timed(fresh.score_block, block, 1)
            np.testing.assert_array_equal(shared.logprobs, alone)
        alone_seconds += seconds[0].min()
        shared_seconds += seconds[1].min()
    ideal, speed_up = words / prefixes, alone_seconds / shared_seconds
    print(f"{words:,} words, {prefixes:,} distinct prefixes, one thread, {instruction_set()}")
    print(f"alone {alone_seconds:.2f} s, shared {shared_seconds:.2f} s, with identical scores")
    print(f"speed-up {speed_up:.2f}: {speed_up / ideal:.2f} of the ideal {ideal:.2f}")


if __name__ == "__main__":
    main()
