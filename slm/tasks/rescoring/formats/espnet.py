"""ESPnet's lists: `{k}best_recog/{text,score}`, perhaps under `logdir/output.J`."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from slm.io import expand_paths
from slm.io.errors import InputError
from slm.tasks.rescoring.formats.base import Format, ReadOptions, Source, natural_order, show_score
from slm.tasks.rescoring.formats.keyed import KeyedFile
from slm.tasks.rescoring.nbest import Hypothesis, NBest, Rescored

_RANK = re.compile(r"(\d+)best_recog")
_PART = re.compile(r"(text|score)(\.gz|\.bz2|\.xz)?")
_MOST_OPEN_RANKS = 50  # a process may hold only so many files open

_Job = dict[int, dict[str, str]]  # by rank, the paths of `text` and `score`


def read(folder: Source, options: ReadOptions) -> Iterator[NBest]:
    jobs = _jobs(folder.path)
    if not jobs:
        raise InputError(
            "there is no 1best_recog/text here", "Give ESPnet's decoding folder", folder.name
        )
    for job in jobs:
        yield from _read_job(job)


def write(lists: Iterable[Rescored]) -> Iterator[tuple[str, str]]:
    for rescored in lists:
        for hypothesis, total, _ in rescored.rows():
            folder, utterance = f"{hypothesis.row}best_recog", rescored.nbest.id
            yield f"{folder}/text", f"{utterance} {hypothesis.text}".rstrip(" ")
            yield f"{folder}/score", f"{utterance} {show_score(total)}"


def _find_files(path: str) -> list[str]:
    jobs = _jobs(path) if Path(path).is_dir() else []
    return [file for job in jobs for parts in job.values() for file in parts.values()]


def _jobs(root: str) -> list[_Job]:
    jobs: dict[Path, _Job] = {}
    for path in map(Path, expand_paths([root])):
        folder = path.absolute().parent
        if (rank := _RANK.fullmatch(folder.name)) and (part := _PART.fullmatch(path.name)):
            jobs.setdefault(folder.parent, {}).setdefault(int(rank[1]), {})[part[1]] = str(path)
    return [jobs[folder] for folder in sorted(jobs, key=natural_order)]


def _read_job(job: _Job) -> Iterator[NBest]:
    files: dict[int, tuple[KeyedFile, KeyedFile]] = {}
    for rank, parts in sorted(job.items()):
        for missing in {"text", "score"}.difference(parts):
            folder = Path(*parts.values()).parent
            raise InputError(f"there is no file {missing!r} here", "Restore it", folder)
        keep_open = len(files) < _MOST_OPEN_RANKS
        files[rank] = KeyedFile(parts["text"], keep_open), KeyedFile(parts["score"], keep_open)
    best, _ = files[min(files)]
    for first in best:
        hypotheses, utterance = [], first[0].utterance
        for rank, (texts, scores) in files.items():
            if entry := first if texts is best else texts.take(utterance):
                text_at, text = entry
                at, score = scores.partner(text_at)
                hypotheses.append(Hypothesis(text, at.score(score), row=rank))
        yield NBest(utterance, hypotheses, best.path)
    for texts, scores in files.values():
        texts.check_all_taken(best.path)
        scores.check_all_taken(texts.path)


FORMAT = Format("espnet", "ESPnet 2's decoding folder", read, write, find_files=_find_files)
