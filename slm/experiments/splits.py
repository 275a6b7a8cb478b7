"""A treebank's training, development and test files."""

import re
from pathlib import Path
from typing import NamedTuple

from slm.io import expand_paths
from slm.io.errors import InputError

_WSJ_FILE = re.compile(r"wsj_(\d\d)\d\d\.mrg(\.(gz|bz2|xz))?", re.IGNORECASE)
_WSJ_SECTIONS = (range(21), range(21, 23), range(23, 25))


class Splits(NamedTuple):
    train: tuple[str, ...]
    dev: tuple[str, ...]
    test: tuple[str, ...]


def wsj_splits(folder: str) -> Splits:
    """Sections 00-20, 21-22 and 23-24, from anywhere beneath the Penn Treebank's folder."""
    files: dict[str, tuple[int, str]] = {}
    for path in expand_paths([folder]):
        if match := _WSJ_FILE.fullmatch(Path(path).name):
            # A second copy of a file, as in two releases side by side, is the same trees.
            files.setdefault(match[0].lower().partition(".")[0], (int(match[1]), path))
    found = [files[name] for name in sorted(files)]
    if missing := sorted(set(range(25)).difference(section for section, _ in found)):
        raise InputError(
            f"there is no file of WSJ section {missing[0]:02}, such as wsj_{missing[0]:02}01.mrg",
            "Give the folder of the whole licensed treebank, or give --train, --dev and --test",
            folder,
        )
    return Splits(*(tuple(path for at, path in found if at in part) for part in _WSJ_SECTIONS))
