"""Work that can be cut into pieces and done anywhere."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, ClassVar, Generic, TypeVar

from slm._core.kernels import instruction_set
from slm._core.machine import stream_in_threads
from slm.data.blocks import Entry, TextBlock, blocks, recut
from slm.io.errors import warn
from slm.lm.base import LanguageModel
from slm.lm.container import Stored

Piece = TypeVar("Piece")
Answer = TypeVar("Answer")

Models = Sequence[LanguageModel]


class Job(ABC, Generic[Piece, Answer]):
    """A dataclass whose fields are all the settings that an answer depends on.

    Parts keep its name, its fields, a digest of each piece's `content` and each `stored` answer,
    so those are a stored format.
    """

    NAME: ClassVar[str]

    @abstractmethod
    def run(self, models: Models, piece: Piece, threads: int) -> Answer:
        """No answer depends on the threads, or on the pieces before it."""

    def is_quick(self, models: Models) -> bool:
        """Whether a piece takes little longer to run than to read. Several may then run at once."""
        return False

    def content(self, piece: Piece) -> Any:
        """All that `run` reads of the piece, as JSON."""
        return piece

    @abstractmethod
    def stored(self, answer: Answer) -> Stored: ...

    @abstractmethod
    def restored(self, stored: Stored) -> Answer: ...


Key = TypeVar("Key")

# Parts are matched to the input piece by piece, so how it is cut belongs to their format.
PIECE_TOKENS = 5_000


class Runner(ABC):
    threads: int  # of this process

    @abstractmethod
    def map(
        self, job: Job[Piece, Answer], models: Models, pieces: Iterable[tuple[Key, Piece | None]]
    ) -> Iterator[tuple[Key, Answer]]:
        """Streams the answers in order, each with its piece's key, which stays in this process.

        None keeps the place of a piece that needs no answer.
        """

    @property
    def live(self) -> "Runner":
        """For the rest of a command's work. Shards serve only its main job."""
        return self

    def at_once(self, job: Job[Piece, Answer], models: Models) -> int:
        """How many of the job's pieces this process runs side by side."""
        return 1

    def cores(self) -> int:
        """How many threads will work on the pieces."""
        return self.threads

    def cut(self, entries: Iterable[Entry], words: Callable[[Entry], int]) -> Iterator[list[Entry]]:
        """Into pieces small enough that a modest input keeps many workers busy."""
        tokens = 0

        def piece_of(entry: Entry) -> int:
            nonlocal tokens
            before, tokens = tokens, tokens + words(entry) + 1
            return self._piece_at(before)

        return (list(piece) for _, piece in groupby(entries, piece_of))

    def cut_text(self, text: Iterable[TextBlock]) -> Iterable[TextBlock]:
        return recut(text, self.cut)

    def _piece_at(self, tokens: int) -> int:
        """A number that changes where a piece ends."""
        return tokens // PIECE_TOKENS


class InProcess(Runner):
    """Its pieces are whole blocks. Its threads share each, unless the job is quick."""

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def map(
        self, job: Job[Piece, Answer], models: Models, pieces: Iterable[tuple[Key, Piece | None]]
    ) -> Iterator[tuple[Key, Answer]]:
        wanted = ((key, piece) for key, piece in pieces if piece is not None)
        if self.at_once(job, models) > 1:
            return stream_in_threads(
                lambda each: (each[0], job.run(models, each[1], 1)), wanted, self.threads
            )
        return ((key, job.run(models, piece, self.threads)) for key, piece in wanted)

    def at_once(self, job: Job[Piece, Answer], models: Models) -> int:
        return self.threads if job.is_quick(models) else 1

    def cut(self, entries: Iterable[Entry], words: Callable[[Entry], int]) -> Iterator[list[Entry]]:
        return blocks(entries, words)

    def cut_text(self, text: Iterable[TextBlock]) -> Iterable[TextBlock]:
        return text


Workers = Runner | int  # a number is of this process's threads


def runner_of(workers: Workers) -> Runner:
    return workers if isinstance(workers, Runner) else InProcess(workers)


def warn_of_other_kernels(who: str, kernels: str, whom: str) -> None:
    warn(
        f"{who} used other kernels ({kernels}) than this process ({instruction_set()}), so the "
        f"last digits may differ from one process's. Give {whom} the same SLM_ISA."
    )
