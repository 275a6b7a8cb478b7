"""Splits raw text into tokens the way a treebank does."""

import math
import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import Any

from slm.data.text.characters import (
    BRACKET_NAMES,
    VERSION,
    ZERO_WIDTH_SPACE,
    nfc,
    split_at_spaces,
    unicode_pattern,
    unified,
)
from slm.data.text.conventions import (
    SEAMLESS,
    Conventions,
    fold,
    folded_counts,
    observe_conventions,
)
from slm.data.text.segmentation import (
    SpacedWords,
    is_mostly_unspaced,
    is_unsegmented,
    is_unspaced,
    segment,
)

_ALWAYS_JOIN = ".'_&@"
_LONGEST_EXCEPTION = 40
_LONGEST_AFFIX = 12
_KEPT_CHUNKS = 1 << 16
_LEAST_SPACED = 0.01  # of a treebank's leaves, for it to put spaces in words as a rule
_LEAST_UNSPACED = 0.2  # of a treebank's leaves, for it to be in a script without spaces

_TREEBANK_SPELLING = re.compile(r"-[LR][RSC]B-|\\[/*]", re.IGNORECASE)
_UNSPLITTABLE = re.compile(
    r"</?\w{1,20}>|(?:https?://|www\.)[^\s<>\"]*[\w/]|\w[\w.+-]{0,63}@[\w-]+(?:\.[\w-]+)+",
    re.IGNORECASE,
)
_DETACHED_LAST_STOP = re.compile(r"\s[.?!](?:\s+(?:[^\w\s]{1,2}|-R[RSC]B-)){0,3}\s*$")
_ABBREVIATION = re.compile(r"\w+\.")
# These match a chunk's shape, in which every letter is `a` and every digit `0`.
_MARKS = re.compile(r"[?!]+|[][(){}\",;]|(.)\1*", re.DOTALL)
_INITIALS = re.compile(r"a(\.a)+")
# Marks at which UAX 29 breaks no word. The treebank decides on those of ASCII, and on quotes.
_INSIDE_A_WORD = r"""(?x)
    (?(DEFINE) (?P<letter>[\p{WB=ALetter}\p{WB=Hebrew_Letter}]) )
    (?=[\p{P}\p{S}]) (?:
        (?![\p{ASCII}\p{Quotation_Mark}]) (?:
            [\p{WB=ALetter}\p{WB=Katakana}\p{WB=ExtendNumLet}]
          | (?<=(?&letter)\p{M}{0,4}) [\p{WB=MidLetter}\p{WB=MidNumLet}] (?=(?&letter))
          | (?<=\d) (?P<digit>[\p{WB=MidNum}\p{WB=MidNumLet}\p{WB=Numeric}]) (?=\d)
        )
      | (?<=\p{WB=Hebrew_Letter}\p{M}{0,4}) (?: ["”] (?=\p{WB=Hebrew_Letter}) | ' )
    )"""
_REST_OF_EMOJI = r"(?:(?<=\p{RI})\p{RI})?(?:\p{Emoji_Modifier}|\u200d\p{Extended_Pictographic})*"


