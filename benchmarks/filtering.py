"""Finding a field's sentences among general text, and telling junk from English.

python -m benchmarks.filtering MODEL TRAIN TEST GENERAL...

MODEL was trained on TRAIN. TEST has the sentences to hide. GENERAL is JSON Lines of running text:
some of its sentences hide them, and as many words of others as TRAIN has train the general models.
"""

import json
import random
import string
import subprocess
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

import slm
from slm.data.corpus import Corpus, read_sentences
from slm.data.running_text import sentence_lines
from slm.data.text.normaliser import Normaliser
from slm.io import read_lines

HIDDEN, AMONG = 2000, 50_000
_JUNK_LINES = 200


def run(*arguments: object) -> str:
    command = [sys.executable, "-m", "slm", *map(str, arguments), "--quiet"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def typed_sentences(path: str) -> list[str]:
    return [
        " ".join(each.typed) for each in read_sentences(Corpus((path,)), Normaliser()) if each.typed
    ]


def general_sentences(paths: tuple[str, ...], count: int, draw: random.Random) -> list[str]:
    paragraphs = [
        paragraph
        for path in paths
        for line in read_lines(path)
        for paragraph in json.loads(line)["text"].splitlines()
    ]
    draw.shuffle(paragraphs)
    return list(islice((line for each in paragraphs for line in sentence_lines(each)), count))


def compare_selection(
    model: str, train: str, pool: list[str], general: list[str], folder: Path
) -> None:
    """The pool starts with the hidden sentences."""
    (folder / "pool").write_text("\n".join(pool))
    (folder / "general").write_text("\n".join(general))
    like = "--like", model, "--own-vocab", "--raw"
    for name, text in (("own", train), ("general", folder / "general")):
        run("ngram", text, *like, "-o", folder / f"{name}.slm")
        run("ngram", text, *like, "--speller", "-o", folder / f"{name}-spelled.slm")
    adapted = "--text", folder / "general", "--raw", "--keep-vocab", "--em", 1
    run("train", "--init", model, *adapted, "-o", folder / "adapted.slm")
    pairs = {
        "MODEL against itself, trained on the general text": (model, folder / "adapted.slm"),
        "MODEL against a trigram with a speller": (model, folder / "general-spelled.slm"),
        "two trigrams with spellers": (folder / "own-spelled.slm", folder / "general-spelled.slm"),
        "two trigrams": (folder / "own.slm", folder / "general.slm"),
    }
    print(f"| `slm score --against` | hidden sentences among its best {HIDDEN:,} |\n|---|---|")
    for name, (own, other) in pairs.items():
        rows = json.loads(run("score", own, folder / "pool", "--against", other, "--json"))[
            "scores"
        ]
        # Ties go against the hidden ones.
        ranked = sorted((row["difference"], -row["line"]) for row in rows if row["words"])
        print(f"| {name} | {sum(-line <= HIDDEN for _, line in ranked[:HIDDEN]) / HIDDEN:.1%} |")


def compare_junk(model: slm.Model, english: list[str], draw: random.Random) -> None:
    def lines(alphabet: str, shortest: int, longest: int) -> list[str]:
        def word() -> str:
            return "".join(draw.choices(alphabet, k=draw.randint(shortest, longest)))

        return [" ".join(word() for _ in range(10)) for _ in range(_JUNK_LINES)]

    kinds = {
        "general English": [line for line in english if len(line.split()) == 10][: 5 * _JUNK_LINES],
        "random letters": lines(string.ascii_lowercase, 3, 9),
        "hashes": lines("0123456789abcdef", 32, 32),
        "random Cyrillic letters": lines("".join(map(chr, range(0x430, 0x450))), 3, 9),
    }
    print("\n| lines of ten words | bits a token: least | median | most | median as `<unk>` |")
    print("|---" * 5 + "|")
    for name, texts in kinds.items():
        whole, closed = (
            np.log2([model.perplexity(text, closed=is_closed) for text in texts])
            for is_closed in (False, True)
        )
        figures = whole.min(), np.median(whole), whole.max(), np.median(closed)
        print(f"| {name} | {' | '.join(f'{each:.1f}' for each in figures)} |")


@click.command(help=__doc__)
@click.argument("model")
@click.argument("train")
@click.argument("test")
@click.argument("general", nargs=-1, required=True)
def main(model: str, train: str, test: str, general: tuple[str, ...]) -> None:
    draw = random.Random(1)
    words = sum(len(line.split()) for line in typed_sentences(train))
    sentences = general_sentences(general, AMONG + words // 5, draw)
    among, others = sentences[:AMONG], sentences[AMONG:]
    enough = np.searchsorted(np.cumsum([len(line.split()) for line in others]), words)
    with TemporaryDirectory() as folder:
        pool = draw.sample(typed_sentences(test), HIDDEN) + among
        compare_selection(model, train, pool, others[:enough], Path(folder))
    compare_junk(slm.load(model), among, draw)


if __name__ == "__main__":
    main()
