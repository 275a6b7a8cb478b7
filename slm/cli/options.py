"""The flags that several commands share."""

import functools
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from slm._core.machine import available_cores, obey_forced_instruction_set
from slm.data.corpus import FORMATS, Corpus
from slm.data.text.normaliser import Normaliser
from slm.data.trees.heads import HeadRules
from slm.train.settings import DEFAULT_SEED

Command = Callable[..., None]


@dataclass(frozen=True)
class Common:
    as_json: bool
    quiet: bool
    threads: int
    seed: int | None  # None lets a settings file choose

    @property
    def seed_or_default(self) -> int:
        return DEFAULT_SEED if self.seed is None else self.seed


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(prefix + record.getMessage(), err=True)


def common_options(command: Command) -> Command:
    """Every command takes these, so that a script can pass them to any. Gives `common`."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
    @click.option("--quiet", "-q", is_flag=True, help="Show no progress or warnings.")
    @click.option(
        "--threads", type=click.IntRange(1, 1024), metavar="N", help="Default: all usable cores."
    )
    @click.option(
        "--seed", type=click.IntRange(0), metavar="N", help="Seeds any random choice. Default: 1."
    )
    @functools.wraps(command)
    def run(
        as_json: bool, quiet: bool, threads: int | None, seed: int | None, **others: Any
    ) -> None:
        logger = logging.getLogger("slm")
        logger.handlers = [logging.NullHandler() if quiet else _StderrHandler()]
        logger.setLevel(logging.INFO)
        obey_forced_instruction_set()
        command(common=Common(as_json, quiet, threads or available_cores(), seed), **others)

    return run


format_option = click.option(
    "--format", "file_format", type=click.Choice(FORMATS), help="Default: by content."
)
skip_bad_option = click.option("--skip-bad", is_flag=True, help="Skip and count malformed trees.")


def corpus_options(metavar: str = "FILE...", required: bool = True) -> Callable[[Command], Command]:
    """The input files and how to read them. Gives `corpus`."""

    def decorate(command: Command) -> Command:
        @click.argument("files", nargs=-1, required=required, metavar=metavar)
        @format_option
        @skip_bad_option
        @functools.wraps(command)
        def run(
            files: tuple[str, ...], file_format: str | None, skip_bad: bool, **others: Any
        ) -> None:
            command(corpus=Corpus(files, file_format, skip_bad), **others)

        return run

    return decorate


def search_options(command: Command) -> Command:
    depth = click.option(
        "--depth", type=click.IntRange(1), metavar="N", help="Hypotheses kept in each stack."
    )
    threshold = click.option(
        "--threshold",
        type=click.FloatRange(0),
        metavar="NATS",
        help="Drop hypotheses this far below the best. A model stores its depth and threshold.",
    )
    return depth(threshold(command))


def raw_option(default: bool) -> Callable[[Command], Command]:
    return click.option(
        "--raw/--no-raw",
        default=default,
        show_default=True,
        help="Split plain text as the model's treebank was split.",
    )


def _normaliser(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> Normaliser:
    names = (name.strip() for value in values for name in value.lower().split(","))
    return Normaliser.keeping(filter(None, names))


def _head_rules(ctx: click.Context, param: click.Parameter, path: str | None) -> HeadRules:
    return HeadRules.english() if path is None else HeadRules.read(path)


keep_option = click.option(
    "--keep",
    "normaliser",
    multiple=True,
    metavar="WHAT",
    callback=_normaliser,
    help="Keep any of punctuation,case,numbers, which are otherwise normalised away.",
)
head_rules_option = click.option(
    "--head-rules",
    metavar="FILE",
    callback=_head_rules,
    help="Head rules in place of the English ones.",
)
model_argument = click.argument("model_path", metavar="MODEL")
words_option = click.option(
    "--words", metavar="FILE", help="The words of a KenLM binary, which cannot list its own."
)
