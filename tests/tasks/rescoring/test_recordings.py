"""Spellers and documents in rescoring, beside the models' own scores."""

import json
import math
import random

import numpy as np
import pytest

from slm.data.blocks import TextBlock
from slm.lm.documents import DocumentReader
from slm.lm.storage import save_model
from slm.tasks.rescoring.lattice import END, START, Arc, Lattice
from slm.tasks.rescoring.lattice_search import Pruning, best_paths
from slm.tasks.rescoring.nbest import Hypothesis, NBest
from slm.tasks.rescoring.recordings import Recordings
from slm.tasks.rescoring.rescorer import Rescorer
from slm.tasks.rescoring.scorer import Scorer
from slm.tasks.rescoring.weights import Weights
from slm.training.stages.speller import with_speller
from tests.parallel.commands import run
from tests.tasks.rescoring.models import WORDS, random_trigram
from tests.tasks.rescoring.samples import write
from tests.tiny import random_model

SPELLED = with_speller(random_trigram(), {"zebra": 1, "cobra": 1})
# Alone, the second list prefers `cobra`.
LISTS = "r-1\tw0 quagga\t-1\nr-2\tw0 cobra\t-1\nr-2\tw0 quagga\t-1\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"lists": LISTS, "ref": "r-1 w0 quagga\nr-2 w0 quagga"})
    save_model(SPELLED, "m.slm")
    save_model(SPELLED.without_speller(), "closed.slm")


def report(line):
    return json.loads(run(f"rescore {line} --json").stdout)


def test_no_floor_hides_a_spelling():
    scorer, words = Scorer(SPELLED, ""), ["qx" * 90, "qx" * 60]
    expected = [each.sum() for each in SPELLED.score([[word] for word in words], 1)]
    assert max(expected) < -100 * math.log(10)
    assert scorer.score(words, 1)[:, 0] == pytest.approx(expected)
    arcs = [Arc(START, 0, words[0], 1.0), Arc(START, 0, words[1]), Arc(0, END)]
    lattice, weights = Lattice.of("u", "", 1.0, arcs), Weights((1.0,), (0.0,))
    assert best_paths(lattice, [scorer], weights, Pruning(), False)[0].text == words[1]


@pytest.mark.parametrize("flags", ["", "--tune lists ref"])
def test_only_a_model_without_a_speller_needs_an_unknown_penalty(flags):
    weights = report(f"m.slm lists --with closed.slm {flags}")["weights"]
    (other,) = weights["with"]
    assert weights["unknown_penalty"] == 0
    assert other["unknown_penalty"] == pytest.approx(other["lm_weight"] * -math.log(100_000))


def test_closed_reaches_every_model():
    line = "rescore {0} lists --with {0} --write-list -"
    closed = run(line.format("closed.slm")).stdout
    assert run(f"{line.format('m.slm')} --closed").stdout == closed
    assert run(line.format("m.slm")).stdout != closed


def test_each_hypothesis_has_its_score_after_its_recordings_winners():
    rng = random.Random(0)
    ids = ["a-1", "a-2", "a_3", "b-1-1", "b-1-2", "b-2-1", "7", "8", "a-4"]
    texts = (
        " ".join(rng.choices([*WORDS[:4], "ox", "yak"], k=rng.randint(1, 4))) for _ in "x" * 99
    )
    lists = [NBest(u, [Hypothesis(next(texts), -rng.random()) for _ in "xyz"], "") for u in ids]
    scorers = [Scorer(SPELLED, ""), Scorer(random_model(), "")]
    rescorer = Rescorer(scorers, 2, recordings=Recordings())
    past = []
    for nbest, rescored in rescorer.rescore(lists, Weights((1.0, 0.5), (0.0, -2.0))):
        past = [] if nbest.id in ("b-1-1", "b-2-1", "7", "a-4") else past
        for scorer, logprobs in zip(
            scorers, rescored.features[:, rescored.weights.logprobs].T, strict=True
        ):
            for text, logprob in zip(nbest.texts, logprobs, strict=True):
                block = TextBlock.of(map(scorer.tokens, [*past, text]))
                own = scorer.model.score_block(block, 1)
                whole = DocumentReader(scorer.model).rescore(block, own).logprobs
                assert logprob == pytest.approx(np.sum(block.by_sentence(whole)[-1]))
        past.append(rescored.winner.text)


def test_a_recognised_name_is_likelier_the_next_time(tmp_path):
    lattices = "r-1\n0 1 quagga 1,1,\n1\n\nr-2\n0 1 cobra 1,1,\n0 1 quagga 1,1,\n1\n"
    write(tmp_path, {"lattices": lattices})
    for name in ("lists", "lattices"):
        assert run(f"rescore m.slm {name}").stdout.endswith("cobra\n")
        assert run(f"rescore m.slm {name} --documents").stdout.endswith("quagga\n")


def test_tuning_sees_the_documents():
    line = "m.slm lists --tune lists ref --word-penalty 0"  # or the words' lengths would decide
    assert report(line)["dev_wer"] == 25
    tuned = report(f"{line} --ref ref --documents")
    assert (tuned["dev_wer_first_pass"], tuned["dev_wer"], tuned["wer"]) == (25, 0, 0)


def test_shards_give_one_result_and_their_parts_say_how_they_were_made(tmp_path):
    line = "rescore m.slm lists --write-list -"
    for shard in ("1/2", "2/2"):
        run(f"{line} --documents --shard {shard} --parts p")
    merged = run(f"{line} --documents --parts p").stdout
    assert merged == run(f"{line} --documents").stdout != run(line).stdout
    assert "documents was true" in run(f"{line} --parts p", 1).stderr


@pytest.mark.parametrize(
    ("ids", "warning"),
    [("a-1 b-1 a-2 b-2", "'a-2' is apart"), ("a-1 b-1", "changes nothing"), ("a-1 a-2 b-1", None)],
)
def test_ids_that_make_no_documents_get_a_warning(tmp_path, ids, warning):
    write(tmp_path, {"lists": [f"{u}\tw{n}\t-1" for u in ids.split() for n in (0, 1)]})
    printed = run("rescore m.slm lists --documents").stderr
    assert printed.count(warning) == 1 if warning else not printed


def test_a_recording_is_an_id_without_its_last_part():
    ids = ["116-288045-0003", "a-b_1", "u1"]
    assert list(map(Recordings().of, ids)) == ["116-288045", "a-b", ""]


def test_a_map_overrules_the_ids(tmp_path):
    write(tmp_path, {"same": "r-1 x 0.0 1.5\nr-2 x 1.5 3", "apart": "r-1,x\nr-2,y", "few": "r-1 x"})
    assert run("rescore m.slm lists --recordings same").stdout.endswith("quagga\n")
    assert run("rescore m.slm lists --recordings apart").stdout.endswith("cobra\n")
    assert "few: utterance 'r-2' has no" in run("rescore m.slm lists --recordings few", 1).stderr
