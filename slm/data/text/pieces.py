"""A SentencePiece model, in a tokeniser's place."""

import base64
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from slm.data.text.conventions import Conventions
from slm.data.text.tokeniser import Tokeniser
from slm.io.errors import InputError
from slm.io.paths import unreadable

MOST_BYTES = 50_000_000
_SURROGATES = 0xD800


class PieceTokeniser(Tokeniser):
    def __init__(self, model: bytes, offset: int | None = None) -> None:
        """With an `offset`, a piece is the character of its id plus that, as in NeMo."""
        import sentencepiece

        super().__init__(Conventions(*[frozenset[str]()] * 6, raw=True))  # type: ignore[arg-type, misc]
        self._model, self._offset = model, offset
        self._processor = sentencepiece.SentencePieceProcessor()
        try:
            self._processor.load_from_serialized_proto(model)
        except RuntimeError:
            raise ValueError("it is not a SentencePiece model") from None
        if offset is not None and not 32 < offset <= _SURROGATES - len(self._processor):
            raise ValueError(f"its pieces do not fit among the characters from {offset} on")

    @classmethod
    def read(cls, path: str | PathLike[str], offset: int | None) -> "PieceTokeniser":
        try:
            with Path(path).open("rb") as stream:
                return cls(stream.read(MOST_BYTES), offset)
        except OSError as error:
            raise unreadable(error, str(path)) from None
        except ValueError as error:
            raise InputError(
                str(error), "Give the .model file that spm_train wrote", path
            ) from None

    def to_json(self) -> dict[str, Any]:
        return {"sentencepiece": base64.b64encode(self._model).decode(), "offset": self._offset}

    def split(self, line: str) -> list[str]:
        if self._offset is None:
            return list(self._processor.encode(line, out_type=str))
        return [chr(number + self._offset) for number in self._processor.encode(line)]

    def split_chunks(self, chunks: Sequence[str]) -> list[list[str]]:
        """A chunk's pieces may depend on whether a space came before it."""
        pieces, by_chunk = self.split(" ".join(chunks)), list(map(self.split, chunks))
        if [piece for each in by_chunk for piece in each] == pieces:
            return by_chunk
        ends = [len(self.split(" ".join(chunks[:end]))) for end in range(len(chunks))]
        return [pieces[start:end] for start, end in zip(ends, [*ends[1:], None], strict=True)]


def restore_tokeniser(stored: Mapping[str, Any]) -> Tokeniser:
    if "sentencepiece" in stored:
        return PieceTokeniser(base64.b64decode(stored["sentencepiece"]), stored["offset"])
    return Tokeniser.from_json(stored)
