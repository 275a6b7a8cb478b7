"""Everything that a user can ask of a training run. Making a request checks it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from slm.data.contexts import Context
from slm.data.text.normaliser import Normaliser
from slm.io.errors import SettingError
from slm.io.settings import Override, read_overrides
from slm.lm.base import LanguageModel
from slm.lm.ngram.component import CountComponent
from slm.lm.structured import ROLES, StructuredModel, parser_of
from slm.training.presets import PRESETS, for_counts
from slm.training.settings import COMPONENTS, Settings, canonical_key, with_overrides

TYPICAL_WORDS = 400_000
# The settings that a trained network cannot change.
FORM_KEYS = (
    *("context", "word_width", "label_width", "hidden", "activation", "softmax", "tied"),
    *("encoder", "encoded_heads", "gate_width", "lstm_units"),
)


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
    raw: bool | None = None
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
    defaults: Sequence[Override] = ()  # which all of those overrule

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
                "Make it 1 or more, or add --keep-vocab to train only LSTMs and the cache",
            )
        for name, choices in (("preset", PRESETS), ("components", COMPONENTS)):
            if getattr(self, name) not in (None, *choices):
                raise SettingError(
                    f"{name} cannot be {getattr(self, name)!r}", f"Choose from {', '.join(choices)}"
                )
        if self.minutes is not None and not 0 < self.minutes <= math.inf:
            raise SettingError(f"--minutes cannot be {self.minutes}", "Make it more than 0")

    @property
    def has_iterations(self) -> bool:
        return bool(self.text) if self.em is None else self.em > 0

    @cached_property
    def changes(self) -> list[Override]:
        """To the preset. Later ones win."""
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
        changes = [
            *self.defaults,
            *(read_overrides(self.config) if self.config else ()),
            *(Override(key, value) for key, value in flags.items() if value is not None),
            *self.overrides,
        ]
        return [change._replace(key=canonical_key(change.key)) for change in changes]

    def settings(self, words: int = TYPICAL_WORDS, kept: Sequence[Override] = ()) -> Settings:
        """For so many training words. `kept` changes the preset before the user's changes do."""
        preset = PRESETS[self.preset or "default"](words)
        is_neural = self.components in (None, "neural")
        settings = with_overrides(
            preset if is_neural else for_counts(preset), [*kept, *self.changes]
        )
        for role in ROLES:
            Context.parse(settings.network(role).context, role)
        if settings.em.second_stage and not is_neural:
            raise SettingError("the second stage needs neural components", "Leave it out")
        if settings.predictor.encoder != "none" and not is_neural:
            raise SettingError("a tree encoder needs neural components", "Leave it out")
        if not is_neural and (
            settings.lookahead or any(settings.network(r).lstm_units for r in ROLES)
        ):
            raise SettingError("lookahead and lstm_units need neural components", "Leave them out")
        if settings.em.second_stage and settings.predictor.lstm_units:
            raise SettingError(
                "the second stage cannot train a predictor that reads an LSTM, as english's does",
                "Leave --second-stage out, or start afresh with --set predictor.lstm_units=0",
            )
        return settings

    def asks_for_a_form(self, components: str) -> bool:
        """Whether it may want another parser than one that has such components."""
        keys = (key for key, _, _ in self.changes if not key.startswith("lstm."))
        return components != self.components or any(k.rpartition(".")[2] in FORM_KEYS for k in keys)

    def starting_from(self, init: LanguageModel | None) -> "Request":
        """With its preset and components chosen: by the user, or else by `init`."""
        parser = parser_of(init)
        record = parser.training if parser else {}
        # What was added to this parser stays, unless another preset is asked for.
        additions = {} if self.preset else record.get("additions", {})
        request = replace(
            self,
            preset=self.preset or record.get("preset") or "default",
            components=self.components or (components_of(parser) if parser else "neural"),
            defaults=[*(Override(*each) for each in additions.items()), *self.defaults],
        )
        request.settings()  # which checks them, before any corpus is read
        keeps_parser = self.em == 0 and not self.trees
        if parser and keeps_parser and request.asks_for_a_form(components_of(parser)):
            raise SettingError(
                "with --em 0 the parser stays as it is, so it cannot take another form",
                "Give --em 1, or change only settings such as lstm.hidden",
            )
        return request


def components_of(model: StructuredModel) -> str:
    predictor = model.components["predictor"]
    return predictor.smoothing if isinstance(predictor, CountComponent) else "neural"
