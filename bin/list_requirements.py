"""Prints what pyproject.toml needs to build and run the package; with `dev`, to test it too."""

import sys
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

declared = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8"))
requirements = declared["build-system"]["requires"] + declared["project"]["dependencies"]
if sys.argv[1] == "dev":
    requirements += declared["project"]["optional-dependencies"]["dev"]
print(*requirements, sep="\n")
