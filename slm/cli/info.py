"""`slm info`."""

from typing import Any

import click

from slm.cli.options import Common, common_options, model_argument
from slm.cli.output import print_fields, print_json
from slm.models.container import FORMAT_VERSION
from slm.models.storage import load_parser


@click.command("info", epilog="Example: slm info my.slm --json")
@model_argument
@common_options
def command(model_path: str, common: Common) -> None:
    """Describe a model. With --json, also its settings and learning curves."""
    model = load_parser(model_path)
    facts: dict[str, Any] = {
        "kind": "structured",
        "format_version": FORMAT_VERSION,
        "signature": model.signature,
        "normaliser": model.normaliser.name,
        "vocab_size": model.vocabulary.size,
        "tags": model.inventory.table.tags,
        "moves": model.inventory.table.count,
        "depth": model.search.depth,
        "threshold": model.search.threshold,
        "parameters": sum(network.size for network in model.components.values()),
    }
    if common.as_json:
        components = {role: network.to_json() for role, network in model.components.items()}
        print_json({**facts, "components": components, "training": model.training})
        return
    facts |= {role: network.description for role, network in model.components.items()}
    for name, value in model.training.items():
        if not isinstance(value, dict):
            facts[name] = round(value, 2) if isinstance(value, float) else value
    print_fields(facts)
