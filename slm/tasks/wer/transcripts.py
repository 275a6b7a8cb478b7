"""Reads references and hypotheses by utterance, and pairs them."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from slm.data.text.characters import split_at_spaces
from slm.data.text.vocabulary import without_sentence_marks
from slm.io import display_name, expand_paths, read_lines, tables
from slm.io.errors import InputError
from slm.io.json_values import json_text, json_values, starts_as_json
from slm.io.records import field_value, has_field
from slm.tasks.wer.errors import Reference, WordErrors
from slm.tasks.wer.word_graph import WordGraph

FORMATS = ("kaldi", "trn", "json", "lines")
# Beside `utt_id`, `id` is likely a row's number; beside `hyp`, `text` is likely the reference.
ID_FIELDS = ("utt_id", "uttid", "utterance_id", "utt", "id", "utterance", "sentence_id", "key")
REFERENCE_FIELDS = ("ref", "reference", "text", "transcript", "transcription", "sentence", "words")
HYPOTHESIS_FIELDS = (
    "pred_text",
    "hyp",
    "hypothesis",
    "text",
    "transcript",
    "transcription",
    "words",
)

# Sphinx puts a score after the id.
_TRN_ID = re.compile(r"\(\s*([^()\s][^()]{0,1000}?)(?: -\d+)?\s{0,9}\)\s*$")
_TRN_COMMENT = ";;"
_ID_CELL = re.compile(r'"?([^\s,;"]+)"?([,;])([\d ]?)')

logger = logging.getLogger(__name__)


class Transcript(NamedTuple):
    id: str
    text: str
    path: str
    line: int
    has_alternatives: bool = False
    id_is_first_word: bool = False

    def graph(self) -> WordGraph:
        if not self.has_alternatives:
            return WordGraph.of(self.text)
        try:
            return WordGraph.with_alternatives(self.text)
        except ValueError as error:
            raise InputError(
                f"in utterance {self.id!r}, {error}",
                "Write alternatives as { one / other / @ }",
                self.path,
                self.line,
            ) from None


def plain_id(spelling: str) -> str:
    """An id that can start a line of `id words`."""
    return "_".join(split_at_spaces(spelling))


def read_transcripts(
    path: str,
    file_format: str | None = None,
    *,
    numbered: bool = False,
    fields: tuple[str, ...] = REFERENCE_FIELDS,
) -> list[Transcript]:
    """If the utterances are `numbered`, a file with no ids has one a line, from 0.

    JSON has its text in one of the `fields`. If there are none, only ids are read.
    """
    transcripts: list[Transcript] = []
    for file in expand_paths([path]):
        lines, name = list(read_lines(file)), display_name(file)
        while not file_format and lines and not lines[-1].strip():
            lines.pop()  # an editor's, not an empty utterance
        chosen = file_format or _detect(lines, numbered)
        if chosen == "json":
            transcripts += _from_json(lines, name, fields)
        elif not file_format and (table := _table(lines, name, fields)):
            transcripts += _from_table(table, fields)
        else:
            transcripts += {"kaldi": _kaldi, "trn": _trn, "lines": _lines}[chosen](lines, name)
    if not transcripts:
        raise InputError("there are no utterances", "Give lines of `id words`", display_name(path))
    _warn_of_a_title(transcripts)
    return [
        each._replace(text=" ".join(without_sentence_marks(split_at_spaces(each.text))))
        for each in transcripts
    ]


def _warn_of_a_title(transcripts: list[Transcript]) -> None:
    first, *others = transcripts
    if others and _has_a_word_for_id(first) and not any(map(_has_a_word_for_id, others)):
        logger.warning(
            "%s:%d: this is read as the utterance %r. If it is a title, remove it.",
            first.path,
            first.line,
            first.id,
        )


class References:
    """Hands out each reference once, so that an utterance missing on either side is noticed."""

    def __init__(self, transcripts: Iterable[Transcript], case_sensitive: bool = False) -> None:
        self._case_sensitive = case_sensitive
        self._unused: dict[str, list[Transcript]] = {}
        self._used: set[str] = set()
        for transcript in transcripts:
            self._unused.setdefault(transcript.id.lower(), []).append(transcript)
            self._path = transcript.path

    def take(self, utterance: str) -> Reference:
        """Ids match in any case, as in sclite, but an exact match comes first."""
        transcript = self._find(plain_id(utterance)) or self._find_with_spaces(utterance)
        if transcript is None:
            raise InputError(
                f"utterance {utterance!r} has "
                + ("two hypotheses" if utterance in self._used else "no reference"),
                "Give both files the same ids, each once",
                self._path,
            )
        self._used.add(utterance)
        return Reference(transcript.graph(), self._case_sensitive)

    def check_all_taken(self) -> None:
        left = [transcript for same in self._unused.values() for transcript in same]
        if left:
            fault = "two references" if left[0].id in self._used else "no hypothesis"
            others = f", and {len(left) - 1:,} more are unmatched" if left[1:] else ""
            raise InputError(
                f"utterance {left[0].id!r} has {fault}{others}",
                "Give both files the same ids, each once",
                left[0].path,
                left[0].line,
            )

    def _find(self, utterance: str) -> Transcript | None:
        same = self._unused.get(utterance.lower())
        if not same:
            return None
        return same.pop(next((n for n, each in enumerate(same) if each.id == utterance), 0))

    def _find_with_spaces(self, utterance: str) -> Transcript | None:
        """In `id words`, all but the first part of an id with spaces was read as words."""
        first, *rest = split_at_spaces(utterance) or [""]
        same = self._unused.get(first.lower(), [])
        for number, transcript in enumerate(same):
            words = split_at_spaces(transcript.text)
            if words[: len(rest)] == rest:
                return same.pop(number)._replace(text=" ".join(words[len(rest) :]))
        return None


def compare_files(
    reference_path: str, hypothesis_path: str, file_format: str | None, case_sensitive: bool
) -> dict[str, WordErrors]:
    """Each utterance's errors, in the order of the hypotheses."""
    hypotheses = read_transcripts(hypothesis_path, file_format, fields=HYPOTHESIS_FIELDS)
    if not file_format and all(_has_a_word_for_id(each) for each in hypotheses):
        logger.warning(
            "%s: the first word of each line, such as %r, is read as its id. "
            "If there are no ids, pass --format lines.",
            hypotheses[0].path,
            hypotheses[0].id,
        )
    numbered = all(each.id == str(number) for number, each in enumerate(hypotheses))
    references = References(
        read_transcripts(reference_path, file_format, numbered=numbered), case_sensitive
    )
    errors = {each.id: references.take(each.id).errors(each.graph()) for each in hypotheses}
    references.check_all_taken()
    if len(errors) < len(hypotheses):
        first = {each.id: each for each in reversed(hypotheses)}
        again = next(each for each in hypotheses if each is not first[each.id])
        raise InputError(
            f"utterance {again.id!r} occurs twice",
            "Give each id once; if these files have no ids, pass --format lines",
            again.path,
            again.line,
        )
    return errors


