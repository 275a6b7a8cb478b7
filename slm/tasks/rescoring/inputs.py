"""Finds out what a decoder wrote, and reads it with its references."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from slm.data.text.characters import split_at_spaces
from slm.data.text.vocabulary import without_sentence_marks
from slm.io import expand_paths
from slm.io.errors import InputError, first_few, warn
from slm.io.paths import without_notices
from slm.io.seen import Seen
from slm.tasks.rescoring.formats import FORMATS
from slm.tasks.rescoring.formats.base import Format, ReadOptions, Source
from slm.tasks.rescoring.formats.kaldi_lattice import refuse_binary_archive
from slm.tasks.rescoring.lattice import Lattice, Utterance
from slm.tasks.rescoring.nbest import NBest
from slm.tasks.wer.errors import Reference
from slm.tasks.wer.matching import AS_SCLITE, Matching
from slm.tasks.wer.references import References, no_words
from slm.tasks.wer.transcripts import plain_id, read_transcripts

_CHOOSE = (
    "Give a table a header of id, text and score; for other files, name their --format: "
    + ", ".join(FORMATS)
)
_FEWEST_LISTS_TO_DOUBT = 10
# Silence and noise. Some are words in references too, so none is removed.
_MARKER = re.compile(r"<(?!unk>)\S{1,30}>|\[\S{1,30}\]|\+\+\w+\+\+| (?:sil|sp) ", re.IGNORECASE)
_NOT_A_LIST = re.compile(r"^(ref(s|erences?)?|hyps?|text|words|log|num_jobs)\b", re.IGNORECASE)


class Dataset:
    """Lists or lattices of one format, with any references. `utterances` can be read once."""

    def __init__(
        self,
        paths: Sequence[str],
        options: ReadOptions,
        reference_paths: Sequence[str] = (),
        manifest_path: str | None = None,
        matching: Matching = AS_SCLITE,
    ) -> None:
        self.format, sources = _detect(paths, FORMATS[options.format] if options.format else None)
        is_one_file = [source.path for source in sources] == list(paths[:1])
        self.needs_folder = bool(self.format.find_files) or (
            self.format.file_per_utterance and not is_one_file
        )
        self.files = [*paths, options.symbols]  # all that it reads
        self.files += [file for source in sources for file in self.format.files_read(source.path)]
        self.files += expand_paths(filter(None, [*reference_paths, manifest_path]))

        self.references: list[References] = []
        named = read_transcripts(manifest_path, "json", fields=()) if manifest_path else []
        self._manifest = {each.id: each for each in named}
        numbered = self.format.numbered and not named
        for reference_path in reference_paths:
            transcripts = read_transcripts(reference_path, numbered=numbered)
            if not any(transcript.text.strip() for transcript in transcripts):
                raise no_words(reference_path)
            self.references.append(References(transcripts, matching))
            named = named or self.references[0].transcripts

        rest = _read(self.format, sources, replace(options, ids=[each.id for each in named]))
        first = []
        for utterance in rest:  # a lattice with no words cannot show how the others are scored
            first.append(utterance)
            if isinstance(utterance, NBest) or any(utterance.words):
                break
        for references in self.references:
            references.check_distinct(plain_id(first[0].id) != first[0].id)
        self.has_lattices = isinstance(first[-1], Lattice)
        self.default_lm_weight = first[-1].default_lm_weight
        self.lm_scale = first[-1].lm_scale
        self.columns = first[-1].columns if isinstance(first[-1], NBest) else []
        self.utterances = chain(first, rest)
        has_totals = isinstance(last := first[-1], NBest) and not any(
            each.old_lm for each in last.hypotheses
        )
        if has_totals and (options.acoustic_scale or options.decoder_lm_scale):
            warn(
                "a hypothesis has one score here, so --acoustic-scale and --decoder-lm-scale "
                "cannot change the first pass's winners.",
                last.path,
            )

    def references_of(self, utterance: Utterance) -> list[Reference]:
        named = self._manifest.get(utterance.id)
        return [each.take(utterance.id, utterance.texts, named) for each in self.references]

    def finish(self) -> None:
        for references in self.references:
            references.finish()


def _detect(paths: Sequence[str], wanted: Format | None) -> tuple[Format, list[Source]]:
    expand_paths(paths)
    found = [each for path in without_notices(paths) for each in _sources_at(path, wanted)]
    chosen, first = found[0]
    for other, source in found:
        if other is not chosen:
            raise InputError(
                f"this is {other.name}, and {first.name} is {chosen.name}",
                "Give files of one kind, or choose one with --format",
                source.name,
            )
    return chosen, [source for _, source in found]


def _sources_at(path: str, wanted: Format | None) -> list[tuple[Format, Source]]:
    source = Source(path)
    spanning = (each for each in FORMATS.values() if each.find_files and each.find_files(path))
    chosen = wanted or next(spanning, None)
    if Path(path).is_dir() and not (chosen and chosen.find_files):
        return _sources_in_folder(path, wanted)
    if chosen:
        return [(chosen, source)]
    refuse_binary_archive(source)
    if chosen := _format_of(source):
        return [(chosen, source)]
    if not source.head():
        raise InputError("there are no hypotheses", "Check the file", source.name)
    raise InputError("this is not a list or a lattice of a known format", _CHOOSE, source.name)


def _sources_in_folder(folder: str, wanted: Format | None) -> list[tuple[Format, Source]]:
    """References and logs may lie among the lists. A file named as the lists are must be one."""
    sources = list(map(Source, expand_paths([folder])))
    recognised = {}
    for source in sources:
        with suppress(InputError):  # it is not text
            if (found := _format_of(source)) and wanted in (found, None):
                recognised[source] = found
    if not recognised and not wanted:
        for source in sources:
            refuse_binary_archive(source)
        raise InputError("this folder has no lists or lattices of a known format", _CHOOSE, folder)
    by_suffix = {Path(source.path).suffix: found for source, found in recognised.items()}
    kept, left = [], []
    for source in sources:
        path = Path(source.path)
        implied = by_suffix.get(path.suffix) if recognised else wanted
        if found := recognised.get(source) or (None if _NOT_A_LIST.search(path.name) else implied):
            kept.append((found, source))
        else:
            left.append(path.name)
    if left:
        warn(f"not read as lists or lattices: {first_few(left, 5)}.", folder)
    return kept


def _format_of(source: Source) -> Format | None:
    head = source.head()
    return next((each for each in FORMATS.values() if head and each.recognises(head)), None)


def _read(form: Format, sources: list[Source], options: ReadOptions) -> Iterator[Utterance]:
    """At least one, each with its own id and a hypothesis."""
    seen = Seen()
    lists = out_of_order = 0
    has_a_choice = has_markers = False
    for number, source in enumerate(sources):
        is_empty = True
        for utterance in form.read(source, options):
            earlier, is_empty = seen.add(plain_id(utterance.id), number), False
            place = None if earlier is None else f"in {sources[earlier].name}"
            _check(utterance, "further up" if earlier == number else place)
            if isinstance(utterance, Lattice):
                has_a_choice = True
            else:
                has_a_choice |= len(set(utterance.texts)) > 1
                lists += len(utterance.hypotheses) > 1
                out_of_order += utterance.first_pass_best is not utterance.hypotheses[0]
                _remove_sentence_marks(utterance)
            if not has_markers and (found := _MARKER.search(f" {' '.join(utterance.texts)} ")):
                has_markers = True
                warn(
                    f"in utterance {utterance.id!r}, {found[0].strip()} is scored and written as "
                    "text. If it is the decoder's marker, remove it and its like.",
                    utterance.path,
                )
            yield utterance
        if is_empty:
            raise InputError("there are no hypotheses", "Check the file", source.name)
    if not has_a_choice:
        warn(
            "no utterance has two different hypotheses, so there is nothing to choose. An "
            "utterance's rows must share an id. Of several ids or texts, name the right ones "
            "utt_id and hyp.",
            sources[0].name,
        )
    if lists >= _FEWEST_LISTS_TO_DOUBT and 2 * out_of_order > lists:
        warn(
            "in most lists the first hypothesis does not have the best first-pass score. If the "
            "decoder sorted them, check the scores' sign, --acoustic-scale and --decoder-lm-scale.",
            sources[0].name,
        )


def _remove_sentence_marks(nbest: NBest) -> None:
    """A typed `<s>` or `</s>` is no word, for the word penalty or for the winner."""
    for at, each in enumerate(nbest.hypotheses):
        if "<" in each.text:
            words = without_sentence_marks(split_at_spaces(each.text))
            nbest.hypotheses[at] = each._replace(text=" ".join(words))


def _check(utterance: Utterance, other: str | None) -> None:
    """`other` says where its id has occurred before."""
    if not plain_id(utterance.id):
        raise InputError("an utterance has no id", "Give it one", utterance.path)
    if other:
        raise InputError(
            f"utterance {utterance.id!r} also occurs {other}",
            "Give each utterance its own id, and keep its rows together",
            utterance.path,
            utterance.line if isinstance(utterance, NBest) else None,
        )
    if isinstance(utterance, NBest) and not utterance.hypotheses:
        raise InputError(
            f"utterance {utterance.id!r} has no hypotheses",
            "Give it at least one, which may have no words",
            utterance.path,
        )
