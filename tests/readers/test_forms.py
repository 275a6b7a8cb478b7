"""Each reader against each way of saving a file."""

import bz2
import csv
import gzip
import io
import lzma
import re
import unicodedata

import pytest

from tests.readers.catalogue import READERS, contents, saved


def table(text, delimiter="\t", cell=str, **dialect):
    out = io.StringIO()
    rows = ([cell(each) for each in line.split("\t")] for line in text.splitlines())
    csv.writer(out, delimiter=delimiter, **dialect).writerows(rows)
    return out.getvalue()


def with_header(change):
    return lambda text: re.sub(r".*", lambda line: change(line[0]), text, count=1)


FORMS = {
    None: {
        "CRLF": lambda text: text.replace("\n", "\r\n"),
        "CR": lambda text: text.replace("\n", "\r"),
        "BOM": lambda text: text.encode("utf-8-sig"),
        "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        "UTF-16 with no mark": lambda text: text.encode("utf-16-le"),
        "Windows-1252": lambda text: text.encode("cp1252"),
        "decomposed": lambda text: unicodedata.normalize("NFD", text),
        "trailing spaces": lambda text: text.replace("\n", "  \n"),
        "trailing tabs": lambda text: text.replace("\n", "\t\n"),
        "no final newline": lambda text: text[:-1],
        "blank lines around": lambda text: f"\n \n{text}\n\n",
        "gzip": lambda text: gzip.compress(text.encode()),
        "bzip2": lambda text: bz2.compress(text.encode()),
        "xz": lambda text: lzma.compress(text.encode(), preset=0),
    },
    "loose": {"blank lines between": lambda text: text.replace("\n", "\n\n")},
    "curls": {"curly quotes": lambda text: text.replace("'", "’")},
    "table": {
        "commas": lambda text: table(text, ","),
        "all quoted": lambda text: table(text, ",", quoting=csv.QUOTE_ALL),
        "semicolons": lambda text: table(text, ";"),
        "decimal commas": lambda text: table(text, ";", lambda x: re.sub(r"(?<=\d)\.", ",", x)),
        "title": lambda text: f"Results of the run\n\n{text}",
        "padded title": lambda text: table(f"Results\t\t\n\t\t\n{text}", ";"),
        "sep line": lambda text: "sep=;\n" + table(text, ";"),
        "upper-case header": with_header(str.upper),
        "spaced header": with_header(lambda line: line.title().replace("\t", " \t ")),
        "empty rows": lambda text: table(text.replace("\n", "\n\t\t\n"), ","),
        "empty columns": lambda text: table(text.replace("\n", "\t\t\n"), ","),
    },
}


@pytest.mark.parametrize("name", READERS)
def test_every_form_reads_as_the_clean_file(name, tmp_path):
    reader = READERS[name]
    files = contents(reader)
    expected = reader.read(saved(tmp_path, files))
    assert expected
    saved(tmp_path, {"README.md": "Notes (in prose).\n", "f~": "a backup\n"})
    faults = {}
    for trait in (None, *reader.traits):
        for form, change in FORMS[trait].items():
            saved(tmp_path, {file: change(text) for file, text in files.items()})
            try:
                found = reader.read(tmp_path)
            except Exception as error:
                found = error
            if found != expected:
                faults[form] = found
    assert not faults
