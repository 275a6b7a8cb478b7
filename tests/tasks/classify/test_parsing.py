from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from slm.data.moves import build
from slm.data.text.tokeniser import Tokeniser
from slm.tasks.classify import parsing
from slm.tasks.classify.parsing import parse_texts, split_text
from tests.tasks.classify.samples import bracketed
from tests.tiny import random_model, random_sentences

PARSER = replace(random_model(), tokeniser=Tokeniser.english())
TEXTS = ["W1 w2, w3. W0 w4 Zebra 42!", "", "(w1)", "?!", ["w2. w3", "w1"]]


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Dr. Li left. It's bad", ["Dr . Li left .", "It 's bad"]),
        ("one<br /><BR>two\nthree\n\nfour", ["one", "two three", "four"]),
        ("这部电影很好。真的！", ["这 部 电 影 很 好 。", "真 的 ！"]),
        ("电影 很 好", ["电影 很 好"]),
        ("\x1b[32mfine\x00", ["fine"]),
        ("यह अच्छा है। वह नहीं।", ["यह अच्छा है ।", "वह नहीं ।"]),
    ],
)
def test_documents_are_split_into_sentences(text, sentences):
    assert list(map(" ".join, split_text(text, Tokeniser.english()))) == sentences


@pytest.mark.parametrize("parser", [None, replace(PARSER, tokeniser=Tokeniser.english(1))])
def test_what_cannot_be_seen_changes_no_tree(parser):
    typed = parse_texts(["\u200eW\xad1\u200bw2.\xa0W3 \u2060 w4"], parser)
    assert bracketed(typed) == bracketed(parse_texts(["W1 w2. W3 w4"], parser))


def test_a_cached_parse_of_other_sentences_is_not_used(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(parsing, "split_sentences", lambda text: [text.split()])
        assert parse_texts(["w1\u06d4 w2"], PARSER, tmp_path).sizes.tolist() == [1]
    assert parse_texts(["w1\u06d4 w2"], PARSER, tmp_path).sizes.tolist() == [2]


def test_a_tree_is_the_parsers_forest_joined_from_the_right():
    def nested(node):
        parts = [nested(child) for child in node.children] or [node.word]
        return parts[0] if len(parts) == 1 else tuple(parts)

    for words in filter(None, random_sentences(PARSER, 20, 9)):
        *rest, wanted = map(nested, build(PARSER.parse([words], 1, 1)[0][0].steps))
        for tree in reversed(rest):
            wanted = tree, wanted
        assert bracketed(parse_texts([" ".join(words)], PARSER)) == [wanted]


def test_leaves_are_the_tokens_as_typed():
    examples = parse_texts(TEXTS, PARSER)
    assert [examples.sentences(at) for at in range(4)] == [
        [["W1", "w2", ",", "w3", "."], ["W0", "w4", "Zebra", "42", "!"]],
        [["<unk>"]],
        [["(", "w1", ")"]],
        [["?!"]],
    ]
    assert examples.sentences(4) == [["w2", ".", "w3"], ["w1"]]
    nodes = len(examples.categories)
    assert sorted([*examples.children.ravel(), *examples.roots]) == list(range(nodes))


def test_a_long_sentence_is_parsed_in_pieces_and_stays_one_tree(monkeypatch):
    lengths, parse = [], PARSER.parse
    monkeypatch.setattr(
        PARSER,
        "parse",
        lambda pieces, *rest: lengths.extend(map(len, pieces)) or parse(pieces, *rest),
    )
    assert parse_texts(["w1 " * 500], PARSER).lengths.tolist() == [500]
    assert lengths == [71, 71, 72, 71, 72, 71, 72]


def test_the_cache_serves_the_same_parser_and_no_other(tmp_path, monkeypatch):
    wanted = parse_texts(TEXTS, PARSER)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: parse_texts(TEXTS, PARSER, tmp_path), range(3)))
    monkeypatch.setattr(type(PARSER), "parse", None)
    for found in [*results, parse_texts(TEXTS, PARSER, tmp_path)]:
        assert bracketed(found) == bracketed(wanted)
        assert found.categories.tolist() == wanted.categories.tolist()
    with pytest.raises(TypeError):
        parse_texts(TEXTS, PARSER.with_search(1, None), tmp_path)


def test_a_cache_that_cannot_be_used_changes_nothing(tmp_path, caplog):
    wanted = bracketed(parse_texts(TEXTS, PARSER, tmp_path))
    (file,) = tmp_path.iterdir()
    file.write_bytes(b"damaged" * 100)
    for folder in (tmp_path, file / "not a folder"):
        caplog.clear()
        assert bracketed(parse_texts(TEXTS, PARSER, folder)) == wanted
        assert caplog.text.count("not cached") == 1
