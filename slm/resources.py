"""Finds the data files that ship with the package."""

from pathlib import Path


def resource_path(name: str) -> Path:
    """A file of `corpora/`, which lies inside an installed package and beside a checked-out one."""
    package = Path(__file__).parent
    installed = package / "corpora"
    return (installed if installed.is_dir() else package.parent / "corpora") / name
