"""Chooses a phrase's head child by a table of rules."""

from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

from slm.data.text.characters import is_punctuation
from slm.data.trees.tree import HeadedTree
from slm.io import display_name, read_lines
from slm.io.errors import InputError, first_few, warn
from slm.io.resources import resource_path

_ANY_OTHER = "*"
_DIRECTIONS = ("left", "right")
_LABELS_NAMED_IN_WARNING = 8
_MOST_UNMATCHED = 0.05  # of phrases; English treebanks have under 0.01
_FEWEST_UNMATCHED = 5


class Search(NamedTuple):
    """From one end of a phrase, look for each set of labels in turn."""

    direction: str
    priorities: tuple[frozenset[str], ...]


class HeadRules:
    """Each label's searches. If all fail, the head is the child where the last search began."""

    def __init__(self, searches: Mapping[str, Sequence[Search]]) -> None:
        self._searches = searches
        self._default = searches.get(_ANY_OTHER, [Search("left", ())])
        self._sought = {
            label
            for rule in searches.values()
            for search in rule
            for labels in search.priorities
            for label in labels
        }
        self._heads: dict[tuple[str | None, ...], tuple[int, bool]] = {}
        self._phrases = 0
        self._unknown: Counter[str] = Counter()
        self._unmatched: Counter[tuple[str | None, ...]] = Counter()
        self._warned_of: set[str] = set()
        self._warned_of_unmatched = False

    @classmethod
    def english(cls) -> "HeadRules":
        return cls.read(resource_path("head_rules/english.txt"))

    @classmethod
    def read(cls, path: str | PathLike[str]) -> "HeadRules":
        searches: dict[str, list[Search]] = {}
        remedy = "Write a label, left or right, then the labels to seek, as in: VP left VBD|VBZ VP"
        for number, line in enumerate(read_lines(path), 1):
            fields = line.split()
            if not fields or fields[0].startswith("#"):
                continue
            if len(fields) < 2 or fields[1].lower() not in _DIRECTIONS:
                raise InputError(
                    "the head rule has no direction", remedy, display_name(path), number
                )
            priorities = tuple(frozenset(field.split("|")) for field in fields[2:])
            for label in fields[0].split("|"):
                searches.setdefault(label, []).append(Search(fields[1].lower(), priorities))
        if not searches:
            raise InputError("the file holds no head rules", remedy, display_name(path))
        return cls(searches)

    def to_json(self) -> dict[str, Any]:
        return {
            label: [[direction, list(map(sorted, priorities))] for direction, priorities in rule]
            for label, rule in self._searches.items()
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "HeadRules":
        if not all(stored.values()):
            raise ValueError("a head rule has no search")
        return cls(
            {
                label: [Search(direction, tuple(map(frozenset, sets))) for direction, sets in rule]
                for label, rule in stored.items()
            }
        )

    def head(self, label: str, children: Sequence[HeadedTree]) -> int:
        """The index of the head child."""
        self._phrases += 1
        if label not in self._searches and _ANY_OTHER not in self._searches:
            self._unknown[label] += 1
        # A lone apostrophe is a possessive if the rules ask for its tag, and otherwise a quote.
        child_labels = [
            None
            if is_punctuation(child.word)
            or (child.word == "'" and child.label.chain[0] not in self._sought)
            else child.label.chain[0]
            for child in children
        ]
        production = (label, *child_labels)
        if production not in self._heads:
            self._heads[production] = self._search(label, child_labels)
        head, is_matched = self._heads[production]
        if not is_matched:
            self._unmatched[production] += 1
        return head

    def _search(self, label: str, child_labels: list[str | None]) -> tuple[int, bool]:
        """Also whether the rule found what it sought, or asked for no more than an end.

        Punctuation has the label None, and is the head only if there is nothing else.
        """
        indices = range(len(child_labels))
        candidates = [index for index in indices if child_labels[index] is not None] or indices
        for direction, priorities in self._searches.get(label, self._default):
            ordered = candidates if direction == "left" else candidates[::-1]
            for sought in priorities:
                for index in ordered:
                    if child_labels[index] in sought:
                        return index, True
        return ordered[0], not priorities or len(candidates) == 1

    def warn_of_unknown_labels(self) -> None:
        """One warning for all the labels without a rule met since the last call, if any is new."""
        if not self._warned_of.issuperset(self._unknown):
            self._warned_of.update(self._unknown)
            labels = [label for label, _ in self._unknown.most_common()]
            warn(
                f"No head rule for {first_few(labels, _LABELS_NAMED_IN_WARNING)} "
                f"({self._unknown.total():,} of {self._phrases:,} phrases), so the leftmost child "
                "is the head. To choose, give `slm train` or `slm trees` --head-rules FILE, with "
                f"lines such as `{labels[0]} right LABEL LABEL`."
            )
        self._warn_of_unmatched_rules()
        self._phrases = 0
        self._unknown.clear()
        self._unmatched.clear()

    def _warn_of_unmatched_rules(self) -> None:
        """Another treebank may have S and NP too, over tags that these rules never seek."""
        count = self._unmatched.total()
        enough = max(_FEWEST_UNMATCHED, _MOST_UNMATCHED * self._phrases)
        if count >= enough and not self._warned_of_unmatched:
            self._warned_of_unmatched = True
            ((label, *children), _), *_ = self._unmatched.most_common(1)
            example = " ".join([str(label), *filter(None, children[:_LABELS_NAMED_IN_WARNING])])
            warn(
                f"The head rules do not suit these trees: in {count:,} of {self._phrases:,} "
                f"phrases, such as ({example}), they find no label that they seek. Give "
                f"`slm train` --head-rules FILE, with lines such as `{label} right LABEL LABEL`, "
                "and check the heads with `slm trees --binarised`."
            )
