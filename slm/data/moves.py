"""The moves that build binary headed trees from left to right."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import lru_cache
from sys import intern
from typing import Any, NamedTuple

from slm._core.search import MoveTable
from slm.data.trees.tree import LEFT, RIGHT, Forest, Label, adjoin, leaf, unary
from slm.io.errors import warn


class MoveKind(IntEnum):
    UNARY = 0
    ADJOIN_LEFT = 1  # keeps the left headword
    ADJOIN_RIGHT = 2


class Move(NamedTuple):
    kind: MoveKind
    label: Label

    def __str__(self) -> str:
        return f"{self.kind.name.lower().replace('_', '-')}({self.label})"


class Step(NamedTuple):
    """A word, its tag, and the constructor's moves after it, without the closing null."""

    word: str
    tag: str
    moves: tuple[Move, ...]


def derive(forest: Forest) -> list[Step]:
    """The one sequence of steps that builds this forest."""
    adjoins = {LEFT: MoveKind.ADJOIN_LEFT, RIGHT: MoveKind.ADJOIN_RIGHT}
    steps: list[tuple[str, str, list[tuple[MoveKind, Label]]]] = []
    for tree in forest:
        for node in tree.bottom_up():
            if node.children:
                kind = adjoins[node.head] if len(node.children) == 2 else MoveKind.UNARY
                steps[-1][2].append((kind, node.label))
            else:
                steps.append((node.word, node.label.chain[0], []))
    return [Step(intern(word), intern(tag), _shared(tuple(moves))) for word, tag, moves in steps]


# A treebank repeats a few thousand runs of moves, made of a few hundred moves: store each once.
_shared_move = lru_cache(maxsize=1 << 14)(Move)


@lru_cache(maxsize=1 << 16)
def _shared(moves: tuple[tuple[MoveKind, Label], ...]) -> tuple[Move, ...]:
    return tuple(_shared_move(kind, label) for kind, label in moves)


def build(steps: Iterable[Step]) -> Forest:
    """The forest that these steps leave on the stack. Raises ValueError at an illegal move."""
    stack: Forest = []
    for word, tag, moves in steps:
        stack.append(leaf(word, tag))
        for position, move in enumerate(moves):
            if move.kind == MoveKind.UNARY:
                if position > 0:
                    raise ValueError(f"{move} after {word!r} is not on a fresh leaf")
                stack[-1] = unary(move.label, stack[-1])
            elif len(stack) < 2:
                raise ValueError(f"{move} after {word!r} would take in the start of the sentence")
            else:
                head = LEFT if move.kind == MoveKind.ADJOIN_LEFT else RIGHT
                stack[-2:] = [adjoin(move.label, stack[-2], stack[-1], head)]
    return stack


def format_steps(steps: Iterable[Step]) -> str:
    """One line, as in `dogs/NNS unary(NP) null bark/VBP unary(VP) adjoin-right(S) null`."""
    return " ".join(
        " ".join([f"{word}/{tag}", *map(str, moves), "null"]) for word, tag, moves in steps
    )


_RESERVED_LABELS = 2  # <none> and SB
_FOREIGN_SHARE = 0.1


class Inventory:
    """Label ids run: the reserved two, the tags, then the phrase labels."""

    def __init__(self, tags: Sequence[str], moves: Sequence[Move]) -> None:
        """Both most frequent first."""
        self.tags = tuple(tags)
        self.moves = tuple(sorted(moves, key=lambda move: move.kind))
        self.phrase_labels = tuple(dict.fromkeys(move.label for move in self.moves))
        first = _RESERVED_LABELS + len(self.tags)
        label_ids = {label: number for number, label in enumerate(self.phrase_labels, first)}
        by_kind = [[move for move in self.moves if move.kind == kind] for kind in MoveKind]
        self.table = MoveTable(
            len(self.tags),
            first + len(self.phrase_labels),
            *([label_ids[move.label] for move in moves] for moves in by_kind),
        )
        self._numbered: list[Move | None] = list(self.moves)
        self._numbered.insert(self.table.null, None)
        self._tag_numbers = {tag: number for number, tag in enumerate(self.tags)}
        self._move_numbers = {move: number for number, move in enumerate(self._numbered) if move}
        self._commonest = {moves[0].kind: moves[0] for moves in by_kind if moves}

    @property
    def is_of_dependencies(self) -> bool:
        """Phrase structure needs unary moves or primed labels, and dependencies need neither."""
        return not any(kind == MoveKind.UNARY or label.primed for kind, label in self.moves)

    @classmethod
    def collect(cls, derivations: Iterable[Sequence[Step]], chain_count: int) -> "Inventory":
        """A unary chain seen fewer than `chain_count` times keeps only its top label."""
        tags: Counter[str] = Counter()
        runs: Counter[tuple[Move, ...]] = Counter()
        for steps in derivations:
            tags.update(step.tag for step in steps)
            runs.update(step.moves for step in steps)
        seen: Counter[Move] = Counter()
        for run, count in runs.items():
            for move in run:
                seen[move] += count
        kept: Counter[Move] = Counter()
        for move, count in seen.items():
            kept[move if count >= chain_count else _top_only(move)] += count
        return cls(
            sorted(tags, key=lambda tag: (-tags[tag], tag)),
            sorted(kept, key=lambda move: (-kept[move], move)),
        )

    def warn_of_foreign_tags(self, tags: Counter[str], trees: str) -> None:
        foreign = Counter({tag: n for tag, n in tags.items() if tag not in self._tag_numbers})
        if foreign.total() > _FOREIGN_SHARE * tags.total():
            warn(
                f"In the {trees}, {foreign.total() / tags.total():.0%} of the words have a "
                f"tag, such as {foreign.most_common(1)[0][0]}, that the training trees lack. Give "
                "trees that are annotated as those were."
            )

    def encode(self, steps: Iterable[Step]) -> list[int]:
        """For each word: its tag, its moves and null. What is unknown becomes its nearest kin."""
        numbers = []
        for _, tag, moves in steps:
            numbers.append(self._tag_numbers.get(tag, 0))
            for move in moves:
                known = move if move in self._move_numbers else self._stand_in(move)
                if known:
                    numbers.append(self._move_numbers[known])
            numbers.append(self.table.null)
        return numbers

    def _stand_in(self, move: Move) -> Move | None:
        shortened = _top_only(move)
        return shortened if shortened in self._move_numbers else self._commonest.get(move.kind)

    def decode(self, words: Iterable[str], numbers: Iterable[int]) -> list[Step]:
        remaining = iter(numbers)
        steps = []
        for word in words:
            tag = self.tags[next(remaining)]
            moves = []
            while move := self._numbered[next(remaining)]:
                moves.append(move)
            steps.append(Step(word, tag, tuple(moves)))
        return steps

    def to_json(self) -> dict[str, Any]:
        moves = [[kind.name.lower(), label.chain, label.primed] for kind, label in self.moves]
        return {"tags": self.tags, "moves": moves}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Inventory":
        moves = [
            Move(MoveKind[kind.upper()], Label(tuple(map(str, chain)), bool(primed)))
            for kind, chain, primed in stored["moves"]
        ]
        if not all(move.label.chain for move in moves):
            raise ValueError("a move has no label")
        return cls(list(map(str, stored["tags"])), moves)


def _top_only(move: Move) -> Move:
    return Move(move.kind, Label(move.label.chain[:1], move.label.primed))
