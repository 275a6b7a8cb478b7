"""A whole run: a decoder's files in, and winners, lists and word errors out."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, takewhile
from pathlib import Path

from slm._core.arrays import Doubles
from slm.io import check_apart, check_writable, expand_paths
from slm.io.errors import warn
from slm.io.progress import inform, tick
from slm.parallel.jobs import Runner
from slm.tasks.rescoring import outputs
from slm.tasks.rescoring.causal import DEFAULT_DOUBT, CausalScorer
from slm.tasks.rescoring.features import WORD_FEATURES, features_to_tune
from slm.tasks.rescoring.formats.base import ReadOptions
from slm.tasks.rescoring.hotwords import DEFAULT_WEIGHT, read_hotwords
from slm.tasks.rescoring.inputs import Dataset
from slm.tasks.rescoring.lattice import Lattice, Utterance
from slm.tasks.rescoring.lattice_search import Pruning, first_pass_best
from slm.tasks.rescoring.metrics import ErrorRate, Metric, error_counts, metric_named
from slm.tasks.rescoring.nbest import Hypothesis, NBest, Rescored
from slm.tasks.rescoring.recordings import Recordings
from slm.tasks.rescoring.rescorer import Rescorer
from slm.tasks.rescoring.scorer import Scorer
from slm.tasks.rescoring.tuning import Tuned, tune
from slm.tasks.rescoring.weights import HOTWORDS, Weights, load_weights, save_weights
from slm.tasks.wer.matching import AS_SCLITE, Matching


@dataclass(frozen=True)
class Request:
    """What to read and write. The names are those of `slm rescore`'s flags."""

    inputs: Sequence[str]
    given_weights: Weights  # NaN for those that get defaults, or are loaded or tuned
    read_options: ReadOptions = field(default_factory=ReadOptions)
    pruning: Pruning = field(default_factory=Pruning)
    matching: Matching = AS_SCLITE
    metric: str = "wer"
    documents: bool = False
    recordings: str | None = None
    hotwords: str | None = None
    doubt: float = DEFAULT_DOUBT
    ref: Sequence[str] = ()
    manifest: str | None = None
    tune: Sequence[tuple[str, str]] = ()  # the development set's input, with each reference
    weights: str | None = None
    output: str | None = None
    write_list: str | None = None
    save_weights: str | None = None


@dataclass
class Result:
    weights: Weights
    tuned: Tuned | None
    metric: Metric
    utterances: int = 0
    hypotheses: int = 0
    seconds: float = 0.0
    # The metric's counts by utterance, if there are references. Only error rates have an oracle.
    winners: list[Doubles] = field(default_factory=list)
    first_pass: list[Doubles] = field(default_factory=list)
    oracle: list[Doubles] = field(default_factory=list)

    def add_counts(self, utterance: Utterance, winner: Hypothesis, test: Dataset) -> None:
        references = test.references_of(utterance)
        first = (
            first_pass_best(utterance)
            if isinstance(utterance, Lattice)
            else utterance.first_pass_best
        )
        before, after = self.metric.counts(references, [first.text, winner.text])
        self.first_pass.append(before)
        self.winners.append(after)
        if isinstance(self.metric, ErrorRate):
            test.references[0].note_errors(references[0], first.text)
            if isinstance(utterance, Lattice):
                # Arc by arc, it misses words that are joined or rewritten across arcs.
                others = [error_counts(references[0].fewest_errors(utterance.graph)), before, after]
            else:
                others = list(self.metric.counts(references, utterance.texts))
            self.oracle.append(min(others, key=_errors).copy())


def _errors(counts: Doubles) -> float:
    return float(counts[0])


def _reference_files(paths: Sequence[str], metric: Metric) -> list[str]:
    """As in Moses, `ref` may stand for `ref0`, `ref1` and so on, or for `ref.0`."""

    def series(stem: str) -> list[str]:
        return list(takewhile(os.path.isfile, (f"{stem}{n}" for n in count())))

    files = []
    for path in paths:
        files += [path] if Path(path).exists() else series(path) or series(f"{path}.") or [path]
    if files[1:] and isinstance(metric, ErrorRate):
        warn(f"Only BLEU and chrF use several references, so errors are against {files[-1]}.")
        return files[-1:]
    return files


