"""Classes of unknown words, by their shape and ending, as parsers have long used.

A signature is the shape's letters, a hyphen and the ending: `a-ed` for "hunted", `A0-` for "TP53".
"""

from collections import Counter
from collections.abc import Iterable, Iterator

_LONGEST_ENDING = 3
_FEWEST_WORDS = 15
_MOST_SIGNATURES = 500


def signature_of(word: str) -> str:
    """The most specific one."""
    rest = word[1:]
    if word.isupper():
        shape = "A"
    elif rest != rest.lower():
        shape = "aA"
    elif word[:1].isupper():
        shape = "Aa"
    else:
        shape = "a" if any(map(str.isalpha, word)) else ""
    if not word.isalpha():
        shape += "0" * any(map(str.isdigit, word)) + "_" * ("-" in rest)
    return f"{shape}-{rest[-_LONGEST_ENDING:].lower()}"


def backoffs(signature: str) -> Iterator[str]:
    """Itself, and then with ever less of its ending."""
    shape, _, ending = signature.partition("-")
    return (f"{shape}-{ending[cut:]}" for cut in range(len(ending) + 1))


def learn_signatures(rare_words: Iterable[str]) -> list[str]:
    """Those that enough words need, when each word takes the most specific one that there is."""
    waiting = Counter(map(signature_of, rare_words))
    fewest, learned = max(_FEWEST_WORDS, waiting.total() / _MOST_SIGNATURES), []
    for length in range(_LONGEST_ENDING, -1, -1):
        pooled: Counter[str] = Counter()
        for signature, words in waiting.items():
            shape, _, ending = signature.partition("-")
            pooled[f"{shape}-{ending[-length:] if length else ''}"] += words
        learned += sorted(each for each, words in pooled.items() if words >= fewest)
        waiting = Counter({each: words for each, words in pooled.items() if words < fewest})
    return learned
