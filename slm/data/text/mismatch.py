"""Warns when a text does not suit what is done with it, and names the likely cause.

The checks are of a file's first lines, of their tokens, of a treebank's leaves, and of which of the
words a model knows. None changes a result.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from slm.data.text.characters import is_punctuation, split_at_spaces, straight_quotes, visible
from slm.data.text.normaliser import Normaliser
from slm.data.text.segmentation import is_mostly_unspaced
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import UNKNOWN, without_sentence_marks
from slm.io.errors import InputError, warn
from slm.io.json_values import starts_as_json
from slm.io.text import peek

Entry = TypeVar("Entry")
Knows = Callable[[str], bool]

_SAMPLE_LINES = 20
_FEWEST_ROWS = 5
_HEADER = re.compile(r'"?\w+"?([,;]"?\w+"?)+|(?i:sentences?|stimulus|stimuli|text)')
_NUMBERED_ROW = re.compile(r'"?\w*\d"?[,;][^\d\s]')
_ID = re.compile(r"(?=\S*[-_a-zA-Z])(?=\S*\d)[\w.-]+(?= )")
_WIDEST_WRAPPED = 120
_INNER_STOP = re.compile(r"\w{3}[.?!] +\w")

_SAMPLE_TOKENS = 5000
_LONGEST_LINE = 10_000  # characters; the tokeniser is slow on long runs without spaces
_MOST_SPLIT = 0.03  # of the tokens
_SAMPLE_ODD_LINES = 1000
_FEWEST_BLANK = 10  # trees
_ANNOTATION = re.compile(r"(?!<unk>|\*[LR]RB\*)(\*[\w+]+\*|<\w+>)", re.IGNORECASE)

SAMPLE_WORDS = 20_000
# Text from another field can have a third of its words unknown, and be as it should.
_MOST_UNKNOWN = 0.5
_MOST_EXPLAINED = 0.05  # of all words, by one cause
_FEWEST_EXPLAINED = 3
_FEWEST_WORDS = 8
_LONG_RUN = 5  # letters, which few words of a script without spaces have

_UNTOKENISED = "The text is not tokenised as its training text was"
_UNSEGMENTED = "The text has no spaces between its words, and its training text had"
_SUBWORD = re.compile(r".+@@|(▁|##).+")
_TAGGED = re.compile(r"(.+?)(?:\|.+|[/_][^\W_]{1,5}\$?|/[\d.]+)")
_PARTS = re.compile(r"\W*(.*?)(n't|'\w{1,2})?\W*$", re.IGNORECASE | re.DOTALL)


def checked_prose(lines: Iterator[str], name: str, remedy: str) -> Iterator[str]:
    """All the same lines, with a warning if they seem to be other than a sentence a line."""
    top, lines = peek(lines, _SAMPLE_LINES)
    filled = [line.strip()[:200] for line in top if line.strip()]
    if filled and (sign := _sign(filled)):
        warn(f"{name} {sign}, but is read as a sentence a line. {remedy}.")
    elif _is_wrapped(filled):
        warn(
            f"{name} seems to have line breaks inside its sentences, and each ends one. Join each "
            "paragraph's lines, or pass --format text if that is right."
        )
    return lines


def _is_wrapped(lines: list[str]) -> bool:
    """Most lines fill one width and end in a word, though sentences end inside some."""
    width = max(map(len, lines), default=0)
    cut = sum(len(line) > 0.75 * width and line.rstrip(",")[-1:].isalpha() for line in lines)
    is_cut = width <= _WIDEST_WRAPPED and cut >= max(_FEWEST_ROWS, len(lines) / 2)
    return is_cut and any(map(_INNER_STOP.search, lines))


def _sign(lines: list[str]) -> str | None:
    if starts_as_json(lines) or lines[0].startswith("<?xml"):
        return "looks like XML" if lines[0].startswith("<") else "looks like JSON"
    if any("\x1b[" in line for line in lines):
        return "has a terminal's colour codes"
    if 2 * sum("\t" in line for line in lines) > len(lines):
        return "has tabs"
    if len(lines) > 1 and (_HEADER.fullmatch(lines[0]) or all(map(_NUMBERED_ROW.match, lines))):
        return "looks like a table"
    ids = {found[0] for found in map(_ID.match, lines) if found}
    return "has an id on each line" if len(ids) == len(lines) >= _FEWEST_ROWS else None


class TokenisationCheck:
    """Tries the tokeniser on the first lines, and warns once if it would split many words."""

    def __init__(self, normaliser: Normaliser, tokeniser: Tokeniser) -> None:
        self._normaliser = normaliser
        self._tokeniser = tokeniser
        self._tokens = 0
        self._split: list[tuple[str, str]] = []  # each form, after its file's name

    def is_settled_by(self, name: str, line: str) -> bool:
        """Adds a line to the sample. Returns whether that is large enough."""
        if len(line) <= _LONGEST_LINE:
            tokenised = set(self._normaliser.tokens(self._tokeniser.split(line)))
            for form in without_sentence_marks(split_at_spaces(self._normaliser.spaced(line))):
                if word := self._normaliser.token(form):
                    self._tokens += 1
                    if word not in tokenised:
                        self._split.append((name, form))
        return self._tokens >= _SAMPLE_TOKENS

    def warn(self) -> None:
        if len(self._split) >= max(_FEWEST_EXPLAINED, _MOST_SPLIT * self._tokens):
            name, form = self._split[0]
            warn(
                f"the text is not tokenised: {len(self._split) / self._tokens:.0%} of its "
                f"words, such as {form!r}, would be split or joined. Pass --raw to tokenise it.",
                name,
            )


class HiddenCharacterCheck:
    """Warns once of a word that is not what it looks, since a character in it cannot be seen."""

    def __init__(self, normaliser: Normaliser, tokeniser: Tokeniser | None) -> None:
        self._normaliser = normaliser
        self._tokeniser = tokeniser
        self._lines_left = _SAMPLE_ODD_LINES

    def add(self, name: str, line: str) -> None:
        if self._lines_left and not line.isprintable():
            self._lines_left -= 1
            if form := next(filter(self._misleads, split_at_spaces(line[:_LONGEST_LINE])), None):
                self._lines_left = 0
                warn(
                    f"{form[:40]!r} is read as one word, with an invisible character or an unusual "
                    "space in it. If that is not meant, remove such characters from the text.",
                    name,
                )

    def _misleads(self, form: str) -> bool:
        word = "" if form.isprintable() else self._normaliser.token(form) or ""
        if any(map(str.isspace, word)):  # unless it is one of the treebank's words
            return not self._tokeniser or self._tokeniser.split(form) != [form]
        return len(visible(word)) < len(word)


class LeafCheck:
    """Warns of leaves that are no words: a treebank's own marks, or `_` for withheld text."""

    def __init__(self) -> None:
        self._trees = 0
        self._blank: Counter[str] = Counter()  # trees, by file
        self._has_warned = False

    def add(self, name: str, forms: list[str]) -> None:
        self._trees += 1
        text = "".join(forms)
        is_suspect = not self._has_warned and ("*" in text or "<" in text)
        if is_suspect and (form := next(filter(_ANNOTATION.fullmatch, forms), None)):
            self._has_warned = True
            remedy = "If it is an empty element or markup, remove it or tag it -NONE-"
            warn(f"the leaf {form[:40]!r} is read as a word. {remedy}.", name)
        if "_" in text:
            blanks = sum(not form.strip("_") for form in forms)
            words = sum(any(map(str.isalnum, form)) for form in forms)
            if forms == ["_"] or blanks > 1 + words:
                self._blank[name] += 1

    def warn(self, words_are_needed: bool = False) -> None:
        """If they are needed and no tree has any, this is an error."""
        blank = self._blank.total()
        if not blank or blank < min(_FEWEST_BLANK, self._trees / 2):
            return  # web text has the odd line of underscores
        problem = InputError(
            f"{blank:,} of {self._trees:,} trees have no words, only `_` in their place",
            "Restore the text as the treebank's README says, or leave those trees out",
            next(iter(self._blank)) + " and others" * (len(self._blank) > 1),
        )
        if words_are_needed and blank == self._trees:
            raise problem
        warn(str(problem))


