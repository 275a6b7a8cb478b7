"""A whole run: a decoder's files in, and winners, lists and word errors out."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from slm.io import check_apart, check_writable, expand_paths
from slm.io.errors import warn
from slm.io.progress import inform, tick
from slm.parallel.jobs import Runner
from slm.tasks.rescoring import outputs
from slm.tasks.rescoring.formats.base import ReadOptions
from slm.tasks.rescoring.inputs import Dataset
from slm.tasks.rescoring.lattice import Lattice, Utterance
from slm.tasks.rescoring.lattice_search import Pruning, first_pass_best
from slm.tasks.rescoring.nbest import Hypothesis, Rescored
from slm.tasks.rescoring.rescorer import Rescorer
from slm.tasks.rescoring.scorer import Scorer
from slm.tasks.rescoring.tuning import Tuned, tune
from slm.tasks.rescoring.weights import Weights, load_weights, save_weights
from slm.tasks.wer.errors import Reference, WordErrors


@dataclass(frozen=True)
class Request:
    """What to read and write. The names are those of `slm rescore`'s flags."""

    inputs: Sequence[str]
    given_weights: Weights  # NaN for those that get defaults, or are loaded or tuned
    read_options: ReadOptions = field(default_factory=ReadOptions)
    pruning: Pruning = field(default_factory=Pruning)
    documents: bool = False
    ref: str | None = None
    manifest: str | None = None
    tune: tuple[str, str] | None = None  # the development set's input and references
    weights: str | None = None
    output: str | None = None
    write_list: str | None = None
    save_weights: str | None = None


@dataclass
class Result:
    weights: Weights
    tuned: Tuned | None
    utterances: int = 0
    hypotheses: int = 0
    seconds: float = 0.0
    # By utterance, if there are references.
    errors: list[WordErrors] = field(default_factory=list)
    first_pass_errors: list[WordErrors] = field(default_factory=list)
    oracle_errors: list[WordErrors] = field(default_factory=list)

    def add_errors(self, utterance: Utterance, winner: Hypothesis, reference: Reference) -> None:
        if isinstance(utterance, Lattice):
            first, oracle = first_pass_best(utterance), reference.fewest_errors(utterance.graph)
        else:
            each = (reference.errors(hypothesis.text) for hypothesis in utterance.hypotheses)
            first, oracle = utterance.first_pass_best, min(each, key=lambda found: found.errors)
        self.errors.append(reference.errors(winner.text))
        self.first_pass_errors.append(reference.errors(first.text))
        self.oracle_errors.append(oracle)


class Run:
    def __init__(self, request: Request, model_files: Sequence[str | None] = ()) -> None:
        """Opens the inputs and checks the outputs, so that a mistake costs no loading of models."""
        self._request = request
        others = [request.ref, request.manifest, *(request.tune or ()), request.weights]
        expand_paths([*request.inputs, *filter(None, others)])
        self.test = Dataset(request.inputs, request.read_options, request.ref, request.manifest)
        self._dev = None
        if request.tune:
            self._dev = Dataset(request.tune[:1], request.read_options, request.tune[1])
        self._files_read = [*self.test.files, *(self._dev.files if self._dev else ()), *model_files]

        if request.write_list and self.test.needs_folder:
            outputs.check_folder(request.write_list)
        list_file = None if self.test.needs_folder else request.write_list
        for path in (list_file, request.output, request.save_weights):
            if path and path != outputs.STDOUT:
                check_writable(path)
        self._check_apart([request.write_list])

        given = request.given_weights
        self._weights = given
        if request.weights:
            self._weights = given.filled_from(load_weights(request.weights, len(given.lm_weights)))

    def rescore(self, scorers: Sequence[Scorer], runner: Runner, seed: int) -> Result:
        """Tunes if there is a development set, and then streams the input to the outputs."""
        request, test = self._request, self.test
        for scorer in scorers:
            if test.has_lattices and scorer.joins_words():
                warn(
                    "some of this model's words hold spaces. A lattice's search scores their parts "
                    "one by one, and may miss the best path. Give n-best lists instead.",
                    scorer.name,
                )
        rescorer = Rescorer(scorers, runner, request.pruning, request.documents)
        tuned = self._tune(replace(rescorer, workers=runner.live), seed)
        weights = tuned.weights if tuned else self._weights
        result = Result(weights.with_defaults(test.default_lm_weight, rescorer.spelled), tuned)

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
        if not self._dev or not (references := self._dev.references):
            return None
        dev = [(each, self._dev.reference(each)) for each in list(self._dev.utterances)]
        references.finish()
        given = self._request.given_weights
        start = given.with_defaults(self._dev.default_lm_weight, rescorer.spelled)
        tuned = tune(rescorer, dev, given, start, seed)
        rates = f"{tuned.wer:.2f}%, from {tuned.wer_first_pass:.2f}%"
        inform(f"Tuned: dev WER {rates}, with {tuned.weights.as_flags()}")
        return tuned

    def _rescored(self, rescorer: Rescorer, result: Result) -> Iterator[Rescored]:
        """Each is counted into `result` as it goes by."""
        references, varied = self.test.references, bool(self._request.write_list)
        for utterance, rescored in rescorer.rescore(self.test.utterances, result.weights, varied):
            result.utterances += 1
            result.hypotheses += len(rescored.totals)
            if references:
                result.add_errors(utterance, rescored.winner, self.test.reference(utterance))
            tick(f"Rescored {result.utterances:,} utterances")
            yield rescored
        if references:
            references.finish()

    def _check_apart(self, list_files: Sequence[str | None]) -> None:
        """Only --save-weights may replace an input, and only the file of --weights."""
        request = self._request
        check_apart([request.output, request.save_weights, *list_files], self._files_read)
        check_apart([request.output, *list_files], [request.weights])
