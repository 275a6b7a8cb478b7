"""Tells the shell which arguments are paths, so that it completes them."""

import click
from click.shell_completion import CompletionItem

_PATH_METAVARS = {
    *("DEV", "DEV_INPUT", "DIR", "FILE", "HYP", "INPUT", "MIXTURE", "MODEL", "OUT", "PATH"),
    *("REF", "TOML", "TREES"),
}


class _PathName(click.types.StringParamType):
    """Unlike click.Path it checks nothing: our readers give better errors."""

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return [CompletionItem(incomplete, type="file")]


def complete_paths(command: click.Command) -> None:
    for parameter in command.params:
        names = (parameter.metavar or "").replace("...", "").split()
        if parameter.type is click.STRING and _PATH_METAVARS.intersection(names):
            parameter.type = _PathName()
    for inner in command.commands.values() if isinstance(command, click.Group) else ():
        complete_paths(inner)