def mismatch(
    counts: Mapping[str, int],
    knows: Knows,
    has_case_flag: bool = False,
    unused_tokeniser: Tokeniser | None = None,
) -> str | None:
    """What to say after the model's name, if anything. `counts` is of normalised words.

    `unused_tokeniser` is the model's, if the command has `--raw` and it is off.
    """
    unknown = Counter({word: n for word, n in counts.items() if not knows(word)})
    del unknown[UNKNOWN]  # typed on purpose
    total, lost = sum(counts.values()), unknown.total()
    if not lost:
        return None
    explained = {
        advice: Counter({word: n for word, n in unknown.items() if explains(word[:100])})
        for advice, explains in _causes(knows, has_case_flag)
    }
    advice, words = max(explained.items(), key=lambda cause: cause[1].total())
    is_most = lost > _MOST_UNKNOWN * total
    enough = max(_FEWEST_EXPLAINED, _MOST_EXPLAINED * total, lost / 4)
    tokeniser = unused_tokeniser
    parts = Counter(
        {word: n for word, n in unknown.items() if tokeniser and tokeniser.may_join(word)}
    )
    if is_most and 2 * parts.total() > lost:
        advice, words = f"{_UNTOKENISED}: pass --raw", parts
    elif words.total() < enough and not (is_most and 2 * words.total() > lost):
        if not is_most or (total < _FEWEST_WORDS and not any(map(_is_long_run, unknown))):
            return None
        advice, words = "It may be for another language or field, or know too few words", unknown
    elif advice in (_UNTOKENISED, _UNSEGMENTED):
        mended = sum(n for word, n in words.items() if tokeniser and _mends(tokeniser, word, knows))
        advice += ": pass --raw" if 2 * mended >= words.total() else ": tokenise the text first"
    ((example, _),) = words.most_common(1)
    return f"does not know {lost / total:.0%} of the words, such as {example[:40]!r}. {advice}"


