"""Finds out what a decoder wrote, and reads it."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from slm.data.text.characters import split_at_spaces
from slm.data.text.vocabulary import without_sentence_marks
from slm.io import NotTextError, expand_paths
from slm.io.errors import InputError
from slm.io.paths import without_notices
from slm.tasks.rescoring.formats import (
    espnet,
    json_lines,
    kaldi,
    kaldi_lattice,
    mlm_scoring,
    moses,
    nemo,
    slf,
    srilm,
    table,
)
from slm.tasks.rescoring.formats.reading import Input, Reading
from slm.tasks.rescoring.lattice import Utterance
from slm.tasks.rescoring.lists import NBest, Rescored
from slm.tasks.wer.transcripts import plain_id

logger = logging.getLogger(__name__)


class Format(NamedTuple):
    recognises: Callable[[Sequence[str]], bool] | None  # None if it is a folder of several files
    read: Callable[[Input, Reading], Iterator[Utterance]]
    write: Callable[[Iterable[Rescored]], Iterator[tuple[str, str]]]  # names of files, and lines
    numbered: bool = False  # its utterances have numbers for ids


# In the order in which they are tried.
FORMATS = {
    "espnet": Format(None, espnet.read, espnet.write),
    "kaldi": Format(None, kaldi.read, kaldi.write),
    "mlm-scoring": Format(mlm_scoring.recognises, mlm_scoring.read, mlm_scoring.write),
    "jsonl": Format(json_lines.recognises, json_lines.read, json_lines.write),
    "moses": Format(moses.recognises, moses.read, moses.write, numbered=True),
    "slf": Format(slf.recognises, slf.read, table.write),
    "kaldi-lattice": Format(kaldi_lattice.recognises, kaldi_lattice.read, table.write),
    "srilm": Format(srilm.recognises, srilm.read, srilm.write),
    "nemo": Format(nemo.recognises, nemo.read, nemo.write, numbered=True),
    "tsv": Format(table.recognises, table.read, table.write),
}
_CHOOSE = (
    "Give a table a header of id, text and score; for other files, name their --format: "
    + ", ".join(FORMATS)
)
_FEWEST_LISTS_TO_JUDGE = 10
_KALDI_ARCHIVE = re.compile(r"lat(\.\d+)?(\.gz)?|.*\.ark(\.gz)?")
_COMPANION = re.compile(r"^(ref(s|erences?)?|hyps?|text|words|log|num_jobs)\b", re.IGNORECASE)


class Decoded:
    """INPUT arguments, all of one format."""

    def __init__(self, paths: Sequence[str], format_name: str | None = None) -> None:
        expand_paths(paths)
        paths = without_notices(paths)
        found = [each for path in paths for each in _inputs_at(path, format_name)]
        self.format_name, first = found[0]
        for name, source in found:
            if name != self.format_name:
                raise InputError(
                    f"this is {name}, and {first.name} is {self.format_name}",
                    "Give files of one kind, or choose one with --format",
                    source.name,
                )
        self.format = FORMATS[self.format_name]
        self._inputs = [source for _, source in found]
        is_one_file = [source.path for source in self._inputs] == list(paths[:1])
        is_file_each = self.format_name == "srilm" and not is_one_file
        self.needs_folder = is_file_each or not self.format.recognises

    def files(self) -> list[str]:
        """Those that will be read, of all that a folder may hold."""
        paths = [source.path for source in self._inputs]
        if self.format_name == "kaldi":
            return [file for path in paths for job in kaldi.jobs_at(path) for file in job.values()]
        if self.format_name == "espnet":
            jobs = espnet.find_jobs(expand_paths(paths))
            return [file for job in jobs for parts in job.values() for file in parts.values()]
        return paths

    def utterances(self, reading: Reading) -> Iterator[Utterance]:
        """At least one, each with its own id and a hypothesis."""
        seen: dict[str, str] = {}
        lists = out_of_order = 0
        has_a_choice = False
        for source in self._inputs:
            before = len(seen)
            for utterance in self.format.read(source, reading):
                _check(utterance, seen)
                has_a_choice = has_a_choice or _offers_a_choice(utterance)
                if isinstance(utterance, NBest) and len(utterance.hypotheses) > 1:
                    lists += 1
                    out_of_order += utterance.first_choice is not utterance.hypotheses[0]
                yield _without_marks(utterance) if isinstance(utterance, NBest) else utterance
            if len(seen) == before:
                raise InputError("there are no hypotheses", "Check the file", source.name)
        if not has_a_choice:
            logger.warning(
                "%s: no utterance has two different hypotheses, so there is nothing to choose. "
                "An utterance's rows must share an id. Of several ids or texts, name the right "
                "ones utt_id and hyp.",
                self._inputs[0].name,
            )
        if lists >= _FEWEST_LISTS_TO_JUDGE and 2 * out_of_order > lists:
            logger.warning(
                "%s: in most lists the first hypothesis does not have the best first-pass score. "
                "If the decoder sorted them, check the scores' sign, --acoustic-scale and "
                "--decoder-lm-scale.",
                self._inputs[0].name,
            )


def _offers_a_choice(utterance: Utterance) -> bool:
    return not isinstance(utterance, NBest) or len({each.text for each in utterance.hypotheses}) > 1


def _without_marks(nbest: NBest) -> NBest:
    """A typed `<s>` or `</s>` is no word, for the word penalty or for the winner."""
    for at, each in enumerate(nbest.hypotheses):
        if "<" in each.text:
            words = without_sentence_marks(split_at_spaces(each.text))
            nbest.hypotheses[at] = each._replace(text=" ".join(words))
    return nbest


def _check(utterance: Utterance, seen: dict[str, str]) -> None:
    key = plain_id(utterance.id)
    if not key:
        raise InputError("an utterance has no id", "Give it one", utterance.path)
    if key in seen:
        other = "further up" if seen[key] == utterance.path else f"in {seen[key]}"
        raise InputError(
            f"utterance {utterance.id!r} also occurs {other}",
            "Give each utterance its own id, and keep its rows together",
            utterance.path,
            utterance.line if isinstance(utterance, NBest) else None,
        )
    seen[key] = utterance.path
    if isinstance(utterance, NBest) and not utterance.hypotheses:
        raise InputError(
            f"utterance {utterance.id!r} has no hypotheses",
            "Give it at least one, which may have no words",
            utterance.path,
        )


def _inputs_at(path: str, wanted: str | None) -> list[tuple[str, Input]]:
    is_folder = Path(path).is_dir()
    if wanted and not (is_folder and FORMATS[wanted].recognises):
        return [(wanted, Input(path))]
    if not wanted and is_folder and espnet.find_jobs(expand_paths([path])):
        return [("espnet", Input(path))]
    if not wanted and kaldi.jobs_at(path):
        return [("kaldi", Input(path))]
    if is_folder:
        return _inputs_in_folder(path, wanted)
    source = Input(path)
    _refuse_binary_archive(source)
    if name := _format_of(source):
        return [(name, source)]
    if not source.head():
        raise InputError("there are no hypotheses", "Check the file", source.name)
    raise InputError("this is not a list or a lattice of a known format", _CHOOSE, source.name)


def _inputs_in_folder(folder: str, wanted: str | None) -> list[tuple[str, Input]]:
    """References and logs may lie among the lists. A file named as the lists are must be one."""
    sources = list(map(Input, expand_paths([folder])))
    formats = {source: _format_if_text(source) for source in sources}
    chosen = {each: name for each, name in formats.items() if name and wanted in (name, None)}
    if not chosen and not wanted:
        for source in sources:
            _refuse_binary_archive(source)
        raise InputError("this folder has no lists or lattices of a known format", _CHOOSE, folder)
    by_suffix = {Path(source.path).suffix: name for source, name in chosen.items()}
    found, left = [], []
    for source in sources:
        path = Path(source.path)
        implied = by_suffix.get(path.suffix) if chosen else wanted
        if name := chosen.get(source) or (None if _COMPANION.search(path.name) else implied):
            found.append((name, source))
        else:
            left.append(path.name)
    if left:
        more = f" and {len(left) - 5:,} more" if left[5:] else ""
        logger.warning(
            "%s: not read as lists or lattices: %s%s.", folder, ", ".join(left[:5]), more
        )
    return found


def _refuse_binary_archive(source: Input) -> None:
    """Kaldi's decoders write these, so they are what its users try first."""
    try:
        if _KALDI_ARCHIVE.fullmatch(Path(source.path).name):
            source.head()
    except NotTextError:
        raise InputError(
            "this is binary, and only Kaldi's text archives can be read",
            'Convert it, as with `lattice-copy "ark:gunzip -c lat.1.gz |" ark,t:lat.1.txt`',
            source.name,
        ) from None


def _format_of(source: Input) -> str | None:
    head = source.head()
    tests = ((name, each.recognises) for name, each in FORMATS.items() if head)
    return next((name for name, recognises in tests if recognises and recognises(head)), None)


def _format_if_text(source: Input) -> str | None:
    try:
        return _format_of(source)
    except InputError:
        return None
