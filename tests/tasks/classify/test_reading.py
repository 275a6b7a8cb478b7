"""Files as people save them, and files past the limits."""

import json
from itertools import repeat
from pathlib import Path

import pytest

from slm.io.errors import InputError
from slm.io.text import input_encoding
from slm.tasks.classify import reading
from slm.tasks.classify.labels import conformed
from slm.tasks.classify.reading import MAX_SENTENCES, MAX_TEXT_LENGTH, ExampleReader


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, encoding="utf-8", **options):
    Path("f").write_text(content, encoding)
    return ExampleReader(**options).read(["f"])


def with_labels(*labels):
    return read("text\tlabel\n" + "".join(f"a b\t{label}\n" for label in labels))


@pytest.mark.parametrize(
    ("typed", "label"),
    [
        ("1E+00", "1"),
        ("5,0E-01", "0.5"),
        ("\uff11", "1"),
        ("\u22121", "-1"),
        ("\u200epos\xad", "pos"),
        ("very\xa0good", "very good"),
        ("01", "01"),
        ("1E5", "1E5"),
        ("m\xb2", "m\xb2"),
    ],
)
def test_a_label_has_one_spelling(typed, label):
    assert with_labels(typed).classes == (label,)


def test_a_stored_class_is_found_by_its_plain_spelling():
    assert conformed(with_labels("1", "\u22121"), ("\u22121", "1"), "f").labels.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("labels", "warning"),
    [
        (["pos", "neg", "POS"], "f:4: 'pos' and 'POS' are two labels"),
        (["pos", "pos."], "f:3: 'pos' and 'pos.' are two labels"),
        (["pos", "\uff50\uff4f\uff53"], "f:3: 'pos' and "),
        (["0.5", "0.50"], "f:3: '0.5' and '0.50' are two labels"),
        (["1", "(1)", "0"], "f:3: '(1)' is read as a class of its own"),
        (["ham", "spam", "N/A"], "f:4: 'N/A' is read as a class of its own"),
        (["1", "1,000"], "f:3: the comma in 1,000 is read as a decimal point"),
        (["C", "C++", "C#", "3"], None),
    ],
)
def test_a_doubtful_label_is_named(caplog, labels, warning):
    with_labels(*labels)
    assert [each[: len(warning)] for each in caplog.messages] == [warning] * bool(warning)


@pytest.mark.parametrize("label", ["#DIV/0!", "#NAME?", "#N/A", "<NA>"])
def test_a_spreadsheets_error_is_no_class(label):
    with pytest.raises(InputError, match="f:3: the label is "):
        with_labels("a", label)


def test_a_row_that_is_passed_over_is_named_wherever_it_stands(caplog):
    assert len(read("text,label\nTotal,\n" + "a,x\n" * 9)) == 9
    assert "f:2: this row is no example" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        '{"sentences": ["A b.", "It\'s"], "permutations": [[1.0, 0.0]]}',
        '{"sentences": ["A b.", "It\'s"], "permutations": [["1", "0"]]}',
        """sentences,permutations\n"['A b.', ""It's""]","[[1, 0]]"\n""",
    ],
)
def test_a_document_and_its_orders_are_read_as_pandas_writes_them(content):
    examples = read(content, task="coherence")
    assert examples.sentences(0) == [["A", "b", "."], ["It", "'s"]]
    assert examples.permutations[0].tolist() == [[1, 0]]


def test_a_list_of_words_is_not_silently_read_as_sentences(caplog):
    read('{"text": ["A", "fine", "film"], "label": 1}')
    assert "f:1: each item of the list is read as a sentence" in caplog.text


def test_a_table_with_no_header_is_not_silently_read_as_text(caplog):
    read("A fine film\tpos\nA dud\tneg\n", needs_labels=False)
    assert "has tabs" in caplog.text


@pytest.mark.parametrize("content", ["text,label\nкот,да\n", "(да (да кот))"])
def test_the_given_encoding_is_used(content):
    with input_encoding("koi8-r"):
        examples = read(content, "koi8-r")
    assert (examples.sentences(0), examples.classes) == ([["кот"]], ("да",))


@pytest.mark.parametrize(
    ("record", "task", "message"),
    [
        ({"text": "a" * (MAX_TEXT_LENGTH + 1)}, "labels", "longer than 1,000,000 characters"),
        ({"text": ["a" * 999] * 1001}, "labels", "longer than 1,000,000 characters"),
        ({"text": "a" + "\u0301\xad\u0323\xad" * 200}, "labels", "250 combining marks"),
        ({"text": ["a"] * (MAX_SENTENCES + 1)}, "coherence", "more than 10,000 sentences"),
        ({"text": "Go. " * (MAX_SENTENCES + 1)}, "coherence", "more than 10,000 sentences"),
    ],
)
def test_an_example_past_a_limit_is_refused_or_skipped(record, task, message):
    content = "\n".join(json.dumps({"label": 1, **each}) for each in ({"text": "Go."}, record))
    with pytest.raises(InputError, match=f"f:2: .*{message}"):
        read(content, task=task)
    assert len(read(content, task=task, skip_bad=True)) == 1


@pytest.mark.parametrize(
    ("first", "line", "task"),
    [
        ("One sentence.", "And another.", "coherence"),
        ("(1 (1 a)", "  (1 " + "b" * 1000 + ")", "labels"),
        ('text,label\n"a', "b" * 1000, "labels"),
    ],
    ids=["document", "tree", "cell"],
)
def test_an_endless_example_is_refused_as_it_is_read(monkeypatch, first, line, task):
    def lines(path):
        yield from first.splitlines()
        yield from repeat(line, 200_000)
        raise AssertionError("it read on past the limit")

    monkeypatch.setattr(reading, "read_lines", lines)
    with pytest.raises(InputError, match=r"f:[12]: .*(than|past) [\d,]+ "):
        read("", task=task)
