"""N-grams beside KenLM's package and its programs, which must be on the path. Needs idle cores.

python -m benchmarks.ngrams TRAIN TEST FOLDER [--large TEXT]

FOLDER keeps the models. TEXT is for estimation, and should have about 30 million words.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

import click
import kenlm
import numpy as np

import slm
import slm.kenlm
from benchmarks.commands import output_of, peak_bytes, report
from benchmarks.timing import best_seconds, print_rates
from slm.io import read_lines

PARTS = ("scoring", "pruning", "merging", "estimation", "memory")
SLM = sys.executable, "-m", "slm"
_OPENING = """
import re, sys, time, slm.kenlm
private = lambda: int(re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1])
before, start = private(), time.perf_counter()
model = slm.kenlm.Model(sys.argv[1])
model.score("THE FIRST SCORE")
seconds = time.perf_counter() - start
sum(map(model.score, open(sys.argv[2])))
print(f"The first score comes after {seconds:.3f} s. After the whole test, the model has",
      f"{(private() - before) / 1000:.1f} MB of private memory.")
"""


def plain(source: str, path: Path) -> Path:
    """Without blank lines, and with `<unk>` as an ordinary word, so that all tools read alike."""
    if not path.exists():
        lines = (x.strip().replace("<unk>", "UNKNOWNWORD") for x in read_lines(source))
        with path.open("w", encoding="utf-8") as stream:
            stream.writelines(f"{line}\n" for line in lines if line)
    return path


def made(path: Path, *command: object) -> Path:
    if not path.exists():
        output_of(*command, path)
    return path


def step_through(module, model, sentences: list[list[str]]) -> float:
    state, after, total = module.State(), module.State(), 0.0
    for words in sentences:
        model.BeginSentenceWrite(state)
        for word in words:
            total += model.BaseScore(state, word, after)
            state, after = after, state
    return total


def two_queries(binary: Path, halves: list[Path]) -> None:
    command = ["query", "-v", "summary", "-l", "populate", binary]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    processes = [subprocess.Popen(command, stdin=each.open(), **quiet) for each in halves]
    if any([each.wait() for each in processes]):  # noqa: C419
        raise SystemExit("query failed.")


def scoring(train: Path, test: Path, rounds: int) -> None:
    folder, lines = train.parent, test.read_text("utf-8").splitlines()
    arpa = made(folder / "4gram.arpa", *SLM, "ngram", train, "--order", 4, "-o")
    small_trie = "-q", 8, "-b", 8, "-a", 255, "trie"
    pairs = {
        "probing": (
            made(folder / "fast.slm", *SLM, "ngram", train, "--order", 4, "-o"),
            made(folder / "probing.bin", "build_binary", arpa),
        ),
        "8-bit trie": (
            made(folder / "small.slm", *SLM, "ngram", train, "--order", 4, "--quantise", 8, "-o"),
            made(folder / "trie.bin", "build_binary", *small_trie, arpa),
        ),
    }
    sentences = [line.split() for line in lines]
    words = sum(map(len, sentences))
    for name, paths in pairs.items():
        modules = {"slm": slm.kenlm, f"kenlm, {name}": kenlm}
        models = {
            x: y.Model(str(path)) for (x, y), path in zip(modules.items(), paths, strict=True)
        }
        print(f"\n| {name} | MB | perplexity |\n|---|---|---|")
        for (tool, model), path in zip(models.items(), paths, strict=True):
            ppl = 10 ** (-sum(map(model.score, lines)) / (words + len(lines)))
            print(f"| {tool} | {path.stat().st_size / 1e6:.1f} | {ppl:.2f} |")
        calls = {x: partial(lambda y: sum(map(y.score, lines)), y) for x, y in models.items()}
        print_rates("`score`, words/s", words, best_seconds(calls, rounds))
        calls = {x: partial(step_through, modules[x], y, sentences) for x, y in models.items()}
        print_rates("`BaseScore`, words/s", words, best_seconds(calls, rounds))
        print(f"\n{output_of(sys.executable, '-c', _OPENING, paths[0], test).decode()}", end="")

    ours, theirs = pairs["probing"]
    bulk = train.read_text("utf-8").splitlines()
    halves = [folder / "half0.txt", folder / "half1.txt"]
    for at, half in enumerate(halves):
        half.write_text("".join(f"{line}\n" for line in bulk[at::2]), "utf-8")
    words, queries = sum(len(x.split()) for x in bulk), partial(two_queries, theirs, halves)
    rivals = {
        "`slm ppl`": partial(output_of, *SLM, "ppl", ours, train, "--threads", 2),
        "`score_many`": lambda: slm.load(ours).score_many(train.open(encoding="utf-8"), 2),
        "two `query` processes": queries,
    }
    print_rates("TRAIN in bulk on two threads, words/s", words, best_seconds(rivals, rounds))


def pruning(train: Path, test: Path) -> None:
    folder, estimate = train.parent, (*SLM, "ngram", train, "--order", 4)
    ours = made(folder / "counts.slm", *estimate, "--prune", "0,1,1", "-o")
    lmplz = "lmplz", "-o", 4, "-S", "500M", "--prune", 0, 1, 1, "--text", train, "--arpa"
    theirs = kenlm.Model(str(made(folder / "counts.arpa", *lmplz)))
    model, lines = slm.kenlm.Model(ours), test.read_text("utf-8").splitlines()
    pairs = (zip(model.full_scores(x), theirs.full_scores(x), strict=True) for x in lines)
    gap = max(abs(one[0] - other[0]) for each in pairs for one, other in each)
    print(f"\nWith --prune 0,1,1, no word's log10 probability is over {gap:.1g} from lmplz's.")
    size, whole = sum(report("info", ours)["ngrams"]), made(folder / "fast.slm", *estimate, "-o")
    entropy = made(folder / "entropy.slm", *SLM, "convert", whole, "--max-ngrams", size, "-o")
    print("\n| pruned | n-grams | perplexity |\n|---|---|---|")
    for name, path in {"not": whole, "by counts": ours, "by entropy": entropy}.items():
        count, ppl = sum(report("info", path)["ngrams"]), report("ppl", path, test)["ppl"]
        print(f"| {name} | {count:,} | {ppl:.1f} |")


def merging(train: Path, test: Path) -> None:
    """Of the text's first and last 50,000 lines, which have different vocabularies."""
    folder, lines, members = train.parent, train.read_text("utf-8").splitlines(True), []
    for order, part in {3: lines[:50_000], 4: lines[-50_000:]}.items():
        (text := folder / "part.txt").write_text("".join(part), "utf-8")
        members.append(made(folder / f"{order}.slm", *SLM, "ngram", text, "--order", order, "-o"))
    merged = made(folder / "merged.arpa", *SLM, "mix", *members, *["--weight", 0.5] * 2, "-o")
    live = report("ppl", members[0], test, "--mix", members[1])["ppl"]
    print(
        f"\nMerged, the perplexity is {report('ppl', merged, test)['ppl']:.1f}; live, {live:.1f}."
    )
    model, words, gap = kenlm.Model(str(merged)), set(slm.load(merged).vocabulary), 0.0
    state, after = kenlm.State(), kenlm.State()
    model.BeginSentenceWrite(state)
    for word in test.read_text("utf-8").split()[:100]:
        total = sum(10 ** model.BaseScore(state, x, after) for x in {*words, "<unk>", "</s>"})
        gap = max(gap, abs(total - 1))
        model.BaseScore(state, word, after)
        state, after = after, state
    print(f"In KenLM, it sums to within {gap:.0g} of 1 in each of 100 contexts.")


