"""Text that is not yet a sentence a line: paragraphs, and the documents of JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from slm.data.text.segmentation import split_sentences
from slm.io.errors import InputError, SlmError, relocated, warn
from slm.io.json_values import starts_as_json
from slm.io.text import composed, peek

TEXT_FIELD = "text"

_MAY_BE_ABBREVIATED = re.compile(r"[^\W\d]\.$")
_NUMBER_OR_TAG = re.compile(r"\(?\d|N$|[<[]")
_OTHER_GAP = re.compile(r"""[^\S ](?<=[.?!"'”’»)].)|\0""")  # such as a no-break space after a stop
_DOCUMENT_MARK = re.compile(r"# ?newdoc(\s+id\s*=.*)?\s*")
_SAMPLE_LINES = 20
_SAMPLE_LENGTH = 2000
_FEWEST_SENTENCES = 5


class Entry(NamedTuple):
    """A line of plain text, or a record of JSON Lines."""

    path: str
    number: int  # of its line
    line: str  # as it came
    text: str
    fields: dict[str, Any] | None = None  # a record's


def sentence_lines(text: str) -> list[str]:
    """No sentence runs on past a line break."""
    return [" ".join(chunks) for line in text.splitlines() for chunks in _sentences(line)]


def _sentences(line: str) -> list[list[str]]:
    """In doubt there is no split, so that a line which is one sentence stays whole."""
    line = _OTHER_GAP.sub(" ", line).rstrip()
    is_tokenised = line.endswith((" .", " ?", " !"))
    is_lower_cased = line.islower() and line.endswith((".", "?", "!"))
    sentences: list[list[str]] = []
    had_words = False  # a heading's number has none
    for chunks in split_sentences(line):
        has_words = chunks != ["</s>"] and any(map(str.isalpha, "".join(chunks)))
        is_new = had_words and has_words
        if is_new and _MAY_BE_ABBREVIATED.search(sentences[-1][-1]):
            is_small = chunks[0].lstrip("(")[:1].islower() and not is_lower_cased
            is_new = not (is_tokenised or is_small or _NUMBER_OR_TAG.match(chunks[0]))
        if is_new or not sentences:
            sentences.append([])
        sentences[-1] += chunks
        had_words |= has_words
    return sentences


def unmarked(line: str) -> str:
    """In plain text, `# newdoc` stands for a blank line."""
    return "" if line[:1] == "#" and _DOCUMENT_MARK.fullmatch(line) else line


def checked_for_paragraphs(lines: Iterator[str], name: str) -> Iterator[str]:
    """All the same lines, with a warning if the first ones seem to be paragraphs."""
    top, lines = peek(lines, _SAMPLE_LINES)
    counts = [len(sentence_lines(line[:_SAMPLE_LENGTH])) for line in top if line.strip()]
    if sum(counts) >= max(_FEWEST_SENTENCES, 2 * len(counts)):
        warn(
            f"{name} looks like paragraphs, but is read as a sentence a line. Pass --format "
            "paragraphs to split them, or --format text if that is right."
        )
    return lines


def is_json_lines(sample: Sequence[str]) -> bool:
    """By a file's first lines that are not blank. A few may be damaged."""
    return 2 * sum(starts_as_json([line]) for line in sample) > len(sample)


def json_entries(lines: Iterable[str], name: str, field: str) -> Iterator[Entry | InputError]:
    """Each line is read alone, so that a bad one spoils no other."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                fields = _object(line, field)
            except SlmError as error:
                yield InputError(error.cause, error.remedy, name, number)
            else:
                yield Entry(name, number, line, fields[field], fields)


def json_documents(lines: Iterable[str], name: str) -> Iterator[list[str] | InputError]:
    """The sentences of each record."""
    for entry in json_entries(lines, name, TEXT_FIELD):
        if isinstance(entry, InputError):
            remedy = f"{entry.remedy}, or pass --skip-bad"
            yield InputError(entry.cause, remedy, name, entry.line)
            continue
        try:
            yield sentence_lines(composed(entry.text))
        except InputError as error:
            yield relocated(error, name, entry.number)


def _object(line: str, field: str) -> dict[str, Any]:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = f"this line is not valid JSON ({getattr(error, 'msg', error)})"
        raise InputError(cause, "Put one whole object on each line") from None
    if not isinstance(fields, dict):
        raise InputError("this line is not a JSON object", "Put one whole object on each line")
    if not isinstance(fields.get(field), str):
        others = ", ".join(islice((key for key in fields if isinstance(fields[key], str)), 10))
        raise InputError(
            f"the record has no text in a field {field!r}{f' (only in: {others})' * bool(others)}",
            f"Put the text in a field {field!r}",
        )
    return fields
