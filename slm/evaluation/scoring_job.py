"""The job of scoring text with each of several models."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from slm.blocks import TextBlock
from slm.cluster.jobs import Job, Models
from slm.models.protocol import Scores
from slm.models.stored_forms import Stored, prefixed, unprefixed


class Timed(NamedTuple):
    scores: Scores
    seconds: float


@dataclass(frozen=True)
class Scoring(Job[TextBlock, list[Timed]]):
    NAME = "ppl"

    def run(self, models: Models, piece: TextBlock, threads: int) -> list[Timed]:
        answer = []
        for model in models:
            model.prepare(threads)
            start = time.perf_counter()
            answer.append(Timed(model.score_block(piece, threads), time.perf_counter() - start))
        return answer

    def content(self, piece: TextBlock) -> list[list[str]]:
        return piece.sentences()

    def stored(self, answer: list[Timed]) -> Stored:
        arrays = {
            str(at): {name: each for name, each in scores._asdict().items() if each is not None}
            for at, (scores, _) in enumerate(answer)
        }
        return Stored({"seconds": [each.seconds for each in answer]}, prefixed(arrays))

    def restored(self, stored: Stored) -> list[Timed]:
        return [
            Timed(Scores(**unprefixed(stored.arrays, str(at))), seconds)
            for at, seconds in enumerate(stored.fields["seconds"])
        ]
