"""How well each model's surprisal correlates with the Natural Stories mean reading times.

python benchmarks/reading_times.py MODEL... --table naturalstories/processed_wordinfo.tsv

`partial` holds constant a word's length and its log frequency in the stories. `spillover` is the
same for the time on the word after. All models are compared on the same words.
"""

import argparse
import logging
from collections import Counter

import numpy as np

from slm._core.machine import available_cores
from slm.data.corpus import Corpus
from slm.lm.storage import load_model
from slm.tasks.surprisal.measures import surprisal_table
from slm.tasks.surprisal.stimuli import Layout


def surprisal_columns(path, table_path, threads):
    corpus, layout = Corpus((table_path,)), Layout(word_per_row=True)
    columns, rows = surprisal_table(load_model(path), corpus, layout, True, False, threads)
    return dict(zip(columns, zip(*rows, strict=True), strict=True))


def correlation(x, y, controls=()):
    design = np.column_stack([np.ones(len(x)), *controls])
    residuals = [v - design @ np.linalg.lstsq(design, v, rcond=None)[0] for v in (x, y)]
    return np.corrcoef(*residuals)[0, 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument("--table", required=True)
    parser.add_argument("--times", default="meanItemRT", help="the column of reading times")
    parser.add_argument("--threads", type=int, default=available_cores())
    arguments = parser.parse_args()
    logging.getLogger("slm").setLevel(logging.ERROR)
    results = [
        surprisal_columns(path, arguments.table, arguments.threads) for path in arguments.models
    ]
    words = ["".join(filter(str.isalnum, token.lower())) for token in results[0]["token"]]
    counts = Counter(words)
    controls = np.array([[len(word), np.log(counts[word])] for word in words]).T
    times = np.array(results[0][arguments.times], float)
    goes_on = np.append(np.diff(results[0]["sentence_id"]) == 0, False)
    bits = np.array([result["surprisal"] for result in results], float)
    scored = np.isfinite(bits).all(axis=0)
    known = scored & ~np.any([result["unknown"] for result in results], axis=0)
    for title, chosen in (("known to every model", known), ("in all, with unknown ones", scored)):
        at, before = np.flatnonzero(chosen), np.flatnonzero(chosen & goes_on)
        print(f"{len(at):,} words {title}\n{'r':>7} {'partial':>8} {'spillover':>10}  model")
        for path, surprisal in zip(arguments.models, bits, strict=True):
            plain = correlation(surprisal[at], times[at])
            partial = correlation(surprisal[at], times[at], controls[:, at])
            both = [*controls[:, before], *controls[:, before + 1]]
            spillover = correlation(surprisal[before], times[before + 1], both)
            print(f"{plain:7.3f} {partial:8.3f} {spillover:10.3f}  {path}")


if __name__ == "__main__":
    main()
