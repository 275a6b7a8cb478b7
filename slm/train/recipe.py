"""What decides a run's settings: a preset, the kind of component, and a user's changes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from slm.data.contexts import Context
from slm.io.errors import SettingError
from slm.io.settings import Override
from slm.lm.ngram.component import CountComponent
from slm.lm.structured import ROLES, StructuredModel
from slm.nn.network import Network
from slm.train.presets import PRESETS, for_counts
from slm.train.settings import COMPONENTS, Settings, with_overrides

TYPICAL_WORDS = 400_000
# Text this many times what a model has learned from gets a predictor sized for it.
_OUTGROWN = 1.5
_ENCODER_KEYS = ("encoder", "encoded_heads", "gate_width")
_FORM_KEYS = (
    *("context", "word_width", "label_width", "hidden", "activation", "softmax", "tied"),
    *_ENCODER_KEYS,
)


@dataclass(frozen=True)
class Recipe:
    """Making one checks it, before any corpus is read."""

    preset: str = "default"
    overrides: Sequence[Override] = ()
    components: str = "neural"

    def __post_init__(self) -> None:
        for name, choices in (("preset", PRESETS), ("components", COMPONENTS)):
            if getattr(self, name) not in choices:
                raise SettingError(
                    f"{name} cannot be {getattr(self, name)!r}", f"Choose from {', '.join(choices)}"
                )
        settings = self.settings(TYPICAL_WORDS)
        for role in ROLES:
            Context.parse(settings.network(role).context, role)
        if settings.em.second_stage and not self.is_neural:
            raise SettingError("the second stage needs neural components", "Leave it out")
        if settings.predictor.encoder != "none" and not self.is_neural:
            raise SettingError("a tree encoder needs neural components", "Leave it out")

    @property
    def is_neural(self) -> bool:
        return self.components == "neural"

    def settings(self, words: int) -> Settings:
        preset = PRESETS[self.preset](words)
        return with_overrides(preset if self.is_neural else for_counts(preset), self.overrides)

    def sets(self, key: str) -> bool:
        return any(override.key.replace("-", "_") == key for override in self.overrides)

    def asks_for_a_form(self, model: StructuredModel) -> bool:
        keys = (override.key.replace("-", "_") for override in self.overrides)
        names = {key.rpartition(".")[2] for key in keys if not key.startswith("memory.")}
        return components_of(model) != self.components or not names.isdisjoint(_FORM_KEYS)

    def continuing(self, model: StructuredModel, words: int) -> "Recipe":
        """For learning from `words` more. The model keeps its form, unless an override says not."""
        if components_of(model) != self.components:
            return self
        kept: dict[str, object] = {}
        if model.training.get("preset", self.preset) == self.preset:
            kept |= {f"search.{name}": value for name, value in asdict(model.search).items()}
        for name in ("discounts", "match_unknown_rate"):
            if name in model.training.get("settings", {}):
                kept[name] = model.training["settings"][name]
        for role in ROLES:
            component = model.components[role]
            kept[f"{role}.context"] = component.context.spec
            if isinstance(component, Network):
                is_outgrown = (
                    role == "predictor"
                    and words > _OUTGROWN * words_learned(model)
                    and PRESETS[self.preset](words).predictor.hidden > component.shape.hidden
                )
                form = _form(component, role, sizes=not is_outgrown)
                kept |= {f"{role}.{name}": value for name, value in form.items()}
        memory = model.training.get("memory", {}).get("settings")
        if memory and not (
            words > _OUTGROWN * words_learned(model)
            and PRESETS[self.preset](words).memory.hidden > memory["hidden"]
        ):
            kept |= {f"memory.{name}": memory[name] for name in ("word_width", "hidden")}
        inherited = [Override(key, value) for key, value in kept.items()]
        return replace(self, overrides=[*inherited, *self.overrides])


def _form(network: Network, role: str, sizes: bool) -> dict[str, object]:
    shape = network.shape
    names = ("activation", "label_width", *(("word_width", "hidden") if sizes else ()))
    form = {name: getattr(shape, name) for name in names}
    if role == "predictor":
        form |= {"tied": shape.tied, "softmax": "classes" if shape.classes else "full"}
    if shape.cell:
        form |= {name: getattr(shape, name) for name in _ENCODER_KEYS}
    return form


def components_of(model: StructuredModel) -> str:
    predictor = model.components["predictor"]
    return predictor.smoothing if isinstance(predictor, CountComponent) else "neural"


def words_learned(model: StructuredModel) -> int:
    """The size of the largest corpus that it was trained on."""
    return max(1, *(int(model.training.get(name, 0)) for name in ("words", "most_words")))
