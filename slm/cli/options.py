"""The flags that several commands share."""

import functools
import inspect
import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, cast

import click

from slm._core.machine import available_cores, obey_forced_instruction_set
from slm.cli.output import print_fields, print_json
from slm.data.corpus import Corpus
from slm.data.text.normaliser import Normaliser
from slm.data.trees.formats import FORMATS
from slm.data.trees.heads import HeadRules
from slm.io import input_encoding, uncomposed

if TYPE_CHECKING:
    from slm.lm.base import LanguageModel
    from slm.lm.mixture import MixtureModel
    from slm.lm.structured import StructuredModel

Command = Callable[..., None]
Names = tuple[str, ...]
Option = Callable[[Command], Command]
Model = TypeVar("Model", bound="LanguageModel")


def option_group(name: str, build: Callable[..., object], *options: Option) -> Option:
    """Adds the options. In place of those that `build` takes, the command gets its result."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**flags: Any) -> None:
            taken = inspect.signature(build).parameters.keys() & flags.keys()
            flags[name] = build(**{key: flags.pop(key) for key in taken})
            command(**flags)

        decorated: Command = run
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


@dataclass(frozen=True)
class Common:
    as_json: bool
    quiet: bool
    threads: int
    seed: int | None  # None lets a settings file choose

    @property
    def seed_or_default(self) -> int:
        return 1 if self.seed is None else self.seed

    def print(
        self, result: Mapping[str, Any], readable: Mapping[str, object] | None = None
    ) -> None:
        """The result as JSON, or else its fields for people."""
        if self.as_json:
            print_json(result)
        else:
            print_fields(readable or result)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # A progress bar replaces sys.stderr, to keep lines above itself.
        click.echo(prefix + record.getMessage(), file=sys.stderr)


def _use_encoding(ctx: click.Context, param: click.Parameter, name: str | None) -> None:
    # The root's context is closed even if a later argument is refused.
    ctx.find_root().with_resource(input_encoding(name))


def _common(as_json: bool, quiet: bool, threads: int | None, seed: int | None) -> Common:
    logger = logging.getLogger("slm")
    logger.handlers = [logging.NullHandler() if quiet else _StderrHandler()]
    logger.setLevel(logging.INFO)
    obey_forced_instruction_set()
    return Common(as_json, quiet, threads or available_cores(), seed)


# Every command takes these, so that a script can pass them to any.
common_options = option_group(
    "common",
    _common,
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
    click.option("--quiet", "-q", is_flag=True, help="Show no progress or warnings."),
    click.option(
        "--threads", type=click.IntRange(1, 1024), metavar="N", help="Default: all usable cores."
    ),
    click.option(
        "--seed", type=click.IntRange(0), metavar="N", help="Seeds any random choice. Default: 1."
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        is_eager=True,  # since other flags read files
        expose_value=False,
        callback=_use_encoding,
        help="Of the text that is read, such as cp1251. Default: by content.",
    ),
)


format_option = click.option(
    "--format", "file_format", type=click.Choice(FORMATS), help="Default: by content."
)
skip_bad_option = click.option(
    "--skip-bad", is_flag=True, help="Skip and count malformed trees or records."
)


def corpus_options(metavar: str = "FILE...", required: bool = True) -> Option:
    """The input files and how to read them."""
    return option_group(
        "corpus",
        lambda files, file_format, skip_bad: Corpus(files, file_format, skip_bad),
        click.argument("files", nargs=-1, required=required, metavar=metavar),
        format_option,
        skip_bad_option,
    )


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


def raw_option(default: bool | None) -> Option:
    return click.option(
        "--raw/--no-raw",
        default=default,
        show_default=default or "raw for english and what is made from it",
        help="Split plain text as the model's treebank was split.",
    )


def comma_separated(ctx: click.Context, param: click.Parameter, values: Names) -> Names:
    return tuple(filter(None, (name.strip() for value in values for name in value.split(","))))


def _normaliser(ctx: click.Context, param: click.Parameter, values: Names) -> Normaliser:
    return Normaliser.keeping(map(str.lower, comma_separated(ctx, param, values)))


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
documents_option = click.option(
    "--documents", is_flag=True, help="Use the earlier sentences of each document."
)
model_argument = click.argument("model_path", metavar="MODEL")
words_option = click.option(
    "--words", metavar="FILE", help="The words of a KenLM binary, which cannot list its own."
)


def reading_for(model: Model) -> Model:
    """If the model tells spellings apart, the rest of the command reads them as they are."""
    if model.keeps_spellings:
        click.get_current_context().with_resource(uncomposed())
    return model


@dataclass(frozen=True)
class NamedModel:
    """Not yet loaded, so that a command can check its other arguments first.

    The models' code is imported late, since some commands need none of it.
    """

    path: str
    depth: int | None
    threshold: float | None
    words: str | None = None
    closed: bool = False
    no_cache: bool = False

    def _adjusted(self, model: "LanguageModel") -> "LanguageModel":
        model = model.with_search(self.depth, self.threshold)
        if self.no_cache and click.get_current_context().params.get("documents"):
            raise click.UsageError("--documents is a cache: give it or --no-cache, not both.")
        model = model.without_cache() if self.no_cache else model
        return model.without_speller() if self.closed else model

    def load(self, other_path: str | None = None) -> "LanguageModel":
        """The flags hold for a command's other models too."""
        from slm.lm.storage import load_model

        model = load_model(self.path if other_path is None else other_path, self.words)
        return reading_for(self._adjusted(model))

    def load_trained(self) -> tuple["LanguageModel", "StructuredModel"]:
        """A model that `slm train` wrote, and its parser."""
        from slm.lm.storage import load_trained

        model, parser = load_trained(self.path)
        return self._adjusted(model), parser.with_search(self.depth, self.threshold)

    def load_mixed(self, others: Sequence[str], weights: Sequence[float] | None) -> "MixtureModel":
        from slm.lm.storage import load_mixture

        mixture = load_mixture([self.path, *others], weights, self.words)
        return reading_for(cast("MixtureModel", self._adjusted(mixture)))


def model_options(with_words: bool = True, with_closed: bool = False) -> Option:
    """MODEL, and the flags that say how to load it. It goes above a command's other arguments."""
    closed = click.option(
        "--closed", is_flag=True, help="Score an unknown word as <unk>, with no spelling."
    )
    no_cache = click.option(
        "--no-cache", is_flag=True, help="Give a word no more probability for having been used."
    )
    flags = [words_option] * with_words + [closed] * with_closed + [no_cache]
    path = click.argument("path", metavar="MODEL")
    return option_group("named", NamedModel, path, search_options, *flags)
