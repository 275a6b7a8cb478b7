"""`slm wer`."""

import click

from slm.cli import options
from slm.cli.options import Common
from slm.io import expand_paths
from slm.tasks.wer.errors import WordErrors
from slm.tasks.wer.references import compare_files, no_words
from slm.tasks.wer.transcripts import FORMATS

_COUNTS = ("words", "substitutions", "deletions", "insertions")


@click.command("wer", epilog="Example: slm wer ref.text best.text")
@click.argument("reference", metavar="REF")
@click.argument("hypothesis", metavar="HYP")
@click.option(
    "--format",
    "file_format",
    type=click.Choice(FORMATS),
    help="Of both files; `lines` has no ids. Default: by content.",
)
@click.option("--case-sensitive", is_flag=True, help="Count a difference of case as an error.")
@click.option("--normalise", is_flag=True, help="Ignore punctuation, and case in any script.")
@options.common_options
def command(
    reference: str,
    hypothesis: str,
    file_format: str | None,
    case_sensitive: bool,
    normalise: bool,
    common: Common,
) -> None:
    """Count word errors as sclite does, in Kaldi text, trn or CTM."""
    expand_paths([reference, hypothesis])
    errors = compare_files(reference, hypothesis, file_format, case_sensitive, normalise)
    total = WordErrors.total(errors.values())
    if not total.words:
        raise no_words(reference)
    wrong = sum(each.errors > 0 for each in errors.values())
    counts = {name: getattr(total, name) for name in _COUNTS}
    common.print(
        {"wer": total.wer, **counts, "utterances": len(errors), "utterances_with_errors": wrong},
        {
            "WER": f"{total.wer:.2f}%",
            **{name: f"{count:,}" for name, count in counts.items()},
            "utterances": f"{len(errors):,} ({wrong:,} with errors)",
        },
    )
