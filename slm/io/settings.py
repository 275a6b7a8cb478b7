"""Settings are frozen dataclasses. A user changes them by key, from flags or a TOML file."""

import difflib
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import msgspec

from slm.io.errors import InputError, SettingError
from slm.io.paths import display_name
from slm.io.text import STRAIGHT_QUOTES, read_lines

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Section = TypeVar("Section", bound="DataclassInstance")

_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")


class Override(NamedTuple):
    key: str  # such as `predictor.hidden`
    value: object
    path: str | None = None  # the file that it came from

    @classmethod
    def parse(cls, assignment: str) -> "Override":
        key, equals, value = assignment.partition("=")
        if not equals:
            raise SettingError(f"{assignment!r} is not KEY=VALUE", "Write it as --set epochs=5")
        return cls(key.strip(), value.strip())


def between(least: float, most: float | None = None) -> msgspec.Meta:
    """The range of a setting, as in `Annotated[int, between(1, 10)]`."""
    return msgspec.Meta(ge=least, le=most)


def checked(section: Section) -> Section:
    """The same section, once each value is found to be in its range or among its choices."""
    try:
        msgspec.convert(asdict(section), type(section))
    except msgspec.ValidationError as error:
        name = str(error).rpartition("$.")[2].rstrip("`")
        fields = msgspec.inspect.type_info(type(section)).fields  # type: ignore[attr-defined]
        (kind,) = (field.type for field in fields if field.name == name)
        raise SettingError(
            f"{name} cannot be {getattr(section, name)!r}", f"Make it {_allowed(kind)}"
        ) from None
    return section


def _allowed(kind: Any) -> str:
    if isinstance(kind, msgspec.inspect.LiteralType):
        return " or ".join(map(str, kind.values))
    return f"{kind.ge:,} or more" if kind.le is None else f"from {kind.ge:,} to {kind.le:,}"


def apply_overrides(settings: Section, overrides: Iterable[Override], command: str) -> Section:
    """Later ones win. `command` is the one that lists these settings."""
    current = dict(flatten(asdict(settings)))
    for key, value, path in overrides:
        name = key.replace("-", "_")
        if name not in current:
            guesses = difflib.get_close_matches(name, current, 1)
            remedy = f"Did you mean {guesses[0]}? " if guesses else ""
            raise SettingError(
                f"there is no setting {key!r}",
                f"{remedy}`{command} --list-settings` lists them",
                path,
            )
        try:
            settings = _replaced(settings, name, _typed(value, type(current[name]), key))
        except SettingError as error:
            raise SettingError(error.cause, error.remedy, path) from None
    return settings


def _replaced(section: Any, key: str, value: object) -> Any:
    name, _, rest = key.partition(".")
    if rest:
        return replace(section, **{name: _replaced(getattr(section, name), rest, value)})
    return checked(replace(section, **{name: value}))


def _typed(value: object, kind: type, key: str) -> object:
    text = str(value)
    try:
        return {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        raise SettingError(f"{key} cannot be {value!r}", f"Make it {_TYPE_NAMES[kind]}") from None


def flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def read_overrides(path: str) -> list[Override]:
    return [Override(key, value, path) for key, value in flatten(read_toml(path))]


def read_toml(path: str | PathLike[str]) -> dict[str, Any]:
    lines = list(read_lines(path))
    try:
        return _parsed("\n".join(lines))
    except (ValueError, RecursionError) as error:
        place = _PLACE.search(str(error))
        raise InputError(
            f"this is not valid TOML ({_PLACE.sub('', str(error))})",
            'Write each setting as name = 1 or name = "text"',
            display_name(path),
            int(place[1] or len(lines)) if place else None,
        ) from error


def _parsed(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError:
        return tomllib.loads(text.translate(STRAIGHT_QUOTES))  # as a word processor curls them
