"""Pairs hypotheses with their references."""

from collections import Counter
from collections.abc import Iterable

import regex

from slm.data.text.characters import split_at_spaces
from slm.io import display_name
from slm.io.errors import InputError, warn
from slm.tasks.wer.errors import Reference, WordErrors
from slm.tasks.wer.transcripts import (
    HYPOTHESIS_FIELDS,
    Transcript,
    file_id,
    plain_id,
    read_transcripts,
)

_SAME_IDS = "Give both files the same ids, each once"
# Not an apostrophe, a hyphen or a bracket, nor the mark inside `3.5`: those belong to words.
_PUNCTUATION = regex.compile(
    r"[\p{Terminal_Punctuation}…](?![0-9A-Za-z])|(?!['‘’])\p{Quotation_Mark}"
)
# Joiners and variation selectors spell words.
_UNSEEN = regex.compile(r"(?! )\p{Zs}|(?![\p{Join_Control}\p{VS}])\p{Default_Ignorable_Code_Point}")
_LEAST_PUNCTUATION = 0.01  # marks a word; references that spell `mr.` have fewer


class References:
    """Hands out each reference once, so that an utterance missing on either side is noticed."""

    def __init__(self, transcripts: Iterable[Transcript], case_sensitive: bool = False) -> None:
        self._case_sensitive = case_sensitive
        distinct: dict[tuple[str, str], Transcript] = {}
        for each in transcripts:  # a table of lists has the reference beside each hypothesis
            distinct.setdefault((each.id, each.text), each)
        self.transcripts = list(distinct.values())
        self._unused = dict.fromkeys(self.transcripts)
        self._by_id: dict[str, list[Transcript]] = {}
        self._by_other_id: dict[str, list[Transcript]] = {}
        for each in self.transcripts:
            self._by_id.setdefault(each.id.lower(), []).append(each)
            for other in {each.other_id.lower(), file_id(each.other_id or each.id).lower()}:
                self._by_other_id.setdefault(other, []).append(each)
        self._taken: set[str] = set()
        self._words: Counter[str] = Counter()  # by side
        self._marks: Counter[str] = Counter()
        self._has_warned = False

    def check_distinct(self, ids_have_spaces: bool = False) -> None:
        """In `id words`, ids with spaces may share their first part, which `take` sorts out."""
        first: dict[str, Transcript] = {}
        for each in self.transcripts:
            may_go_on = ids_have_spaces or (
                each.has_a_word_for_id and regex.search(r"\d", each.text)
            )
            if first.setdefault(each.id, each) is not each and not (
                each.id_is_first_word and may_go_on
            ):
                raise _two_references(first[each.id], each)

    def take(self, utterance: str, hypotheses: Iterable[str] = (), other_id: str = "") -> Reference:
        """Ids match in any case, as in sclite. A file's name matches without folder or suffix."""
        transcript = self._find(utterance, other_id)
        if transcript is None:
            fault = "two hypotheses" if utterance in self._taken else "no reference"
            raise InputError(
                f"utterance {utterance!r} has {fault}", _SAME_IDS, self.transcripts[-1].path
            )
        self._taken.add(utterance)
        for side, text in (("references", transcript.text), ("hypotheses", " ".join(hypotheses))):
            self._words[side] += len(text.split())
            self._marks[side] += len(_PUNCTUATION.findall(text))
            if not (self._has_warned or text.isascii()) and (found := _UNSEEN.search(text)):
                self._has_warned = True
                warn(
                    f"In the {side}, utterance {utterance!r} has the space or invisible character "
                    f"U+{ord(found[0]):04X}. It counts as part of a word, as in sclite. If it is "
                    "not, replace or remove it."
                )
        return Reference(transcript.graph(), self._case_sensitive, transcript.path, transcript.line)

    def left(self) -> list[Transcript]:
        return list(self._unused)

    def finish(self) -> None:
        """Checks that all were taken, and that the two sides are written alike."""
        if left := self.left():
            others = f", and {len(left) - 1:,} more are unmatched" if left[1:] else ""
            cause = f"utterance {left[0].id!r} has no hypothesis{others}"
            raise InputError(cause, _SAME_IDS, left[0].path, left[0].line)
        rates = sorted((self._marks[side] / n, side) for side, n in self._words.items() if n)
        if rates and rates[-1][0] > max(10 * rates[0][0], _LEAST_PUNCTUATION):
            warn(
                f"only the {rates[-1][1]} have punctuation, so each word with a mark counts as an "
                "error. Remove the marks, or give references that are written as the hypotheses "
                "are.",
                self.transcripts[0].path,
            )

    def _find(self, utterance: str, other_id: str) -> Transcript | None:
        name = plain_id(utterance)
        if same := self._unused_in(self._by_id, name):
            exact = [each for each in same if each.id == name]
            if exact[1:]:
                raise _two_references(*exact[:2])
            return self._use((exact or same)[0])
        # In `id words`, all but the first part of an id with spaces was read as words.
        first, *rest = split_at_spaces(utterance) or [""]
        for each in self._unused_in(self._by_id, first):
            if (words := split_at_spaces(each.text))[: len(rest)] == rest:
                return self._use(each)._replace(text=" ".join(words[len(rest) :]))
        keys = [
            (index, key) for key in (name, other_id) for index in (self._by_id, self._by_other_id)
        ]
        for index, key in [*keys, (self._by_id, file_id(name))]:
            if (
                key
                and len(index.get(key.lower(), ())) == 1
                and (found := self._unused_in(index, key))
            ):
                return self._use(found[0])
        return None

    def _unused_in(self, index: dict[str, list[Transcript]], key: str) -> list[Transcript]:
        return [each for each in index.get(key.lower(), ()) if each in self._unused]

    def _use(self, transcript: Transcript) -> Transcript:
        del self._unused[transcript]
        return transcript