def _is_long_run(word: str) -> bool:
    return len(word) >= _LONG_RUN and is_mostly_unspaced(word)


def _mends(tokeniser: Tokeniser, word: str, knows: Knows) -> bool:
    """Whether it splits this unknown word, mostly into known ones."""
    pieces = [piece for piece in tokeniser.split(word[:100]) if not is_punctuation(piece)]
    return 2 * sum(map(knows, pieces)) > len(pieces)


def _causes(knows: Knows, has_case_flag: bool) -> list[tuple[str, Knows]]:
    """Each piece of advice, with a test of whether it explains an unknown word."""

    def in_case(case: str) -> str:
        remedy = f"pass --case {case}" if has_case_flag else "convert the text"
        return f"Its words are in {case} case: {remedy}"

    def in_some_case(word: str) -> bool:
        return any(map(knows, (word, word.lower(), word.upper())))

    def has_marks(word: str) -> bool:
        parts = [part for part in _PARTS.findall(word)[0] if part]
        return parts != [word] and bool(parts) and all(map(in_some_case, parts))

    def holds_known_words(word: str) -> bool:
        if not _is_long_run(word):
            return False
        word = _PARTS.findall(word)[0][0] if is_punctuation(word[-1]) else word
        cuts = range(1, len(word))
        return any(knows(word[:cut]) for cut in cuts) and any(knows(word[cut:]) for cut in cuts)

    return [
        (in_case("lower"), lambda word: knows(word.lower())),
        (in_case("upper"), lambda word: knows(word.upper())),
        ("Its quotes are straight: convert the text's", lambda word: knows(straight_quotes(word))),
        (
            "The text seems to be in subword pieces: join them into words",
            lambda word: _SUBWORD.fullmatch(word) is not None,
        ),
        (
            "The words seem to carry tags: remove them",
            lambda word: (found := _TAGGED.fullmatch(word)) is not None and in_some_case(found[1]),
        ),
        (_UNTOKENISED, has_marks),
        (_UNSEGMENTED, holds_known_words),
    ]


def warn_of_mismatch(
    counts: Mapping[str, int],
    knows: Knows,
    name: str = "The model",
    unused_tokeniser: Tokeniser | None = None,
) -> None:
    if complaint := mismatch(counts, knows, unused_tokeniser=unused_tokeniser):
        warn(f"{name} {complaint}.")


def watched(
    entries: Iterable[Entry],
    words: Callable[[Entry], Iterable[str] | Mapping[str, int]],
    knows: Knows,
    name: str,
    unused_tokeniser: Tokeniser | None = None,
) -> Iterator[Entry]:
    """The same entries. It judges by the first, so that a long run can be stopped early."""
    counts, rest, seen = Counter[str](), iter(entries), 0
    for entry in rest:
        more = Counter(words(entry))
        counts.update(more)
        seen += more.total()
        yield entry
        if seen >= SAMPLE_WORDS:
            break
    warn_of_mismatch(counts, knows, name, unused_tokeniser)
    yield from rest
