"""A few synthetic trees, and more text from the same grammar."""

from types import SimpleNamespace

import pytest

from slm.data.corpus import Corpus, read_sentences
from slm.data.synthetic import generate_treebank
from slm.data.text.normaliser import Normaliser


@pytest.fixture(scope="package")
def files(tmp_path_factory):
    folder, trees = tmp_path_factory.mktemp("corpus"), generate_treebank(800, 0)
    paths = {}
    for name, part in {"trees": trees[:60], "more": trees[60:700], "dev": trees[700:]}.items():
        (folder / f"{name}.mrg").write_text("\n".join(part))
        paths[name] = (str(folder / f"{name}.mrg"),)
        lines = (" ".join(each.typed) for each in read_sentences(Corpus(paths[name]), Normaliser()))
        (folder / f"{name}.txt").write_text("\n".join(lines))
        paths[f"{name}_text"] = (str(folder / f"{name}.txt"),)
    return SimpleNamespace(**paths)
