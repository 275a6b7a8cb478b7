"""Turns a request and the sizes of its inputs into all the settings of a run, once."""

import logging
import math
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from slm.data.text.vocabulary import Vocabulary
from slm.io.settings import Override, flatten
from slm.lm.base import LanguageModel
from slm.lm.lstm import LstmModel
from slm.lm.structured import ROLES, StructuredModel
from slm.nn.network import Network, Shape
from slm.training.inputs import Inputs
from slm.training.presets import PRESETS
from slm.training.request import FORM_KEYS, Request, components_of
from slm.training.settings import Effort, Settings
from slm.training.vocabulary import text_vocabulary

# Text this many times what a model has learned from gets networks sized for it.
_OUTGROWN = 1.5
_LARGE_TEXT = 2_000_000  # words; a second iteration would add little to so much
_LITTLE_NEW = 0.1  # of what the model has learned from; nor would it to so little
_FEWEST_EPOCHS = 0.12  # of a new network's; a large model soon overfits a small text
_KEPT_KEYS = ("discounts", "match_unknown_rate", "signatures", "lookahead")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunSettings:
    """A preset adapts to a corpus's size, so the trees and the text each have their settings."""

    preset: str
    components: str  # neural, kn or di
    on_trees: Settings | None  # None if no trees are trained on
    on_text: Settings  # for all that follows
    tree_words: int
    text_words: int
    words_learned: int  # the most that the parser has learned from, when it meets the text
    first_vocabulary: Vocabulary = field(repr=False)  # that parser's
    vocabulary: Vocabulary = field(repr=False)  # the finished model's
    iterations: int  # of EM
    may_drop_iterations: bool  # to meet a deadline
    first_effort: Effort  # of a network that meets the text for the first time
    wants_new_form: bool  # so the parser that EM starts from may not be what was asked for

    @property
    def has_new_words(self) -> bool:
        return self.vocabulary.words != self.first_vocabulary.words


def resolve(request: Request, inputs: Inputs) -> RunSettings:
    preset, components = request.preset or "default", request.components or "neural"
    earlier = _Earlier.of_model(inputs.init) if inputs.init else None
    vocabulary = inputs.init.vocabulary if inputs.init else None
    tree_counts = inputs.treebank.word_counts() if inputs.treebank else Counter()
    tree_words, on_trees = tree_counts.total(), None

    if _trains_on_trees(request):
        on_trees = request.settings(
            tree_words, earlier.kept(request, tree_words) if earlier else ()
        )
        # With text to come, these trees only start a parser, so it needs their words alone.
        if not vocabulary:
            vocabulary = None if request.text else inputs.vocabulary
            vocabulary = vocabulary or Vocabulary.most_frequent(tree_counts, on_trees.vocab_size)
            vocabulary = vocabulary.with_signatures(tree_counts if on_trees.signatures else {})
        learned = max(tree_words, earlier.words if earlier else 0)
        earlier = _Earlier.of_settings(on_trees, preset, components, learned)
    assert earlier and vocabulary

    counts = inputs.spool.word_counts(inputs.set_aside) if inputs.spool else tree_counts
    words = max(1, sum(counts.values()))
    on_text = request.settings(words, earlier.kept(request, words))
    first_vocabulary, effort = vocabulary, on_text.em.effort
    if request.text and inputs.spool:
        # The less new text there is, the more of the old model is worth keeping.
        share = math.sqrt(words / earlier.words)
        epochs, rate = max(_FEWEST_EPOCHS, 1.5 * share), max(0.4 * effort.rate, share)
        effort = Effort(min(1, epochs), min(1, rate))
        if not request.keep_vocab:
            is_free = all(key != "vocab_size" for key, _, _ in request.changes)
            size = max(on_text.vocab_size, vocabulary.size if is_free else 0)
            vocabulary = inputs.vocabulary or text_vocabulary(
                counts, inputs.spool.has_unknown, vocabulary.words, size, is_free
            )
            # A small text has too few rare words to learn the signatures from again.
            kept = first_vocabulary.signatures if words <= _OUTGROWN * earlier.words else ()
            if on_text.signatures:
                vocabulary = vocabulary.with_signatures(counts, kept)
            else:
                vocabulary = Vocabulary(vocabulary.words)
            if vocabulary.words == first_vocabulary.words:
                vocabulary = first_vocabulary
    if inputs.init:
        _warn_of_unused(request, on_trees, vocabulary is inputs.init.vocabulary)
    is_worth_two = _LITTLE_NEW * earlier.words <= words <= _LARGE_TEXT
    usual_iterations = 1 + is_worth_two if request.text else 0
    return RunSettings(
        preset=preset,
        components=components,
        on_trees=on_trees,
        on_text=on_text,
        tree_words=tree_words,
        text_words=words,
        words_learned=earlier.words,
        first_vocabulary=first_vocabulary,
        vocabulary=vocabulary,
        iterations=usual_iterations if request.em is None else request.em,
        may_drop_iterations=request.em is None,
        first_effort=effort,
        wants_new_form=request.asks_for_a_form(earlier.components),
    )


