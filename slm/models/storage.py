"""Saves a model as one file that holds everything needed to use it, and loads it."""

from dataclasses import asdict
from os import PathLike
from typing import Any

from slm.config.settings import ROLES, SearchSettings
from slm.errors import ModelFileError, SlmError
from slm.inventory import Inventory
from slm.models.container import RESTORE, Arrays, read_container, write_container
from slm.models.structured import StructuredModel, outcome_counts
from slm.neural.network import Network
from slm.text.normaliser import Normaliser
from slm.text.tokeniser import Tokeniser
from slm.text.vocabulary import Vocabulary
from slm.trees.heads import HeadRules

KIND = "structured"


def save_model(model: StructuredModel, path: str | PathLike[str]) -> None:
    stored = {
        "kind": KIND,
        "normaliser": asdict(model.normaliser),
        "tokeniser": model.tokeniser.to_json(),
        "head_rules": model.head_rules.to_json(),
        "vocabulary": model.vocabulary.words,
        "inventory": model.inventory.to_json(),
        "components": {role: model.networks[role].to_json() for role in ROLES},
        "search": asdict(model.search),
        "training": model.training,
    }
    arrays = {
        f"{role}.{name}": array
        for role in ROLES
        for name, array in model.networks[role].arrays().items()
    }
    write_container(path, stored, arrays)


def load_model(path: str | PathLike[str]) -> StructuredModel:
    stored, arrays = read_container(path)
    try:
        for part in (stored, *stored.get("components", {}).values()):
            if part["kind"] not in (KIND, Network.KIND):
                raise ModelFileError(
                    f"this slm has no {part['kind']!r} models or components", "Upgrade slm", path
                )
        return _structured_model(stored, arrays)
    except ModelFileError:
        raise
    except (SlmError, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ModelFileError(
            f"the model's parts do not fit together ({error!r})", RESTORE, path
        ) from None


def _structured_model(stored: dict[str, Any], arrays: Arrays) -> StructuredModel:
    vocabulary = Vocabulary(list(map(str, stored["vocabulary"])))
    inventory = Inventory.from_json(stored["inventory"])
    networks = {}
    for role, outcomes in outcome_counts(vocabulary, inventory).items():
        prefix = f"{role}."
        own = {
            name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)
        }
        networks[role] = Network.restore(role, stored["components"][role], own)
        shape = networks[role].shape
        expected = len(vocabulary.symbols), inventory.table.labels, outcomes
        if (shape.words, shape.labels, shape.outcomes) != expected:
            raise ValueError(f"the {role} was made for other words or labels")
    return StructuredModel(
        Normaliser(**{name: bool(keep) for name, keep in stored["normaliser"].items()}),
        Tokeniser.from_json(stored["tokeniser"]),
        HeadRules.from_json(stored["head_rules"]),
        vocabulary,
        inventory,
        networks,
        SearchSettings(int(stored["search"]["depth"]), float(stored["search"]["threshold"])),
        dict(stored["training"]),
    )
