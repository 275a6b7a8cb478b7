import bz2
import gzip
import io
import lzma
import re
import unicodedata

import pytest

from slm.io import composed, input_encoding, read_lines, uncomposed
from slm.io import text as lines
from slm.io.errors import InputError, SettingError
from slm.io.resources import resource_path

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
    "utf-32-le": TEXT.encode("utf-32-le"),
    "utf-32-be": TEXT.encode("utf-32-be"),
    "joined": "".join(f"\ufeff{line}\n" for line in LINES).encode(),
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


SHORT = ["é", "café", "£5 €3", "“a”", "don’t", "½ ¼ ±", "ää öö yö", "u1\tçà\t-1", "¿Qué? ¡Sí!"]


@pytest.mark.parametrize("line", SHORT)
@pytest.mark.parametrize("before", [0, 5000])
def test_windows_1252_reads_with_one_warning(read, caplog, line, before):
    expected = ["plain"] * before + [line, line]
    assert read("\n".join(expected).encode("cp1252")) == expected
    (warning,) = caplog.messages
    assert re.search(f"file:{before + 1}: .*Windows-1252.*--encoding", warning)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-16"])
def test_short_unicode_is_not_mistaken(read, encoding):
    for line in [*SHORT, "a", "w1 w2", "(S (A a))", "кот спит", "猫 睡觉"]:
        assert read(f"{line}\n".encode(encoding)) == [line]


def test_utf_8_survives_beside_windows_1252(read):
    assert read("é ő\n".encode() + b"\xe9 " + "ő\nő".encode()) == ["é ő", "é ő", "ő"]


@pytest.mark.parametrize(
    ("line", "encoding"), [("кот спит", "koi8-r"), ("её", "koi8-r"), ("猫が寝る", "shift_jis")]
)
def test_a_given_encoding_overrules_detection(read, caplog, line, encoding):
    with input_encoding(encoding):
        assert read(gzip.compress(line.encode(encoding))) == [line]
    assert read(line.encode()) == [line]
    assert not caplog.records


def test_a_given_encoding_must_fit_and_spares_the_package_s_files(read):
    with input_encoding("utf-8"), pytest.raises(InputError, match="file:2: the text is not utf-8"):
        read(b"a\ncaf\xe9")
    path = resource_path("registry.toml")
    with input_encoding("utf-16-le"):
        assert list(read_lines(path)) == path.read_text("utf-8").splitlines()


@pytest.mark.parametrize("name", ["klingon", "base64", "rot13", "", "idna"])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(SettingError, match="not an encoding"), input_encoding(name):
        pass


@pytest.mark.parametrize("compress", [bytes, *COMPRESSORS])
def test_a_wrong_suffix_does_no_harm(tmp_path, compress):
    (tmp_path / "a.gz").write_bytes(compress(TEXT.encode("cp1252")))
    assert list(read_lines(tmp_path / "a.gz")) == LINES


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
        (b"\x81\x8d", "file:1: the text is not UTF-8 or Windows-1252.*--encoding"),
        (TEXT.encode("utf-16")[:-1], "not utf-16"),
        (b"a b\0c\n", "file:1: this is a binary file"),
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


def test_composing_can_be_turned_off(read):
    with uncomposed():
        assert read("e\u0301\u037e".encode()) == [composed("e\u0301\u037e")] == ["e\u0301\u037e"]
    assert composed("e\u0301\u037e") == "é;"


def test_a_lone_surrogate_is_refused():
    with pytest.raises(InputError, match=r"U\+DC80, a lone surrogate"):
        composed("the \udc80 dog")


@pytest.mark.parametrize("marks", ["\u0301\u0323", "\u0f73\u0f71", "\U0001d165\u0334"])
def test_a_word_of_endless_accents_is_refused(read, marks):
    most = "a" + marks * 125
    assert read(most.encode()) == [unicodedata.normalize("NFC", most)]
    with pytest.raises(InputError, match="file:2: a word is too long"):
        read(f"a\na{marks * 50_000}".encode())


def test_other_long_words_are_read(read):
    words = ["猫" * 50_000, "ที่นี่" * 10_000, "QUJD" * 20_000, "e\u0301" * 20_000]
    assert read(" ".join(words).encode()) == [" ".join([*words[:3], "é" * 20_000])]