class Run:
    def __init__(self, request: Request, model_files: Sequence[str | None] = ()) -> None:
        """Opens the inputs and checks the outputs, so that a mistake costs no loading of models."""
        self._request = request
        matching = request.matching._replace(characters=request.metric == "cer")
        self._metric = metric_named(request.metric, matching)
        dev_input = [path for path, _ in request.tune[-1:]]
        if len(dict(request.tune)) > 1:
            warn(f"There can be only one development set, so it is {dev_input[0]}.")
        references, dev_references = (
            _reference_files(paths, self._metric)
            for paths in (request.ref, [ref for path, ref in request.tune if path in dev_input])
        )
        lists = [request.manifest, request.weights, request.hotwords, request.recordings]
        expand_paths(
            [*request.inputs, *references, *dev_input, *dev_references, *filter(None, lists)]
        )
        self._weights = given = request.given_weights
        if request.weights:
            self._weights = given.filled_from(load_weights(request.weights, len(given.lm_weights)))
        self._hotwords = None if request.hotwords is None else read_hotwords(request.hotwords)
        if not self._hotwords and dict(self._weights.features).get(HOTWORDS):
            warn("Hot words have a weight, but there are none. Give --hotwords FILE.")
        self._recordings = Recordings(request.recordings) if request.documents else None

        weighs_columns = bool(dict(self._weights.features).keys() - {HOTWORDS, *WORD_FEATURES})
        options = replace(request.read_options, columns=bool(request.tune) or weighs_columns)
        self.test = Dataset(request.inputs, options, references, request.manifest, matching)
        self._dev = None
        if request.tune:
            self._dev = Dataset(dev_input, options, dev_references, None, matching)
        if self._hotwords:
            usual = DEFAULT_WEIGHT * self.test.lm_scale
            self._weights = self._weights.with_features({HOTWORDS: usual})
        self._files_read = [*self.test.files, *(self._dev.files if self._dev else ()), *model_files]
        self._files_read += request.hotwords, request.recordings

        if request.write_list and self.test.needs_folder:
            outputs.check_folder(request.write_list)
        list_file = None if self.test.needs_folder else request.write_list
        for path in (list_file, request.output, request.save_weights):
            if path and path != outputs.STDOUT:
                check_writable(path)
        self._check_apart([request.write_list])

    def rescore(
        self, scorers: Sequence[Scorer | CausalScorer], runner: Runner, seed: int
    ) -> Result:
        """Tunes if there is a development set, and then streams the input to the outputs."""
        request, test = self._request, self.test
        rescorer = Rescorer(
            scorers, runner, request.pruning, self._recordings, self._hotwords, request.doubt
        )
        for scorer in rescorer.own:
            if test.has_lattices and scorer.joins_words():
                warn(
                    "some of this model's words hold spaces. A lattice's search scores their parts "
                    "one by one, and may miss the best path. Give n-best lists instead.",
                    scorer.name,
                )
        tuned = self._tune(replace(rescorer, workers=runner.live), seed)
        weights = tuned.weights if tuned else self._weights
        weights = weights.with_defaults(test.default_lm_weight, rescorer.spelled)
        result = Result(weights, tuned, self._metric)

        start = time.perf_counter()
        lists = self._rescored(rescorer, result)
        with outputs.winner_writer(request.output) as with_winners:
            lists = with_winners(lists)
            if not request.write_list:
                for _ in lists:
                    pass
            elif test.needs_folder:
                outputs.write_folder(
                    request.write_list, test.format.write(lists), self._check_apart
                )
            else:
                outputs.write_file(request.write_list, test.format.write(lists))
        result.seconds = time.perf_counter() - start

        if request.save_weights:
            save_weights(result.weights, request.save_weights)
        return result

    def _tune(self, rescorer: Rescorer, seed: int) -> Tuned | None:
        if not self._dev:
            return None
        dev = [(each, self._dev.references_of(each)) for each in list(self._dev.utterances)]
        if isinstance(self._metric, ErrorRate):
            for utterance, (reference,) in dev:
                if isinstance(utterance, NBest):
                    self._dev.references[0].note_errors(reference, utterance.first_pass_best.text)
        self._dev.finish()
        columns = [each.columns if isinstance(each, NBest) else [] for each, _ in dev]
        names = [name for name in self.test.columns if all(name in each for each in columns)]
        if not (self._dev.has_lattices or self.test.has_lattices):
            names += features_to_tune(rescorer.own[0], self._weights)
        given = self._weights.with_features(dict.fromkeys(names, math.nan))
        start = given.with_defaults(self._dev.default_lm_weight, rescorer.spelled)
        tuned = tune(rescorer, dev, self._metric, given, start, seed)
        inform(
            f"Tuned: dev {self._metric.name.upper()} {tuned.score:.2f}, "
            f"from {tuned.first_pass:.2f} "
            + "(95% interval of the change on new utterances {:+.2f} to {:+.2f}), ".format(
                *tuned.interval
            )
            + f"with {tuned.weights.as_flags()}"
        )
        used = tuple(each for each in tuned.weights.features if each[1] or each[0] == HOTWORDS)
        return tuned._replace(weights=tuned.weights._replace(features=used))

    def _rescored(self, rescorer: Rescorer, result: Result) -> Iterator[Rescored]:
        """Each is counted into `result` as it goes by."""
        varied = bool(self._request.write_list)
        for utterance, rescored in rescorer.rescore(self.test.utterances, result.weights, varied):
            result.utterances += 1
            result.hypotheses += len(rescored.features)
            if self.test.references:
                result.add_counts(utterance, rescored.winner, self.test)
            tick(f"Rescored {result.utterances:,} utterances")
            yield rescored
        self.test.finish()
        if self._hotwords and not self._hotwords.has_matched:
            phrase = self._hotwords.phrases[0][0]
            warn(f"no hypothesis has any of these, such as {phrase!r}.", self._request.hotwords)

    def _check_apart(self, list_files: Sequence[str | None]) -> None:
        """Only --save-weights may replace an input, and only the file of --weights."""
        request = self._request
        check_apart([request.output, request.save_weights, *list_files], self._files_read)
        check_apart([request.output, *list_files], [request.weights])
