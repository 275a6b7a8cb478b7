"""Synthetic inputs of several pieces each, and one small cluster on the loopback interface."""

import random

import pytest

from slm.data.synthetic import generate_treebank
from slm.parallel import jobs
from slm.training import shards
from tests.parallel.commands import SMALL, run
from tests.parallel.pool import Pool


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("inputs"), random.Random(0)
    trees = generate_treebank(400, 0)
    (folder / "few.mrg").write_text("\n".join(trees[:80]))
    (folder / "trees.mrg").write_text("\n".join(trees))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        lines = run("text trees.mrg").stdout.splitlines()
        (folder / "text").write_text("\n".join([*lines[:200], "", "Zebras , 12", *lines[200:]]))
        (folder / "dev").write_text("\n".join(lines[-40:]))
        run(f"train few.mrg -o m.slm {SMALL} --depth 3")
        run("ngram dev --like m.slm -o n.slm")
    rows = (
        f"u{number}\t{line} {rng.choice(line.split()) * bool(rank)}\t{-rng.random() * 3}"
        for number, line in enumerate(lines[:80])
        for rank in range(4)
    )
    (folder / "lists").write_text("\n".join(["id\ttext\tscore", *rows]))
    (folder / "ref").write_text("".join(f"u{n} {line}\n" for n, line in enumerate(lines[:80])))
    (folder / "lattices").mkdir()
    for number in range(6):
        (folder / f"lattices/u{number}.slf").write_text(_lattice(lines[number].split(), rng))
    (folder / "lattices.ref").write_text("".join(f"u{n} {lines[n]}\n" for n in range(6)))
    return folder


def _lattice(words, rng):
    """Each word has a rival."""
    arcs = [(at, each) for at, word in enumerate(words) for each in (word, rng.choice(words))]
    lines = ["VERSION=1.0", f"N={len(words) + 1} L={len(arcs)}"]
    lines += [f"I={node}" for node in range(len(words) + 1)]
    for number, (at, word) in enumerate(arcs):
        lines.append(f"J={number} S={at} E={at + 1} W={word} a={-rng.random():.3f} l=-1")
    return "\n".join(lines)


@pytest.fixture(autouse=True)
def among_the_inputs(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(shards, "SHARD_TOKENS", 600)
    monkeypatch.setattr(jobs, "PIECE_TOKENS", 800)


@pytest.fixture(scope="package")
def pool(tmp_path_factory):
    pytest.importorskip("distributed")
    with Pool(tmp_path_factory.mktemp("pool")) as pool:
        yield pool