def _has_a_word_for_id(transcript: Transcript) -> bool:
    return transcript.id_is_first_word and not re.search(r"[\d_]", transcript.id)


def _detect(lines: list[str], numbered: bool) -> str:
    filled = [line for line in lines if line.strip() and not line.startswith(_TRN_COMMENT)]
    if starts_as_json(islice(filled, 3)):
        return "json"
    # Lines of Kaldi text can end in `(laughs)`, but not most of them, and each in its own way.
    if 2 * len({found[1] for found in map(_TRN_ID.search, filled) if found}) > len(filled):
        return "trn"
    has_ids = all(any(map(str.isdigit, line.split()[0])) for line in filled)
    return "lines" if numbered and not has_ids else "kaldi"


def _kaldi(lines: list[str], name: str) -> Iterator[Transcript]:
    for number, line in enumerate(lines, 1):
        if line.strip() and not line.startswith(_TRN_COMMENT):
            utterance, *words = split_at_spaces(line)
            yield Transcript(utterance, " ".join(words), name, number, id_is_first_word=True)


def _trn(lines: list[str], name: str) -> Iterator[Transcript]:
    for number, line in enumerate(lines, 1):
        if line.strip() and not line.startswith(_TRN_COMMENT):
            found = _TRN_ID.search(line)
            if not found:
                raise InputError("this line of trn has no id", "End it with (id)", name, number)
            yield Transcript(plain_id(found[1]), line[: found.start()], name, number, True)


def _lines(lines: list[str], name: str) -> Iterator[Transcript]:
    return (Transcript(str(number), line, name, number + 1) for number, line in enumerate(lines))


def _table(lines: list[str], name: str, fields: tuple[str, ...]) -> tables.Table | None:
    """With a header; or without one, if every line starts with an id and a comma or semicolon."""

    def is_header(row: list[str]) -> bool:
        return all(tables.find_column(row, names) is not None for names in (ID_FIELDS, fields))

    if header := tables.find_header(lines, is_header):
        return tables.read_table(lines, header, name)
    starts = [_ID_CELL.match(line) for line in lines if line.strip()]
    if not starts or not all(start and re.search(r"\d", start[1]) for start in starts):
        return None
    (mark, *others) = {start[2] for start in starts if start}
    if others or all(start and start[3] for start in starts):  # as in `1,000 men`
        return None
    return tables.read_table(lines, tables.Header(0, mark, ["id", *fields[:1]]), name)


def _from_table(table: tables.Table, fields: tuple[str, ...]) -> Iterator[Transcript]:
    ids, texts = table.find(ID_FIELDS) or 0, table.find(fields) or 0
    for line, cells in table.rows:
        yield Transcript(plain_id(cells[ids]), cells[texts], table.name, line)


def _from_json(lines: list[str], name: str, fields: tuple[str, ...]) -> Iterator[Transcript]:
    """Records, as in a NeMo manifest, or one object keyed by id, as in mlm-scoring."""
    records = list(json_values(lines, name))
    ids = _record_ids([record if isinstance(record, dict) else {} for _, record in records])
    whole = records[0][1] if len(records) == 1 else None
    if fields and isinstance(whole, dict) and not has_field(whole, [*fields, "audio_filepath"]):
        ids, records = list(whole), [(records[0][0], record) for record in whole.values()]
    for utterance, (number, record) in zip(ids, records, strict=True):
        text = field_value(record, fields) if isinstance(record, dict) else record
        text = text if fields else ""
        if not isinstance(text, str):
            raise InputError(
                f"utterance {utterance!r} has no transcript",
                f"Put it in a field named {' or '.join(fields)}",
                name,
                number,
            )
        yield Transcript(plain_id(json_text(utterance)), json_text(text), name, number)


def _record_ids(records: list[dict[str, Any]]) -> list[str]:
    """Their own ids, or else the names of their audio files, or else numbers from 0."""
    own = [field_value(record, ID_FIELDS) for record in records]
    if None not in own:
        return list(map(str, own))
    stems = [PurePosixPath(str(record.get("audio_filepath", ""))).stem for record in records]
    if all(stems) and len(set(stems)) == len(stems):
        return stems
    return list(map(str, range(len(records))))
