"""What a treebank's leaves reveal of how its text was split into tokens."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from slm.data.text.characters import BRACKET_NAMES, VERSION, plain_spelling, stored_version

ESCAPED = re.compile(r"\\([/*])")

# Words that Penn-style treebanks split where nothing in the spelling shows a seam.
SEAMLESS = {"cannot": 3, "gimme": 3, "gonna": 3, "gotta": 3, "lemme": 3, "wanna": 3}
_ENGLISH_CLITICS = frozenset({"'d", "'ll", "'m", "'re", "'s", "'ve", "n't"})

_LETTER = r"[^\W\d_]"
_CLITIC = re.compile(rf"{_LETTER}?'{_LETTER}{{1,3}}|(-{_LETTER}{{1,5}}){{1,2}}")
_ELISION = re.compile(rf"{_LETTER}{{1,8}}'")
_INNER_MARK = re.compile(r"(?<=\w)\W(?=\w)")
_NUMBER_MARKS = re.compile(r"(?<=\d)[.,:/](?=\d)")
_HYPHENATED = re.compile(rf"({_LETTER}+)-{_LETTER}")


def fold(form: str) -> str:
    """The spelling under which a form is looked up: plain, unescaped and in lower case."""
    return ESCAPED.sub(r"\1", plain_spelling(form)).lower()


@dataclass(frozen=True)
class Conventions:
    """Sets of folded forms, and the version of the rules that use them."""

    joiners: frozenset[str]  # marks that do not split a word: - and / in some treebanks
    prefixes: frozenset[str]  # keep their hyphen even where other words do not: non, anti
    clitics: frozenset[str]  # come off a word's end: n't, 's, -il
    elisions: frozenset[str]  # come off its start: l', qu'
    seamless: frozenset[str]  # the members of SEAMLESS that this treebank splits
    respelled: frozenset[str]  # marks that the treebank writes its own way: ( as -LRB-, / as \/
    whole: frozenset[str] = frozenset()  # exceptions to all the rules: mr., e-mail, :), học sinh
    ambiguous: frozenset[str] = frozenset()  # exceptions more often a word and a full stop: no.
    version: int = VERSION
    raw: bool = False  # whether every command tokenises text unless it is told not to

    def to_json(self) -> dict[str, Any]:
        lists: dict[str, Any] = {name: sorted(getattr(self, name)) for name in _SETS}
        lists |= {"raw": True} if self.raw else {}
        return lists if self.version == 1 else {**lists, "version": self.version}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Conventions":
        lists = {name: data[name] for name in _SETS}
        for name, forms in lists.items():
            if not isinstance(forms, list) or not all(isinstance(f, str) and f for f in forms):
                raise TypeError(f"the tokeniser's {name} are not a list of words")
        sets = {name: frozenset(forms) for name, forms in lists.items()}
        return cls(**sets, version=stored_version(data), raw=bool(data.get("raw")))


_SETS = [field.name for field in fields(Conventions) if field.name not in ("version", "raw")]


def folded_counts(token_counts: Mapping[str, int]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for form, count in token_counts.items():
        counts[fold(form)] += count
    return +counts


def observe_conventions(token_counts: Mapping[str, int]) -> Conventions:
    """All but the exceptions. Each choice goes to whichever the treebank does more often."""
    counts = folded_counts(token_counts)
    marked = {form: count for form, count in counts.items() if not form.isalnum()}
    return Conventions(
        joiners=_joiners(marked),
        prefixes=_prefixes(counts),
        clitics=_clitics(marked),
        elisions=_detached(marked, _ELISION, str.startswith),
        seamless=frozenset(
            word
            for word, seam in SEAMLESS.items()
            if min(counts[word[:seam]], counts[word[seam:]]) > 0 == counts[word]
        ),
        respelled=_respelled(Counter(token_counts)),
    )


def _joiners(marked: Mapping[str, int]) -> frozenset[str]:
    inside = Counter(dict.fromkeys("-/", 0))
    for form, count in marked.items():
        for mark in _INNER_MARK.findall(_NUMBER_MARKS.sub("", form)):
            inside[mark] += count
    return frozenset(
        mark
        for mark, count in inside.items()
        if count >= marked.get(mark, 0) and not mark.isspace()
    )


def _prefixes(counts: Counter[str]) -> frozenset[str]:
    stems = Counter(match[1] for match in map(_HYPHENATED.match, counts) if match)
    return frozenset(prefix for prefix, kinds in stems.items() if kinds > max(1, counts[prefix]))


def _clitics(marked: Mapping[str, int]) -> frozenset[str]:
    found = _detached(marked, _CLITIC, str.endswith)
    # A stray unsplit i'm is no clitic, since it ends in a commoner one.
    clitics = {form for form in found if form[1:] not in found or marked[form] > marked[form[1:]]}
    # Formal English may have 's and not one contraction. It would split those too.
    if "'s" in clitics:
        clitics |= {new for new in _ENGLISH_CLITICS if not any(f.endswith(new) for f in marked)}
    return frozenset(clitics)


def _detached(
    marked: Mapping[str, int], shape: re.Pattern[str], holds: Callable[[str, str], bool]
) -> frozenset[str]:
    """The forms of this shape that stand alone more often than as part of a longer one."""
    return frozenset(
        affix
        for affix in filter(shape.fullmatch, marked)
        if marked[affix]
        > sum(n for form, n in marked.items() if holds(form, affix) and form != affix)
    )


def _respelled(counts: Counter[str]) -> frozenset[str]:
    marks = {mark for mark, name in BRACKET_NAMES.items() if counts[name] > counts[mark]}
    if counts["``"] > counts['"'] + counts["“"]:
        marks.add('"')
        if counts["`"] > counts["‘"]:
            marks.add("'")
    for mark in "/*":
        escaped = sum(count for form, count in counts.items() if f"\\{mark}" in form)
        if 2 * escaped > sum(count for form, count in counts.items() if mark in form):
            marks.add(mark)
    return frozenset(marks)
