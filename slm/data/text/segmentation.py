"""Finds words where spaces do not show them, and sentences in running text."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from string import ascii_lowercase

from slm.data.text.characters import NO_BREAK_SPACE, split_at_spaces, unicode_pattern, visible
from slm.data.text.conventions import fold

# Thai and Lao, Burmese, Khmer, kana and Han: their letters and signs, but no digits or stops.
_LETTER = re.compile(
    "[\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"
    "\u3005\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f]"
)
_RUN = re.compile(f"{_LETTER.pattern}+")
_SPACE_BETWEEN = re.compile(f"(?<={_LETTER.pattern}) (?={_LETTER.pattern})")
_LETTERS_IN_A_WORD = 8  # at most, on average, if the user has set the words apart
_LONGEST_WORD = 20
_LONGEST_SPACED_WORD = 100
_NO_LETTERS = re.compile(r"[\d\W]+")
_DIGIT = re.compile(r"\d")


def is_unspaced(word: str) -> bool:
    """Whether it is all in such a script."""
    return _RUN.fullmatch(word) is not None


def is_mostly_unspaced(text: str) -> bool:
    return 2 * len(_LETTER.findall(text)) > len(text)


def is_unsegmented(text: str) -> bool:
    """Whether it has such a script, and nothing shows the words."""
    if text.isascii():
        return False
    return len(_LETTER.findall(text)) > _LETTERS_IN_A_WORD * len(_SPACE_BETWEEN.findall(text))


def segment(text: str, words: Collection[str]) -> str:
    """Puts spaces around the longest of `words` at each place, or else around one letter."""
    return _RUN.sub(lambda run: f" {' '.join(_longest_matches(run[0], words))} ", text)


def _longest_matches(run: str, words: Collection[str]) -> Iterator[str]:
    start = 0
    while start < len(run):
        ends = range(min(len(run), start + _LONGEST_WORD), start, -1) if words else ()
        end = next((end for end in ends if run[start:end] in words), start + 1)
        while end < len(run) and unicodedata.category(run[end]).startswith("M"):
            end += 1  # a vowel sign or a tone mark stays on its letter
        yield run[start:end]
        start = end


class SpacedWords:
    """A treebank's words that hold spaces, as `học sinh` does. `10 000` stands for `25 500` too."""

    def __init__(self, forms: Iterable[str]) -> None:
        spaced = (form.split() for form in forms if len(form) <= _LONGEST_SPACED_WORD)
        words = [NO_BREAK_SPACE.join(parts) for parts in spaced if len(parts) > 1]
        self.parts = {part for word in words for part in word.split()}
        self._words = set(map(_key, words))
        self._starts = {_key(word[:end]) for word in words for end in range(1, len(word))}

    def joined(self, by_chunk: list[list[str]]) -> list[list[str]]:
        """Each chunk's tokens, with the longest of the words at each place made one token."""
        if not self._words:
            return by_chunk
        tokens = [(chunk, token) for chunk, tokens in enumerate(by_chunk) for token in tokens]
        joined: list[list[str]] = [[] for _ in by_chunk]
        start = 0
        while start < len(tokens):
            chunk, word = tokens[start]
            text, end, start = word, start + 1, start + 1
            while end < len(tokens) and _key(fold(text)) in self._starts:
                text += NO_BREAK_SPACE * (tokens[end][0] > tokens[end - 1][0]) + tokens[end][1]
                end += 1
                if _key(fold(text)) in self._words:
                    word, start = text, end
            joined[chunk].append(word)
        return joined


def _key(text: str) -> str:
    """Numbers of one shape share a key."""
    return _DIGIT.sub("0", text) if _NO_LETTERS.fullmatch(text) else text


