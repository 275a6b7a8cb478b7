"""Pins the public Python names and the command line, in `fixtures/interface.txt`.

A line of that file is a promise, and is never changed or removed. For a new name or flag, run
`python -m tests.test_compatibility`, which only adds lines.
"""

import inspect
from pathlib import Path

import click

import slm
from slm import kenlm
from slm.cli.main import slm as root_command

PINS = Path(__file__).parent / "fixtures/interface.txt"
DOCS = Path(__file__).parents[1] / "docs"
PUBLIC_SPECIALS = ("__init__", "__contains__")


def parameter_lines(name, function):
    """A line for each, so that a new optional parameter changes no old line."""
    yield f"{name}()"
    parameters = inspect.signature(function).parameters.values()
    parameters = [each for each in parameters if each.name != "self"]
    required = [each.name for each in parameters if each.default is each.empty]
    yield f"{name}() requires: {' '.join(required) or 'nothing'}"
    for position, each in enumerate(parameters, 1):
        place = "keyword" if each.kind == each.KEYWORD_ONLY else f"argument {position}"
        default = "" if each.default is each.empty else f"={each.default!r}"
        yield f"{name}() {place}: {each.name}{default}"


def public_members(kind):
    members = vars(kind)
    specials = () if kind is slm.State else PUBLIC_SPECIALS  # only a model makes a state
    return {name: each for name, each in members.items() if name[0] != "_" or name in specials}


def python_lines():
    for name in slm.__all__:
        value = getattr(slm, name)
        if not inspect.isclass(value):
            yield from parameter_lines(f"slm.{name}", value)
            continue
        yield f"slm.{name}"
        for member, each in public_members(value).items():
            if inspect.isfunction(each):
                yield from parameter_lines(f"slm.{name}.{member}", each)
            else:
                yield f"slm.{name}.{member}"


def kenlm_lines():
    for name in kenlm.__all__:
        yield f"slm.kenlm.{name}"
    for name in ("Model", "Config"):
        thing = getattr(kenlm, name)
        members = dir(thing() if name == "Config" else thing)
        yield from (f"slm.kenlm.{name}.{each}" for each in members if each[0] != "_")


def command_lines(name, command):
    yield name
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    options = [each for each in command.params if isinstance(each, click.Option)]
    required = [max(each.opts, key=len) for each in options if each.required]
    yield f"{name} requires: {' '.join(required) or 'no flag'}"
    for position, each in enumerate(arguments, 1):
        count = {(1, True): "one", (1, False): "at most one", (-1, True): "one or more"}
        yield f"{name} argument {position}: {count.get((each.nargs, each.required), 'any number')}"
    for each in options:
        is_choice = isinstance(each.type, click.Choice)
        kind = "text" if is_choice else each.type.name.removesuffix(" range")
        takes = "" if each.is_flag else f" {kind}"
        for flag in each.opts + each.secondary_opts:
            yield f"{name} {flag}{takes}"
            if each.multiple:
                yield f"{name} {flag}{takes}, repeatable"
        for choice in each.type.choices if is_choice else ():
            yield f"{name} {max(each.opts, key=len)}={choice}"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for inner in command.list_commands(context):
            yield from command_lines(f"{name} {inner}", command.get_command(context, inner))


def interface():
    return {*python_lines(), *kenlm_lines(), *command_lines("slm", root_command)}


def pinned():
    return set(PINS.read_text().splitlines())


def test_nothing_public_is_removed_or_changed():
    assert sorted(pinned() - interface()) == [], "users' scripts rely on these"


def test_all_that_is_public_is_pinned():
    assert sorted(interface() - pinned()) == [], "run: python -m tests.test_compatibility"


def test_the_manual_has_every_python_name():
    page = (DOCS / "python.md").read_text()
    names = [*slm.__all__, *public_members(slm.Model), *public_members(slm.PyctcdecodeModel)]
    missing = [name for name in names if name not in PUBLIC_SPECIALS and name not in page]
    assert missing == []


if __name__ == "__main__":
    PINS.write_text("".join(f"{line}\n" for line in sorted(pinned() | interface())))
