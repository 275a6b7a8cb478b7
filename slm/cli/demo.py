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
from slm.experiments.english_demo import PAGE, EnglishDemo, run_english_demo
from slm.io import make_folder

_NEXT = """\
  slm surprisal english my.txt
  slm parse english my.txt --html parses.html
  slm train --text my.txt -o my.slm"""


@click.command("demo", epilog="Example: slm demo --out demo")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Keep the files here.")
@common_options
def command(out: Path | None, common: Common) -> None:
    """Show the english model. Then train on a synthetic treebank, to show what syntax adds."""
    if out:
        make_folder(out)
    seed = common.seed_or_default
    with TemporaryDirectory() as scratch:
        english = run_english_demo(out or Path(scratch), common.threads)
        if not common.as_json:
            _print_english(english)
        with training_progress(common.quiet) as progress:
            demo = run_demo(out or Path(scratch), seed, common.threads, progress)
    if common.as_json:
        print_json({"synthetic": True, **asdict(demo), "english": asdict(english)})
        return
    _print_demo(demo)
    kept = f"the trees, the models and {PAGE}, which steps through the garden path"
    print(f"\n{out}{os.sep} has {kept}." if out else f"\n--out DIR keeps {kept}.")
    print(f"For your own text (from a checkout, write bin/slm):\n{_NEXT}")


def _print_english(demo: EnglishDemo) -> None:
    print("The english model's surprisal in bits, on a garden path and with the comma it lacks")
    for tokens in demo.surprisals:
        print("  " + " ".join(f"{token:>5}" for token, _ in tokens))
        print("  " + " ".join(f"{bits:>{max(5, len(token))}.1f}" for token, bits in tokens))
    print(f"\nIts parse\n  {demo.parse}")
    print(f"\nA made-up n-best list\n  {'':<38}first pass  rescored")
    best = max(total for *_, total in demo.hypotheses)
    for text, before, total in demo.hypotheses:
        print(f"  {text:<38}{before:10.1f}{total:10.1f}{'  the winner' * (total == best)}")
    print(flush=True)


def _print_demo(demo: Demo) -> None:
    print("The rest is synthetic: trees from a small grammar in which a verb agrees with a distant")
    print("subject. The figures show how training works, not how well it does on real text.")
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
