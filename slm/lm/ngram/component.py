"""A count model as a predictor, a tagger or a constructor."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from slm._core.kernels import ThreadPool
from slm._core.ngram import CompiledCounts
from slm.data.contexts import Context
from slm.data.text.vocabulary import Vocabulary
from slm.lm.ngram.backoff import Backoff

SMOOTHING_NAMES = {"kn": "Kneser-Ney", "di": "deleted interpolation"}


class CountComponent:
    KIND = "counts"

    def __init__(self, context: Context, smoothing: str, backoff: Backoff) -> None:
        if smoothing not in SMOOTHING_NAMES:
            raise ValueError(f"there is no smoothing {smoothing!r}")
        self.context = context
        self.smoothing = smoothing
        self.backoff = backoff

    @property
    def size(self) -> int:
        return sum(self.backoff.entry_counts)

    @property
    def description(self) -> str:
        return f"reads {self.context.spec}; {SMOOTHING_NAMES[self.smoothing]}"

    def fits(self, vocabulary: Vocabulary, labels: int, outcomes: int) -> bool:
        return len(self.backoff.unigrams) == outcomes

    def compile(self, thread_pool: ThreadPool) -> CompiledCounts:
        return CompiledCounts(self.backoff.table, self.context.reader())

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.KIND, "context": self.context.spec, "smoothing": self.smoothing}

    def arrays(self) -> dict[str, NDArray[Any]]:
        return self.backoff.arrays()

    @classmethod
    def restore(
        cls, role: str, stored: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> "CountComponent":
        context = Context.parse(stored["context"], role, labels_first=True)
        backoff = Backoff.restore(arrays, len(context.items))
        backoff.table  # noqa: B018
        return cls(context, stored["smoothing"], backoff)