def estimation(large: Path, rounds: int) -> None:
    arpa, model = large.with_name("large.arpa"), large.with_name("large.slm")
    ours = *SLM, "ngram", large, "--order", 5, "--memory", "500M", "-o"
    lmplz = "lmplz", "-o", 5, "-S", "500M", "-T", large.parent, "--text", large, "--arpa", arpa
    commands = {
        "slm, to ARPA": (*ours, arpa),
        "slm, to its own file": (*ours, model),
        "lmplz": lmplz,
    }
    peaks = {}
    rivals = {
        x: partial(lambda x: peaks.update({x: peak_bytes(*commands[x])}), x) for x in commands
    }
    with large.open("rb") as lines:
        words = sum(len(line.split()) for line in lines)
    print_rates(f"a 5-gram of {words:,} words, words/s", words, best_seconds(rivals, rounds))
    print("\nPeak MB:", ", ".join(f"{name} {size / 1e6:.0f}" for name, size in peaks.items()))
    arpa.unlink(), model.unlink()


def memory(folder: Path, most_words: int) -> None:
    """Zipf's law over 100,000 synthetic words, each drawn alone, so that few n-grams repeat."""
    text, model, random = (
        folder / "synthetic.txt",
        folder / "synthetic.slm",
        np.random.default_rng(0),
    )
    names = np.array([f"w{rank}" for rank in range(100_000)], object)
    print(f"\nThe interpreter takes {peak_bytes(*SLM, 'ngram', '--help') / 1e6:.0f} MB.")
    for words in (most_words // 10, most_words):
        with text.open("w") as stream:
            for _ in range(words // 1_000_000):
                ranks = (len(names) ** random.random((50_000, 20))).astype(int) - 1
                stream.writelines(" ".join(row) + "\n" for row in names[ranks].tolist())
        peak = peak_bytes(*SLM, "ngram", text, "--order", 3, "--memory", "200M", "-o", model)
        print(f"A trigram of {words:,} words, with --memory 200M, peaks at {peak / 1e6:.0f} MB.")
    text.unlink(), model.unlink()


@click.command(help=__doc__)
@click.argument("train")
@click.argument("test")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--large", metavar="TEXT", help="Default: TRAIN.")
@click.option("--synthetic-words", default=200_000_000, show_default=True)
@click.option("--only", multiple=True, type=click.Choice(PARTS))
@click.option("--rounds", default=3, show_default=True, help="Each figure is the best of these.")
def main(
    train: str,
    test: str,
    folder: Path,
    large: str | None,
    synthetic_words: int,
    only: tuple[str, ...],
    rounds: int,
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    texts = plain(train, folder / "train.txt"), plain(test, folder / "test.txt")
    parts = (
        partial(scoring, *texts, rounds),
        partial(pruning, *texts),
        partial(merging, *texts),
        lambda: estimation(plain(large, folder / "large.txt") if large else texts[0], rounds),
        partial(memory, folder, synthetic_words),
    )
    for name, part in zip(PARTS, parts, strict=True):
        if name in (only or PARTS):
            part()
            sys.stdout.flush()


if __name__ == "__main__":
    main()
