"""Results, on standard output."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

from slm.io.settings import flatten


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(_finite(result), ensure_ascii=False))


def _finite(value: Any) -> Any:
    """JSON has no infinity, so it becomes null."""
    if isinstance(value, Mapping):
        return {key: _finite(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_lines(lines: Iterable[str], json_field: str | None) -> None:
    """Streams the lines, or gathers them in a JSON object if a field is named."""
    if json_field:
        print_json({json_field: list(lines)})
    else:
        for line in lines:
            print(line)


def print_fields(fields: Mapping[str, object]) -> None:
    width = max(map(len, fields))
    for name, value in fields.items():
        print(f"{name:<{width}}  {value}")


def print_toml(settings: Mapping[str, Any]) -> None:
    for key, value in flatten(settings):
        print(f"{key} = {value if isinstance(value, float) else json.dumps(value)}")
