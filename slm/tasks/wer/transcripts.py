"""Reads references and hypotheses by utterance."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import itemgetter
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from slm.data.text.characters import split_at_spaces
from slm.data.text.vocabulary import without_sentence_marks
from slm.data.trees.formats import without_model
from slm.io import display_name, expand_paths, read_lines, tables
from slm.io.errors import InputError, warn
from slm.io.json_values import json_text, json_values, starts_as_json
from slm.io.numbers import read_number
from slm.io.records import field_value, has_field
from slm.io.text import peek
from slm.tasks.wer.errors import MAX_WORDS, too_long
from slm.tasks.wer.word_graph import WordGraph

FORMATS = ("kaldi", "trn", "json", "lines", "ctm")
# Of one file, which is held whole.
MAX_LINES = 1_000_000
MAX_CHARACTERS = 150_000_000
_SHORT_LINES = 3  # of CTM or indented JSON, that count as one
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
_TRN_ID = re.compile(r"\(\s*(([^()\s][^()]{0,1000}?)(?:\s{1,9}[-+]?\d+(?:\.\d+)?)?)\s{0,9}\)\s*$")
_CTM_ALTERNATIVES = {"<ALT_BEGIN>": "{", "<ALT>": "/", "<ALT_END>": "}"}
_AUDIO_SUFFIX = re.compile(
    r"\.(wav|flac|mp3|mp4|m4a|aac|ogg|opus|webm|aiff?|au|sph|wv[12]|raw|pcm"
    r"|mfcc?|plp|fbank|fbk|feat?|htk|lat|slf|lab|rec)(\.gz)?$",
    re.IGNORECASE,
)
_CHANNEL = re.compile(r"[ABab]|\d\d?")
_NO_VALUE = ("NA", "<NA>", "-", "*")
_COMMENT = ";;"
_ID_CELL = re.compile(r'"?([^\s,;"]+)"?([,;])([\d ]?)')


class Transcript(NamedTuple):
    id: str
    text: str
    path: str
    line: int
    has_alternatives: bool = False
    id_is_first_word: bool = False
    other_id: str = ""  # its audio file, or its id with the number that was taken for a score
    is_ctm: bool = False
    clip: str = ""  # its audio file and offset, if its id is only the number of its row

    @property
    def has_a_word_for_id(self) -> bool:
        return self.id_is_first_word and not re.search(r"[\d_]", self.id)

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


def file_id(name: str) -> str:
    """The id of an utterance that is named by its file. The dot in `sw2001.A` starts no suffix."""
    path = PurePosixPath(name.replace("\\", "/"))
    return path.stem if len(path.parts) > 1 else _AUDIO_SUFFIX.sub("", name)


def espnet_words(rec_text: str) -> str:
    """ESPnet 1 runs its tokens together, with `▁` at the start of each word."""
    return " ".join(split_at_spaces(re.sub("▁|<space>|<blank>|<eos>|<sos/eos>", " ", rec_text)))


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
        transcripts += _read_file(file, file_format, numbered, fields)
    if not transcripts:
        raise InputError("there are no utterances", "Give lines of `id words`", display_name(path))
    _warn_of_a_title(transcripts)
    return list(map(_with_plain_spaces, transcripts))


def _read_file(
    path: str, file_format: str | None, numbered: bool, fields: tuple[str, ...]
) -> Iterator[Transcript]:
    name = display_name(path)
    top, stream = peek(without_model(read_lines(path), name), tables.TOP_LINES)
    # What can run over many lines is read as a stream, so that it is refused if it does not end.
    if file_format == "json" or (not file_format and starts_as_json(_filled(top)[:3])):
        is_indented = not any(line.rstrip().endswith("}") for line in top[:1])
        return _from_json(_bounded(stream, name, is_indented), name, fields)
    if file_format == "ctm" or (not file_format and _is_ctm(top, name)):
        return _ctm(_bounded(stream, name, True), name)
    stream = _bounded(stream, name)
    if not file_format and (header := tables.find_header(top, ID_FIELDS, fields)):
        return _from_table(tables.read_table(stream, header, name), fields)
    lines = list(stream)
    while not file_format and lines and not lines[-1].strip():
        lines.pop()  # an editor's, not an empty utterance
    if not file_format and (mark := _mark_after_ids(lines)):
        header = tables.Header(0, mark, ["id", *fields[:1]])
        return _from_table(tables.read_table(lines, header, name), fields)
    chosen = file_format or _detect(lines, numbered)
    return {"kaldi": _kaldi, "trn": _trn, "lines": _lines}[chosen](lines, name)


def _bounded(lines: Iterable[str], name: str, are_short: bool = False) -> Iterator[str]:
    most, characters = MAX_LINES * (_SHORT_LINES if are_short else 1), 0
    for number, line in enumerate(lines, 1):
        if number > most or (characters := characters + len(line)) > MAX_CHARACTERS:
            cause = f"the transcripts run past {most:,} lines or {MAX_CHARACTERS:,} characters"
            raise InputError(cause, "Score them in parts", name, number)
        yield line


def _filled(lines: list[str]) -> list[str]:
    return [line for line in lines if line.strip() and not line.startswith(_COMMENT)]


def _with_plain_spaces(transcript: Transcript) -> Transcript:
    words = without_sentence_marks(split_at_spaces(transcript.text))
    if len(words) > MAX_WORDS:
        raise too_long(f"utterance {transcript.id!r}", transcript.path, transcript.line)
    return transcript._replace(text=" ".join(words))


def _warn_of_a_title(transcripts: list[Transcript]) -> None:
    first, *others = transcripts
    if others and first.has_a_word_for_id and not any(each.has_a_word_for_id for each in others):
        warn(
            f"this is read as the utterance {first.id!r}. If it is a title, remove it.",
            first.path,
            first.line,
        )


def _is_ctm(head: list[str], name: str) -> bool:
    """Refuses STM. Times are told from spoken numbers by their fractions, and their channel."""
    rows = [line.split() for line in _filled(head)]
    # Lines of `id words` may start alike too, but only by being the same.
    goes_on = len({tuple(row[:2]) for row in rows}) < len(set(map(tuple, rows)))
    has_channels = goes_on or all(_CHANNEL.fullmatch("".join(row[1:2])) for row in rows)

    def has_times(at: int) -> bool:
        pairs = [row[at : at + 2] for row in rows if len(row) >= 5]
        times = [
            pair for pair in pairs if all(x == "*" or read_number(x) is not None for x in pair)
        ]
        return has_channels and 2 * len(times) > len(rows) and not "".join(chain(*times)).isdigit()

    suffixes = PurePosixPath(name.lower()).suffixes
    if has_times(3) or (".stm" in suffixes and all(len(row) >= 5 for row in rows[:1])):
        raise InputError(
            "this has a start and an end time on each line, as STM has, and is not read",
            "Give lines of `id words`, trn or CTM",
            name,
        )
    timed = [row for row in rows if len(row) >= 5]
    is_short = all(len(row) <= 8 for row in rows)
    return (is_short and has_times(2)) or (".ctm" in suffixes and 2 * len(timed) > len(rows))


def _detect(lines: list[str], numbered: bool) -> str:
    filled = _filled(lines)
    # Lines of Kaldi text can end in `(laughs)`, but not most of them, and each in its own way.
    if 2 * len({found[1] for found in map(_TRN_ID.search, filled) if found}) > len(filled):
        return "trn"
    has_ids = all(any(map(str.isdigit, line.split()[0])) for line in filled)
    return "lines" if numbered and not has_ids else "kaldi"


def _kaldi(lines: list[str], name: str) -> Iterator[Transcript]:
    rows = [line.strip().split("\t")[1:] for line in _filled(lines[: tables.TOP_LINES])]
    with_numbers = [row for row in rows if row[1:] and set(map(read_number, row)) != {None}]
    if 2 * len(with_numbers) > len(rows):
        warn(
            "every column after the id is read as words, numbers too. Add a header that names "
            "the columns id and text.",
            name,
        )
    for number, line in enumerate(lines, 1):
        if line.strip() and not line.startswith(_COMMENT):
            utterance, *words = split_at_spaces(line)
            yield Transcript(utterance, " ".join(words), name, number, id_is_first_word=True)


def _trn(lines: list[str], name: str) -> Iterator[Transcript]:
    transcripts = []
    for number, line in enumerate(lines, 1):
        if line.strip() and not line.startswith(_COMMENT):
            found = _TRN_ID.search(line)
            if not found:
                raise InputError("this line of trn has no id", "End it with (id)", name, number)
            whole, text = plain_id(found[1]), line[: found.start()]
            transcripts.append(
                Transcript(plain_id(found[2]), text, name, number, True, other_id=whole)
            )
    # In `(call 1)` and `(call 2)`, the numbers are no scores.
    uses = Counter(each.id for each in transcripts)
    for each in transcripts:
        is_numbered = uses[each.id] > 1 and each.other_id[len(each.id) + 1 :].isdigit()
        yield each._replace(id=each.other_id) if is_numbered else each


def _ctm(lines: Iterable[str], name: str) -> Iterator[Transcript]:
    """A word a line. An utterance is one channel of a recording, in the order of time."""
    channels: dict[tuple[str, str], tuple[int, list[tuple[float, str]]]] = {}
    depth = 0  # of alternatives, which stay together after the word before them
    for number, line in enumerate(lines, 1):
        if not (row := split_at_spaces(line)) or line.startswith(_COMMENT):
            continue
        first, words = channels.setdefault((row[0], "".join(row[1:2])), (number, []))
        word = row[4] if len(row) > 4 else ""
        depth += word == "<ALT_BEGIN>"
        start = (words[-1][0] if words else 0.0) if depth and word else _ctm_start(row)
        depth = max(depth - (word == "<ALT_END>"), 0)
        if start is None:
            raise InputError(
                "this is not a line of CTM",
                "Write `recording channel start duration word`, and perhaps a confidence",
                name,
                number,
            )
        words.append((start, word))
        if len(words) > MAX_WORDS:
            raise too_long(f"utterance {row[0]!r}", name, first)
    uses = Counter(recording for recording, _ in channels)
    for (recording, channel), (first, words) in channels.items():
        spoken = [word for _, word in sorted(words, key=itemgetter(0)) if word != "<eps>"]
        text = " ".join(_CTM_ALTERNATIVES.get(word, word) for word in spoken)
        whole, branches = f"{recording}-{channel}", "<ALT_BEGIN>" in spoken
        utterance = whole if uses[recording] > 1 else recording
        yield Transcript(utterance, text, name, first, branches, other_id=whole, is_ctm=True)


def _ctm_start(row: list[str]) -> float | None:
    """None if the row is malformed, as when a second word stands in the confidence's place."""
    numbers = [read_number(cell) for cell in row[2:4] + row[5:6] if cell.upper() not in _NO_VALUE]
    if len(row) < 5 or None in numbers:
        return None
    return read_number(row[2])


