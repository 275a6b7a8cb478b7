"""A self-contained web page that steps through sentences, with the parses that compete."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import islice, tee
from os import PathLike
from typing import Any

import numpy as np

from slm._core.machine import map_in_threads
from slm.data.corpus import Sentence
from slm.data.moves import build
from slm.data.text.vocabulary import END, START, UNKNOWN
from slm.data.trees.tree import HeadedTree
from slm.io import atomic_output
from slm.io.errors import InputError, warn
from slm.io.resources import resource_path
from slm.lm.base import LanguageModel
from slm.lm.structured import Parse, StructuredModel
from slm.tasks.parsing import MOST_PARTIAL_WORDS
from slm.tasks.surprisal.measures import LN_2, measure_words

MOST_SENTENCES = 100
PARSES = 5
_NEXT_WORDS = 8
_SHOWN = ("surprisal", "unknown", "parse_entropy", "syntactic_surprisal")

# A label, the headword's position, the head child's index, and the children's numbers.
Node = tuple[str, int, int, tuple[int, ...]]


def page_sentences(
    sentences: Iterator[Sentence], name: str
) -> tuple[list[Sentence], Iterator[Sentence]]:
    """Enough to fill the page and to tell whether there are more; and the whole stream again."""
    ahead, sentences = tee(sentences)
    shown = list(islice((each for each in ahead if each.tokens), MOST_SENTENCES + 1))
    if not shown:
        raise InputError("there are no words to show", "Give text or trees", name)
    return shown, sentences


def write_parse_page(
    path: str | PathLike[str],
    model: LanguageModel,
    parser: StructuredModel,
    sentences: Sequence[Sentence],
    parses: int,
    threads: int,
) -> None:
    """Surprisals and next words are the whole model's, and the parses are its parser's."""
    if len(sentences) > MOST_SENTENCES:
        warn(f"The page shows the first {MOST_SENTENCES} sentences.")
    shown = sentences[:MOST_SENTENCES]
    if any(len(sentence.tokens) > MOST_PARTIAL_WORDS for sentence in shown):
        warn(f"The page shows the first {MOST_PARTIAL_WORDS} words of a sentence.")
    drawn = map_in_threads(lambda sentence: _steps(model, parser, sentence, parses), shown, threads)
    data = json.dumps({"signature": model.signature, "sentences": drawn}, separators=(",", ":"))
    page = resource_path("pages/parse.html").read_text("utf-8")
    for name in ("parse.css", "parse.js"):
        page = page.replace(f"/*{name}*/", resource_path(f"pages/{name}").read_text("utf-8"))
    with atomic_output(path) as stream:
        # Without a `<`, no word can end the script element that holds it.
        stream.write(page.replace("/*data*/", data.replace("<", "\\u003c")).encode())


def _steps(
    model: LanguageModel, parser: StructuredModel, sentence: Sentence, count: int
) -> dict[str, Any]:
    """A step for `<s>`, for each word, and for `</s>`. All steps share one list of nodes."""
    words = sentence.tokens[:MOST_PARTIAL_WORDS]
    nodes: dict[Node, int] = {}
    state, beam = model.start(), parser.start()
    steps: list[dict[str, Any]] = [
        {"word": START, "parses": [], "beam": 1, "next": model.next_words(state)[:_NEXT_WORDS]}
    ]
    for at, measures in enumerate(measure_words(model, [words], False, 1)[0]):
        state, _ = model.advance(state, words[at])
        beam, _ = parser.advance(beam, words[at])
        best = parser.partial_parses(beam, words[: at + 1], count)
        weights = np.sort(np.exp(beam.log_weights()))[::-1]
        steps.append(
            {
                "word": sentence.typed[at],
                "scored_as": UNKNOWN if measures.unknown else words[at],
                **{name: getattr(measures, name) for name in _SHOWN},
                "parses": _drawn(best, weights.tolist(), nodes),
                "beam": len(beam),
                "next": model.next_words(state)[:_NEXT_WORDS],
            }
        )
    if words == sentence.tokens:
        (complete,) = parser.parse([words], parser.pool_size, 1)
        total = np.logaddexp.reduce([parse.logprob for parse in complete])
        posteriors = [math.exp(parse.logprob - total) for parse in complete]
        steps.append(
            {
                "word": END,
                "scored_as": END,
                "surprisal": -model.finish(state) / LN_2,
                "parses": _drawn(complete[:count], posteriors, nodes),
                "beam": len(complete),
                "next": [],
            }
        )
    return {"words": sentence.typed[:MOST_PARTIAL_WORDS], "steps": steps, "nodes": list(nodes)}


def _drawn(
    parses: Sequence[Parse], weights: Sequence[float], nodes: dict[Node, int]
) -> list[dict[str, Any]]:
    drawn = []
    for (steps, _), weight in zip(parses, weights, strict=False):
        forest = build(step._replace(word=str(at)) for at, step in enumerate(steps))
        drawn.append({"weight": weight, "heads": [_number(tree, nodes) for tree in forest]})
    return drawn


def _number(tree: HeadedTree, nodes: dict[Node, int]) -> int:
    children = tuple(_number(child, nodes) for child in tree.children)
    return nodes.setdefault((str(tree.label), int(tree.word), tree.head, children), len(nodes))
