"""`slm train` and `slm ngram`, as functions."""

import os
from collections.abc import Iterable, Mapping, Sequence

from slm._core.machine import obey_forced_instruction_set
from slm.api.model import File, Model, checked_sentences, checked_threads, wrapped
from slm.data.blocks import text_blocks
from slm.data.text.normaliser import AS_TYPED, Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.io import composed, input_encoding
from slm.io.progress import inform
from slm.io.settings import Override, flatten
from slm.training import ngrams
from slm.training.pipeline import train_model
from slm.training.progress import Epoch, Progress
from slm.training.request import Request

Files = File | Iterable[File]


class _LoggedProgress(Progress):
    def note(self, message: str) -> None:
        inform(message)

    def epoch(self, name: str, epoch: Epoch) -> None:
        inform(f"{name} epoch {epoch.number}: held-out loss {epoch.held_out_loss:.4f}")


def train(
    trees: Files = (),
    output: File | None = None,
    *,
    dev: Files = (),
    text: Files = (),
    raw: bool = False,
    init: File | None = None,
    em: int | None = None,
    second_stage: bool | None = None,
    preset: str | None = None,
    components: str | None = None,
    context: str | None = None,
    encoder: str | None = None,
    vocab_size: int | None = None,
    vocab: File | None = None,
    keep_vocab: bool = False,
    keep: str | Iterable[str] = (),
    head_rules: File | None = None,
    epochs: int | None = None,
    minutes: float | None = None,
    resume: bool = False,
    depth: int | None = None,
    threshold: float | None = None,
    config: File | None = None,
    settings: Mapping[str, object] | None = None,
    format: str | None = None,
    skip_bad: bool = False,
    seed: int | None = None,
    threads: int | None = None,
    encoding: str | None = None,
) -> Model:
    """Trains a structured model. The arguments are the flags of `slm train`; `settings` is `--set`.

    With an `output`, the model is also saved. Progress goes to the `slm` logger, at level INFO.
    """
    kept = [name.strip() for name in (keep.split(",") if isinstance(keep, str) else keep) if name]
    request = Request(
        trees=_paths(trees),
        output=_path(output),
        dev=_paths(dev),
        text=_paths(text),
        raw=raw or None,
        init=_path(init),
        em=em,
        second_stage=second_stage,
        preset=preset,
        components=components,
        context=context,
        encoder=encoder,
        vocab_size=vocab_size,
        vocab=_path(vocab),
        keep_vocab=keep_vocab,
        normaliser=Normaliser.keeping(kept) if kept else None,
        head_rules=_path(head_rules),
        epochs=epochs,
        minutes=minutes,
        resume=resume,
        depth=depth,
        threshold=threshold,
        config=_path(config),
        overrides=[Override(key, value) for key, value in flatten(settings or {})],
        format=format,
        skip_bad=skip_bad,
        seed=seed,
    )
    obey_forced_instruction_set()
    with input_encoding(encoding):
        return wrapped(train_model(request, checked_threads(threads), _LoggedProgress()))


def train_ngram(
    sentences: Iterable[str | Sequence[str]],
    order: int = 3,
    *,
    discounts: str = "modified",
    like: Model | None = None,
    own_vocab: bool = False,
    raw: bool = False,
) -> Model:
    """Estimates a Kneser-Ney model from lines, or from lists of tokens, as `slm ngram` does.

    `like` lends its normaliser, its tokeniser and, without `own_vocab`, its vocabulary.
    """
    lender = None if like is None else like._model
    normaliser = lender.normaliser if lender else AS_TYPED
    tokeniser = lender.tokeniser if lender else None
    if raw and tokeniser is None:
        tokeniser = Tokeniser.english()

    def prepared(sentence: str | Sequence[str]) -> Sequence[str]:
        if not isinstance(sentence, str):
            return [composed(token) for token in sentence]
        line = normaliser.spaced(composed(sentence))
        return " ".join(tokeniser.split(line)) if raw and tokeniser else line

    text = text_blocks(map(prepared, checked_sentences(sentences)))
    model = ngrams.train_ngram(
        (block.normalised(normaliser) for block in text),
        order,
        discounts,
        vocabulary=lender.vocabulary if lender and not own_vocab else None,
        normaliser=normaliser,
        tokeniser=tokeniser,
    )
    return wrapped(model)


def _path(path: File | None) -> str | None:
    return None if path is None else os.fsdecode(path)


def _paths(files: Files) -> tuple[str, ...]:
    several = [files] if isinstance(files, str | bytes | os.PathLike) else files
    return tuple(os.fsdecode(path) for path in several)