class Tokeniser:
    """Works on one chunk (a run of characters between spaces) at a time, in any letter case."""

    def __init__(self, conventions: Conventions) -> None:
        self._conventions = conventions
        self._split_before: dict[tuple[str, bool], tuple[str, ...]] = {}
        joiners = re.escape(_ALWAYS_JOIN + "".join(sorted(conventions.joiners)))
        self._word = re.compile(
            rf"(?:^[-+−]?\.?(?=0))?[a0]+(?:(?:[{joiners}]|(?<=0)[,:/](?=0))[a0]+)*"
        )
        self.unspaced_words = frozenset(filter(is_unspaced, conventions.whole))
        self._spaced_words = SpacedWords(conventions.whole if conventions.version > 1 else ())
        spellings = {**BRACKET_NAMES, "/": r"\/", "*": r"\*"}
        self._spellings = {
            ord(mark): name for mark, name in spellings.items() if mark in conventions.respelled
        }

    @classmethod
    def learn(cls, leaf_counts: Mapping[str, int]) -> "Tokeniser":
        """From the counts of a treebank's leaves, as written there."""
        token_counts: Counter[str] = Counter()
        for leaf, count in leaf_counts.items():
            if form := unified(leaf).strip():
                token_counts[form] += count
        conventions = observe_conventions(token_counts)
        rules = cls(replace(conventions, whole=conventions.clitics))
        counts = folded_counts(token_counts)
        total = counts.total()
        spaced = sum(count for form, count in counts.items() if len(form.split()) > 1)

        def is_exception(form: str) -> bool:
            pieces = list(rules._pieces(form, keep_stop=False))
            if pieces == [form]:
                return False
            if len(form.split()) > 1 and spaced < _LEAST_SPACED * total:  # 10 000, but not 10 mM
                return counts[form] > min(counts[piece] for piece in pieces)
            if len(rules._without_affixes(form)) > 1:  # d'abord, but not a stray unsplit it's
                return counts[form] > min(counts[piece] for piece in pieces)
            # A slip of the annotators is rarer than its pieces would be side by side by chance.
            return counts[form] > total * math.prod(counts[piece] / total for piece in pieces)

        whole = frozenset(form for form in counts if not form.isalnum() and is_exception(form))
        ambiguous = frozenset(
            form
            for form in whole
            if _ABBREVIATION.fullmatch(form) and counts[form[:-1]] > counts[form]
        )
        unspaced = list(filter(is_unspaced, counts))
        if sum(counts[form] for form in unspaced) > _LEAST_UNSPACED * total:
            whole = whole.union(unspaced)
        return cls(replace(conventions, whole=whole | conventions.clitics, ambiguous=ambiguous))

    @classmethod
    def english(cls, version: int = VERSION) -> "Tokeniser":
        """For when there is no treebank to follow: it splits off punctuation and clitics."""
        return cls(replace(cls.learn({"'s": 1})._conventions, version=version))

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Tokeniser":
        return cls(Conventions.from_json(data))

    def to_json(self) -> dict[str, Any]:
        return self._conventions.to_json()

    def may_join(self, token: str) -> bool:
        """Whether it is part of a word that holds spaces."""
        return fold(token) in self._spaced_words.parts

    def split(self, line: str) -> list[str]:
        return list(chain.from_iterable(self.split_chunks(split_at_spaces(nfc(line)))))

    def split_chunks(self, chunks: Sequence[str]) -> list[list[str]]:
        """The tokens of each of a sentence's chunks, whose accents are composed.

        A word that holds spaces goes to the chunk in which it starts.
        """
        parts = self._parts(chunks)
        by_part = self._split_spaced(chunks if parts is None else list(chain.from_iterable(parts)))
        tokens = self._spaced_words.joined(by_part)
        if parts is None:
            return tokens
        remaining = iter(tokens)
        return [list(chain.from_iterable(islice(remaining, len(words)))) for words in parts]

    def _parts(self, chunks: Sequence[str]) -> list[list[str]] | None:
        """Each chunk, cut where its script ends a word with no plain space. None if that is all."""
        text = " ".join(chunks)
        if text.isascii():
            return None
        parts = [[chunk] for chunk in chunks]
        if self._conventions.version > 1 and not (text.isprintable() and unified(text) == text):
            parts = [unified(chunk.replace(ZERO_WIDTH_SPACE, " ")).split() for chunk in chunks]
            chunks = list(map(" ".join, parts))
            text = " ".join(filter(None, chunks))
        elif not is_unsegmented(text):
            return None
        if is_unsegmented(text) and (self.unspaced_words or is_mostly_unspaced(text)):
            return [split_at_spaces(segment(chunk, self.unspaced_words)) for chunk in chunks]
        return parts

    def _split_spaced(self, chunks: Sequence[str]) -> list[list[str]]:
        # Where the last full stop stands apart, those left on words belong to abbreviations.
        stops_are_detached = _DETACHED_LAST_STOP.search(" ".join(chunks[-5:])) is not None
        tokens: list[list[str]] = []
        in_quotation = False
        for chunk, following in zip(chunks, [*chunks[1:], ""], strict=False):
            is_plain = chunk.isalnum() and chunk.lower() not in self._conventions.seamless
            if is_plain or _TREEBANK_SPELLING.search(chunk):
                tokens.append([chunk])
            else:
                is_initial = len(chunk) == 2 and chunk[0].isalpha() and following[:1].isalpha()
                keep_stop = stops_are_detached or is_initial or following[:1] in (",", ";")
                pieces = list(self._kept_pieces(chunk, keep_stop))
                if self._conventions.respelled:
                    in_quotation = self._respell_quotes(pieces, in_quotation)
                    pieces = list(map(self._respelled, pieces))
                tokens.append(pieces)
        if not stops_are_detached:
            self._detach_last_stop(tokens)
        return tokens

    def _detach_last_stop(self, by_chunk: list[list[str]]) -> None:
        """`No.` is an abbreviation inside a sentence, but not at its end."""
        for tokens in reversed(by_chunk):
            for index in reversed(range(len(tokens))):
                token = fold(tokens[index])
                if token in self._conventions.ambiguous:
                    tokens[index : index + 1] = tokens[index][:-1], "."
                    return
                if token in ("?", "!", ".") or any(map(str.isalnum, token)):
                    return

    def _kept_pieces(self, chunk: str, keep_stop: bool) -> tuple[str, ...]:
        if pieces := self._split_before.get((chunk, keep_stop)):
            return pieces
        if len(self._split_before) >= _KEPT_CHUNKS:
            self._split_before.clear()
        pieces = tuple(self._pieces(chunk, keep_stop))
        if len(chunk) <= _LONGEST_EXCEPTION:
            self._split_before[chunk, keep_stop] = pieces
        return pieces

    def _pieces(self, chunk: str, keep_stop: bool) -> Iterator[str]:
        if fold(chunk) in self._conventions.whole and not chunk.isspace():
            yield chunk
            return
        shape = self._shape(chunk)
        start = 0
        while start < len(chunk):
            if shape[start] == " ":
                start += 1
                continue
            if unsplittable := _UNSPLITTABLE.match(chunk, start):
                yield unsplittable[0]
                start = unsplittable.end()
                continue
            word_end = self._word_end(chunk, shape, start, keep_stop)
            end = word_end or self._marks_end(chunk, shape, start)
            if exception_end := self._exception_end(chunk, shape, start, end):
                end = exception_end
                yield chunk[start:end]
            elif word_end:
                yield from self._without_affixes(chunk[start:end])
            else:
                yield chunk[start:end]
            start = end

    def _shape(self, chunk: str) -> str:
        shapes = list(map(_shape, chunk))
        if self._conventions.version > 1 and not chunk.isascii():
            for mark in unicode_pattern(_INSIDE_A_WORD).finditer(chunk):
                shapes[mark.start()] = "0" if mark["digit"] else "a"
        return "".join(shapes)

    def _word_end(self, chunk: str, shape: str, start: int, keep_stop: bool) -> int:
        """Where the word that begins at `start` ends, or 0 if none begins there."""
        end = _match_end(self._word, shape, start)
        if not end:
            return 0
        if shape.startswith("-a", end) and fold(chunk[start:end]) in self._conventions.prefixes:
            end = _match_end(self._word, shape, end + 1)
        if shape.startswith(".", end) and not shape.startswith("..", end):
            is_last = end + 1 == len(shape)
            mid_sentence = keep_stop if is_last else shape.startswith(("a.,", "a.;"), end - 1)
            if mid_sentence or _INITIALS.fullmatch(shape, start, end):
                return end + 1
        return end

    def _marks_end(self, chunk: str, shape: str, start: int) -> int:
        end = _match_end(_MARKS, shape, start)
        if self._conventions.version == 1 or chunk[start].isascii():
            return end
        return _match_end(unicode_pattern(_REST_OF_EMOJI), chunk, end)

    @cached_property
    def _exceptions(self) -> list[str]:
        return sorted(self._conventions.whole)

    def _exception_end(self, chunk: str, shape: str, start: int, shortest: int) -> int:
        """Where the longest exception ends that reaches `shortest` and cuts no word; or 0."""
        opening = fold(chunk[start:shortest])
        place = bisect_left(self._exceptions, opening)
        if not any(form.startswith(opening) for form in self._exceptions[place : place + 1]):
            return 0
        for end in range(min(len(chunk), start + _LONGEST_EXCEPTION), shortest - 1, -1):
            following = shape[end : end + 1]
            is_boundary = following not in ("a", "0", shape[end - 1])
            if is_boundary and fold(chunk[start:end]) in self._conventions.whole:
                return end
        return 0

    def _without_affixes(self, word: str) -> list[str]:
        conventions = self._conventions
        if word.lower() in conventions.seamless and (seam := SEAMLESS.get(word.lower())):
            return [word[:seam], word[seam:]]
        start, end = 0, len(word)
        elisions: list[str] = []
        clitics: list[str] = []
        while not self._is_indivisible(word, start, end):
            lengths = range(min(_LONGEST_AFFIX, end - start - 1), 1, -1)
            endings = (word[end - length : end] for length in lengths)
            beginnings = (word[start : start + length] for length in lengths)
            if clitic := next((x for x in endings if fold(x) in conventions.clitics), ""):
                clitics.append(clitic)
                end -= len(clitic)
            elif elision := next((x for x in beginnings if fold(x) in conventions.elisions), ""):
                elisions.append(elision)
                start += len(elision)
            else:
                break
        return [*elisions, word[start:end], *reversed(clitics)]

    def _is_indivisible(self, word: str, start: int, end: int) -> bool:
        if end - start > _LONGEST_EXCEPTION:
            return False
        stem = fold(word[start:end])
        return stem.isalnum() or stem in self._conventions.whole

    def _respelled(self, piece: str) -> str:
        respelled = piece.translate(self._spellings)
        return piece if respelled != piece and _UNSPLITTABLE.fullmatch(piece) else respelled

    def _respell_quotes(self, pieces: list[str], in_quotation: bool) -> bool:
        """Writes quotes as `` and '' if the treebank does. Returns whether a quotation is open."""
        respelled = self._conventions.respelled
        for index, piece in enumerate(pieces):
            if piece not in ('"', "“", "”", "'", "‘") or fold(piece) not in respelled:
                continue
            word_before = index > 0 and pieces[index - 1][-1] not in "([{`:-—"
            opens = not word_before and index + 1 < len(pieces)
            if fold(piece) == "'":
                pieces[index] = "`" if opens else piece
            else:
                in_quotation = opens if len(pieces) > 1 else not in_quotation
                pieces[index] = "``" if in_quotation else "''"
        return in_quotation


def is_raw(flag: bool | None, tokeniser: Tokeniser | None) -> bool:
    """Without --raw or --no-raw, the model decides."""
    return bool(tokeniser and tokeniser._conventions.raw) if flag is None else flag


@lru_cache(maxsize=1 << 14)
def _shape(character: str) -> str:
    """`a` for a letter, `0` for a digit, a space for any space, and a mark as itself."""
    if character.isdecimal():
        return "0"
    if character.isspace():
        return " "
    # Not `isalpha`, which is false of the vowel signs and joiners inside many scripts' words.
    is_mark = unicodedata.category(character)[0] in "PS"
    return fold(character)[0] if is_mark else "a"


def _match_end(pattern: re.Pattern[str], shape: str, start: int) -> int:
    match = pattern.match(shape, start)
    return match.end() if match else 0
