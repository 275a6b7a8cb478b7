"""A whole training run: read the inputs, make the plan, and run its stages in turn."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from slm.io.resources import ENGLISH_FILE, model_file, resource_path
from slm.lm.base import LanguageModel
from slm.lm.container import check_destination
from slm.lm.storage import load_trained, restore, save_model, stored_form
from slm.lm.structured import StructuredModel, parser_of
from slm.parallel.jobs import Workers, runner_of
from slm.training.checkpoint import RESULT, Checkpoint, work_folder
from slm.training.english import check_english
from slm.training.inputs import Inputs, check_files, read_inputs
from slm.training.plan import plan
from slm.training.progress import Progress
from slm.training.request import Request
from slm.training.resolve import RunSettings, resolve
from slm.training.stage import Run, Stage, record_of, warn_if_worse

_FEWEST_TO_JUDGE = 1000


def train_model(request: Request, workers: Workers, progress: Progress) -> LanguageModel:
    """Also saves the model, if the request has an `output`. Only the E step leaves this process."""
    end = time.monotonic() + 60 * request.minutes if request.minutes else None
    with _prepared(request, request.output, progress) as (settings, inputs, folder):
        # EM keeps its parses in the checkpoint, whether or not the run could be resumed.
        checkpoint = Checkpoint(folder if request.output or settings.iterations else None)
        checkpoint.begin(_fingerprint(request, settings, inputs), request.resume)
        run = Run(settings, inputs, runner_of(workers), progress, checkpoint)
        model: Any = _starting_parser(settings, inputs)
        stages = plan(settings)
        for at, stage in enumerate(stages):
            share = stage.time and stage.time / sum(each.time for each in stages[at:])
            run.deadline = end and time.monotonic() + share * (end - time.monotonic())
            model = _checkpointed(stage, model, run)
        _measure(model, run)
        if request.output is not None:
            save_model(model, request.output)
    return model  # type: ignore[no-any-return]


def dry_run(request: Request, progress: Progress) -> dict[str, str]:
    """What each stage of the run would do. It reads the inputs, and leaves no file."""
    if request.output is not None:
        check_destination(request.output)
    with _prepared(request, None, progress) as (settings, _, _):
        return {stage.name: stage.describe(settings) for stage in plan(settings)}


@contextmanager
def _prepared(
    request: Request, output: str | None, progress: Progress
) -> Iterator[tuple[RunSettings, Inputs, Path]]:
    """The quick checks come first, and any fault in the inputs is found before training starts."""
    check_files(request)
    assumes_english = not (request.trees or request.init)
    request = (
        replace(request, init=str(resource_path(ENGLISH_FILE))) if assumes_english else request
    )
    init = load_trained(request.init)[0] if request.init else None
    request = request.starting_from(init)
    if output is not None:
        check_destination(output)
    with work_folder(output) as folder:
        progress.note(f"Reading the {'trees' if request.trees else 'text'}.")
        inputs = read_inputs(request, init, folder)
        if assumes_english:
            check_english(inputs, request.text)
        yield resolve(request, inputs), inputs, folder


def _starting_parser(settings: RunSettings, inputs: Inputs) -> StructuredModel | None:
    parser = parser_of(inputs.init)
    if not parser or settings.on_trees:
        return parser
    return replace(parser, search=settings.on_text.search, training=dict(parser.training))


def _checkpointed(stage: Stage[Any], model: Any, run: Run) -> LanguageModel:
    """A stage's result replaces the unfinished work that it saved on the way."""
    name = f"{RESULT} {stage.name}"
    if stored := run.checkpoint.load(name):
        return restore(stored)
    result = stage.run(model, run)
    run.checkpoint.save(name, *stored_form(result))
    run.checkpoint.forget_unfinished()
    return result


def _measure(model: LanguageModel, run: Run) -> None:
    init, keeps_best = run.inputs.init, run.settings.on_text.em.keep_best
    record_of(model)["held_out_ppl"] = ppl = run.held_out_ppl(model)
    if init and init.vocabulary.words == model.vocabulary.words and keeps_best:
        warn_if_worse(ppl, run.held_out_ppl(init))
    if init and (tokens := len(run.held_out.tokens)) < _FEWEST_TO_JUDGE:
        run.progress.note(
            f"{tokens:,} held-out tokens are too few to show whether this beats the starting "
            "model. Compare the two on more text, or combine them with `slm mix`."
        )


def _fingerprint(request: Request, settings: RunSettings, inputs: Inputs) -> str:
    """Of all that decides the model. The budget is left out, since the schedules are kept."""
    digest = hashlib.sha256(inputs.digest().encode())
    for path in filter(None, (request.init and model_file(request.init), request.head_rules)):
        digest.update(Path(path).read_bytes() if Path(path).is_file() else b"")
    digest.update(repr([settings, settings.vocabulary.words, request.normaliser]).encode())
    return digest.hexdigest()
