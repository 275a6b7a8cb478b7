"""`slm wer`."""

from typing import Any

import click

from slm.cli import options
from slm.cli.options import Common
from slm.io import expand_paths
from slm.tasks.wer.alignment import Pair, aligned, alignment_lines
from slm.tasks.wer.errors import Reference, WordErrors
from slm.tasks.wer.matching import Matching
from slm.tasks.wer.references import compare_files, no_words
from slm.tasks.wer.transcripts import FORMATS
from slm.tasks.wer.word_graph import WordGraph

_EDITS = ("substitutions", "deletions", "insertions")

matching_options = options.option_group(
    "matching",
    Matching,
    click.option("--case-sensitive", is_flag=True, help="Count a difference of case as an error."),
    click.option("--normalise", is_flag=True, help="Ignore punctuation, and case in any script."),
    click.option(
        "--normalise-english",
        is_flag=True,
        help="Count as Whisper's authors do, with their rules for numbers and spellings.",
    ),
)


@click.command("wer", epilog="Example: slm wer ref.text best.text --normalise")
@click.argument("reference", metavar="REF")
@click.argument("hypothesis", metavar="HYP")
@click.option(
    "--format",
    "file_format",
    type=click.Choice(FORMATS),
    help="Of both files; `lines` has no ids. Default: by content.",
)
@matching_options
@click.option("--cer", is_flag=True, help="Count characters, with the spaces between words.")
@click.option("--align", is_flag=True, help="Show each utterance that has errors.")
@options.common_options
def command(
    reference: str,
    hypothesis: str,
    file_format: str | None,
    matching: Matching,
    cer: bool,
    align: bool,
    common: Common,
) -> None:
    """Count errors of words or characters, in Kaldi text, trn, CTM or JSON."""
    expand_paths([reference, hypothesis])
    alignments: dict[str, list[Pair]] = {}

    def observe(utterance: str, said: Reference, heard: WordGraph) -> None:
        if align and said.errors(heard).errors:
            alignments[utterance] = aligned(said, heard)

    matching = matching._replace(characters=cer)
    errors = compare_files(reference, hypothesis, file_format, matching, observe)
    total = WordErrors.total(errors.values())
    if not total.words:
        raise no_words(reference)
    wrong = sum(each.errors > 0 for each in errors.values())
    rate, unit = ("cer", "characters") if cer else ("wer", "words")
    counts = {unit: total.words, **{name: getattr(total, name) for name in _EDITS}}
    fields: dict[str, Any] = {"utterances": len(errors), "utterances_with_errors": wrong}
    if align:
        fields["alignments"] = alignments
    for utterance, pairs in () if common.as_json else alignments.items():
        print(utterance, *alignment_lines(pairs), "", sep="\n")
    common.print(
        {rate: total.wer, **counts, **fields},
        {
            rate.upper(): f"{total.wer:.2f}%",
            **{name: f"{count:,}" for name, count in counts.items()},
            "utterances": f"{len(errors):,} ({wrong:,} with errors)",
        },
    )
