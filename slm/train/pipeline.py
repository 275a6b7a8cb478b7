"""A whole training run: trees first, then EM, with checkpoints and one budget of time."""

import hashlib
import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from slm._core.kernels import ThreadPool
from slm.data.blocks import TextBlock
from slm.data.corpus import Corpus
from slm.io.errors import InputError, OutputError, SettingError
from slm.lm.container import check_destination
from slm.lm.ensemble import Ensemble, parser_of
from slm.lm.ngram.arpa import arpa_ending
from slm.lm.storage import load_trained, save_model
from slm.lm.structured import StructuredModel
from slm.parallel.jobs import Runner, Workers, runner_of
from slm.train.assembly import Trained, assemble
from slm.train.checkpoint import Checkpoint, work_folder
from slm.train.em import run_em, warn_if_worse
from slm.train.em_plan import plan_em
from slm.train.inputs import Inputs, check_files, read_inputs
from slm.train.iteration import Em
from slm.train.lengths import without_long_sentences
from slm.train.lesson import prepare_lesson
from slm.train.memories import Memories, train_memories
from slm.train.plan import sooner
from slm.train.progress import Progress
from slm.train.recipe import TYPICAL_WORDS, Recipe
from slm.train.request import Request
from slm.train.settings import MAX_VOCABULARY
from slm.train.supervised import train

# At most, of the time that is left: for the trees if EM follows, and for the parser if LSTMs do.
_MOST_FOR_TREES = 0.6
_MOST_FOR_PARSER = 0.5

logger = logging.getLogger(__name__)


def train_model(request: Request, workers: Workers, progress: Progress) -> Trained:
    """Also saves the model, if the request has an `output`. Only the E step leaves this process."""
    if request.output is not None and arpa_ending(request.output):
        raise OutputError(
            "a structured model cannot be an ARPA file", "Name it MODEL.slm", request.output
        )
    run = _Run(request, runner_of(workers), progress)
    if request.output is not None:
        check_destination(request.output)
    with work_folder(request.output) as folder:
        model = run.train(folder)
        if request.output is not None:
            save_model(model, request.output)
    return model


