"""Moses's lists: `id ||| words ||| features ||| total`, and perhaps alignments after that."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from slm.data.text.characters import split_at_spaces
from slm.tasks.rescoring.formats.base import (
    Format,
    Location,
    ReadOptions,
    Source,
    as_number,
    grouped,
    most,
    show_score,
)
from slm.tasks.rescoring.nbest import Hypothesis, NBest, Rescored

_SEPARATOR = "|||"
_SOURCE_SPAN = re.compile(r"\|\d+-\d+\|")


def recognises(head: Sequence[str]) -> bool:
    return most(re.compile(r"\s*[^\s|]+\s*\|\|\|.*"), head)


def read(source: Source, options: ReadOptions) -> Iterator[NBest]:
    return grouped(_rows(source, options), source)


def write(lists: Iterable[Rescored]) -> Iterator[tuple[str, str]]:
    """Each model's log probability is a new feature, unweighted as the others are."""
    for rescored in lists:
        for hypothesis, total, logprobs in rescored.rows():
            utterance, text, features, _, *others = hypothesis.row
            is_old_style = "=" not in features and ":" in features
            names = (f"slm{n or ''}:" if is_old_style else f"SLM{n}=" for n in count())
            unused = (name for name in names if name not in features.split())
            added = " ".join(f"{next(unused)} {show_score(logprob)}" for logprob in logprobs)
            scores = f"{features.rstrip()} {added} ", f" {show_score(total)}{' ' * bool(others)}"
            yield "", _SEPARATOR.join([utterance, text, *scores, *others])


def _rows(source: Source, options: ReadOptions) -> Iterator[tuple[Location, Hypothesis]]:
    for number, line in source.filled_lines():
        fields = line.split(_SEPARATOR)
        at = Location(fields[0].strip(), source.name, number)
        if len(fields) < 4:
            raise at.error(
                f"a line of utterance {at.utterance[:40]!r} has {len(fields)} of its 4 fields",
                "Write `id ||| words ||| features ||| total`",
            )
        words = [word for word in split_at_spaces(fields[1]) if not _SOURCE_SPAN.fullmatch(word)]
        score = at.score(fields[3].strip())
        columns = _features(fields[2], at) if options.columns else {}
        yield at, Hypothesis(" ".join(_surface_forms(words)), score, row=fields, columns=columns)


def _features(text: str, at: Location) -> dict[str, float]:
    """`tm: -1 -2` gives tm_1 and tm_2. Sparse ones have `_` in their names, and are left out."""
    features, name, counts = {}, "feature", Counter[str]()
    for token in text.split():
        if as_number(token) is None:
            name = token.rstrip(":=")
        elif "_" not in name:
            counts[name] += 1
            features[f"{name}_{counts[name]}"] = at.score(token)
    return features


def _surface_forms(words: list[str]) -> list[str]:
    """A factored system writes every word as `word|tag`. Any may write `word|UNK|UNK|UNK`."""
    is_factored = all("|" in word[1:-1] for word in words)
    return [
        word[: word.index("|", 1)] if is_factored or word[1:].endswith("|UNK") else word
        for word in words
    ]


FORMAT = Format(
    "moses", "id ||| words ||| features ||| total", read, write, recognises, numbered=True
)
