"""Text that comes with no trees starts from the `english` model, and so must be English."""

import shlex
from collections.abc import Sequence

from slm.io.errors import InputError
from slm.io.paths import names_of
from slm.training.inputs import Inputs

_COMMONEST = 150
# Those words make up 35% to 60% of English of any field, and under 15% of other languages.
_LEAST_SHARE = 0.2


def check_english(inputs: Inputs, text: Sequence[str]) -> None:
    assert inputs.init and inputs.spool
    counts = {word: n for word, n in inputs.spool.word_counts(set()).items() if _is_telling(word)}
    commonest = list(filter(_is_telling, inputs.init.vocabulary.words))[:_COMMONEST]
    share = sum(counts.get(word, 0) for word in commonest) / max(1, sum(counts.values()))
    if share < _LEAST_SHARE:
        files = " ".join(f"--text {shlex.quote(path)}" for path in text)
        raise InputError(
            f"this does not look like English: only {share:.0%} of its words are among the "
            "commonest English ones",
            "For another language, download its treebank from https://universaldependencies.org "
            "and start from that:\n"
            f"  slm train xx-ud-train.conllu {files} --raw -o my.slm\n"
            "If it is English, add --init english",
            names_of(text),
        )


def _is_telling(word: str) -> bool:
    """Many languages share punctuation, numbers and words of one letter."""
    return len(word) > 1 and any(map(str.isalpha, word))