class _Run:
    def __init__(self, request: Request, runner: Runner, progress: Progress) -> None:
        self._request, self._runner, self._progress = request, runner, progress
        self._deadline = time.monotonic() + 60 * request.minutes if request.minutes else None
        check_files(request)
        self._earlier = load_trained(request.init) if request.init else None
        self._init = parser_of(self._earlier) if self._earlier else None
        self._recipe = request.recipe(self._init)
        self._wanted = self._recipe.settings(TYPICAL_WORDS)
        self._has_em = request.has_iterations or self._wanted.em.second_stage
        self._has_memories = self._wanted.memory.members > 0
        keeps_parser = request.em == 0 and not request.trees
        if keeps_parser and self._init and self._recipe.asks_for_a_form(self._init):
            raise SettingError(
                "with --em 0 the parser stays as it is, so it cannot take another form",
                "Give --em 1, or change only settings such as memory.hidden",
            )

    def train(self, folder: Path) -> Trained:
        request, recipe, progress = self._request, self._recipe, self._progress
        progress.note(f"Reading the {'trees' if request.trees else 'text'}.")
        needs_text = bool(request.text) or self._has_em or self._has_memories
        inputs = _within_limits(read_inputs(request, self._init, needs_text, folder), request)
        checkpoint = Checkpoint(folder if request.output is not None or self._has_em else None)
        checkpoint.begin(_fingerprint(request, recipe, inputs), request.resume)
        parser_deadline = sooner(self._deadline, _MOST_FOR_PARSER if self._has_memories else 1)
        parser, memories = self._first_parser(inputs, parser_deadline, checkpoint), Memories()
        held_out = [block for block in inputs.held_out or [] if block]
        if inputs.spool:
            lesson = prepare_lesson(
                request, recipe, inputs, parser, ThreadPool(self._runner.threads)
            )
            held_out = held_out or [lesson.held_out]
            parser = replace(parser, search=lesson.settings.search)
            if self._has_em:
                em = Em(parser, lesson, recipe.components, progress, checkpoint, self._runner)
                parser = run_em(em, plan_em(em, request, parser_deadline), recipe)
            else:
                record = {"preset": recipe.preset, "settings": asdict(lesson.settings)}
                parser = replace(parser, training={**parser.training, **record})
            if self._has_memories:
                starts = self._earlier.memories if isinstance(self._earlier, Ensemble) else []
                memories = train_memories(lesson, starts, self._deadline, progress, checkpoint)
        return self._assembled(parser, memories, held_out)

    def _first_parser(
        self, inputs: Inputs, deadline: float | None, checkpoint: Checkpoint
    ) -> StructuredModel:
        """Trained on the trees, unless the --init model goes straight to EM."""
        request, init = self._request, self._init
        only_em = bool(request.em) or (self._has_em and not request.text)
        if init and (only_em or not inputs.treebank):
            if request.trees and request.text:
                logger.warning(
                    "With --init, --em and --text, the trees are not used. Leave --em out."
                )
            return init
        assert inputs.treebank
        return train(
            inputs.treebank,
            self._recipe,
            self._runner.threads,
            self._progress,
            # With text to come, these trees only start a parser, so it needs their words alone.
            vocabulary=None if request.text else inputs.vocabulary,
            deadline=sooner(deadline, _share_for_trees(inputs) if self._has_em else 1),
            start=init,
            checkpoint=checkpoint,
        )

    def _assembled(
        self, parser: StructuredModel, memories: Memories, held_out: Sequence[TextBlock]
    ) -> Trained:
        earlier, threads = self._earlier, self._runner.threads
        model = assemble(parser, memories, self._wanted.repeats, held_out, ThreadPool(threads))
        if isinstance(model, Ensemble):
            self._progress.note(_summary(model))
        is_comparable = earlier and earlier.vocabulary.words == model.vocabulary.words
        if earlier and is_comparable and self._wanted.em.keep_best:
            before = earlier.perplexity(held_out, threads)
            warn_if_worse(model.training["held_out_ppl"], before)
        return model


def _within_limits(inputs: Inputs, request: Request) -> Inputs:
    if inputs.vocabulary and inputs.vocabulary.size > MAX_VOCABULARY:
        raise InputError(
            f"a structured model can have up to {MAX_VOCABULARY:,} words, and there are more",
            "List only the most frequent",
            request.vocab,
        )
    if not request.dev or inputs.held_out is None:
        return inputs
    held_out = without_long_sentences(inputs.held_out, Corpus(request.dev).name)
    return replace(inputs, held_out=held_out)


def _summary(model: Ensemble) -> str:
    parser, *memories = model.training["member_ppls"]
    parts = [f"the parser {parser:.2f}", *(f"an LSTM {ppl:.2f}" for ppl in memories)]
    whole = " ".join(["mixed"] * bool(memories) + ["with repeats"] * bool(model.repeats))
    return f"Held-out perplexity: {', '.join(parts)}; {whole} {model.training['held_out_ppl']:.2f}."


def _share_for_trees(inputs: Inputs) -> float:
    assert inputs.treebank and inputs.spool
    words = inputs.treebank.word_counts().total()
    return min(_MOST_FOR_TREES, max(0.15, 1.2 * words / (words + inputs.spool.tokens)))


def _fingerprint(request: Request, recipe: Recipe, inputs: Inputs) -> str:
    """Of all that decides the model. The budget is left out, since the plan is kept."""
    digest = hashlib.sha256(inputs.digest().encode())
    for path in filter(None, (request.init, request.head_rules)):
        digest.update(Path(path).read_bytes() if Path(path).is_file() else b"")
    changes = {key: str(value) for key, value, _ in recipe.overrides}
    choices = (
        recipe.preset,
        recipe.components,
        sorted(changes.items()),
        request.em,
        request.keep_vocab,
    )
    digest.update(repr([choices, request.normaliser, recipe.settings(TYPICAL_WORDS)]).encode())
    return digest.hexdigest()
