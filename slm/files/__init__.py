"""The one way in for text, and the one way out for results."""

from slm.files.arguments import STDIN, display_name, expand_paths
from slm.files.lines import read_lines
from slm.files.output import atomic_output, check_writable, make_folder
from slm.files.settings import read_toml

__all__ = [
    "STDIN",
    "atomic_output",
    "check_writable",
    "display_name",
    "expand_paths",
    "make_folder",
    "read_lines",
    "read_toml",
]
