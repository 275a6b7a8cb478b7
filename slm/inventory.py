"""The tags and moves that a model knows, and derivations as their numbers."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from slm._native.arena import MoveTable
from slm.transitions import Move, MoveKind, Step
from slm.trees.headed import Label

_RESERVED_LABELS = 2  # <none> and SB
_FOREIGN_SHARE = 0.1

logger = logging.getLogger(__name__)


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
            logger.warning(
                "In the %s, %.0f%% of the words have a tag, such as %s, that the training trees "
                "lack. Give trees that are annotated as those were.",
                trees,
                100 * foreign.total() / tags.total(),
                foreign.most_common(1)[0][0],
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
