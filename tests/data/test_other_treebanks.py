"""Made-up sentences, each written as a family of treebanks writes its trees."""

from collections import Counter

import pytest

from slm.data.corpus import Corpus, read_forests, read_sentences
from slm.data.text.normaliser import Normaliser
from slm.data.trees import brackets
from slm.data.trees.binarisation import unbinarise
from slm.data.trees.brackets import format_tree
from slm.data.trees.heads import HeadRules
from slm.io.errors import InputError

NEGRA = """\
%% Sent 1
( (S (NP-SB (ART-NK Der) (NN-NK Hund)) ($( ") (VVFIN-HD bellt) (*T1* -) ($( () (ADV-MO oft)
  ($( )) ($*LRB* *RRB*) ($, ,)) ($. .))
"""
STYLES = {
    "Negra": (NEGRA, "(S (NP (ART der) (NN hund)) (VVFIN bellt) (ADV oft))"),
    "TüBa": (
        "(VROOT (SIMPX:-- (NX=PER:ON (NE:HD Eva)) (VXFIN:HD (VVFIN:HD lacht))) ($.:-- .))",
        "(SIMPX (NX (NE eva)) (VXFIN (VVFIN lacht)))",
    ),
    "SPMRL": (
        "( (S (NP-SB (NN-NK##lem=Hund|case=nom## Hunde)) (VVFIN##lem=bellen|_## bellen) "
        "($(##lem=--|_## -) ($.##_## .)))",
        "(S (NP (NN hunde)) (VVFIN bellen))",
    ),
    "Chinese": (
        "<DOC>\n<DOCID>A1</DOCID>\n<HEADER>\n<DATE>2001-01-01</DATE>\n</HEADER>\n<S ID=1>\n"
        "( (IP-HLN (NP-SBJ (-NONE- *pro*)) (VP (VV 喜欢) (NP-OBJ (NN 小狗))) (PU 。)) )\n"
        "</S>\n</DOC>",
        "(IP (VP (VV 喜欢) (NP (NN 小狗))))",
    ),
    "French": (
        "( (SENT (NP-SUJ (DET L') (NC eau)) (VN (V coule)) (PP (P+D du) (NP (NC toit))) "
        "(PONCT »)))",
        "(SENT (NP (DET l') (NC eau)) (VN (V coule)) (PP (P+D du) (NP (NC toit))))",
    ),
    "Arabic": (
        "(S (VP (PV+PVSUFF_SUBJ:3MS كتب) (NP-SBJ (-NONE- *)) (NP-OBJ (NOUN+CASE_DEF_ACC ٣))) "
        "(PUNC ؟))",
        "(S (VP (PV+PVSUFF_SUBJ كتب) (NP (NOUN+CASE_DEF_ACC N))))",
    ),
    "historical": (
        "/*\nA note (with brackets)\n*/\n// another\n( (CODE <P_1>))\n/~*\nhe knew. (A,1.1)\n*~/\n"
        "( (METADATA (AUTHOR EVE:FEMALE) (LETTER A_1))\n  (IP-MAT (NP-SBJ *con*) (VBD knewe)\n"
        "  (CP-REL (WNP-1 0) (C 0) (IP-SUB (NP-OB1 *T*-1) (NP-SBJ *-2) (NUM 0) (VBD fell)))\n"
        "  (CODE {COM:blot}) (. .)) (ID A,1.1))",
        "(IP (VBD knewe) (CP (IP (NUM N) (VBD fell))))",
    ),
    "Switchboard": (
        "( (CODE (SYM SpeakerA1) (. .)) )\n( (S (EDITED (RM (-DFL- \\[)) (NP (PRP we)) "
        "(IP (-DFL- \\+))) (NP-SBJ (PRP we)) (RS (-DFL- \\])) (VP (VBD rowed)) (-DFL- E_S)) )",
        "(S (EDITED (NP (PRP we))) (NP (PRP we)) (VP (VBD rowed)))",
    ),
    "Penn's backslashes": (r"(NP (NN cook\/owner) (SYM \*\*))", "(NP (NN cook/owner) (SYM **))"),
    "OntoNotes": ("(S (-LRB- -LAB-) (NN x) (. /.) (. /?) (SYM /))", "(S (-LRB- <) (NN x) (SYM /))"),
    "no -NONE-": (
        "(S (sn *0*) (NP *speaker*) (NP *any*-1) (VB *) (SYM *) (NN x))",
        "(S (SYM *) (NN x))",
    ),
    "several on a line": ("(S (A a) (B b))( (A c) (B d))", "(S (A a) (B b))) (TOP (A c) (B d)"),
}


