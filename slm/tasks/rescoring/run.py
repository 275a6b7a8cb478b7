"""A whole run: a decoder's files in, and winners, lists and word errors out."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from slm.data.text.characters import split_at_spaces
from slm.io import check_writable, display_name, expand_paths
from slm.io.errors import InputError
from slm.tasks.rescoring.formats.detection import Decoded
from slm.tasks.rescoring.formats.reading import Reading
from slm.tasks.rescoring.formats.symbols import table_beside
from slm.tasks.rescoring.lattice import are_lattices, with_default_lm_weight
from slm.tasks.rescoring.lists import Rescored
from slm.tasks.rescoring.report import Report
from slm.tasks.rescoring.rescorer import Rescorer
from slm.tasks.rescoring.weights import Weights
from slm.tasks.rescoring.writing import STDOUT, PathCheck, check_folder, line_writer, write_folder
from slm.tasks.wer.transcripts import References, plain_id, read_transcripts

logger = logging.getLogger(__name__)


class Corpus:
    """Lists or lattices, with any references. Its utterances can be read once."""

    def __init__(
        self,
        paths: Sequence[str],
        reading: Reading,
        format_name: str | None = None,
        reference_path: str | None = None,
        manifest_path: str | None = None,
        case_sensitive: bool = False,
    ) -> None:
        self.decoded = Decoded(paths, format_name)
        self.references = None
        self.files = [*paths, *self.decoded.files()]  # all that it reads
        self.files += expand_paths(filter(None, [reference_path, manifest_path]))
        if self.decoded.format_name.startswith("kaldi"):
            self.files += filter(None, [reading.symbols, *map(table_beside, self.decoded.files())])
        named = read_transcripts(manifest_path, "json", fields=()) if manifest_path else []
        if reference_path:
            numbered = self.decoded.format.numbered and not named
            transcripts = read_transcripts(reference_path, numbered=numbered)
            if not any(transcript.text.strip() for transcript in transcripts):
                raise InputError(
                    "the references have no words",
                    "Give lines of `id words`",
                    display_name(reference_path),
                )
            self.references = References(transcripts, case_sensitive)
            named = named or transcripts
        utterances = self.decoded.utterances(replace(reading, ids=[each.id for each in named]))
        self.has_lattices, utterances = are_lattices(utterances)
        self.default_lm_weight, self.utterances = with_default_lm_weight(utterances)

    def check_outputs(self, winners_path: str | None, list_path: str | None) -> None:
        if list_path and self.decoded.needs_folder:
            check_folder(list_path)
        elif list_path and list_path != STDOUT:
            check_writable(list_path)
        if winners_path and winners_path != STDOUT:
            check_writable(winners_path)


@dataclass
class Outcome:
    report: Report | None
    utterances: int = 0
    hypotheses: int = 0
    seconds: float = 0.0


def rescore_corpus(
    rescorer: Rescorer,
    corpus: Corpus,
    weights: Weights,
    winners_path: str | None = None,
    list_path: str | None = None,
    progress: Callable[[str], None] = lambda message: None,
    check_list_files: PathCheck = lambda paths: None,
) -> Outcome:
    outcome = Outcome(Report() if corpus.references else None)

    def lists(write_winner: Callable[[str], object] | None) -> Iterator[Rescored]:
        warned = False
        for utterance, rescored in rescorer.rescore(corpus.utterances, weights, bool(list_path)):
            outcome.utterances += 1
            outcome.hypotheses += len(rescored.totals)
            if corpus.references and outcome.report:
                outcome.report.add(utterance, rescored.winner, corpus.references.take(utterance.id))
            if write_winner:
                name = plain_id(utterance.id)
                if name != utterance.id and not warned:
                    logger.warning("An id has no spaces, so %r is written %r.", utterance.id, name)
                    warned = True
                write_winner(" ".join([name, *split_at_spaces(rescored.winner.text)]))
            progress(f"Rescored {outcome.utterances:,} utterances")
            yield rescored
        if corpus.references:
            corpus.references.check_all_taken()

    start = time.perf_counter()
    with ExitStack() as outputs:
        results = lists(outputs.enter_context(line_writer(winners_path)) if winners_path else None)
        if not list_path:
            for _ in results:
                pass
        elif corpus.decoded.needs_folder:
            write_folder(list_path, corpus.decoded.format.write(results), check_list_files)
        else:
            write_line = outputs.enter_context(line_writer(list_path))
            for _, line in corpus.decoded.format.write(results):
                write_line(line)
    outcome.seconds = time.perf_counter() - start
    return outcome
