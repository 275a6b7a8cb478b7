"""Lattices: their formats, and search beside the rescoring of every path."""

import math
import random
import re

import pytest

from slm.io.errors import InputError
from slm.tasks.rescoring.formats.base import ReadOptions
from slm.tasks.rescoring.inputs import Dataset
from slm.tasks.rescoring.lattice import END, START, Arc, Lattice
from slm.tasks.rescoring.lattice_search import NO_PRUNING, Pruning, best_paths, first_pass_best
from slm.tasks.rescoring.nbest import Hypothesis, NBest
from slm.tasks.rescoring.rescorer import Rescorer
from slm.tasks.rescoring.scorer import Scorer
from slm.tasks.rescoring.weights import Weights
from slm.tasks.wer.errors import Reference
from slm.tasks.wer.word_graph import WordGraph
from tests.tasks.rescoring.models import WORDS, random_trigram
from tests.tasks.rescoring.samples import write
from tests.tiny import random_model

SLF = "VERSION=1.0\nUTTERANCE=u\n{}\nN=3 L=3\nI=0\nI=1\nI=2\n" + (
    "J=0 S=0 E=1 W=hi a=-10 l=-1\nJ=1 S=0 E=1 W=!NULL a=-30\nJ=2 S=1 E=2 W=there a=-20 l=-2\n"
)


def random_arcs(rng, nodes=7):
    """With arcs that have no word, dead ends, several ends, and nodes numbered in no order."""
    names = rng.sample(range(100), nodes + 1)
    pairs = [(n, n + 1) for n in range(nodes - 1)] + [(1, nodes)]
    pairs += [sorted(rng.sample(range(nodes), 2)) for _ in range(nodes + 2)]
    arcs = [
        Arc(names[a], names[b], rng.choice([*WORDS, ""]), -rng.random() * 3, -rng.random())
        for a, b in pairs
    ]
    arcs += [Arc(START, names[0]), Arc(names[-2], END), Arc(names[-3], END, "", -1.0, -1.0)]
    return rng.sample(arcs, len(arcs))


def all_paths(arcs, node=START, end=END):
    if node == end:
        return [Hypothesis("", 0.0)]
    return [
        Hypothesis(
            f"{arc.word} {rest.text}".strip(), arc.score + rest.score, arc.old_lm + rest.old_lm
        )
        for arc in arcs
        if arc.source == node
        for rest in all_paths(arcs, arc.target, end)
    ]


def read(folder, text, **options):
    write(folder, {"lattice": text})
    return list(Dataset([str(folder / "lattice")], ReadOptions(**options)).utterances)


def scores(lattice):
    columns = lattice.sources, lattice.targets, lattice.words, lattice.scores, lattice.old_lm
    paths = all_paths(list(map(Arc, *columns)), 0, lattice.targets[-1])
    return {path.text: pytest.approx(path.first_pass) for path in paths}


@pytest.mark.parametrize(
    "kinds", [[random_model], [random_trigram], [random_model, random_trigram]]
)
def test_without_pruning_search_equals_rescoring_every_path(kinds):
    rng = random.Random(1)
    rescorer = Rescorer([Scorer(kind(), "") for kind in kinds], 2, NO_PRUNING)
    for _ in range(15):
        arcs = random_arcs(rng)
        weights = Weights(
            tuple(rng.random() for _ in kinds),
            tuple(-rng.random() for _ in kinds),
            rng.uniform(0, 3),
            rng.uniform(0, 2),
        )
        lattice = Lattice.of("u", "", 1.0, arcs)
        both = [lattice, NBest("u", all_paths(arcs), "")]
        (_, searched), (_, listed) = rescorer.rescore(both, weights)
        assert searched.totals.max() == pytest.approx(listed.totals.max(), abs=1e-5)
        assert searched.totals[0] == pytest.approx(listed.totals.max(), abs=1e-5)


def test_first_pass_and_oracle_are_those_of_every_path():
    rng = random.Random(2)
    for _ in range(60):
        arcs = random_arcs(rng)
        lattice, paths = Lattice.of("u", "", 1.0, arcs), all_paths(arcs)
        assert first_pass_best(lattice).text == NBest("u", paths, "").first_pass_best.text
        reference = Reference(WordGraph.of(" ".join(rng.choices(WORDS, k=4))))
        fewest = min(reference.fewest_errors(WordGraph.of(path.text)).errors for path in paths)
        assert reference.fewest_errors(lattice.graph).errors == fewest


def test_the_narrowest_beam_still_finds_a_real_path():
    rng, scorers = random.Random(3), [Scorer(random_trigram(), "")]
    for _ in range(40):
        arcs = random_arcs(rng)
        lattice = Lattice.of("u", "", 1.0, arcs)
        found = best_paths(lattice, scorers, Weights((2.0,), (0.0,)), Pruning(0, 1), varied=True)
        assert {h.text for h in found} <= {path.text for path in all_paths(arcs)}


