"""Kaldi's `words.txt`, and its conventions for scale."""

from collections.abc import Iterable
from pathlib import Path

from slm.data.text.characters import split_at_spaces
from slm.io import STDIN, display_name, read_lines
from slm.io.errors import InputError
from slm.tasks.rescoring.formats.reading import Input, Reading, spoken

DEFAULT_ACOUSTIC_SCALE = 0.1

_FOLDERS_SEARCHED = 3  # the input's own, and those above it


def acoustic_scale(reading: Reading) -> float:
    if reading.acoustic_scale is not None:
        return reading.acoustic_scale
    return 1 / reading.decoder_lm_scale if reading.decoder_lm_scale else DEFAULT_ACOUSTIC_SCALE


class Symbols:
    """Spells word ids. Labels that are not all numbers are words already."""

    def __init__(self, labels: Iterable[str], path: str, reading: Reading) -> None:
        """`labels` is a sample from the file at `path`."""
        self._path = display_name(path)
        self._table = reading.symbols or table_beside(path)
        self._words: dict[str, str] | None = None
        if all(map(str.isdigit, labels)):
            self._words = _read_table(self._table) if self._table else {}

    def spell(self, labels: Iterable[str], utterance: str, line: int) -> str:
        if self._words is None:
            return spoken(labels)
        try:
            return spoken(self._words[label] for label in labels if label != "0")
        except KeyError as error:
            lack = f"which is not in {self._table}" if self._table else "and there is no words.txt"
            raise InputError(
                f"utterance {utterance!r} has the word id {error.args[0]}, {lack}",
                "Give the decoding graph's words.txt with --symbols",
                self._path,
                line,
            ) from None


def is_symbol_table(path: str) -> bool:
    rows = [split_at_spaces(line) for line in Input(path).head()]
    return all(len(row) == 2 and row[1].isdigit() for row in rows)


def table_beside(path: str) -> str | None:
    folders = list(Path(path).absolute().parents)[:_FOLDERS_SEARCHED] if path != STDIN else []
    tables = (folder / f"words.txt{end}" for folder in folders for end in ("", ".gz"))
    return next((str(table) for table in tables if table.is_file()), None)


def _read_table(path: str) -> dict[str, str]:
    words = {}
    for number, line in enumerate(read_lines(path), 1):
        if fields := split_at_spaces(line):
            if len(fields) != 2 or not fields[1].isdigit():
                raise InputError(
                    "this is not a line of a symbol table",
                    "Give Kaldi's words.txt, with lines of `word id`, with --symbols",
                    display_name(path),
                    number,
                )
            words[fields[1]] = fields[0]
    return words
