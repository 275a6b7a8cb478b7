"""Contexts as data: which words and labels of a partial parse a component reads."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from slm._core.search import ContextReader
from slm.io.errors import SettingError

MAX_ITEMS = 64
MAX_LOOKAHEAD = 8


class Item(NamedTuple):
    """`h` is an exposed head, `op` its other child, `first` its first leaf; `w` is any leaf.

    `word` is the new word or, at a depth, one that is yet to come.
    """

    source: str
    depth: int  # 0 is the top head, or the latest leaf
    field: str  # word, tag or label


NEW_WORD = Item("word", 0, "word")  # the word being tagged

_GROUPS = {
    "H": ("h", ("word", "label")),
    "OP": ("op", ("word", "label")),
    "T": ("h", ("tag",)),
    "L": ("h", ("label",)),
    "F": ("first", ("word",)),
    "W": ("w", ("word",)),
    "P": ("w", ("tag",)),
}
_GROUP = re.compile(rf"([1-9][0-9]?)({'|'.join(_GROUPS)})", re.IGNORECASE)
_HEAD_ITEM = re.compile(r"(h|op|first)(?:0|-([1-9][0-9]?))\.(word|tag|label)")
_LEAF_ITEM = re.compile(r"w-([1-9][0-9]?)(?:\.(word|tag))?")
_HOW_TO_WRITE = (
    f"Join groups such as 3H-1OP-4W (the groups are {', '.join(f'n{name}' for name in _GROUPS)}), "
    "or list items such as h0.label,h-1.word,w-1"
)


@dataclass(frozen=True)
class Context:
    spec: str
    items: tuple[Item, ...]

    @classmethod
    def parse(cls, spec: str, role: str = "predictor", labels_first: bool = False) -> "Context":
        """A tagger's context starts with the new word, unless the spec places `word` itself.

        A count model drops items from the end, so its groups put each head's label before its word.
        """
        parts = (part.strip() for part in spec.split(","))
        items = [item for part in parts for item in _parse_part(part, spec, labels_first)]
        if role == "tagger" and NEW_WORD not in items:
            items.insert(0, NEW_WORD)
        if role != "tagger" and NEW_WORD in items:
            raise SettingError(
                f"the {role}'s context {spec!r} reads the new word, which only the tagger may",
                "Write w-1 for the latest word",
            )
        distinct = tuple(dict.fromkeys(items))
        if len(distinct) > MAX_ITEMS:
            raise SettingError(
                f"the context {spec!r} has {len(distinct)} items", f"Use at most {MAX_ITEMS}"
            )
        return cls(spec, distinct)

    def looking_ahead(self, words: int) -> "Context":
        """No spec can ask for this, since a language model must not see what it predicts."""
        coming = (Item("word", depth, "word") for depth in range(1, words + 1))
        return Context(self.spec, (*self.items, *coming))

    @property
    def word_columns(self) -> list[int]:
        return [column for column, item in enumerate(self.items) if item.field == "word"]

    @property
    def label_columns(self) -> list[int]:
        """Tags are labels too."""
        return [column for column, item in enumerate(self.items) if item.field != "word"]

    def reader(self) -> ContextReader:
        return ContextReader(self.items)


def _parse_part(part: str, spec: str, labels_first: bool) -> list[Item]:
    if part == "word":
        return [NEW_WORD]
    if match := _HEAD_ITEM.fullmatch(part):
        return [Item(match[1], int(match[2] or 0), match[3])]
    if match := _LEAF_ITEM.fullmatch(part):
        return [Item("w", int(match[1]) - 1, match[2] or "word")]
    items = []
    for group in part.split("-"):
        if not (match := _GROUP.fullmatch(group)):
            raise SettingError(
                f"the context {spec!r} has an unknown part, {group!r}", _HOW_TO_WRITE
            )
        source, fields = _GROUPS[match[2].upper()]
        order = fields[::-1] if labels_first else fields
        items += [Item(source, depth, field) for depth in range(int(match[1])) for field in order]
    return items
