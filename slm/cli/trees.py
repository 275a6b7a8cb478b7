"""`slm trees`."""

import click

from slm.cli.options import Common, common_options, corpus_options, head_rules_option, keep_option
from slm.cli.output import print_lines
from slm.data.corpus import Corpus, read_forests
from slm.data.moves import derive, format_steps
from slm.data.text.normaliser import Normaliser
from slm.data.trees.binarisation import as_tree, unbinarise
from slm.data.trees.brackets import format_tree
from slm.data.trees.heads import HeadRules
from slm.data.trees.tree import Forest


@click.command("trees", epilog="Example: slm trees train.mrg --moves")
@corpus_options()
@click.option("--binarised", is_flag=True, help="Print the binary, headed trees.")
@click.option("--moves", is_flag=True, help="Print the moves that build them.")
@keep_option
@head_rules_option
@common_options
def command(
    corpus: Corpus,
    binarised: bool,
    moves: bool,
    normaliser: Normaliser,
    head_rules: HeadRules,
    common: Common,
) -> None:
    """Print cleaned and normalised trees, one a line."""
    if binarised and moves:
        raise click.UsageError("Give --binarised or --moves, not both.")

    def line(forest: Forest) -> str:
        if moves or not forest:
            return format_steps(derive(forest))
        return format_tree(as_tree(forest) if binarised else unbinarise(forest))

    forests = read_forests(corpus, normaliser, head_rules)
    print_lines(map(line, forests), "trees" if common.as_json else None)
