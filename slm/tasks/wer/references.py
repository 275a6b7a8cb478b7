"""Pairs hypotheses with their references."""

from collections import Counter
from collections.abc import Callable, Iterable

import regex

from slm.data.text.characters import split_at_spaces
from slm.io import display_name
from slm.io.errors import InputError, warn
from slm.tasks.wer.errors import Reference, WordErrors
from slm.tasks.wer.matching import AS_SCLITE, UNSPACED, Matching
from slm.tasks.wer.transcripts import (
    HYPOTHESIS_FIELDS,
    Transcript,
    file_id,
    plain_id,
    read_transcripts,
)
from slm.tasks.wer.word_graph import WordGraph

_SAME_IDS = "Give both files the same ids, each once"
# What both sides should have, or neither: its pattern, and the remedy.
_MARKS = {
    # Not an apostrophe, a hyphen or a bracket, nor the mark inside `3.5`: those belong to words.
    "punctuation": (
        regex.compile(r"[\p{Terminal_Punctuation}…](?![\dA-Za-z])|(?!['‘’])\p{Quotation_Mark}"),
        "Pass --normalise to ignore it",
    ),
    "times, scores or markers": (
        regex.compile(r"\d[.,:]\d|[(\[\p{Sm}\p{So}]"),
        "If they were not spoken, remove them",
    ),
}
# Joiners and variation selectors spell words.
_UNSEEN = regex.compile(r"(?! )\p{Zs}|(?![\p{Join_Control}\p{VS}])\p{Default_Ignorable_Code_Point}")
_FEWEST_MARKS = 0.01  # a word; references that spell `mr.` have fewer
_WORDS_COUNTED_TWICE = 20_000


