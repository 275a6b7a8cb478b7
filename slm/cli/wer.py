"""`slm wer`."""

import click

from slm.cli import options
from slm.cli.options import Common
from slm.cli.output import print_fields, print_json
from slm.io import display_name, expand_paths
from slm.io.errors import InputError
from slm.tasks.wer.errors import WordErrors
from slm.tasks.wer.references import compare_files
from slm.tasks.wer.transcripts import FORMATS

_JSON_FIELDS = ("wer", "words", "substitutions", "deletions", "insertions")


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
@options.common_options
def command(
    reference: str, hypothesis: str, file_format: str | None, case_sensitive: bool, common: Common
) -> None:
    """Count word errors as sclite does, in Kaldi text, trn or CTM."""
    expand_paths([reference, hypothesis])
    errors = compare_files(reference, hypothesis, file_format, case_sensitive)
    total = WordErrors.total(errors.values())
    if not total.words:
        raise InputError(
            "the references have no words", "Give lines of `id words`", display_name(reference)
        )
    wrong = sum(each.errors > 0 for each in errors.values())
    if common.as_json:
        fields = {name: getattr(total, name) for name in _JSON_FIELDS}
        print_json({**fields, "utterances": len(errors), "utterances_with_errors": wrong})
        return
    print_fields(
        {
            "WER": f"{total.wer:.2f}%",
            **{name: f"{getattr(total, name):,}" for name in _JSON_FIELDS[1:]},
            "utterances": f"{len(errors):,} ({wrong:,} with errors)",
        }
    )
