"""The `slm` command: finds the subcommand, and turns errors into messages."""

import gc
import io
import os
import sys
from importlib import import_module

import click
from click.shell_completion import CompletionItem

from slm import __version__
from slm._core.kernels import enforce_ctrl_c
from slm.io.errors import SlmError

COMMANDS = (
    "demo",
    "corpora",
    "text",
    "trees",
    "train",
    "ngram",
    "ppl",
    "score",
    "mix",
    "convert",
    "next",
    "sample",
    "parse",
    "surprisal",
    "pairs",
    "suites",
    "rescore",
    "wer",
    "classify",
    "experiment",
    "info",
)
# Any other command has the module of its own name.
_SHARED_MODULES = {"next": "generate", "sample": "generate"}
# The shell completes these as paths.
_PATH_METAVARS = {
    *("DEV", "DEV_INPUT", "DIR", "FILE", "HYP", "INPUT", "MIXTURE", "MODEL", "OUT", "PATH"),
    *("REF", "TOML", "TREES"),
}
_INTERRUPTED = 130
_MEMORY_REMEDIES = {
    "demo": "Use fewer --threads",
    "corpora": "Close other programs",
    "train": "Use a smaller --vocab-size or --depth, `--preset fast` or less text",
    "ngram": "Use a smaller --memory, or a --vocab of fewer words",
    "classify": "Use fewer --threads or fewer examples",
    "experiment": "Use fewer --threads",
    **dict.fromkeys(("info", "convert"), "Use a smaller model"),
    **dict.fromkeys(("text", "trees", "wer"), "Give it less input"),
}
_SEARCH_REMEDY = (
    "Use a smaller model, fewer --threads or, with a structured model, a smaller --depth"
)


class LazyGroup(click.Group):
    """Imports only the command that is run, so that each starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        names = vars(import_module(f"slm.cli.{_SHARED_MODULES.get(cmd_name, cmd_name)}"))
        command: click.Command = names.get(f"{cmd_name}_command") or names["command"]
        _complete_paths(command)
        return command

    def invoke(self, ctx: click.Context) -> None:
        # Results are UTF-8, like the files that they came from, whatever the locale says.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="replace")
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except SlmError as error:
            raise click.ClickException(str(error)) from None
        except MemoryError:
            remedy = _MEMORY_REMEDIES.get(ctx.invoked_subcommand or "", _SEARCH_REMEDY)
            raise click.ClickException(
                f"out of memory. {remedy}, or allow the command more memory."
            ) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            raise click.ClickException(
                f"{error}. Check the disk's space and permissions."
            ) from None
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(_INTERRUPTED)


class _PathName(click.types.StringParamType):
    """Unlike click.Path it checks nothing: our readers give better errors."""

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return [CompletionItem(incomplete, type="file")]


def _complete_paths(command: click.Command) -> None:
    for parameter in command.params:
        names = (parameter.metavar or "").replace("...", "").split()
        if parameter.type is click.STRING and _PATH_METAVARS.intersection(names):
            parameter.type = _PathName()
    for inner in command.commands.values() if isinstance(command, click.Group) else ():
        _complete_paths(inner)


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def slm() -> None:
    """Train and use structured language models. Start with `slm demo`."""


def main() -> None:
    # Imports make many objects and no garbage, so frequent collections only slow the start.
    gc.set_threshold(50_000)
    enforce_ctrl_c()
    if sys.stdout is None:  # after `>&-`
        sys.stdout = io.StringIO()
    try:
        slm(prog_name="slm")
    finally:
        _drop_unwritable_output()
        gc.freeze()  # spares Python's exit a walk over every object


def _drop_unwritable_output() -> None:
    """Or else Python tries it again on its way out, and complains."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
