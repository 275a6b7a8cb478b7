"""The one way in for text, and the one way out for results."""

from slm.io.output import atomic_output, check_apart, check_writable, compressed_output, make_folder
from slm.io.paths import STDIN, data_files, display_name, expand_paths, is_stream
from slm.io.settings import read_toml
from slm.io.text import NotTextError, composed, input_encoding, read_lines, uncomposed

__all__ = [
    "STDIN",
    "NotTextError",
    "atomic_output",
    "check_apart",
    "check_writable",
    "composed",
    "compressed_output",
    "data_files",
    "display_name",
    "expand_paths",
    "input_encoding",
    "is_stream",
    "make_folder",
    "read_lines",
    "read_toml",
    "uncomposed",
]
