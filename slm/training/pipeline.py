"""A whole training run: trees first, then EM, with checkpoints and one budget of time."""

import hashlib
import logging
import math
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from slm._native.team import Team
from slm.cluster.runner import Runner, Workers, runner_of
from slm.config.settings import MAX_VOCABULARY
from slm.corpus import Source
from slm.errors import InputError, OutputError
from slm.evaluation.perplexity import measure_perplexity
from slm.models.arpa import arpa_ending
from slm.models.container import check_destination
from slm.models.ensemble import Ensemble, parser_of
from slm.models.storage import load_trained, save_model
from slm.models.structured import StructuredModel
from slm.neural.network import Network
from slm.training.assembly import Trained, assemble
from slm.training.checkpoint import Checkpoint, work_folder
from slm.training.em import run_em, warn_if_worse
from slm.training.em_plan import plan_em
from slm.training.inputs import Inputs, check_files, read_inputs
from slm.training.iteration import Em, stage_name
from slm.training.lengths import without_long_sentences
from slm.training.memories import train_memories
from slm.training.plan import Plan, kept_plan
from slm.training.progress import Progress
from slm.training.recipe import TYPICAL_WORDS, Recipe, words_learned
from slm.training.request import Request
from slm.training.shards import block_of, deal
from slm.training.supervised import train
from slm.training.text_vocabulary import text_vocabulary
from slm.training.treebank import held_out_sentences
from slm.training.workshop import Effort

_LARGE_TEXT = 2_000_000  # words; a second iteration would add little to so much
# Of the time that is left: for the trees when EM follows, and for EM's own planned work.
_MOST_FOR_TREES = 0.6
_BUDGET_FOR_EM = 0.92
_SHARE_FOR_PARSER = 0.5  # at most, when memories follow

logger = logging.getLogger(__name__)


def train_model(request: Request, workers: Workers, progress: Progress) -> Trained:
    """Also saves the model, if the request has an `output`. Only the E step leaves this process."""
    runner = runner_of(workers)
    threads = runner.threads
    if request.output is not None and arpa_ending(request.output):
        raise OutputError(
            "a structured model cannot be an ARPA file", "Name it MODEL.slm", request.output
        )
    deadline = time.monotonic() + 60 * request.minutes if request.minutes else None
    check_files(request)
    earlier = load_trained(request.init) if request.init else None
    init = parser_of(earlier) if earlier else None
    recipe = request.recipe(init)
    wanted = recipe.settings(TYPICAL_WORDS)
    has_em = bool(request.text or request.em or wanted.em.second_stage)
    if request.output is not None:
        check_destination(request.output)
    with work_folder(request.output) as folder:
        progress.note(f"Reading the {'trees' if request.trees else 'text'}.")
        inputs = read_inputs(request, init, has_em or wanted.memory.members > 0, folder)
        inputs = _within_limits(inputs, request)
        checkpoint = Checkpoint(folder if request.output is not None or has_em else None)
        checkpoint.begin(_fingerprint(request, recipe, inputs), request.resume)
        parser_deadline = _sooner(deadline, _SHARE_FOR_PARSER if wanted.memory.members else 1)
        parser = init
        only_em = init is not None and (bool(request.em) or (has_em and not request.text))
        if only_em and request.trees and request.text:
            logger.warning("With --init, --em and --text, the trees are not used. Leave --em out.")
        if inputs.treebank and not only_em:
            until = _sooner(parser_deadline, _share_for_trees(inputs) if has_em else 1)
            # With text to come, these trees only start a parser, so it needs their words alone.
            vocabulary = None if request.text else inputs.vocabulary
            parser = train(
                inputs.treebank, recipe, threads, progress, vocabulary, until, init, checkpoint
            )
        assert parser is not None
        held_out = [block for block in inputs.held_out or [] if block]
        memories: list[Network] = []
        record = None
        if inputs.spool:
            em = _prepare_em(request, recipe, inputs, parser, runner, progress, checkpoint)
            held_out = held_out or [block_of(em.text.held_out, em.vocabulary)]
            if has_em:
                parser = run_em(em, _plan(request, em, parser_deadline), recipe)
            if wanted.memory.members:
                starts = earlier.memories if isinstance(earlier, Ensemble) else []
                memories, record = train_memories(em, starts, deadline)
        additions = {"repeats": wanted.repeats, "memory.members": len(memories)}
        parser = replace(parser, training=_recorded(parser.training, additions, record))
        model = assemble(parser, memories, wanted.repeats, held_out, Team(threads))
        if isinstance(model, Ensemble):
            progress.note(_summary(model))
        is_comparable = earlier and earlier.vocabulary.words == model.vocabulary.words
        if earlier and is_comparable and wanted.em.keep_best:
            before = measure_perplexity(earlier, held_out, threads).ppl
            warn_if_worse(model.training["held_out_ppl"], before)
        if request.output is not None:
            save_model(model, request.output)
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
    held_out = without_long_sentences(inputs.held_out, Source(request.dev).name)
    return replace(inputs, held_out=held_out)


