"""Settings that check their own values."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from slm.errors import SettingError


def between(least: float, most: float = math.inf) -> Any:
    wanted = f"{least:,} or more" if most == math.inf else f"from {least:,} to {most:,}"
    return field(metadata={"allows": lambda value: least <= value <= most, "wanted": wanted})


def free() -> Any:
    """For a field without limits that follows some with them."""
    return field()


def one_of(*choices: object) -> Any:
    return field(
        metadata={"allows": choices.__contains__, "wanted": " or ".join(map(str, choices))}
    )


@dataclass(frozen=True)
class Checked:
    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if setting.metadata and not setting.metadata["allows"](value):
                raise SettingError(
                    f"{setting.name} cannot be {value!r}", f"Make it {setting.metadata['wanted']}"
                )
