import json
from collections import Counter
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slm.data.corpus import Corpus, read_sentences
from slm.data.text.characters import visible
from slm.data.text.normaliser import Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.io import read_lines


def learn(leaves):
    return Tokeniser.learn(Counter(leaves.split()))


PENN = learn(
    r"""`` Mr. Lee does n't own No. 1 , '' he said . ` It 's a well-known toy -LRB- and\/or game
    -RRB- ' . We can not say no , no . They 're in the '80s ."""
)
WEB = learn("""my e-mail is a - b - c - d - e " joke " ( and / or non-fact non-event ) :)""")
FRENCH = learn("l' ami qu' il voit d' ici dit -il aujourd'hui d'abord peut-être grand-père .")


@pytest.mark.parametrize(
    ("tokeniser", "raw", "expected"),
    [
        (PENN, "I don't, she's sure.", "I do n't , she 's sure ."),
        (PENN, "I DON'T MR. O'NEIL'S", "I DO N'T MR. O'NEIL 'S"),
        (PENN, "they’re shouldn't've", "they ’re should n't 've"),
        (PENN, "Cannot the dogs' owner?!", "Can not the dogs ' owner ?!"),
        (
            PENN,
            "\"Go,\" (he said) “now” 'here'",
            "`` Go , '' -LRB- he said -RRB- `` now '' ` here '",
        ),
        (PENN, "a far-off his/her", r"a far-off his\/her"),
        (PENN, "$3.50, 1,000% or -2...", "$ 3.50 , 1,000 % or -2 ..."),
        (PENN, "J. Lee left the U.K.", "J. Lee left the U.K."),
        (PENN, "No. 2 said no.", "No. 2 said no ."),
        (PENN, "It ran. It fell--hard", "It ran . It fell -- hard"),
        (PENN, "in the '80s, a\xa0b", "in the '80s , a b"),
        (WEB, 'far-off "E-mail" (his/her)', 'far - off " E-mail " ( his / her )'),
        (WEB, "non-stop don't:)", "non-stop don't :)"),
        (
            WEB,
            "see http://a.example/b-c, a-b@c.example.",
            "see http://a.example/b-c , a-b@c.example .",
        ),
        (WEB, "हिन्दी भाषा।", "हिन्दी भाषा ।"),
        (FRENCH, "L'eau qu’elle boit, vient-il?", "L' eau qu’ elle boit , vient -il ?"),
        (FRENCH, "D'abord aujourd'hui l'arc-en-ciel", "D'abord aujourd'hui l' arc-en-ciel"),
    ],
)
def test_raw_text_is_split_as_the_treebank_would(tokeniser, raw, expected):
    assert tokeniser.split(raw) == expected.split()
    assert tokeniser.split(expected) == expected.split()


@pytest.mark.parametrize("line", ["<s> the <unk> rose N % </s>", "Acme Corp. fell -LRB- a -RRB- ."])
def test_tokenised_text_is_left_alone(line):
    assert PENN.split(line) == line.split()


def test_a_treebank_that_splits_the_possessive_splits_contractions_too():
    assert learn("the cell 's wall").split("it isn't") == ["it", "is", "n't"]
    assert learn("the cell 's wall won't").split("it isn't") == ["it", "isn't"]


texts = st.text() | st.text("an'’t.-/,( \"<>@1\xa0")


@given(st.lists(texts.filter(bool)), texts)
def test_no_character_is_lost_whatever_the_treebank(leaves, line):
    tokens = Tokeniser.learn(Counter(leaves)).split(line)
    assert all(token and " " not in token for token in tokens)
    assert "".join("".join(tokens).split()) == "".join(
        map(visible, line.replace("\u200b", " ").split())
    )


@pytest.mark.parametrize("unit", ["a-", "a's", ".", "(", "a.", "a@", "www."])
def test_a_very_long_chunk_is_split_whole(unit):
    assert "".join(WEB.split(unit * 1000)) == unit * 1000


@pytest.mark.parametrize("tokeniser", [PENN, WEB, FRENCH])
def test_a_stored_tokeniser_splits_alike(tokeniser):
    restored = Tokeniser.from_json(json.loads(json.dumps(tokeniser.to_json())))
    line = "\"Mr. Lee's e-mail (l'eau) cannot be non-stop, no.\""
    assert restored.split(line) == tokeniser.split(line)
    assert restored.to_json() == tokeniser.to_json()


@pytest.mark.parametrize(
    "data", [{}, [], None, {**PENN.to_json(), "whole": "mr."}, {**PENN.to_json(), "joiners": [1]}]
)
def test_nonsense_is_not_restored(data):
    with pytest.raises((KeyError, TypeError)):
        Tokeniser.from_json(data)


def leaves_of(path, most=None):
    everything = Normaliser(keep_punctuation=True)
    sentences = read_sentences(Corpus((str(path),)), everything)
    return [sentence.typed for sentence in islice(sentences, most)]


def share_missed(expected, found):
    missed = sum((Counter(a) - Counter(b)).total() for a, b in zip(expected, found, strict=True))
    return missed / sum(map(len, expected))


@pytest.mark.parametrize(
    "name", ["craft/dev.mrg.gz", "ptb_sample", "gum/dev.mrg.gz", "masc", "sst/dev.txt"]
)
def test_a_treebanks_own_leaves_are_left_alone(data_dir, name):
    sentences = leaves_of(data_dir / name, 1000)
    tokeniser = Tokeniser.learn(Counter(form for forms in sentences for form in forms))
    assert share_missed(sentences, [tokeniser.split(" ".join(forms)) for forms in sentences]) < 5e-4


def test_unseen_web_text_is_split_nearly_as_annotated(data_dir):
    folder = data_dir / "ud_english_ewt"
    training = leaves_of(folder / "train.conllu.gz")
    tokeniser = Tokeniser.learn(Counter(form for forms in training for form in forms))
    lines = read_lines(folder / "test.conllu.gz")
    raw = [line.removeprefix("# text = ") for line in lines if line.startswith("# text = ")]
    assert share_missed(leaves_of(folder / "test.conllu.gz"), map(tokeniser.split, raw)) < 0.02
