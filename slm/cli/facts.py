"""Prints a model's facts for people. What would not fit on a line is left to --json."""

from collections.abc import Mapping
from typing import Any

from slm.cli.output import print_fields


def print_facts(facts: Mapping[str, Any]) -> None:
    print_fields({name: _shown(value) for name, value in facts.items() if _is_flat(value)})


def _is_flat(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and not any(isinstance(each, Mapping | list | tuple) for each in value)
    return value is not None and not isinstance(value, Mapping)


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_shown, value))
    if isinstance(value, float):
        return f"{value:.2f}" if abs(value) >= 1 else f"{value:.3g}"
    return str(value)
