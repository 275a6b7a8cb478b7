"""Work that can be cut into pieces and done anywhere."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar

from slm.models.protocol import LanguageModel
from slm.models.stored_forms import Stored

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

    @abstractmethod
    def content(self, piece: Piece) -> Any:
        """All that `run` reads of the piece, as JSON."""

    @abstractmethod
    def stored(self, answer: Answer) -> Stored: ...

    @abstractmethod
    def restored(self, stored: Stored) -> Answer: ...
