"""A user's changes to a preset, from flags and TOML files."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from slm.config.settings import ROLES
from slm.errors import SettingError
from slm.files import read_toml

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Section = TypeVar("Section", bound="DataclassInstance")

_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


class Override(NamedTuple):
    """`key` is like `predictor.hidden`. A network's key with no role changes every network."""

    key: str
    value: object
    path: str | None = None  # the file that it came from

    @classmethod
    def parse(cls, assignment: str) -> "Override":
        key, equals, value = assignment.partition("=")
        if not equals:
            raise SettingError(f"{assignment!r} is not KEY=VALUE", "Write it as --set epochs=5")
        return cls(key.strip(), value.strip())


def read_overrides(path: str) -> list[Override]:
    return [Override(key, value, path) for key, value in flatten(read_toml(path))]


def flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def apply_overrides(
    settings: Section, overrides: Iterable[Override], command: str = "slm train"
) -> Section:
    """Later ones win."""
    current = dict(flatten(asdict(settings)))
    for key, value, path in overrides:
        name = key.replace("-", "_")
        targets = [
            each
            for each in (name, *(f"{role}.{name}" for role in (*ROLES, "memory")))
            if each in current
        ]
        if not targets:
            guesses = difflib.get_close_matches(name, current, 1)
            remedy = f"Did you mean {guesses[0]}? " if guesses else ""
            raise SettingError(
                f"there is no setting {key!r}",
                f"{remedy}`{command} --list-settings` lists them",
                path,
            )
        for target in targets:
            try:
                settings = _replaced(settings, target, _typed(value, current[target], key))
            except SettingError as error:
                raise SettingError(error.cause, error.remedy, path) from None
    return settings


def _replaced(section: Any, key: str, value: object) -> Any:
    name, _, rest = key.partition(".")
    return replace(
        section, **{name: _replaced(getattr(section, name), rest, value) if rest else value}
    )


def _typed(value: object, like: object, key: str) -> object:
    kind, text = type(like), str(value)
    try:
        return {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)  # type: ignore[call-arg]
    except (KeyError, ValueError):
        raise SettingError(f"{key} cannot be {value!r}", f"Make it {_TYPE_NAMES[kind]}") from None
