"""`slm corpora`: lists and downloads open corpora."""

import json
from pathlib import Path

import click

from slm.datasets import Corpus, download_corpus, find_corpus, list_corpora


@click.group()
def corpora() -> None:
    """List and download open corpora."""


@corpora.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def list_command(as_json: bool) -> None:
    """Show the corpora that can be downloaded, with their licences."""
    if as_json:
        click.echo(json.dumps({"corpora": [_fields(corpus) for corpus in list_corpora()]}))
    else:
        click.echo("\n\n".join(_describe(corpus) for corpus in list_corpora()))


@corpora.command("get")
@click.argument("name")
@click.option(
    "--to",
    "folder",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder for the files.  [default: data/NAME]",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--quiet", is_flag=True, help="Show no progress.")
def get_command(name: str, folder: Path | None, as_json: bool, quiet: bool) -> None:
    """Download the train, dev and test files of corpus NAME."""

    def report(message: str) -> None:
        if not quiet:
            click.echo(message, err=True)

    corpus = find_corpus(name)
    files = download_corpus(corpus, folder or Path("data", name), report)
    command = corpus.command_for(files)
    if as_json:
        paths = {split: str(path) for split, path in files.items()}
        click.echo(json.dumps({**_fields(corpus), "files": paths, "next_command": command}))
    else:
        click.echo(_describe(corpus))
        click.echo(f"  Files: {', '.join(map(str, files.values()))}")
        click.echo(f"\nNext:\n  {command}")


def _fields(corpus: Corpus) -> dict[str, str]:
    names = ("name", "description", "licence", "commercial_use", "credit", "homepage")
    return {name: getattr(corpus, name) for name in names}


def _describe(corpus: Corpus) -> str:
    return (
        f"{corpus.name}: {corpus.description}\n"
        f"  Licence: {corpus.licence}\n"
        f"  Commercial use: {corpus.commercial_use}\n"
        f"  Credit: {corpus.credit}\n"
        f"  Source: {corpus.homepage}"
    )