@pytest.fixture
def source(tmp_path):
    def of(text):
        (tmp_path / "trees").write_text(text, "utf-8")
        return Corpus((str(tmp_path / "trees"),))

    return of


@pytest.mark.parametrize("style", STYLES)
def test_only_words_and_bare_labels_are_left(style, source):
    text, expected = STYLES[style]
    forests = read_forests(source(text), Normaliser(), HeadRules.english())
    trees = [unbinarise(forest) for forest in forests if forest]
    assert " ".join(map(format_tree, trees)) == f"(TOP {expected})"
    sentences = [each.tokens for each in read_sentences(source(text), Normaliser()) if each.tokens]
    assert sentences == [tree.words() for tree in trees]


def test_rules_that_know_the_phrases_but_not_the_tags_are_pointed_out(source, tmp_path, caplog):
    (tmp_path / "rules").write_text("S left VVFIN\nNP right NN\n")
    list(read_forests(source(NEGRA * 9), Normaliser(), HeadRules.read(tmp_path / "rules")))
    assert not caplog.records
    list(
        read_forests(source("(S (NE Eva) (VVFIN lacht))\n" * 9), Normaliser(), HeadRules.english())
    )
    assert "in 9 of 9 phrases, such as (S NE VVFIN)" in caplog.text
    assert "--head-rules" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(S (A a))\n/* open\n(S (A b))\n", "trees:2: a comment never ends"),
        ("/* open\n(S (A b))\n", "trees:1: a comment never ends"),
        ("(S (A a))\n<s> (S (A b)) </s>\n", "trees:2: '<s>' is not inside a leaf"),
    ],
)
def test_no_tree_is_lost_in_a_comment(source, text, message):
    with pytest.raises(InputError, match=message):
        list(read_sentences(source(text), Normaliser()))


def test_depth_has_a_limit(source, monkeypatch):
    monkeypatch.setattr(brackets, "MAX_DEPTH", 50)
    ((tree,),) = read_forests(source("(S " * 50 + "(A a)" + ")" * 50), Normaliser(), HeadRules({}))
    assert tree.label.chain == ("S",) * 50
    with pytest.raises(InputError, match="trees:1: the tree is more than 50 brackets deep"):
        list(read_sentences(source("(S " * 51 + "(A a)" + ")" * 51), Normaliser()))


@pytest.mark.parametrize(
    "tree",
    [
        "1\t_\t_\tDET\t_\t_\t2\tdet\t_\t_\n2\t_\t_\tNOUN\t_\t_\t0\troot\t_\t_\n\n",
        "(NP (DT ___) (NN _____) (. .))\n",
    ],
)
def test_a_treebank_released_without_its_words_is_pointed_out(source, caplog, tree):
    list(read_sentences(source(tree), Normaliser()))
    list(
        read_forests(
            source(tree * 12 + tree.replace("_", "a") * 88), Normaliser(), HeadRules.english()
        )
    )
    said = [message.partition(": ")[2].partition(",")[0] for message in caplog.messages]
    assert said == ["1 of 1 trees have no words", "12 of 100 trees have no words"]
    with pytest.raises(InputError, match="trees: 3 of 3 trees have no words"):
        list(read_forests(source(tree * 3), Normaliser(), HeadRules.english(), Counter()))


@pytest.mark.parametrize(("leaf", "warns"), [("*sigh*", 1), ("<lb>", 1), ("<unk>", 0), ("**", 0)])
def test_a_leaf_that_looks_like_annotation_stays_with_a_warning(leaf, warns, source, caplog):
    sentences = read_sentences(source(f"(S (X {leaf}) (NN x))\n" * 2), Normaliser())
    assert [sentence.tokens for sentence in sentences] == [[leaf, "x"]] * 2
    assert caplog.text.count(f"the leaf {leaf!r} is read as a word") == warns


def test_named_columns_are_honoured(source):
    rows = "# global.columns = LEMMA ID HEAD FORM UPOS\ndog\t1\t2\tdogs\tN\nrun\t2\t0\tran\tV\n"
    (forest,) = read_forests(source(rows), Normaliser(), HeadRules.english())
    assert format_tree(unbinarise(forest)).endswith("(N dogs) (V ran)))")
    with pytest.raises(InputError, match=r"trees:1: global\.columns names no FORM"):
        list(read_sentences(source(rows.replace("FORM", "WORD")), Normaliser()))