def _lines(lines: list[str], name: str) -> Iterator[Transcript]:
    return (Transcript(str(number), line, name, number + 1) for number, line in enumerate(lines))


def _mark_after_ids(lines: list[str]) -> str | None:
    """The comma or semicolon of a table with no header, if every line has it after an id."""
    starts = [_ID_CELL.match(line) for line in lines if line.strip()]
    if not starts or not all(start and re.search(r"\d", start[1]) for start in starts):
        return None
    (mark, *others) = {start[2] for start in starts if start}
    if others or all(start and start[3] for start in starts):  # as in `1,000 men`
        return None
    return mark


def _from_table(table: tables.Table, fields: tuple[str, ...]) -> Iterator[Transcript]:
    ids, texts = table.find(ID_FIELDS) or 0, table.find(fields) or 0
    for line, cells in table.rows:
        yield Transcript(plain_id(cells[ids]), cells[texts], table.name, line)


def _from_json(lines: Iterable[str], name: str, fields: tuple[str, ...]) -> Iterator[Transcript]:
    """Records, as in a NeMo manifest, or one object keyed by id, as in mlm-scoring."""
    records = list(json_values(lines, name))
    ids = _record_ids([record if isinstance(record, dict) else {} for _, record in records])
    whole = records[0][1] if len(records) == 1 else None
    if fields and isinstance(whole, dict) and not has_field(whole, [*fields, "audio_filepath"]):
        if isinstance(whole.get("utts"), dict):
            whole = {key: _espnet_record(entry) for key, entry in whole["utts"].items()}
        ids, records = list(whole), [(records[0][0], record) for record in whole.values()]
    are_rows = ids == list(map(str, range(len(ids))))
    for utterance, (number, record) in zip(ids, records, strict=True):
        audio = str(record.get("audio_filepath", "")) if isinstance(record, dict) else ""
        text = field_value(record, fields) if isinstance(record, dict) else record
        text = text if fields else ""
        if not isinstance(text, str):
            raise InputError(
                f"utterance {utterance!r} has no transcript",
                f"Put it in a field named {' or '.join(fields)}",
                name,
                number,
            )
        utterance, audio = plain_id(json_text(utterance)), plain_id(json_text(audio))
        clip = audio if are_rows else ""
        if clip and (offset := read_number(str(record.get("offset")))):
            clip += f" at {offset} s"
        yield Transcript(utterance, json_text(text), name, number, other_id=audio, clip=clip)


def _espnet_record(entry: Any) -> dict[str, Any]:
    """The reference and the best hypothesis, in ESPnet 1's data.json."""
    match entry:
        case {"output": [{"rec_text": str(best)} as first, *_]}:
            return {"ref": first.get("text"), "hyp": espnet_words(best)}
        case {"output": [dict(first), *_]}:
            return first
    return {}


def _record_ids(records: list[dict[str, Any]]) -> list[str]:
    """Their own ids, or else the names of their audio files, or else numbers from 0."""
    own = [field_value(record, ID_FIELDS) for record in records]
    if None not in own:
        return list(map(str, own))
    stems = [PurePosixPath(str(record.get("audio_filepath", ""))).stem for record in records]
    # A manifest may cut one file into several utterances. A list names it once for each hypothesis.
    is_list = all(has_field(record, ["score"]) for record in records)
    files = {str(record.get("audio_filepath")) for record in records} if is_list else records
    if all(stems) and len(set(stems)) == len(files):
        return stems
    return list(map(str, range(len(records))))