def no_words(path: str) -> InputError:
    return InputError(
        "the references have no words", "Give lines of `id words`", display_name(path)
    )


def _two_references(first: Transcript, second: Transcript) -> InputError:
    place = f"line {first.line}" if first.path == second.path else f"{first.path}:{first.line}"
    no_ids = "; if these files have no ids, pass --format lines" * first.has_a_word_for_id
    return InputError(
        f"utterance {first.id!r} has two different references, on {place} and line {second.line}",
        f"Keep one of them{no_ids}",
        second.path,
        second.line,
    )


def compare_files(
    reference_path: str, hypothesis_path: str, file_format: str | None, case_sensitive: bool
) -> dict[str, WordErrors]:
    """Each utterance's errors, in the order of the hypotheses."""
    hypotheses = read_transcripts(hypothesis_path, file_format, fields=HYPOTHESIS_FIELDS)
    if not file_format and all(each.has_a_word_for_id for each in hypotheses):
        warn(
            f"the first word of each line, such as {hypotheses[0].id!r}, is read as its id. If "
            "there are no ids, pass --format lines.",
            hypotheses[0].path,
        )
    numbered = all(each.id == str(number) for number, each in enumerate(hypotheses))
    references = References(
        read_transcripts(reference_path, file_format, numbered=numbered), case_sensitive
    )
    references.check_distinct()
    errors = {}
    for each in hypotheses:
        if each.id in errors:
            raise InputError(
                f"utterance {each.id!r} has two hypotheses",
                "Give each id once; if these files have no ids, pass --format lines",
                each.path,
                each.line,
            )
        errors[each.id] = references.take(each.id, [each.text], each.other_id).errors(each.graph())
    if hypotheses[0].is_ctm and (silent := references.left()):
        more = f", as do {len(silent) - 1:,} more" if silent[1:] else ""
        warn(
            f"CTM has no line for an utterance without words, so {silent[0].id!r} counts as "
            f"empty{more}.",
            hypotheses[0].path,
        )
        errors |= {each.id: references.take(each.id).errors("") for each in silent}
    references.finish()
    return errors