_QUOTES = "\"'`"
_CLOSING = re.compile(r"''|[])}]+|-R[RSC]B-")
# What may close each opening quote. Unicode's categories do not say, since languages differ.
_PARTNERS = {"„": "“”", "‚": "‘’", "“": "”", "«": "»", "»": "«»", "‹": "›", "›": "‹›"}
# A stop that ends no abbreviation and no number, and so needs no space after it. Tibetan's too.
_SURE_STOP = r"[\p{SB=STerm}\u0f0d-\u0f12--\p{ASCII}]"
# Greek's question mark is a semicolon, once it is composed.
_GREEK_QUESTION = r"(?:^|\p{Greek}{2});+ [\p{Greek}&&\p{Lu}]$"
_GERMAN_ORDINAL = re.compile(
    r"(?i:[ai]m|vom|zu[mr]|beim|de[mnrs]|die|das) \d{1,3}\. .*"
    r"|.* \d\d?\. (?:Januar|Februar|März|Mai|Ju[nl]i|Oktober|Dezember)\W*"
)
_SURE_END = rf"{_SURE_STOP}[\p{{SB=STerm}}\p{{Pe}}\p{{Pf}}]*"
_INITIALS = re.compile(r"(?:[^\W\d_]\.)+")
# These stand before a name or a number, so the capital after them starts no sentence.
_TITLES = re.compile(
    r"(?:mrs?|ms|messrs|mme|mlle|dr|prof|rev|hon|gen|col|capt|lt|sgt|sen|gov|st|mt|sra|hr"
    r"|vs|cf|fig|vol|pp|e\.g|i\.e|bzw|vgl|ggf|evtl|inkl|sog|nr|z\.b|d\.h)\.",
    re.IGNORECASE,
)
_ABBREVIATIONS = re.compile(
    r"(?:etc|al|inc|ltd|co|corp|jr|sr|approx|ft|lbs?|oz|jan|feb|aug|sept?|oct|nov|dec)\.",
    re.IGNORECASE,
)


def split_sentences(text: str) -> list[list[str]]:
    """Each sentence's chunks. A stop such as 。 ends its chunk, even with no space after it."""
    if not text.isascii():
        text = unicode_pattern(_SURE_END).sub(r"\g<0> ", text)
    chunks = split_at_spaces(text)
    return [chunks[span] for span in sentence_spans(chunks)]


def sentence_spans(chunks: Sequence[str]) -> Iterator[slice]:
    """No model has a say, so all see the same sentences."""
    start = 0
    before = ending = ""  # the last two chunks that were more than a closing mark
    is_closed = False  # by such a mark since
    awaited: list[str] = []  # what would close each open quotation
    for index, typed in enumerate(chunks):
        is_plain = typed.isascii() and typed.isalnum()
        chunk = typed if is_plain else visible(typed).strip()
        if not is_plain and (not chunk or _is_closing(chunk, awaited)):
            is_closed |= bool(chunk)
            continue
        is_end = not ending.isalnum() and _ends_sentence(ending + '"' * is_closed, chunk)
        if is_end and not _GERMAN_ORDINAL.fullmatch(f"{before} {ending} {chunk}"):
            yield slice(start, index)
            start = index
        before, ending, is_closed = ending, chunk, False
    if chunks:
        yield slice(start, len(chunks))


def _ends_sentence(chunk: str, following: str) -> bool:
    marks = "".join(filter(_is_bracket_or_quote, set(chunk + following)))
    word, first = chunk.strip(marks), following.lstrip(marks)[:1]
    if word.endswith(";") and not first.isascii():
        return unicode_pattern(_GREEK_QUESTION).search(f"{word[-9:]} {first}") is not None
    if not _is_stop(word[-1:]) or _TITLES.fullmatch(word):
        return False
    if _is_stop(first) or _is(first, ",;:", r"\p{Terminal_Punctuation}"):
        return False
    if _is(chunk[-1], "", _SURE_STOP):
        return True
    if _INITIALS.fullmatch(word) and word != "I.":
        return len(word) > 2 and word.islower() and first.isupper()  # p.m., but not U.S. or J.
    if word.lower() == "no." and first.isdigit():
        return False
    is_plain_stop = chunk.endswith(".") and not chunk.endswith("..")
    if is_plain_stop and not _ABBREVIATIONS.fullmatch(word):
        return True
    # "Why?" she asked. Not `islower`, which is true of Georgian, though it starts with no capital.
    return not _is(first, ascii_lowercase, r"\p{SB=Lower}") and not first.isdigit()


def _is(character: str, in_ascii: str, otherwise: str) -> bool:
    if character.isascii():
        return bool(character) and character in in_ascii
    return unicode_pattern(otherwise).match(character) is not None


def _is_stop(character: str) -> bool:
    return _is(character, ".?!", rf"[\p{{Sentence_Terminal}}…{_SURE_STOP}]")


def _is_closing(chunk: str, awaited: list[str]) -> bool:
    """Whether it is only closing marks. Brings `awaited` up to date."""
    if chunk.isascii():
        return _CLOSING.fullmatch(chunk) is not None
    closes = True
    for mark in chunk:
        if awaited and mark in awaited[-1]:
            awaited.pop()
        elif mark in _PARTNERS:
            awaited.append(_PARTNERS[mark])
            closes = False
        else:
            closes &= unicodedata.category(mark) in ("Pe", "Pf")
    return closes


def _is_bracket_or_quote(mark: str) -> bool:
    return mark in _QUOTES or unicodedata.category(mark) in ("Ps", "Pe", "Pi", "Pf")
