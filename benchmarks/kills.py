"""Kills a small training run at random moments, and checks that no model is lost.

    python benchmarks/kills.py --kills 50

The run has synthetic trees, text and a LSTM, and it replaces an earlier model. After each
SIGKILL the output must be the old model or the new one, and `--resume` must end with the bytes of
an unbroken run. Every third kill comes at one of the file operations of the final save.
"""

import argparse
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from slm.cli import train
from slm.data.corpus import Corpus, read_sentences
from slm.data.synthetic import generate_treebank
from slm.data.text.normaliser import Normaliser
from slm.training import checkpoint, pipeline, shards

SETTINGS = ("word_width=12", "label_width=8", "hidden=24", "epochs=3", "lstm.members=1")
PROCESSES = multiprocessing.get_context("fork")


class Run:
    """`slm train`, in a process of its own."""

    def __init__(self, folder: Path, flags: list[str], fatal_operation: int = 0) -> None:
        self.operations = PROCESSES.RawValue("i", 0)  # on files, from the final save on
        self._fatal_operation = fatal_operation
        inputs = [folder / "trees", "--text", folder / "text", "-o", folder / "out/model.slm"]
        settings = [f"--set={each}" for each in SETTINGS]
        arguments = [*map(str, inputs), *settings, "--threads=1", "--quiet", *flags]
        self._process = PROCESSES.Process(target=self._train, args=(arguments,))
        self._process.start()

    def _train(self, arguments: list[str]) -> None:
        # As in a long run, there are several shards, and checkpoints in the middle of a stage.
        shards.SHARD_TOKENS = 1000
        checkpoint.Checkpoint.is_due = lambda _: True
        save_model = pipeline.save_model

        def watched_save(*given: object) -> None:
            sys.setprofile(self._watch)
            save_model(*given)

        pipeline.save_model = watched_save
        train.print_fields = lambda _: sys.setprofile(None)
        train.command(arguments, standalone_mode=False)

    def _watch(self, frame: object, event: str, function: object) -> None:
        changes = ("open", "write", "flush", "fsync", "link", "replace", "unlink", "rmdir")
        if event == "c_return" and function.__name__ in changes:
            self.operations.value += 1
            if self.operations.value == self._fatal_operation:
                os.kill(os.getpid(), signal.SIGKILL)

    def end(self, after_seconds: float | None = None) -> int:
        self._process.join(after_seconds)
        self._process.kill()
        self._process.join()
        return self._process.exitcode


def write_corpus(folder: Path, sentences: int) -> None:
    trees = generate_treebank(sentences, 0)
    (folder / "trees").write_text("\n".join(trees))
    text = read_sentences(Corpus((str(folder / "trees"),)), Normaliser())
    (folder / "text").write_text("\n".join(" ".join(each.typed) for each in text))
    (folder / "trees").write_text("\n".join(trees[: sentences // 3]))
    (folder / "out").mkdir()


def trial(folder: Path, kills: int, seed: int, sentences: int) -> Counter[str]:
    """How often each thing happened."""
    write_corpus(folder, sentences)
    model, draw, tally = folder / "out/model.slm", random.Random(seed), Counter()
    assert Run(folder, ["--seed=2"]).end() == 0
    old, start = model.read_bytes(), time.monotonic()
    unbroken = Run(folder, [])
    assert unbroken.end() == 0
    new, seconds = model.read_bytes(), time.monotonic() - start
    assert new != old
    while tally["kills"] < kills:
        model.write_bytes(old)
        is_aimed = tally["kills"] % 3 == 2
        # The first few operations write the model, and the rest clear the checkpoint.
        fatal = 1 + int(unbroken.operations.value * draw.random() ** 2) if is_aimed else 0
        status = Run(folder, [], fatal).end(None if is_aimed else draw.uniform(0, seconds))
        if status == 0 and not is_aimed:
            continue  # it was quicker this time
        assert status == -signal.SIGKILL
        left = model.read_bytes() if model.exists() else None
        tally.update(
            {
                "kills": 1,
                "aimed at the save": is_aimed,
                "left the old model": left == old,
                "left the new model": left == new,
                "lost the model": left not in (old, new),
                "left a scratch file beside it": any(model.parent.glob(".*.tmp")),
            }
        )
        for scratch in model.parent.glob(".*.tmp"):
            scratch.unlink()
        is_whole = Run(folder, ["--resume"]).end() == 0 and model.read_bytes() == new
        tally["resumed to the same bytes"] += is_whole
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sentences", type=int, default=450)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tally = trial(Path(folder), arguments.kills, arguments.seed, arguments.sentences)
    for name, count in tally.items():
        print(f"{name}: {count}")
    sys.exit(tally["lost the model"] > 0 or tally["resumed to the same bytes"] < tally["kills"])


if __name__ == "__main__":
    main()
