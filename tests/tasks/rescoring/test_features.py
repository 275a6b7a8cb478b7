"""Hot words, the decoder's own columns, BLEU and chrF, and causal models."""

import json
import math
import random

import numpy as np
import pytest

import slm
from slm.io.errors import InputError
from slm.lm.mixture import MixtureModel
from slm.lm.storage import load_model, save_model
from slm.tasks.rescoring.causal import CausalScorer
from slm.tasks.rescoring.features import WordFeatures
from slm.tasks.rescoring.hotwords import Hotwords, read_hotwords
from slm.tasks.rescoring.metrics import metric_named
from slm.tasks.rescoring.nbest import Hypothesis, NBest
from slm.tasks.rescoring.rescorer import Rescorer
from slm.tasks.rescoring.scorer import Scorer
from slm.tasks.rescoring.weights import Weights
from slm.tasks.wer.errors import Reference
from slm.tasks.wer.word_graph import WordGraph
from tests.parallel.commands import run
from tests.tasks.rescoring.models import random_trigram
from tests.tasks.rescoring.samples import write


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(random_trigram(), "m.slm")


def report(line):
    return json.loads(run(f"rescore m.slm {line} --json").stdout)


def test_hot_phrases_are_counted_wherever_they_stand():
    rng = random.Random(0)
    for _ in range(200):
        phrases = {tuple(rng.choices("ab", k=rng.randint(1, 3))): rng.random() for _ in range(3)}
        words = tuple(rng.choices("abc", k=8))
        expected = sum(
            len(phrase) * boost
            for phrase, boost in phrases.items()
            for at in range(len(words))
            if words[at : at + len(phrase)] == phrase
        )
        hotwords = Hotwords((" ".join(phrase), boost) for phrase, boost in phrases.items())
        assert hotwords.count(", ".join(words).upper()) == pytest.approx(expected)


def test_a_hot_word_is_found_in_a_script_without_spaces():
    assert Hotwords([("北京", 1)]).count("我在北京。") == 2


@pytest.mark.parametrize("name", ["lists", "lattice"])
def test_a_hot_phrase_wins_a_close_contest(tmp_path, name):
    lattice = "u\n0 1 Ann 0,0,\n1 2 Lee 0,0,\n1 2 Leigh 2,0,\n2\n"
    write(tmp_path, {"lists": "u\tAnn Lee\t-1\nu\tAnn Leigh\t-3", "lattice": lattice})
    write(tmp_path, {"hot": "ann leigh", "mild": "ann leigh\t0.1", "other": "bo leigh"})
    line = f"rescore m.slm {name} --lattice-paths 1 --hotwords"
    assert run(f"{line} hot").stdout == "u Ann Leigh\n"
    assert run(f"{line} mild").stdout == run(f"{line} other").stdout == "u Ann Lee\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [("\n", "no hot words"), ('a\n["b", "c"]', "hot:2: this is JSON"), ("a\t9999", "hot:1: the b")],
)
def test_a_bad_file_of_hot_words_is_named(tmp_path, content, message):
    write(tmp_path, {"hot": content})
    with pytest.raises(InputError, match=message):
        read_hotwords("hot")


@pytest.mark.parametrize(
    ("line", "phrase", "boost"),
    [
        *((f"Ann{x}", "ann", 2) for x in (",2", ":2", " :2.0", ": 2", "\t2\tperson", ";2;;")),
        ('"Ann","100"', "ann", 100),
        ("Ann,,", "ann", 1),
        ("July 4, 1776", "july 4 1776", 1),
        ("the 10:30", "the 10:30", 1),
        ("Room 1,000", "room 1,000", 1),
    ],
)
def test_a_boost_is_told_from_a_phrases_own_numbers(tmp_path, line, phrase, boost):
    write(tmp_path, {"hot": line})
    assert read_hotwords("hot").count(phrase) == boost * len(phrase.split())


