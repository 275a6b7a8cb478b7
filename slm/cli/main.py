"""The `slm` command: finds the subcommand, and turns errors into messages."""

import io
import os
import sys
from importlib import import_module

import click

from slm import __version__
from slm._core.kernels import enforce_ctrl_c
from slm.cli.completion import complete_paths
from slm.io.errors import SlmError

COMMANDS = (
    "demo",
    "corpora",
    "text",
    "trees",
    "train",
    "ngram",
    "ppl",
    "mix",
    "next",
    "sample",
    "parse",
    "surprisal",
    "pairs",
    "rescore",
    "wer",
    "classify",
    "experiment",
    "info",
)
_INTERRUPTED = 130


class LazyGroup(click.Group):
    """Imports only the command that is run, so that each starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"slm.cli.{cmd_name}").command
        complete_paths(command)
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
            raise click.ClickException(
                "out of memory. Use a smaller --depth, vocabulary or network."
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


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def slm() -> None:
    """Train and use structured language models. Start with `slm demo`."""


def main() -> None:
    enforce_ctrl_c()
    if sys.stdout is None:  # after `>&-`
        sys.stdout = io.StringIO()
    try:
        slm(prog_name="slm")
    finally:
        _drop_unwritable_output()


def _drop_unwritable_output() -> None:
    """Or else Python tries it again on its way out, and complains."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