def test_a_long_lattice_with_countless_paths_is_searched_exactly():
    arcs = [Arc(n, n + 1, word, -9.0 * (word != "w1")) for n in range(1500) for word in WORDS[:2]]
    lattice = Lattice.of("u", "", 1.0, [Arc(START, 0), *arcs, Arc(1500, END)])
    scorers = [Scorer(random_trigram(), "")]
    found = best_paths(lattice, scorers, Weights((1.0,), (0.0,)), NO_PRUNING, varied=False)
    assert found[0].text.split() == ["w1"] * 1500


@pytest.mark.parametrize(
    ("header", "both", "one"),
    [
        ("", -33, -52),
        ("lmscale=12 wdpenalty=-5", -76, -79),
        ("acscale=0.5\nbase=10", -18 * math.log(10), -27 * math.log(10)),
    ],
)
def test_slf_scales_and_bases(tmp_path, header, both, one):
    (lattice,) = read(tmp_path, SLF.format(header))
    assert scores(lattice) == {"hi there": both, "there": one}


def test_slf_words_on_nodes_long_names_quotes_and_plain_probabilities(tmp_path):
    text = [
        '# comment\nUTTERANCE="a b" base=0 start=3 end=0\nNODES=4 LINKS=3',
        "I=0 W=!SENT_END\nI=1 WORD=caf\\303\\251(2)\nI=2 W='em v=1\nI=3 W=\"it's\"",
        "J=0 START=3 END=2 acoustic=0.5\nJ=1 S=2 E=1 a=0.5 language=0.5\nJ=2 S=1 E=0",
        SLF.format(""),
    ]
    first, second = read(tmp_path, text)
    assert (first.id, second.id) == ("a b", "u")
    assert scores(first) == {"it's 'em café": math.log(0.125)}