def test_hot_words_that_never_match_get_a_warning(tmp_path):
    write(tmp_path, {"lists": "u\tAnn\t-1\nu\tBo\t-3", "hot": "Ann, Bo"})
    assert "such as 'Ann, Bo'" in run("rescore m.slm lists --hotwords hot").stderr


def write_lists(folder, count, is_telling):
    """The decoder's `ctc_score` is either higher for the right hypothesis, or noise."""
    rng, rows, references = random.Random(count), ["id\ttext\tscore\tctc_score"], []
    for n in range(count):
        texts = rng.sample(["x y", "y x", "x z", "z y"], 4)
        references.append(f"u{n} {texts[0]}")
        for at, text in enumerate(texts):
            ctc = rng.gauss(0, 1) + 9 * (is_telling and not at)
            rows.append(f"u{n}\t{text}\t{rng.gauss(-at, 1):.3f}\t{ctc - 20:.3f}")
    write(folder, {"lists": rows, "ref": references})


def test_a_column_of_the_decoder_is_tuned_saved_and_used(tmp_path):
    write_lists(tmp_path, 60, is_telling=True)
    tuned = report("lists --tune lists ref --ref ref --save-weights w")
    assert tuned["wer"] == 0 < tuned["wer_first_pass"]
    assert tuned["dev_wer_change_interval"][1] < 0
    assert report("lists --ref ref --weights w")["wer"] == 0
    assert report("lists --ref ref --feature-weight ctc_score=9")["wer"] == 0


def test_noise_in_a_small_dev_set_claims_no_gain(tmp_path):
    write_lists(tmp_path, 24, is_telling=False)
    assert report("lists --tune lists ref")["dev_wer_change_interval"][1] >= 0


@pytest.mark.parametrize("name", ["bleu", "chrf"])
def test_a_corpus_score_is_sacrebleus(name):
    import sacrebleu

    rng, words = random.Random(1), ["the", "The", "boat,", "sank.", "a", "goat"]
    heard, *said = ([" ".join(rng.choices(words, k=9)) for _ in range(30)] for _ in range(3))
    metric = metric_named(name)
    counts = [
        metric.counts([Reference(WordGraph.of(each)) for each in references], [text])[0]
        for text, *references in zip(heard, *said, strict=True)
    ]
    expected = getattr(sacrebleu, f"corpus_{name}")(heard, said).score
    assert metric.score(counts) == pytest.approx(expected)


def test_tuning_raises_bleu_against_several_references(tmp_path):
    rows = [
        f"{n} ||| {text} ||| tm= {tm} ||| {total}"
        for n in range(8)
        for text, tm, total in (("p q r s t", -9, -1), ("a b c d e", -1, -2 - n / 9))
    ]
    write(tmp_path, {"lists": rows, "ref0": ["v w x y z"] * 8, "ref1": ["a b c d e"] * 8})
    tuned = report("lists --metric bleu --tune lists ref --ref ref0 --ref ref1")
    assert (tuned["bleu_first_pass"], tuned["bleu"]) == (0, pytest.approx(100))


def test_pieces_are_scored_as_words_and_written_as_they_came(tmp_path):
    write(tmp_path, {"words": "u\tw0 w1\t-1\nu\tw3\t-9", "pieces": "u\t▁w 0 ▁w1\t-1\nu\t▁w 3\t-9"})
    words, pieces = (run(f"rescore m.slm {x} --write-list -").stdout for x in ("words", "pieces"))
    assert pieces == words.replace("w0 w1", "▁w 0 ▁w1").replace("w3", "▁w 3")


class ShorterIsLikelier(CausalScorer):
    def __init__(self):
        self.name, self.asked = "hf:short", []

    def logprobs(self, texts):
        self.asked += texts
        return [-9.0 * len(text) for text in texts]


