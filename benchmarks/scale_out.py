"""What EM costs for each word in CPU time and disk, and so what a very large text would cost.

python -m benchmarks.scale_out MODEL TEXT [--words N] [--vocabulary N]

Each figure is the difference between two whole commands, which removes their fixed costs.
They have the settings that the default preset gives to 100 million words.
"""

import argparse
import resource
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.large_text import run, write_inputs
from slm.data.corpus import Corpus, read_blocks
from slm.io.settings import flatten
from slm.lm.storage import load_parser
from slm.training.request import Request

SIZES = (100_000_000, 1_000_000_000)
EMPTY_SHARE = "999999/999999"
TEXT_BYTES = 8  # for each token, in the checkpoint: as it was read, and in shards


def timed(*arguments: object) -> tuple[dict, float]:
    """A command's JSON and its CPU seconds, those of its workers included."""

    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = spent()
    return run(*arguments, "--threads", 1)[0], spent() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("text", help="of some millions of words")
    parser.add_argument("--words", type=int, default=200_000, help="in the sample that is parsed")
    parser.add_argument("--vocabulary", type=int, default=40_000)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(options.model, options.text, options.words, options.vocabulary, folder)
        whole, tenth, dev = folder / "whole", folder / "tenth", folder / "dev"
        dev.write_text("\n".join(tenth.read_text().splitlines()[:100]))
        train = ["train", "--init", options.model, "--dev", dev, "--em", 1, "-o", folder / "m.slm"]
        for key, value in flatten(asdict(Request().settings(SIZES[0]))):
            if "." in key:
                shown = str(value).lower() if isinstance(value, bool) else value
                train += ["--set", f"{key}={shown}"]

        def em(text: object, parts: str, *flags: object) -> tuple[dict, float]:
            return timed(*train, "--text", text, "--parts", folder / parts, *flags)

        def words_in(text: Path) -> int:
            return len(text.read_text().split())

        vocabulary = "--vocab", folder / f"{options.vocabulary}.words"
        idle = em(whole, "idle", *vocabulary, "--shard", EMPTY_SHARE)[1]
        parsing = em(whole, "whole.parts", *vocabulary, "--shard", "1/1")[1] - idle
        em(tenth, "tenth.parts", *vocabulary, "--shard", "1/1")
        learning = em(whole, "whole.parts", *vocabulary)[1]
        learning -= em(tenth, "tenth.parts", *vocabulary)[1]
        reading = em(options.text, "idle", "--keep-vocab", "--shard", EMPTY_SHARE)[1]
        reading -= em(whole, "idle", "--keep-vocab", "--shard", EMPTY_SHARE)[1]
        words = words_in(whole)
        blocks = read_blocks(Corpus((options.text,)), load_parser(options.model).normaliser)
        all_words = sum(len(block.tokens) - len(block) for block in blocks)
        rates = {
            "reading the text": (all_words - words) / reading,
            "E step": words / parsing,
            "M step": (words - words_in(tenth)) / learning,
        }
        part_bytes = (folder / "whole.parts/1-of-1.part").stat().st_size / words
        tokens = words + len(whole.read_text().splitlines())
        alone, clustered = (
            timed("ppl", options.model, whole, *flags)[1] for flags in ([], ["--cluster", "local"])
        )
    print("| | words a CPU second | 100M words | 1B words |\n|---|---|---|---|")
    for name, rate in rates.items():
        hours = (f"{size / rate / 3600:,.2f} core-hours" for size in SIZES)
        print(f"| {name} | {rate:,.0f} | {' | '.join(hours)} |")
    disk = {"parts": part_bytes, "checkpoint": part_bytes + TEXT_BYTES * tokens / words}
    for name, each in disk.items():
        sizes = (f"{size * each / 1e9:,.1f} GB" for size in SIZES)
        print(f"| {name}, {each:.0f} bytes a word | | {' | '.join(sizes)} |")
    print(f"\nppl on {words:,} words: {alone:.1f} CPU s, or {clustered:.1f} on a local cluster.")


if __name__ == "__main__":
    main()
