"""ESPnet's lists: `{k}best_recog/{text,score}`, perhaps under `logdir/output.J`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from slm.io import expand_paths
from slm.io.errors import InputError
from slm.tasks.rescoring.formats.keyed import KeyedFile
from slm.tasks.rescoring.formats.reading import Input, Reading, natural_order, show_score
from slm.tasks.rescoring.lists import Hypothesis, NBest, Rescored

_RANK = re.compile(r"(\d+)best_recog")
_PART = re.compile(r"(text|score)(\.gz|\.bz2|\.xz)?")
_MOST_OPEN_RANKS = 50  # a process may hold only so many files open

Job = dict[int, dict[str, str]]  # by rank, the paths of `text` and `score`


def find_jobs(files: Sequence[str]) -> list[Job]:
    jobs: dict[Path, Job] = {}
    for path in map(Path, files):
        folder = path.absolute().parent
        if (rank := _RANK.fullmatch(folder.name)) and (part := _PART.fullmatch(path.name)):
            jobs.setdefault(folder.parent, {}).setdefault(int(rank[1]), {})[part[1]] = str(path)
    return [jobs[folder] for folder in sorted(jobs, key=natural_order)]


def read(folder: Input, reading: Reading) -> Iterator[NBest]:
    jobs = find_jobs(expand_paths([folder.path]))
    if not jobs:
        raise InputError(
            "there is no 1best_recog/text here", "Give ESPnet's decoding folder", folder.name
        )
    for job in jobs:
        yield from _read_job(job)


def write(lists: Iterable[Rescored]) -> Iterator[tuple[str, str]]:
    for rescored in lists:
        for hypothesis, total, _ in rescored.verdicts():
            folder, utterance = f"{hypothesis.row}best_recog", rescored.nbest.id
            yield f"{folder}/text", f"{utterance} {hypothesis.text}".rstrip(" ")
            yield f"{folder}/score", f"{utterance} {show_score(total)}"


def _read_job(job: Job) -> Iterator[NBest]:
    files: dict[int, tuple[KeyedFile, KeyedFile]] = {}
    for rank, parts in sorted(job.items()):
        for missing in {"text", "score"}.difference(parts):
            folder = Path(*parts.values()).parent
            raise InputError(f"there is no file {missing!r} here", "Restore it", folder)
        keep_open = len(files) < _MOST_OPEN_RANKS
        files[rank] = KeyedFile(parts["text"], keep_open), KeyedFile(parts["score"], keep_open)
    best, _ = files[min(files)]
    for first in best:
        hypotheses = []
        for rank, (texts, scores) in files.items():
            if text := first if texts is best else texts.take(first.key):
                score = scores.partner(text).score()
                hypotheses.append(Hypothesis(text.value, score, row=rank))
        yield NBest(first.key, hypotheses, best.path)
    for texts, scores in files.values():
        texts.check_all_taken(best.path)
        scores.check_all_taken(texts.path)