def _sooner(deadline: float | None, share: float) -> float | None:
    return deadline and time.monotonic() + share * (deadline - time.monotonic())


def _recorded(
    training: Mapping[str, Any], additions: Mapping[str, Any], memory: Mapping[str, Any] | None
) -> dict[str, Any]:
    record = {name: value for name, value in training.items() if name != "memory"}
    return {**record, "additions": additions, **({"memory": memory} if memory else {})}


def _summary(model: Ensemble) -> str:
    parser, *memories = model.training["member_ppls"]
    parts = [f"the parser {parser:.2f}", *(f"an LSTM {ppl:.2f}" for ppl in memories)]
    whole = " ".join(["mixed"] * bool(memories) + ["with repeats"] * bool(model.repeats))
    return f"Held-out perplexity: {', '.join(parts)}; {whole} {model.training['held_out_ppl']:.2f}."


def _share_for_trees(inputs: Inputs) -> float:
    assert inputs.treebank and inputs.spool
    words = inputs.treebank.word_counts().total()
    return min(_MOST_FOR_TREES, max(0.15, 1.2 * words / (words + inputs.spool.tokens)))


def _prepare_em(
    request: Request,
    recipe: Recipe,
    inputs: Inputs,
    model: StructuredModel,
    runner: Runner,
    progress: Progress,
    checkpoint: Checkpoint,
) -> Em:
    spool = inputs.spool
    assert spool
    aside = held_out_sentences(spool.sentences) if inputs.held_out is None else set()
    counts = spool.word_counts(aside)
    words = max(1, sum(counts.values()))
    settings = recipe.continuing(model, words).settings(words)
    vocabulary, effort = model.vocabulary, Effort(settings.em.epoch_share, settings.em.rate_share)
    if request.text:
        if not request.keep_vocab:
            is_free = not recipe.sets("vocab_size")
            size = max(settings.vocab_size, vocabulary.size if is_free else 0)
            vocabulary = inputs.vocabulary or text_vocabulary(
                counts, spool.has_unknown, vocabulary.words, size, is_free
            )
        # The less new text there is, the more of the old model is worth keeping.
        rate = min(1, max(effort.rate, math.sqrt(words / words_learned(model))))
        effort = Effort(1.0, rate)
    dev = [block.ids(vocabulary) for block in inputs.held_out or []]
    text = deal(spool, np.concatenate(dev) if dev else aside, vocabulary, settings.seed)
    team = Team(runner.threads)
    return Em(
        model,
        text,
        vocabulary,
        settings,
        recipe.components,
        effort,
        team,
        progress,
        checkpoint,
        runner,
    )


def _plan(request: Request, em: Em, deadline: float | None) -> Plan:
    iterations = request.em
    if iterations is None:
        iterations = 0 if not request.text else 1 if em.text.words > _LARGE_TEXT else 2
    text, new_words = em.text, sum(word not in em.start.vocabulary for word in em.vocabulary.words)
    em.progress.note(
        f"EM on {sum(map(len, text.shards)):,} sentences ({text.words:,} words), with "
        f"{len(text.held_out):,} tokens held out: a vocabulary of {em.vocabulary.size:,}, "
        f"of which {new_words:,} are new."
    )
    until = _sooner(deadline, _BUDGET_FOR_EM)
    plan = kept_plan(
        em.checkpoint, "em plan", lambda: plan_em(em, iterations, request.em is None, until)
    )
    em.progress.planned(plan)
    parsing, shards = plan.get(stage_name(1, "parsing")), len(em.text.shards)
    if parsing and parsing.steps < shards:
        em.progress.note(f"There is time for {parsing.steps:,} of the text's {shards:,} shards.")
    return plan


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
