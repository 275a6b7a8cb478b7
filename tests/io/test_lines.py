import bz2
import gzip
import io
import lzma
import unicodedata

import pytest

from slm.io import read_lines
from slm.io import text as lines
from slm.io.errors import InputError

LINES = ["the café’s door…", "", " opens\xa0late "] * 20
TEXT = "\n".join(LINES) + "\n"
COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress]
SAVED = {
    "utf-8": TEXT.encode(),
    "no final newline": TEXT[:-1].encode(),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16-le": TEXT.encode("utf-16-le"),
    "utf-16-be": TEXT.encode("utf-16-be"),
    "utf-32": TEXT.encode("utf-32"),
    "decomposed": unicodedata.normalize("NFD", TEXT).encode(),
}


@pytest.fixture
def read(tmp_path):
    def read_bytes(data):
        (tmp_path / "file").write_bytes(data)
        return list(read_lines(tmp_path / "file"))

    return read_bytes


@pytest.mark.parametrize("compress", [bytes, *COMPRESSORS])
@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_reads_alike(read, caplog, form, compress):
    assert read(compress(SAVED[form])) == LINES
    assert not caplog.records


def test_windows_1252_reads_with_one_warning(read, caplog):
    assert read(TEXT.encode("cp1252")) == LINES
    assert len(caplog.records) == 1
    assert "file:1: not UTF-8" in caplog.text


def test_only_newlines_end_lines(read):
    assert read("a\x85b\u2028c\fd\n".encode()) == ["a\x85b\u2028c\fd"]
    assert read(b"") == []
    assert read(b"BZh9 is a word") == ["BZh9 is a word"]


def test_standard_input_is_decompressed_and_left_open(monkeypatch):
    stdin = io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT.encode())))
    monkeypatch.setattr("sys.stdin", stdin)
    assert list(read_lines("-")) == LINES
    assert not stdin.closed


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_damaged_archive_is_refused(read, compress):
    data = compress(TEXT.encode())
    for damaged in [data[:12], data[:-5], data[:30] + bytes(8) + data[38:]]:
        with pytest.raises(InputError):
            read(damaged)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"text\n\x7fELF\x02\x00\x00\x00", "file:2: this is a binary file"),
        (b"\x81\x8d", "neither UTF-8 nor Windows-1252"),
        (TEXT.encode("utf-16")[:-1], "starts as UTF-16"),
    ],
)
def test_what_is_not_text_is_refused(read, data, message):
    with pytest.raises(InputError, match=message):
        read(data)


def test_an_overlong_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_LENGTH", 5)
    assert read(b"12345\n") == ["12345"]
    with pytest.raises(InputError, match="file:2: the line is longer"):
        read(b"12345\n123456\n")


def test_a_missing_file_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        list(read_lines(tmp_path / "absent"))
