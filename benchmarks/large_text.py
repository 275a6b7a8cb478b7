"""How training from plain text scales: with ten times the text, and with a large vocabulary.

python -m benchmarks.large_text MODEL TEXT DEV [--words N] [--large N]

Each run adapts MODEL to a sample of TEXT, for one epoch. The runs are whole commands.
"""

import argparse
import json
import os
import random
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from slm.data.corpus import Corpus, read_blocks
from slm.data.text.vocabulary import Vocabulary
from slm.lm.storage import load_parser

USUAL_VOCABULARY = 10_000


def run(*arguments: object) -> tuple[dict[str, Any], float]:
    """A command's JSON, and its peak memory in GB."""
    command = [sys.executable, "-m", "slm", *map(str, arguments), "--json", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(command)}")
    return json.loads(output), usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def write_inputs(model_path: str, text: str, words: int, large: int, folder: Path) -> None:
    model, counts, lines = load_parser(model_path), Counter(), []
    for block in read_blocks(Corpus((text,)), model.normaliser):
        for sentence in block.sentences():
            counts.update(sentence)
            lines.append(" ".join(sentence))
    chosen = random.Random(0).sample(lines, min(len(lines), len(lines) * words // counts.total()))
    (folder / "whole").write_text("\n".join(chosen))
    (folder / "tenth").write_text("\n".join(chosen[::10]))
    for size in (USUAL_VOCABULARY, large):
        (folder / f"{size}.words").write_text(
            "\n".join(Vocabulary.most_frequent(counts, size).words)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("model", "text", "dev"):
        parser.add_argument(name)
    parser.add_argument("--words", type=int, default=1_000_000, help="in the larger sample")
    parser.add_argument("--large", type=int, default=60_000, help="the large vocabulary's size")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # In a process of its own, since a child's peak memory starts from its parent's size.
        with ProcessPoolExecutor(1) as pool:
            inputs = options.model, options.text, options.words, options.large, folder
            pool.submit(write_inputs, *inputs).result()
        rows = []
        for text, size in (
            ("tenth", USUAL_VOCABULARY),
            ("whole", USUAL_VOCABULARY),
            ("whole", options.large),
        ):
            files = (
                "--text",
                folder / text,
                "--vocab",
                folder / f"{size}.words",
                "--dev",
                options.dev,
            )
            model = folder / "model.slm"
            trained, memory = run(
                "train", "--init", options.model, *files, "--em", 1, "--epochs", 1, "-o", model
            )
            scored, _ = run("ppl", model, options.dev)
            words, vocabulary = trained["text_words"], run("info", model)[0]["vocab_size"]
            rates = words / trained["seconds"], scored["tokens"] / scored["seconds"]
            rows.append((memory, *rates))
            print(
                f"{words:>10,} words, vocabulary {vocabulary:>7,}: peak {memory:.2f} GB, training "
                f"{rates[0]:,.0f} words/s, scoring {rates[1]:,.0f} tokens/s ({scored['isa']})",
                flush=True,
            )
    tenth, whole, large = rows
    print(f"Ten times the text takes {whole[0] / tenth[0]:.2f} times the memory.")
    print(
        f"With the large vocabulary, training runs at {large[1] / whole[1]:.2f} times the speed, "
        f"and scoring at {large[2] / whole[2]:.2f} times."
    )


if __name__ == "__main__":
    main()