def _warn_of_unused(request: Request, on_trees: Settings | None, keeps_words: bool) -> None:
    changed = {key for key, _, _ in request.changes}
    if "signatures" in changed and keeps_words:
        logger.warning("`signatures` has no effect, since the model keeps its vocabulary.")
    if "lookahead" in changed and not on_trees:
        logger.warning("`lookahead` has no effect, since only trees teach a parser to look ahead.")


def _trains_on_trees(request: Request) -> bool:
    """An --init model may go straight to EM, or to the second stage."""
    if not (request.init and request.trees):
        return bool(request.trees)
    if request.em and request.text:
        logger.warning("With --init, --em and --text, the trees are not used. Leave --em out.")
    return not (request.em or (request.settings().em.second_stage and not request.text))


class _Earlier(NamedTuple):
    """A model that goes on learning. It keeps its form and its search, unless the user says not."""

    preset: str | None
    components: str
    words: int  # of the largest corpus that it has learned from
    settings: dict[str, Any]  # by key

    @classmethod
    def of_model(cls, model: LanguageModel) -> "_Earlier":
        parser = next(model.find(StructuredModel))
        record, values = parser.training, dict[str, Any](search=asdict(parser.search))
        for role in ROLES:
            component = parser.components[role]
            values[role] = {"context": component.context.spec}
            if isinstance(component, Network):
                values[role] |= _form(component.shape, role)
        for lstm in model.find(LstmModel):
            shape = lstm.network.shape
            values["lstm"] = {"word_width": shape.word_width, "hidden": shape.hidden}
        values |= {
            key: value for key, value in record.get("settings", {}).items() if key in _KEPT_KEYS
        }
        words = max(1, record.get("words", 0), record.get("most_words", 0))
        return cls(record.get("preset"), components_of(parser), words, dict(flatten(values)))

    @classmethod
    def of_settings(
        cls, settings: Settings, preset: str, components: str, words: int
    ) -> "_Earlier":
        """The parser that these settings will make."""
        values = {}
        for key, value in flatten(asdict(settings)):
            section, _, name = key.partition(".")
            if section in ("search", *_KEPT_KEYS) or (section in ROLES and name in FORM_KEYS):
                values[key] = value
        return cls(preset, components, max(1, words), values)

    def kept(self, request: Request, words: int) -> list[Override]:
        """Its changes to the preset, for learning from `words` more."""
        if self.components != request.components:
            return []
        dropped = [] if self.preset in (None, request.preset) else ["search."]
        preset = PRESETS[request.preset or "default"](words)
        for name, wanted in (("predictor", preset.predictor), ("lstm", preset.lstm)):
            is_smaller = self.settings.get(f"{name}.hidden", math.inf) < wanted.hidden
            if is_smaller and words > _OUTGROWN * self.words:
                dropped += f"{name}.word_width", f"{name}.hidden"
        values = self.settings.items()
        return [Override(key, value) for key, value in values if not key.startswith(tuple(dropped))]


def _form(shape: Shape, role: str) -> dict[str, object]:
    names = ["activation", "label_width", "word_width", "hidden", "lstm_units"]
    names += ["encoder", "encoded_heads", "gate_width"] if shape.cell else []
    form = {name: getattr(shape, name) for name in names}
    if role == "predictor":
        form |= {"tied": shape.tied, "softmax": "classes" if shape.classes else "full"}
    return form
