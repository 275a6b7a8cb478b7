"""A sentence or a tree that never ends is refused as it is read."""

from itertools import chain, islice, repeat

import pytest

from slm.data.text import vocabulary
from slm.data.text.normaliser import AS_TYPED
from slm.data.trees import brackets, conllu
from slm.data.trees.formats import detect_format
from slm.io.errors import InputError
from slm.lm.ngram import arpa_reader

ROW = "1\ta\t_\tX\t_\t_\t0\troot\t_\t_"
LONG = "a" * 3000


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(conllu, "MAX_ROWS", 50)
    monkeypatch.setattr(brackets, "MAX_BRACKETS", 50)
    monkeypatch.setattr(brackets, "_MOST_HELD", 20)
    for module in ("conllu", "brackets", "formats"):
        monkeypatch.setattr(f"slm.data.trees.{module}.MAX_LINE_LENGTH", 10_000)


def endless(line):
    yield from repeat(line, 200)
    raise AssertionError("it read far past the limit")


@pytest.mark.parametrize(
    ("row", "limit"), [(ROW, "50 rows"), (ROW.replace("a", LONG), "10,000 characters")]
)
def test_an_endless_sentence_is_refused(row, limit):
    _, error = islice(conllu.read_conllu(chain([ROW, ""], endless(row)), "file"), 2)
    assert str(error).startswith(f"file:3: the sentence that starts here has more than {limit}")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("  (A a)", "has more than 50 brackets"),
        ("  (A", "has more than 50 brackets"),
        ("  " + "(A a)" * 60, "has more than 50 brackets"),
        (f"  (A {LONG})", "has more than 10,000 characters"),
        ("(A a)", "never closes"),
    ],
)
def test_an_endless_tree_is_refused(line, cause):
    lines = chain(["(S (A a))", "(S"], endless(line))
    _, error = islice(brackets.read_brackets(lines, "file"), 2)
    assert str(error).startswith(f"file:2: the tree opened here {cause}")


def test_what_is_at_the_limit_is_read_and_so_is_what_follows_an_excess():
    def rows(count):
        return [*(ROW.replace("1", str(number + 1)) for number in range(count)), ""]

    _, longest = read = list(conllu.read_conllu(rows(99) + rows(50), "file"))
    assert (read[0].line, len(longest)) == (1, 50)
    lines = ["(S", *["  (A a)"] * 50, "  )", "(S", *["  (A a)"] * 49, "  )"]
    error, longest = brackets.read_brackets(lines, "file")
    assert (error.line, len(longest.words())) == (1, 49)


def test_trees_that_an_unclosed_one_swallows_are_all_recovered():
    error, *trees = brackets.read_brackets(["(S (A a)", *["(S (A b)", "  (A c))"] * 99], "file")
    assert (error.line, [tree.words() for tree in trees]) == (1, [["b", "c"]] * 99)


def test_whole_trees_are_not_held_without_end_nor_counted_as_one():
    lines = chain(["(S (A a))"], endless("  (S (A a)) (S (A a))"))
    assert [tree.words() for tree in islice(brackets.read_brackets(lines, "file"), 99)] == [
        ["a"]
    ] * 99
    assert len(list(brackets.read_brackets(["(S (A a))" * 99], "file"))) == 99


def test_long_comments_are_not_held_while_the_format_is_sought():
    file_format, lines = detect_format(islice(endless(f"# {LONG}"), 201), "file")
    assert (file_format, next(lines)) == ("text", f"# {LONG}")


def test_an_endless_comment_is_refused():
    with pytest.raises(InputError, match="file:2: a comment runs past"):
        list(brackets.read_brackets(chain(["(S (A a))", "/*"], endless(LONG * 2)), "file"))


def test_an_endless_arpa_section_is_refused(monkeypatch):
    monkeypatch.setattr(arpa_reader, "_MOST_SURPLUS", 50)
    lines = chain(["\\data\\", "ngram 1=3", "\\1-grams:"], [""] * 99, endless("-1 a"))
    with pytest.raises(InputError, match=r"file:2: the header counts 3 1-grams.* has 53"):
        arpa_reader.read_arpa(lines, "file")


@pytest.mark.parametrize("limit", ["MAX_LISTED_LINES", "MAX_LISTED_CHARACTERS"])
def test_an_endless_list_of_words_is_refused(limit, monkeypatch):
    monkeypatch.setattr(vocabulary, limit, 50)
    monkeypatch.setattr(vocabulary, "read_lines", lambda path: endless("a"))
    with pytest.raises(InputError, match="file:51: the list runs past"):
        vocabulary.Vocabulary.read("file", AS_TYPED, {})
