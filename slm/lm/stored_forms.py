"""Each kind of model as JSON and named arrays, and back."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from slm.data.contexts import MAX_ITEMS
from slm.data.moves import Inventory
from slm.data.text.normaliser import Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import END_ID, Vocabulary
from slm.data.trees.heads import HeadRules
from slm.io.errors import InputError
from slm.lm.base import LanguageModel
from slm.lm.container import Arrays
from slm.lm.ensemble import Ensemble
from slm.lm.mixture import MixtureModel
from slm.lm.ngram.arpa import ArpaModel, load_arpa
from slm.lm.ngram.backoff import Backoff
from slm.lm.ngram.component import CountComponent
from slm.lm.ngram.kenlm_binary import KenlmModel
from slm.lm.ngram.model import NgramModel
from slm.lm.references import MemberError, follow_reference, reference_to, referenced_path
from slm.lm.stored_checks import check_array_types, check_network, checked_record, checked_words
from slm.lm.structured import (
    LOOSE_POOL,
    ROLES,
    SECOND_STAGE,
    Estimate,
    SearchSettings,
    StructuredModel,
    outcome_counts,
)
from slm.nn.network import MEMORY, Network

_COMPONENT_KINDS: dict[str, type[Estimate]] = {
    kind.KIND: kind for kind in (Network, CountComponent)
}


class UnknownKindError(LookupError):
    """A later version wrote this part."""


class Stored(NamedTuple):
    fields: dict[str, Any]
    arrays: Arrays


def stored_form(model: LanguageModel, folder: Path = Path()) -> Stored:
    """`folder` is that of the model's file, from which any other file is found."""
    reading = {
        "normaliser": asdict(model.normaliser),
        "tokeniser": model.tokeniser and model.tokeniser.to_json(),
    }
    if path := referenced_path(model):
        fields, arrays = _store_reference(model, path, folder)
    elif isinstance(model, StructuredModel):
        fields, arrays = _store_structured(model)
    elif isinstance(model, Ensemble):
        fields, arrays = _store_ensemble(model)
    elif isinstance(model, NgramModel):
        fields, arrays = _store_ngram(model)
    elif isinstance(model, MixtureModel):
        fields, arrays = _store_mixture(model, folder)
    else:
        raise TypeError(f"a {type(model).__name__} cannot be stored")
    return Stored({**fields, **reading}, arrays)


def restore(stored: Stored, folder: Path = Path()) -> LanguageModel:
    """Parts that do not fit together raise whichever built-in error finds them out."""
    check_array_types(stored.arrays)
    match stored.fields["kind"]:
        case "structured":
            return _restore_structured(*stored)
        case "ensemble":
            return _restore_ensemble(*stored)
        case "ngram" | "arpa":
            return _restore_ngram(*stored)
        case "mixture":
            return _restore_mixture(*stored, folder)
        case "arpa_file" | "kenlm_file":
            return _restore_reference(stored.fields, folder)
    raise UnknownKindError(stored.fields["kind"])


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
    components, search = {}, {"pool": LOOSE_POOL, **fields["search"]}
    for name in dict.fromkeys([*ROLES, *fields["components"]]):
        stored, role = fields["components"][name], "predictor" if name == SECOND_STAGE else name
        if role not in ROLES or stored["kind"] not in _COMPONENT_KINDS:
            raise UnknownKindError(stored["kind"] if role in ROLES else name)
        component = _COMPONENT_KINDS[stored["kind"]].restore(role, stored, unprefixed(arrays, name))
        if not component.fits(len(vocabulary.symbols), inventory.table.labels, outcomes[role]):
            raise ValueError(f"the {name} was made for other words or labels")
        if isinstance(component, Network):
            check_network(component)
        components[name] = component
    return StructuredModel(
        _normaliser(fields),
        Tokeniser.from_json(fields["tokeniser"]),
        HeadRules.from_json(fields["head_rules"]),
        vocabulary,
        inventory,
        components,
        SearchSettings(int(search["depth"]), float(search["threshold"]), int(search["pool"])),
        checked_record(fields["training"]),
    )


