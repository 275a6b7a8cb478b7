"""The one way in for text, and the one way out for results."""

from slm.files.arguments import STDIN, data_files, display_name, expand_paths, is_stream
from slm.files.lines import NotTextError, read_lines
from slm.files.output import atomic_output, check_apart, check_writable, make_folder
from slm.files.settings import read_toml

__all__ = [
    "STDIN",
    "NotTextError",
    "atomic_output",
    "check_apart",
    "check_writable",
    "data_files",
    "display_name",
    "expand_paths",
    "is_stream",
    "make_folder",
    "read_lines",
    "read_toml",
]
