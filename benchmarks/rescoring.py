"""Rescoring LibriSpeech's test-other, tuned on dev-other: by models, with hot words, and by a peer.

python -m benchmarks.rescoring LISTS FOLDER MODEL...

LISTS has ESPnet's folders dev_other and test_other, each with a ref.text. FOLDER keeps the results.
"""

import json
import math
import random
import time
from collections import Counter
from itertools import islice
from pathlib import Path

import click

from benchmarks.commands import report
from slm.experiments.cells import kept_result, key_of
from slm.io import read_lines
from slm.tasks.rescoring.formats.base import ReadOptions
from slm.tasks.rescoring.inputs import Dataset

PARTS = ("models", "hotwords", "peer")
_HOT_WORDS, _DISTRACTORS = 300, 3000


def tuned(lists: Path, folder: Path, name: str, *arguments: object) -> dict:
    """Leaves the weights and the winners in the folder, under that name."""
    dev, test = lists / "dev_other", lists / "test_other"
    files = "--save-weights", folder / f"{name}.weights", "-o", folder / f"{name}.text"
    sets = test, "--tune", dev, dev / "ref.text", "--ref", test / "ref.text"
    return kept_result(
        folder / f"{name}.json", lambda: report("rescore", *arguments, *sets, *files)
    )


def hot_words(lists: Path, folder: Path, model: str, text: str, flags: tuple) -> None:
    """The list comes from the references: their rarest words in the text, among other rare ones."""
    test, counts = lists / "test_other", Counter(x for y in read_lines(text) for x in y.split())
    said = {word for line in read_lines(test / "ref.text") for word in line.split()[1:]}
    hot, others = (
        sorted(random.Random(0).sample(sorted(each), len(each)), key=counts.__getitem__)
        for each in (said, counts.keys() - said)
    )
    hot = set(hot[:_HOT_WORDS])
    (folder / "hot").write_text("\n".join(sorted([*hot, *others[:_DISTRACTORS]])))
    tuned(lists, folder, name := key_of(model), model, *flags)
    given = "--weights", folder / f"{name}.weights", "--hotwords", folder / "hot"
    report("rescore", model, test, *given, *flags, "-o", folder / "hot.text")
    print(f"\n| {model} | errors on hot words | other errors |\n|---|---|---|")
    for title, winners in {"without --hotwords": f"{name}.text", "with": "hot.text"}.items():
        aligned = report("wer", test / "ref.text", folder / winners, "--align")["alignments"]
        errors = Counter(
            x in hot for each in aligned.values() for edit, x, _ in each if edit != "C"
        )
        print(f"| {title} | {errors[True]} | {errors[False]} |")
    references = {name: words for name, *words in map(str.split, read_lines(test / "ref.text"))}
    absent = 0
    for each in Dataset([str(test)], ReadOptions()).utterances:
        wanted = Counter(word for word in references[each.id] if word in hot)
        absent += min((wanted - Counter(text.split())).total() for text in each.texts)
    print(f"| the fewest that the lists allow | {absent} | |")


def _columns(text: str, bits: float) -> dict[str, float]:
    """The length is one of the features that slm's own models get."""
    return {"gpt2_score": -bits * math.log(2), "characters_score": len(text.replace(" ", ""))}


def peer(lists: Path, folder: Path, models: tuple, count: int | None, threads: int) -> None:
    """distilgpt2 scores each distinct hypothesis, in sorted batches, for a tuned column."""
    from benchmarks.gpt2 import Gpt2
    from slm.tasks.rescoring.causal import as_written

    gpt2, own = Gpt2(threads), folder / f"first-{count}"
    for part in ("dev_other", "test_other"):
        found = list(islice(Dataset([str(lists / part)], ReadOptions()).utterances, count))
        texts, start = list({x for each in found for x in each.texts}), time.perf_counter()
        bits = dict(zip(texts, gpt2.surprisals(list(map(as_written, texts))), strict=True))
        seconds, ids = time.perf_counter() - start, {each.id for each in found}
        references = [x for x in read_lines(lists / part / "ref.text") if x.split()[0] in ids]
        for name in ("plain", "scored"):
            rows = (
                {"id": each.id, "text": x.text, "score": x.score}
                | (_columns(x.text, bits[x.text].sum()) if name == "scored" else {})
                for each in found
                for x in each.hypotheses
            )
            (own / name / part).mkdir(parents=True, exist_ok=True)
            (own / name / part / "lists.jsonl").write_text("\n".join(map(json.dumps, rows)))
            (own / name / part / "ref.text").write_text("\n".join(references))
    others = [each for model in models[1:] for each in ("--with", model)]
    ours = tuned(own / "plain", own, key_of(models), models[0], *others, "--threads", threads)
    theirs = tuned(own / "scored", own, "peer", models[0], "--lm-weight", 0, "--unknown-penalty", 0)
    print(f"\n| {len(ids):,} utterances, from {ours['wer_first_pass']:.2f} | WER | seconds |")
    print(f"|---|---|---|\n| {' with '.join(models)} | {ours['wer']:.2f} | {ours['seconds']:.1f} |")
    print(f"| distilgpt2 | {theirs['wer']:.2f} | {seconds:.1f} |")


@click.command(help=__doc__)
@click.argument("lists", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("models", nargs=-1, required=True)
@click.option("--text", help="For hot words: upper-case text, by which a word is rare.")
@click.option(
    "--peer-utterances", type=int, help="Compare with the peer on only the first so many."
)
@click.option("--only", multiple=True, type=click.Choice(PARTS))
@click.option("--threads", default=2, show_default=True)
def main(
    lists: Path,
    folder: Path,
    models: tuple[str, ...],
    text: str | None,
    peer_utterances: int | None,
    only: tuple[str, ...],
    threads: int,
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    flags, only = ("--threads", threads), only or PARTS
    for model in models if "models" in only else ():
        for more in ([], ["--documents"]):
            found = tuned(lists, folder, key_of(model, *more), model, *more, *flags)
            rates = " | ".join(f"{found[name]:.2f}" for name in ("dev_wer", "wer"))
            print(f"| {' '.join([model, *more])} | {rates} |", flush=True)
    if text and "hotwords" in only:
        hot_words(lists, folder, models[0], text, flags)
    if "peer" in only:
        peer(lists, folder, models, peer_utterances, threads)


if __name__ == "__main__":
    main()