def _store_ensemble(model: Ensemble) -> Stored:
    """Its parser's fields and arrays, and more."""
    fields, arrays = _store_structured(model.parser)
    fields |= {
        "kind": "ensemble",
        "memories": [network.to_json() for network in model.memories],
        "weights": model.weights,
        "repeats": model.repeats,
    }
    memories = {f"{MEMORY}{at}": network.arrays() for at, network in enumerate(model.memories)}
    return Stored(fields, {**arrays, **prefixed(memories)})


def _restore_ensemble(fields: dict[str, Any], arrays: Arrays) -> Ensemble:
    parser = _restore_structured(fields, arrays)
    memories = [
        Network.restore(MEMORY, stored, unprefixed(arrays, f"{MEMORY}{at}"))
        for at, stored in enumerate(fields["memories"])
    ]
    symbols = len(parser.vocabulary.symbols)
    if not all(network.fits(symbols, 1, symbols - END_ID) for network in memories):
        raise ValueError("a memory was made for other words")
    for network in memories:
        check_network(network)
    return Ensemble(parser, memories, fields["weights"], fields["repeats"])


def _store_ngram(model: NgramModel) -> Stored:
    fields = {
        "kind": "ngram",
        "vocabulary": model.vocabulary.words,
        "order": model.order,
        "training": model.training,
    }
    if isinstance(model, ArpaModel):
        fields |= {"kind": "arpa", "has_unknown": model.has_unknown}
    return Stored(fields, model.backoff.arrays())


def _restore_ngram(fields: dict[str, Any], arrays: Arrays) -> NgramModel:
    backoff = Backoff.restore(arrays, int(fields["order"]) - 1)
    if len(backoff.levels) > MAX_ITEMS:
        raise ValueError("the table has too many levels")
    parts = _normaliser(fields), _tokeniser(fields), _vocabulary(fields), backoff
    if fields["kind"] == "arpa":
        model: NgramModel = ArpaModel(*parts, {}, None, bool(fields["has_unknown"]))
    else:
        model = NgramModel(*parts, dict(fields["training"]))
    model.prepare(1)  # which checks the table
    return model


def _store_mixture(model: MixtureModel, folder: Path) -> Stored:
    members = [stored_form(member, folder) for member in model.members]
    fields = {
        "kind": "mixture",
        "members": [member.fields for member in members],
        "names": [Path(name).name for name in model.names],
        "weights": model.weights,
    }
    return Stored(fields, prefixed({str(at): member.arrays for at, member in enumerate(members)}))


def _restore_mixture(fields: dict[str, Any], arrays: Arrays, folder: Path) -> MixtureModel:
    members = [
        restore(Stored(member, unprefixed(arrays, str(at))), folder)
        for at, member in enumerate(fields["members"])
    ]
    return MixtureModel(members, fields["weights"], list(map(str, fields["names"])))


def _store_reference(model: LanguageModel, path: str, folder: Path) -> Stored:
    fields = {"kind": "arpa_file", **reference_to(path, folder)}
    if isinstance(model, KenlmModel):
        words = model.vocabulary.words if model.has_words else None
        fields |= {"kind": "kenlm_file", "vocabulary": words}
    return Stored(fields, {})


def _restore_reference(fields: dict[str, Any], folder: Path) -> LanguageModel:
    path = follow_reference(fields, folder)
    try:
        if fields["kind"] == "arpa_file":
            return load_arpa(path)
        words = fields["vocabulary"]
        return KenlmModel(path, None if words is None else checked_words(words))
    except InputError as error:
        raise MemberError(f"in the mixture's member {path}, {error.cause}", error.remedy) from None


def _normaliser(fields: dict[str, Any]) -> Normaliser:
    return Normaliser(**{name: bool(value) for name, value in fields["normaliser"].items()})


def _tokeniser(fields: dict[str, Any]) -> Tokeniser | None:
    return None if fields["tokeniser"] is None else Tokeniser.from_json(fields["tokeniser"])


def _vocabulary(fields: dict[str, Any]) -> Vocabulary:
    return Vocabulary(checked_words(fields["vocabulary"]))
