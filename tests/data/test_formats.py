import pytest

from slm.data.trees.formats import detect_format
from slm.io.errors import InputError

ROW = "1\tGo\tgo\tVERB\tVB\t_\t0\troot\t_\t_"
CASES = {
    "brackets": [
        "( (S (VB Go)))",
        "\n# note\n*x* banner\n(\n(S\n(VB Go)))",
        "(3 (2 Dogs) (4 rule))",
        "(sentence (grup.verb (v come)))",
        "(TOP)",
        "( (S (NP (DT the",
        "(3 (2 Dogs",
        "(S (NP the old dog) (VP barks at night))",
        "S (NP (NN dog)) (VP (VBZ barks)))",
        "My trees\n(S (NP (NN dog)) (VP (VBZ barks)))",
    ],
    "conllu": [ROW, f"# note\n\n{ROW}", "# text = Go\n1 Go go VERB", ROW[:-4]],
    "text": [
        "dogs bark",
        "(a) the first point",
        "(Loud applause)",
        "(Applause) (Laughter)",
        "( see ( a ) above ) and below",
        "((laughs)) so we left",
        "(see (figure one) for all of the details)",
        "# only a hashtag",
        "1\tdogs bark",
    ],
    None: ["", " \n"],
}


@pytest.mark.parametrize(
    ("text", "expected"), [(text, name) for name, texts in CASES.items() for text in texts]
)
def test_the_format_is_told_by_content_and_no_line_is_lost(text, expected):
    name, lines = detect_format(iter(text.split("\n")))
    assert name == expected
    assert "\n".join(lines) == text


def test_conllu_whose_tabs_became_spaces_is_not_text():
    rows = ["1 Dogs dog NOUN NNS Number=Plur 2 nsubj _ _", "2 bark bark VERB VBP _ 0 root _ _"]
    assert detect_format(iter(rows))[0] == "conllu"
    assert detect_format(iter(["1 of the men who were 2 miles from home"]))[0] == "text"


@pytest.mark.parametrize("preamble", [[], [""], ["A model in the ARPA format."] * 40])
def test_an_arpa_file_is_no_corpus(preamble):
    with pytest.raises(InputError, match="file: this is a model, not text"):
        detect_format(iter([*preamble, "\\data\\ ", "ngram  1=  5"]), "file")
    assert detect_format(iter([*preamble, "\\data\\", "is how it starts"]), "file")[0] == "text"