@pytest.mark.parametrize(
    "arcs",
    [
        "5 1 1 2,30,4_4_9\n1\t2\t2\n1 0.5,10,\n2 7 0 1,0,\n7",
        "5 1 44 1 2,30\n1 2 45 2\n1 0.5,10\n2 7 46 0 1,0\n7",
        "5 1 hi 2,30,4_4_9\n1 2 there\n1 0.5,10,\n2 7 <eps> 1,0,\n7\n2 Infinity,Infinity,",
    ],
)
def test_kaldi_lattices_compact_plain_and_spelled(tmp_path, arcs):
    write(tmp_path, {"words.txt": "<eps> 0\nhi 1\nthere 2"})
    empty, lattice, again = read(tmp_path, f"failed \n\nu1 \n{arcs}\n\n2\n{arcs}\n")
    assert scores(lattice) == scores(again) == {"hi": -6.5, "hi there": -6}
    assert (empty.id, scores(empty), again.id) == ("failed", {"": 0}, "2")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SLF.format("").replace("S=0 E=1 W=!", "S=2 E=1 W=!"), "'u' has a cycle"),
        (SLF.format("start=2 end=0"), "'u' has no path"),
        (SLF.format("").replace("-30", "nan"), "lattice:9: utterance 'u' has the score 'nan'"),
        (SLF.format("").replace("L=3", "L=4"), "lattice:4: .* 'u' has 3 links, and states 4"),
        (SLF.format("").replace("E=2", "E=9"), "lattice:10: .* not defined"),
        (SLF.format("base=1"), "the base 1"),
        ("u\n0 1 a 1,1,\n1 1 b 1,1,\n1", "'u' has a cycle"),
        ("u\n0 1 a 1,1,\n1 2 b 1,1,", "'u' has no path"),
        ("u\n0 1 a 1,1,\n1 2 b nan,1,\n2", "lattice:3: utterance 'u' has the score"),
        ("u\n0 1 a 1,1,\n1 2 b 1,1,\n1 2\n2", "lattice:4: in utterance 'u'"),
        ("u\n0 1 7 1,1,\n1", "'u' has the word id 7, and there is no words.txt"),
    ],
)
def test_faults_name_the_utterance(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_real_lattices(data_dir):
    def lattices(path, **options):
        return list(Dataset([str(data_dir / path)], ReadOptions(**options)).utterances)

    (kaldi,) = lattices("kaldi_lattice/lattice.lat")
    (slf,) = lattices("kaldi_lattice/lattice.slf")
    assert kaldi.id == slf.id == "utterance 123"
    assert scores(kaldi).keys() == scores(slf).keys()
    *pocketsphinx, sphinx4 = lattices("pocketsphinx_lattices")
    assert first_pass_best(sphinx4).text.endswith("in the middle")
    decoded = (data_dir / "pocketsphinx_lattices/hyp.text").read_text().splitlines()
    for lattice, line in zip(pocketsphinx, decoded, strict=True):
        best = Reference(WordGraph.of(line.removeprefix(lattice.id)))
        assert best.fewest_errors(lattice.graph).errors == 0


@pytest.mark.parametrize(("limit", "what"), [("PATHS_AT_A_NODE", "paths"), ("STEPS", "steps")])
def test_a_search_that_explodes_is_refused(monkeypatch, limit, what):
    monkeypatch.setattr(f"slm.tasks.rescoring.lattice_search.MAX_{limit}", 500)
    arcs = [Arc(node, node + 1, word) for node in range(60) for word in ("w1", "w2")]
    lattice = Lattice.of("u", "file", 1.0, [Arc(START, 0), *arcs, Arc(60, END)])
    with pytest.raises(InputError, match=f"file: .*'u' needs over 500 {what}"):
        best_paths(lattice, [Scorer(random_model(), "")], Weights((1,), (0,)), NO_PRUNING, False)


@pytest.mark.parametrize(
    ("text", "line"), [(SLF.split("{}")[1], 5), ("u\n0 1 a 1,1,\n1 2 b 1,1,\n2", 4)]
)
def test_a_lattice_has_a_limit(tmp_path, monkeypatch, text, line):
    monkeypatch.setattr("slm.tasks.rescoring.formats.base.MAX_LATTICE_LINES", 3)
    assert len(read(tmp_path, text)) == 1
    monkeypatch.setattr("slm.tasks.rescoring.formats.base.MAX_LATTICE_LINES", 2)
    with pytest.raises(InputError, match=f"lattice:{line}: the lattice has more than 2 arcs"):
        read(tmp_path, text)


def two_ways(header="", goat="", boat="", links=("", "")):
    nodes = f"I=0\nI=1 W=goat {goat}\nI=2 W=boat {boat}\nI=3"
    arcs = "J=0 S=0 E=1 {}\nJ=1 S=0 E=2 {}\nJ=2 S=1 E=3\nJ=3 S=2 E=3".format(*links)
    return f"VERSION=1.0 {header}\n{nodes}\n{arcs}"


@pytest.mark.parametrize(
    ("text", "goat", "boat", "unused"),
    [
        (two_ways("", "a=-90", "a=-10", ("l=-1", "l=-2")), -91, -12, []),
        (two_ways("prscale=3", "a=-90 r=-1", "a=-10", ("a=-5", "")), -8, -10, []),
        (two_ways("ngscale=2", links=("a=-10 n=-9", "a=-11 ngram=-1")), -28, -13, []),
        (two_ways("duscale=2 x3scale=10", "ds=-1", links=("", "x3=-1")), -2, -10, []),
        (two_ways("dir=b", "a=-9", "a=-1", ("l=-1", "l=-2")), -10, -3, []),
        (two_ways("", "ds=-1", "ds=-2", ("a=-1 p=0.1", "a=-2 p=0.9")), -1, -2, ["ds=", "p="]),
    ],
)
def test_slf_scores_are_used_or_named(tmp_path, caplog, text, goat, boat, unused):
    first, second = read(tmp_path, f"{text}\nUTTERANCE=again\n{text}")
    assert scores(first) == scores(second) == {"goat": goat, "boat": boat}
    assert re.findall(r"the scores in (\S+) are not used", caplog.text) == unused


def test_an_ngram_score_is_the_old_language_models(tmp_path):
    (lattice,) = read(tmp_path, two_ways("ngscale=2", links=("a=-10 n=-9", "a=-11 n=-1")))
    assert (lattice.lm_scale, lattice.old_lm.sum()) == (2, -20)
    (lattice,) = read(tmp_path, two_ways("ngscale=2", links=("n=-9", "n=-1")), decoder_lm_scale=5)
    assert (lattice.lm_scale, lattice.old_lm.sum()) == (5, -50)


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("u1.wav", "u1"),
        ("data/u1.feats", "u1"),
        ("lattice.any", "lattice"),
        ("u1.plp=all.plp[10,90]", "u1"),
        ("sw2001.A", "sw2001.A"),
    ],
)
def test_an_slf_id_is_its_inputs_name(tmp_path, written, name):
    assert [each.id for each in read(tmp_path, two_ways(f"UTTERANCE={written}"))] == [name]


def test_a_lattice_far_past_its_stated_size_is_refused_as_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("slm.tasks.rescoring.formats.slf._LINES_BETWEEN_CHECKS", 2)
    assert len(read(tmp_path, SLF.format(""))) == 1
    with pytest.raises(InputError, match="4 links or more, and states 3"):
        read(tmp_path, SLF.format("") + "J=3 S=0 E=1\n" * 50)
