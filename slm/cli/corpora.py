"""`slm corpora`: lists and downloads open corpora."""

from pathlib import Path

import click

from slm.cli.options import Common, common_options
from slm.cli.output import print_json
from slm.data.downloads import Download, download_corpus, find_corpus, list_corpora


@click.group("corpora", epilog="Example: slm corpora get craft")
def command() -> None:
    """List and download open corpora."""


@command.command("list", epilog="Example: slm corpora list")
@common_options
def list_command(common: Common) -> None:
    """Show the corpora that can be downloaded, with their licences."""
    if common.as_json:
        print_json({"corpora": [_fields(corpus) for corpus in list_corpora()]})
    else:
        click.echo("\n\n".join(_describe(corpus) for corpus in list_corpora()))


def _names(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    return [corpus.name for corpus in list_corpora() if corpus.name.startswith(start)]


@command.command("get", epilog="Example: slm corpora get craft --to corpora/craft")
@click.argument("name", shell_complete=_names)
@click.option(
    "--to",
    "folder",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder for the files.  [default: data/NAME]",
)
@common_options
def get_command(name: str, folder: Path | None, common: Common) -> None:
    """Download the train, dev and test files of corpus NAME."""
    corpus = find_corpus(name)
    files = download_corpus(corpus, folder or Path("data", name))
    next_command = corpus.command_for(files)
    if common.as_json:
        paths = {split: str(path) for split, path in files.items()}
        print_json({**_fields(corpus), "files": paths, "next_command": next_command})
    else:
        click.echo(_describe(corpus))
        click.echo(f"  Files: {', '.join(map(str, files.values()))}")
        click.echo(f"\nNext:\n  {next_command}")


def _fields(corpus: Download) -> dict[str, str]:
    names = ("name", "description", "licence", "commercial_use", "credit", "homepage")
    return {name: getattr(corpus, name) for name in names}


def _describe(corpus: Download) -> str:
    return (
        f"{corpus.name}: {corpus.description}\n"
        f"  Licence: {corpus.licence}\n"
        f"  Commercial use: {corpus.commercial_use}\n"
        f"  Credit: {corpus.credit}\n"
        f"  Source: {corpus.homepage}"
    )
