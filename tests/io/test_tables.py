"""Cells, in and out."""

import csv
import io
from itertools import chain, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slm.io import cells, tables
from slm.io.cells import split_rows
from slm.io.errors import InputError
from slm.io.records import read_records
from slm.io.tsv import guarded, unguarded, write_tsv

CELLS = st.text("ab \",;|'\\", min_size=1, max_size=8).map(str.strip).filter(bool)


@given(
    st.lists(st.lists(CELLS, min_size=2, max_size=2), max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_is_read_back(rows, delimiter, quoting):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter, quoting=quoting).writerows([["id", "text"], *rows])
    lines = stream.getvalue().splitlines()
    table = tables.read_table(lines, tables.find_header(lines, ["text"]), "t")
    assert [row.cells for row in table.rows] == rows


@pytest.mark.parametrize("mark", ",\t")
def test_a_quoted_cell_spans_lines_and_the_rows_keep_their_numbers(mark):
    lines = [f'a{mark}"b', "", 'c"', f'd{mark}"e" f', f'g{mark}"h']
    assert list(split_rows(lines, mark, "t", 2, first=5)) == [
        (5, ["a", "b\n\nc"]),
        (8, ["d", '"e" f']),
        (9, ["g", '"h']),
    ]


@pytest.mark.parametrize("mark", ",\t")
@pytest.mark.parametrize("filler", ["", "more, and more", "x" * 100_000])
def test_an_endless_cell_is_refused_as_it_is_read(mark, filler, monkeypatch):
    monkeypatch.setattr(cells, "MAX_ROW_LINES", 1000)
    lines = chain([f"id{mark}text", f"1{mark}a", f'2{mark}"b'], repeat("c", 80), repeat(filler))
    with pytest.raises(InputError, match=r"t:3: the quotes.*runs past"):
        list(read_records(lines, "t", ["text"], ""))


def test_a_lone_quote_in_a_long_tsv_is_text(monkeypatch):
    monkeypatch.setattr(cells, "MAX_ROW_LINES", 5)
    rows = split_rows(['1\t"Go', *["2\ton"] * 9], "\t", "t", 2)
    assert [row.cells for row in rows] == [["1", '"Go'], *[["2", "on"]] * 9]


FORMULAS = [
    *("=A1", " =1", "＝1+1", "+A1+B1", "-A1*2", "-1+A1", "+Sheet2!A1", "@SUM(A1)", "-2+3", "-A1"),
    *("+$A$1", "--a1", "+'My sheet'!total", "-A:A", "+R1C1", "+R[1]C", "- 2 + 3", "-x*y", "-2^8"),
    *('+"a"&"b"', "-1e3+1", "+{1,2}", "-2+cmd|x", "@A1", "+5%*2", "-1=1", "+\nA1", "-rate/2"),
]
PLAIN = [
    *("-1", "+1.5", "-1,5", "-1e-5", "-1.E5", "-5%", "-", "--", "=", "+animate", "-LRB-", "@-@"),
    *("+animate/-human", "- yes, well-known!", "-ing", "@user123", "-3rd", "A1+B1", "'tis"),
]


def test_formulas_are_guarded_and_plain_cells_are_not():
    assert [cell for cell in FORMULAS if guarded(cell) != f"'{cell}"] == []
    assert list(map(guarded, PLAIN)) == PLAIN


@given(st.text("'=+-A1( ", max_size=6))
def test_reading_takes_off_only_the_guard(cell):
    assert unguarded(guarded(cell)) == cell


def test_written_cells_come_back_whole():
    stream = io.StringIO()
    write_tsv([['"Go', "-1", None, -0.5, "a\nb", "+A1+B1"]], stream)
    assert list(csv.reader(io.StringIO(stream.getvalue()), delimiter="\t")) == [
        ['"Go', "-1", "", "-0.500000", "a b", "'+A1+B1"]
    ]
