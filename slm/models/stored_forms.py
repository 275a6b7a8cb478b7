"""Each kind of model as JSON and named arrays, and back."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

from slm.config.settings import ROLES, SearchSettings
from slm.inventory import Inventory
from slm.models.container import Arrays
from slm.models.ngram import NgramModel
from slm.models.protocol import LanguageModel
from slm.models.structured import SECOND_STAGE, Estimate, StructuredModel, outcome_counts
from slm.neural.network import Network
from slm.ngram.backoff import Backoff
from slm.ngram.component import CountComponent
from slm.text.normaliser import Normaliser
from slm.text.tokeniser import Tokeniser
from slm.text.vocabulary import Vocabulary
from slm.trees.heads import HeadRules

_COMPONENT_KINDS: dict[str, type[Estimate]] = {
    kind.KIND: kind for kind in (Network, CountComponent)
}


class UnknownKindError(LookupError):
    """A later version wrote this part."""


class Stored(NamedTuple):
    fields: dict[str, Any]
    arrays: Arrays


def stored_form(model: LanguageModel) -> Stored:
    reading = {
        "normaliser": asdict(model.normaliser),
        "tokeniser": model.tokeniser and model.tokeniser.to_json(),
    }
    if isinstance(model, StructuredModel):
        fields, arrays = _store_structured(model)
    elif isinstance(model, NgramModel):
        fields, arrays = _store_ngram(model)
    else:
        raise TypeError(f"a {type(model).__name__} cannot be stored")
    return Stored({**fields, **reading}, arrays)


def restore(stored: Stored) -> LanguageModel:
    """Parts that do not fit together raise whichever built-in error finds them out."""
    restorers = {"structured": _restore_structured, "ngram": _restore_ngram}
    if stored.fields["kind"] not in restorers:
        raise UnknownKindError(stored.fields["kind"])
    return restorers[stored.fields["kind"]](*stored)


def prefixed(parts: Mapping[str, Arrays]) -> Arrays:
    return {f"{part}.{name}": array for part in parts for name, array in parts[part].items()}


def unprefixed(arrays: Arrays, part: str) -> Arrays:
    prefix = f"{part}."
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def _store_structured(model: StructuredModel) -> Stored:
    fields = {
        "kind": "structured",
        "head_rules": model.head_rules.to_json(),
        "vocabulary": model.vocabulary.words,
        "inventory": model.inventory.to_json(),
        "components": {name: each.to_json() for name, each in model.components.items()},
        "search": asdict(model.search),
        "training": model.training,
    }
    return Stored(
        fields, prefixed({name: each.arrays() for name, each in model.components.items()})
    )


def _restore_structured(fields: dict[str, Any], arrays: Arrays) -> StructuredModel:
    vocabulary = _vocabulary(fields)
    inventory = Inventory.from_json(fields["inventory"])
    outcomes = outcome_counts(vocabulary, inventory)
    components = {}
    for name in dict.fromkeys([*ROLES, *fields["components"]]):
        stored, role = fields["components"][name], "predictor" if name == SECOND_STAGE else name
        if role not in ROLES or stored["kind"] not in _COMPONENT_KINDS:
            raise UnknownKindError(stored["kind"] if role in ROLES else name)
        component = _COMPONENT_KINDS[stored["kind"]].restore(role, stored, unprefixed(arrays, name))
        if not component.fits(len(vocabulary.symbols), inventory.table.labels, outcomes[role]):
            raise ValueError(f"the {name} was made for other words or labels")
        components[name] = component
    return StructuredModel(
        _normaliser(fields),
        Tokeniser.from_json(fields["tokeniser"]),
        HeadRules.from_json(fields["head_rules"]),
        vocabulary,
        inventory,
        components,
        SearchSettings(int(fields["search"]["depth"]), float(fields["search"]["threshold"])),
        dict(fields["training"]),
    )


def _store_ngram(model: NgramModel) -> Stored:
    fields = {
        "kind": "ngram",
        "vocabulary": model.vocabulary.words,
        "order": model.order,
        "training": model.training,
    }
    return Stored(fields, model.backoff.arrays())


def _restore_ngram(fields: dict[str, Any], arrays: Arrays) -> NgramModel:
    backoff = Backoff.restore(arrays, int(fields["order"]) - 1)
    return NgramModel(
        _normaliser(fields),
        _tokeniser(fields),
        _vocabulary(fields),
        backoff,
        dict(fields["training"]),
    )


def _normaliser(fields: dict[str, Any]) -> Normaliser:
    return Normaliser(**{name: bool(value) for name, value in fields["normaliser"].items()})


def _tokeniser(fields: dict[str, Any]) -> Tokeniser | None:
    return None if fields["tokeniser"] is None else Tokeniser.from_json(fields["tokeniser"])


def _vocabulary(fields: dict[str, Any]) -> Vocabulary:
    return Vocabulary(list(map(str, fields["vocabulary"])))