class References:
    """Hands out each reference once, so that an utterance missing on either side is noticed."""

    def __init__(self, transcripts: Iterable[Transcript], matching: Matching = AS_SCLITE) -> None:
        self._matching = matching
        distinct: dict[tuple[str, str], Transcript] = {}
        for each in transcripts:  # a table of lists has the reference beside each hypothesis
            distinct.setdefault((each.id, each.text), each)
        self.transcripts = list(distinct.values())
        self._unused = dict.fromkeys(self.transcripts)
        self._by_id: dict[str, list[Transcript]] = {}
        self._by_other_id: dict[str, list[Transcript]] = {}
        self._by_clip: dict[str, list[Transcript]] = {}
        for each in reversed(self.transcripts):
            self._by_clip.setdefault(each.clip, []).append(each)
        for each in self.transcripts:
            self._by_id.setdefault(each.id.lower(), []).append(each)
            for other in {each.other_id.lower(), file_id(each.other_id or each.id).lower()}:
                self._by_other_id.setdefault(other, []).append(each)
        self._taken: set[str] = set()
        self._words: Counter[str] = Counter()  # by side
        self._marks: Counter[tuple[str, str]] = Counter()  # by kind and side
        self._warned: set[str] = set()
        self._as_typed = self._normalised = WordErrors()  # of the first utterances

    def check_distinct(
        self, ids_have_spaces: bool = False, if_no_ids: str = "start each line with one"
    ) -> None:
        """In `id words`, ids with spaces may share their first part, which `take` sorts out."""
        first: dict[str, Transcript] = {}
        for each in self.transcripts:
            may_go_on = ids_have_spaces or (
                each.has_a_word_for_id and regex.search(r"\d", each.text)
            )
            if first.setdefault(each.id, each) is not each and not (
                each.id_is_first_word and may_go_on
            ):
                raise _two_references(first[each.id], each, if_no_ids)

    def take(
        self, utterance: str, hypotheses: Iterable[str] = (), named: Transcript | None = None
    ) -> Reference:
        """Ids match in any case, as in sclite. A file's name matches without folder or suffix.

        `named` is the hypotheses' own record of the utterance, which may have other names for it.
        """
        transcript = self._of_clip(named.clip) if named and named.clip else None
        transcript = transcript or self._find(utterance, named.other_id if named else "")
        if transcript is None:
            fault = "two hypotheses" if utterance in self._taken else "no reference"
            raise InputError(
                f"utterance {utterance!r} has {fault}", _SAME_IDS, self.transcripts[-1].path
            )
        self._taken.add(utterance)
        if named and named.clip and transcript.clip not in ("", named.clip):
            self._warn_once(
                "order",
                f"The manifests name other audio ({named.clip} and {transcript.clip}), so their "
                "rows are paired in order. Check that this is right.",
            )
        graph = transcript.graph()
        for side, words in (("references", graph.words), ("hypotheses", hypotheses)):
            text = self._matching.words(" ".join(words))
            self._words[side] += len(text.split())
            for kind, (pattern, _) in _MARKS.items():
                self._marks[kind, side] += len(pattern.findall(text))
            if not text.isascii() and side == "references":
                self._check_script(" ".join(words))
            if not text.isascii() and (found := _UNSEEN.search(text)):
                self._warn_once(
                    "unseen",
                    f"In the {side}, utterance {utterance!r} has the space or invisible character "
                    f"U+{ord(found[0]):04X}. It counts as part of a word, as in sclite. If it is "
                    "not, replace or remove it.",
                )
        return Reference(graph, self._matching, transcript.path, transcript.line)

    def _check_script(self, text: str) -> None:
        if not self._matching.characters and regex.search(rf"{UNSPACED}{{12}}", text):
            self._warn_once(
                "unspaced",
                "The references have no spaces between their words, so a whole phrase counts as "
                "one. Count characters, with --cer, or --metric cer or chrf.",
            )
        if self._matching.normalise_english and regex.search(
            r"(?![\p{Latin}\p{Greek}])\pL{3}", text
        ):
            self._warn_once(
                "english",
                "--normalise-english removes the marks of other scripts. Use --normalise.",
            )

    def note_errors(self, reference: Reference, hypothesis: str | WordGraph) -> None:
        """To tell at the end how many of them --normalise would forgive."""
        if not self._matching.is_normalised and self._as_typed.words < _WORDS_COUNTED_TWICE:
            lenient = self._matching._replace(normalise=True)
            rest = Reference(reference.graph, lenient, *reference.place).errors(hypothesis)
            self._as_typed = WordErrors.total([self._as_typed, reference.errors(hypothesis)])
            self._normalised = WordErrors.total([self._normalised, rest])

    def left(self) -> list[Transcript]:
        return list(self._unused)

    def finish(self) -> None:
        """Checks that all were taken, and that the two sides are written alike."""
        if left := self.left():
            others = f", and {len(left) - 1:,} more are unmatched" if left[1:] else ""
            cause = f"utterance {left[0].id!r} has no hypothesis{others}"
            raise InputError(cause, _SAME_IDS, left[0].path, left[0].line)
        forgiven = 1 - self._normalised.errors / max(1, self._as_typed.errors)
        if self._as_typed.errors and forgiven > 0.5:
            warn(
                f"{forgiven:.0%} of the errors are only of case or punctuation. Pass --normalise "
                "to ignore those.",
                self.transcripts[0].path,
            )
        for kind, (_, remedy) in _MARKS.items():
            rates = sorted((self._marks[kind, x] / n, x) for x, n in self._words.items() if n)
            if rates and rates[-1][0] > max(10 * rates[0][0], _FEWEST_MARKS):
                warn(
                    f"only the {rates[-1][1]} have {kind}, and each such word counts as an error. "
                    f"{remedy}.",
                    self.transcripts[0].path,
                )

    def _warn_once(self, kind: str, message: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            warn(message)

    def _of_clip(self, clip: str) -> Transcript | None:
        rows = self._by_clip.get(clip, [])
        while rows:
            if (row := rows.pop()) in self._unused:
                return self._use(row)
        return None

    def _find(self, utterance: str, other_id: str) -> Transcript | None:
        name = plain_id(utterance)
        if same := self._unused_in(self._by_id, name):
            exact = [each for each in same if each.id == name]
            if exact[1:]:
                raise _two_references(exact[0], exact[1])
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


def _two_references(first: Transcript, second: Transcript, if_no_ids: str = "") -> InputError:
    place = f"line {first.line}" if first.path == second.path else f"{first.path}:{first.line}"
    no_ids = f"; if there are no ids, {if_no_ids}" if if_no_ids and first.has_a_word_for_id else ""
    return InputError(
        f"utterance {first.id!r} has two different references, on {place} and line {second.line}",
        f"Keep one of them{no_ids}",
        second.path,
        second.line,
    )


def compare_files(
    reference_path: str,
    hypothesis_path: str,
    file_format: str | None,
    matching: Matching = AS_SCLITE,
    observe: Callable[[str, Reference, WordGraph], None] = lambda *_: None,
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
    transcripts = read_transcripts(reference_path, file_format, numbered=numbered)
    references = References(transcripts, matching)
    references.check_distinct(if_no_ids="pass --format lines")
    errors: dict[str, WordErrors] = {}

    def count(utterance: str, graph: WordGraph, named: Transcript | None) -> None:
        reference = references.take(utterance, graph.words, named)
        errors[utterance] = reference.errors(graph)
        references.note_errors(reference, graph)
        observe(utterance, reference, graph)

    for each in hypotheses:
        if each.id in errors:
            raise InputError(
                f"utterance {each.id!r} has two hypotheses",
                "Give each id once; if these files have no ids, pass --format lines",
                each.path,
                each.line,
            )
        count(each.id, each.graph(), each)
    if hypotheses[0].is_ctm and (silent := references.left()):
        more = f", as do {len(silent) - 1:,} more" if silent[1:] else ""
        warn(
            f"CTM has no line for an utterance without words, so {silent[0].id!r} counts as "
            f"empty{more}.",
            hypotheses[0].path,
        )
        for each in silent:
            count(each.id, WordGraph.of(""), None)
    references.finish()
    return errors