def test_a_causal_model_sees_only_what_is_in_doubt():
    lists = [
        NBest("close", [Hypothesis("aaa", -1), Hypothesis("aa", -2), Hypothesis("a", -9)], ""),
        NBest("clear", [Hypothesis("bb", -1), Hypothesis("b", -9)], ""),
    ]
    causal = ShorterIsLikelier()
    rescorer = Rescorer([Scorer(random_trigram(), ""), causal], doubt=2)
    rescored = rescorer.rescore(lists, Weights((0.0, 1.0), (0.0, 0.0)))
    assert [each.winner.text for _, each in rescored] == ["aa", "bb"]
    assert causal.asked == ["aaa", "aa"]


def test_distilgpt2_scores_as_its_own_loss_says(tmp_path, data_dir):
    """It downloads the model, so it runs only where the real corpora are used."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    name = "distilbert/distilgpt2"
    tokeniser = transformers.AutoTokenizer.from_pretrained(name)
    peer = transformers.AutoModelForCausalLM.from_pretrained(name)
    expected = []
    for text in ("I know the way.", "No."):
        ids = torch.tensor([[tokeniser.bos_token_id, *tokeniser.encode(text)]])
        expected.append(-peer(ids, labels=ids).loss.item() * (ids.shape[1] - 1))
    scores = CausalScorer(f"hf:{name}", 1).logprobs(["I KNOW THE WAY", "No."])
    np.testing.assert_allclose(scores, expected, atol=1e-3)
    assert all(map(math.isfinite, scores))
    write(tmp_path, {"lists": "u\tI NO THE WEIGH\t-1\nu\tI KNOW THE WAY\t-1.5"})
    assert run(f"rescore m.slm lists --with hf:{name}").stdout == "u I KNOW THE WAY\n"


def test_word_features_are_sums_over_the_words(tmp_path):
    write(tmp_path, {"text": "the boat sank\nthe goat sank\nthe sea\n"})
    run("ngram text --order 1 --speller -o open.slm")
    model = slm.load("open.slm")
    words = WordFeatures(Scorer(load_model("open.slm"), "open"))
    spelling = model.score("zebra") - model.score("zebra", closed=True)
    assert words.of("▁the ▁ze bra", "characters") == 8
    assert words.of("the zebra", "tokens") == 2
    assert words.of("the zebra zebra", "spelling") == pytest.approx(2 * spelling * math.log(10))
    unigram = model.score("the boat", eos=False) * math.log(10)
    assert words.of("the boat", "unigram") == pytest.approx(unigram)


def test_tuning_undoes_a_decoders_taste_for_short_words(tmp_path):
    """Both words are known and equally likely, so only their length tells them apart."""
    write(tmp_path, {"text": "a\nabout\n"})
    run("ngram text --order 1 --speller -o open.slm")
    lists = "".join(f"u{n}\ta\t-1\nu{n}\tabout\t-2\n" for n in range(20))
    write(tmp_path, {"lists": lists, "ref": "".join(f"u{n} about\n" for n in range(20))})

    def rescored(flags):
        return json.loads(run(f"rescore open.slm lists --ref ref --json {flags}").stdout)["wer"]

    assert rescored("--tune lists ref --save-weights w") == rescored("--weights w") == 0
    assert rescored("--tune lists ref --closed") == 100
    assert rescored("--tune lists ref --lm-weight 1") == 100
    assert rescored("--tune lists ref --word-penalty 0") == 100


def test_word_features_choose_among_a_lattices_paths_with_a_warning(tmp_path):
    write(tmp_path, {"lattice": "u\n0 1 w0 0,0,\n0 1 zebra 1,0,\n1\n"})
    done = run("rescore m.slm lattice --lm-weight 0 --feature-weight characters=1")
    assert done.stdout == "u zebra\n"
    assert "does not see word features" in done.stderr


def test_a_mixtures_unigram_is_its_first_models():
    first = random_trigram()
    mixed = MixtureModel([first, random_trigram(1)])
    alone, together = (WordFeatures(Scorer(x, "")).of("w3 w0", "unigram") for x in (first, mixed))
    assert alone == together
