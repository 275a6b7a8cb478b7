"""`slm info`."""

from dataclasses import asdict
from typing import Any

import click

from slm.cli.facts import print_facts
from slm.cli.options import Common, common_options, model_argument, words_option
from slm.cli.output import print_json
from slm.data.text.vocabulary import END_ID
from slm.io.resources import model_file
from slm.lm.base import LanguageModel, OutsideModel
from slm.lm.cache import CacheModel
from slm.lm.container import format_version
from slm.lm.lstm import LstmModel
from slm.lm.mixture import Ensemble, MixtureModel
from slm.lm.ngram.arpa import ArpaModel
from slm.lm.ngram.kenlm_binary import KenlmModel
from slm.lm.ngram.model import NgramModel
from slm.lm.references import referenced_path
from slm.lm.speller import SpellerModel
from slm.lm.storage import ClassifierGivenError, load_model
from slm.lm.structured import StructuredModel, parser_of
from slm.nn.lstm import LstmShape
from slm.tasks.classify.storage import kind_of, load_classifier


@click.command("info", epilog="Example: slm info my.slm --json")
@model_argument
@words_option
@common_options
def command(model_path: str, words: str | None, common: Common) -> None:
    """Describe a model. With --json, also its settings and learning curves."""
    try:
        model = load_model(model_path, words)
    except ClassifierGivenError:
        _describe_classifier(model_path, common.as_json)
        return
    for each in model.find(NgramModel):
        each.trie.check()
    facts = _facts(model)
    if not isinstance(model, OutsideModel):
        version = format_version(model_file(model_path))
        facts = {"kind": facts["kind"], "format_version": version, **facts}
    if common.as_json:
        print_json(facts)
        return
    if parser := parser_of(model):
        facts |= {role: component.description for role, component in parser.components.items()}
        for number, lstm in enumerate(model.find(LstmModel), 1):
            facts[f"lstm {number}"] = lstm.network.description
    for number, member in enumerate(facts.get("members", ()), 1):
        place = f", kept in {member['path']}" if member["path"] else ""
        facts[f"member {number}"] = f"{member['model']} ({member['kind']}{place})"
    print_facts(facts | {k: v for k, v in facts.get("training", {}).items() if k not in facts})


def _describe_classifier(model_path: str, as_json: bool) -> None:
    model = load_classifier(model_path)
    facts = {
        "kind": kind_of(model),
        "format_version": format_version(model_path),
        "classes": model.classes,
        "encoder": model.settings.encoder,
        "width": model.width,
        "vocab_size": model.vocabulary.size,
        "parameters": sum(values.size for values in model.values.values()),
        "parser": model.parser and model.parser.signature,
    }
    if as_json:
        print_json({**facts, "training": model.training})
    else:
        print_facts(facts | model.training)


def _facts(model: LanguageModel) -> dict[str, Any]:
    is_unlisted = isinstance(model, KenlmModel) and not model.has_words
    shared = {
        "signature": model.signature,
        "normaliser": model.normaliser.name,
        "tokeniser": model.tokeniser is not None,
        "vocab_size": None if is_unlisted else model.vocabulary_size,
    }
    own = _own_facts(model)
    return {"kind": own["kind"], **shared, **own}


def _own_facts(model: LanguageModel) -> dict[str, Any]:
    if isinstance(model, SpellerModel):
        return _own_facts(model.members[0]) | {"speller": model.characters.order}
    if (parser := parser_of(model)) and model.members:
        facts, lstms = _own_facts(parser), [each.network for each in model.find(LstmModel)]
        return facts | {
            "parameters": facts["parameters"] + sum(each.size for each in lstms),
            "memories": [_as_component(each.shape) for each in lstms],
            "weights": next((each.weights for each in model.find(Ensemble)), [1.0]),
            "repeats": next((each.weights for each in model.find(CacheModel)), None),
        }
    if isinstance(model, StructuredModel):
        return {
            "kind": "structured",
            "tags": model.inventory.table.tags,
            "moves": model.inventory.table.count,
            "depth": model.search.depth,
            "threshold": model.search.threshold,
            "pool": model.search.pool,
            "parameters": sum(component.size for component in model.components.values()),
            "components": {role: each.to_json() for role, each in model.components.items()},
            "training": model.training,
        }
    if isinstance(model, NgramModel):
        return {
            "kind": "arpa" if isinstance(model, ArpaModel) else "ngram",
            "order": model.order,
            "ngrams": model.table.layout.ngrams,
            "bits": model.table.bits,
            "training": model.training,
        }
    if isinstance(model, KenlmModel):
        return {"kind": "kenlm", "order": model.order}
    if not isinstance(model, MixtureModel):
        return {"kind": model.KIND}
    members = [
        {"model": name, "path": referenced_path(member), **_facts(member)}
        for name, member in zip(model.names, model.members, strict=True)
    ]
    return {"kind": "mixture", "weights": model.weights, "members": members}


def _as_component(shape: LstmShape) -> dict[str, Any]:
    """`memories` describes an LSTM with the fields of a network that reads one word."""
    fixed = {"labels": 1, "label_width": 1, "activation": "lstm", "tied": True}
    fixed |= {"encoder": "none", "encoded_heads": 0, "gate_width": 0}
    sizes = {**asdict(shape), "outcomes": shape.words - END_ID}
    return {"kind": "neural", "context": "1W", "shape": sizes | fixed}
