"""Everything that a user can ask of a training run. Making a request checks it."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from slm.data.downloads import list_corpora
from slm.data.text.normaliser import Normaliser
from slm.io.errors import SettingError
from slm.io.settings import Override, read_overrides
from slm.lm.structured import StructuredModel
from slm.train.recipe import Recipe, components_of

STARTER_TREEBANK = "ud_english_ewt"


@dataclass(frozen=True)
class Request:
    """The fields are the flags of `slm train`. None leaves a choice to the preset, or to `init`."""

    trees: tuple[str, ...] = ()
    output: str | None = None  # None saves nothing, and keeps no checkpoint
    dev: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    init: str | None = None
    format: str | None = None
    skip_bad: bool = False
    raw: bool = False
    normaliser: Normaliser | None = None
    head_rules: str | None = None
    vocab: str | None = None
    keep_vocab: bool = False
    preset: str | None = None
    components: str | None = None
    em: int | None = None
    minutes: float | None = None
    resume: bool = False
    most_trees: int | None = None  # for a trial on the start of the files; it has no flag
    # These change settings: first the file, then the flags, then `overrides`.
    config: str | None = None
    context: str | None = None
    encoder: str | None = None
    vocab_size: int | None = None
    epochs: int | None = None
    depth: int | None = None
    threshold: float | None = None
    second_stage: bool | None = None
    seed: int | None = None
    overrides: Sequence[Override] = ()

    def __post_init__(self) -> None:
        if sum([self.vocab is not None, self.vocab_size is not None, self.keep_vocab]) > 1:
            raise SettingError(
                "--vocab, --vocab-size and --keep-vocab exclude each other", "Give one"
            )
        if self.init and not self.text and (self.vocab or self.vocab_size):
            raise SettingError(
                "the --init model has its vocabulary, and only --text can change it",
                "Leave out --vocab and --vocab-size",
            )
        if self.em is not None and self.em < 0:
            raise SettingError(f"--em cannot be {self.em}", "Make it 0 or more")
        if self.em == 0 and self.text and not self.keep_vocab:
            raise SettingError(
                "--em cannot be 0 with --text, since the parser must learn the text's words",
                "Make it 1 or more, or add --keep-vocab to train only LSTMs and repeats",
            )
        if self.minutes is not None and not 0 < self.minutes <= math.inf:
            raise SettingError(f"--minutes cannot be {self.minutes}", "Make it more than 0")

    @property
    def has_iterations(self) -> bool:
        return bool(self.text) if self.em is None else self.em > 0

    def recipe(self, init: StructuredModel | None = None) -> Recipe:
        flags = {
            "predictor.context": self.context,
            "predictor.encoder": self.encoder,
            "vocab_size": self.vocab_size,
            "epochs": self.epochs,
            "search.depth": self.depth,
            "search.threshold": self.threshold,
            "em.second_stage": self.second_stage,
            "seed": self.seed,
        }
        overrides = _kept_additions(init) if init and not self.preset else []
        overrides += read_overrides(self.config) if self.config else []
        overrides += [Override(key, value) for key, value in flags.items() if value is not None]
        return Recipe(
            self.preset or (init.training.get("preset") if init else None) or "default",
            [*overrides, *self.overrides],
            self.components or (components_of(init) if init else "neural"),
        )


def _kept_additions(init: StructuredModel) -> list[Override]:
    """What was added to this parser stays, unless another preset is asked for."""
    return [Override(key, value) for key, value in init.training.get("additions", {}).items()]


def no_trees_error(cause: str, text: Sequence[str]) -> SettingError:
    (corpus,) = (each for each in list_corpora() if each.name == STARTER_TREEBANK)
    files = " ".join(f"--text {shlex.quote(path)}" for path in text) or "--text my.txt"
    return SettingError(
        cause,
        "A model starts from trees, or from --init MODEL. For English, these commands use a free "
        "treebank:\n"
        f"  slm corpora get {corpus.name}\n"
        f"  slm train data/{corpus.name}/train{corpus.suffix} {files} --raw -o my.slm\n"
        f"Its licence is {corpus.licence}, and commercial use is {corpus.commercial_use}",
    )
