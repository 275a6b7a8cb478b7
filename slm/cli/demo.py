"""`slm demo`."""

import os
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from slm.cli.options import Common, common_options
from slm.cli.output import print_json
from slm.cli.progress import training_progress
from slm.experiments.demo import CONTROL_CONTEXT, PREFIXES, TREES, VERBS, Demo, run_demo
from slm.io import make_folder

_REAL_CORPUS = """\
  slm corpora get craft
  slm train data/craft/train.mrg --dev data/craft/dev.mrg -o craft.slm
  slm ngram data/craft/train.mrg --like craft.slm --order 5 -o 5gram.slm
  slm ppl craft.slm data/craft/test.mrg --mix 5gram.slm --tune data/craft/dev.mrg"""


@click.command("demo", epilog="Example: slm demo --out demo")
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="Keep the trees and models here."
)
@common_options
def command(out: Path | None, common: Common) -> None:
    """Train on a synthetic treebank, and show what syntax adds."""
    if out:
        make_folder(out)
    seed = common.seed_or_default
    with TemporaryDirectory() as scratch, training_progress(common.quiet) as progress:
        demo = run_demo(out or Path(scratch), seed, common.threads, progress)
    if common.as_json:
        print_json({"synthetic": True, **asdict(demo)})
        return
    _print_demo(demo)
    print(
        f"\nThe trees and models are in {out}{os.sep}." if out else "\n--out DIR keeps the models."
    )
    print(f"For a real corpus (from a checkout, write bin/slm):\n{_REAL_CORPUS}")


def _print_demo(demo: Demo) -> None:
    print("The data is synthetic: trees from a small grammar in which a verb agrees with a distant")
    print("subject. The figures show how the model works, not how well it does on real text.")
    print(f"\nPerplexity on {TREES['test']:,} test sentences (lower is better)")
    showings = {
        "Kneser-Ney trigram": demo.trigram,
        "structured model": demo.slm,
        f"mixture ({demo.trigram_weight:.0%} trigram)": demo.mixture,
        f"words-only control ({CONTROL_CONTEXT})": demo.control,
    }
    for name, showing in showings.items():
        print(f"  {name:<28}{showing.ppl:6.2f}")
    print(f'\nThe parse of "{demo.sentence}"\n  {demo.parse}')
    print("\nA prediction that needs syntax: the probability of each verb")
    for prefix in PREFIXES:
        print(f"  {prefix} ...")
        for name, showing in showings.items():
            figures = "   ".join(f"{verb} {showing.verbs[prefix][verb]:.4f}" for verb in VERBS)
            print(f"    {name:<26}{figures}")
