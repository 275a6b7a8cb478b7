import json
import shutil

import numpy as np
import pytest

from slm.data.text.normaliser import Normaliser
from slm.io.errors import InputError, ModelFileError, OutputError, SettingError
from slm.lm import container, references
from slm.lm.mixture import MixtureModel
from slm.lm.storage import load_mixture, load_model, save_model
from tests.tiny import random_model
from tests.tiny_ngrams import FIXTURES, assert_is_consistent, small_ngram, synthetic_text

ARPA = FIXTURES / "synthetic.arpa"
TEST = [[], ["v1", "w1", "<unk>", "w11", "other"], *synthetic_text(4, seed=1)]


def nested():
    inner = MixtureModel([load_model(ARPA), small_ngram(2, prefix="v", normaliser=Normaliser())])
    return MixtureModel(
        [inner, random_model(), small_ngram(normaliser=Normaliser())], [0.2, 0.3, 0.5]
    )


def scores(model):
    return np.concatenate(model.score(TEST, 1)).tolist()


def test_any_members_give_proper_probabilities():
    assert_is_consistent(nested(), TEST)


def test_unk_is_shared_equally_with_the_words_that_a_member_lacks():
    small, large = small_ngram(words=4), small_ngram(words=6)
    models = small, large, MixtureModel([small, large], [0.75, 0.25])
    few, many, mixed = (dict(model.next_words(model.start())) for model in models)
    shared = few | dict.fromkeys(["w4", "w5", "<unk>"], few["<unk>"] / 3)
    assert mixed == pytest.approx({word: 0.75 * shared[word] + 0.25 * many[word] for word in many})


def test_a_weight_of_one_gives_that_member():
    first = small_ngram()
    assert scores(MixtureModel([first, small_ngram(2, seed=1)], [1, 0])) == scores(first)


@pytest.mark.parametrize("weights", [[1], [0.7, 0.7], [1.5, -0.5], [float("nan"), 1]])
def test_senseless_weights_are_refused(weights):
    with pytest.raises(SettingError):
        MixtureModel([small_ngram(), small_ngram()], weights)


def test_search_settings_reach_the_members_of_a_copy():
    mixture = MixtureModel([nested()])
    assert "depth:1," in mixture.with_search(1, None).signature
    assert "depth:3," in mixture.signature


def test_members_must_read_the_same_tokens(caplog):
    with pytest.raises(InputError, match=r"paper and none.*--like.*rescore --with"):
        MixtureModel([random_model(), small_ngram()])
    structured = random_model()
    mixture = MixtureModel([MixtureModel([load_model(ARPA)]), structured])
    assert (mixture.normaliser, mixture.tokeniser) == (Normaliser(), structured.tokeniser)
    mixture.report_differences()
    assert "knows few" not in caplog.text
    MixtureModel([small_ngram(prefix="W"), load_model(ARPA)]).report_differences()
    assert "model 2 gets the tokens of model 1, and knows few" in caplog.text


def test_a_saved_mixture_scores_and_saves_the_same(tmp_path):
    save_model(nested(), tmp_path / "one")
    loaded = load_model(tmp_path / "one")
    assert (scores(loaded), loaded.signature) == (scores(nested()), nested().signature)
    save_model(loaded, tmp_path / "two")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()


@pytest.mark.parametrize("name", ["synthetic.arpa", "synthetic.probing.bin"])
def test_a_large_outside_member_is_kept_by_path_and_checksum(tmp_path, monkeypatch, name):
    if name.endswith(".bin"):
        pytest.importorskip("kenlm")
    monkeypatch.setattr(references, "MOST_NGRAMS_INSIDE", 10)
    (tmp_path / "old/lm").mkdir(parents=True)
    member = shutil.copy(FIXTURES / name, tmp_path / "old/lm/member")
    mixture = load_mixture([FIXTURES / "ngram-v1.slm", member], words=ARPA)
    with pytest.raises(OutputError, match="refers to this file"):
        save_model(mixture, member)
    save_model(mixture, tmp_path / "old/mix")
    folder = (tmp_path / "old").rename(tmp_path / "new")
    assert scores(load_model(folder / "mix")) == scores(mixture)
    member = (folder / "lm/member").rename(folder / "member")
    assert scores(load_model(folder / "mix")) == scores(mixture)
    with member.open("ab") as stream:
        stream.write(b"\n")
    with pytest.raises(ModelFileError, match=r"mix: .*member has changed"):
        load_model(folder / "mix")
    member.unlink()
    with pytest.raises(ModelFileError, match=r"mix: .*lm/member is missing"):
        load_model(folder / "mix")


@pytest.mark.parametrize("kind", ["ngram", "mixture", "arpa-file", "kenlm-file"])
def test_a_format_one_file_still_gives_its_scores(kind):
    """The first two have the dictionary oracle's scores, and the rest the kenlm package's."""
    if kind == "kenlm-file":
        pytest.importorskip("kenlm")
    model = load_model(FIXTURES / f"{kind}-v1.slm")
    for sentence, logprobs in json.loads((FIXTURES / f"{kind}-v1.json").read_text()).items():
        np.testing.assert_allclose(model.score([sentence], 1)[0], logprobs, atol=1e-4)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda model, arrays: model["weights"].pop(),
        lambda model, arrays: model.update(weights=[0.9, 0.9]),
        lambda model, arrays: model.update(members=[]),
        lambda model, arrays: model["names"].pop(),
        lambda model, arrays: model["members"][0].update(kind="future"),
        lambda model, arrays: model["members"][0].update(kind="arpa_file"),
        lambda model, arrays: model["members"][0].update(order=2),
        lambda model, arrays: model["members"][0].update(order=10**9),
        lambda model, arrays: model["members"][0]["vocabulary"].pop(),
        lambda model, arrays: arrays.pop("0.2.starts"),
        lambda model, arrays: arrays["0.unigrams"].fill(np.nan),
        lambda model, arrays: arrays["0.1.parents"].fill(1),
        lambda model, arrays: arrays["0.2.parents"].fill(-1),
        lambda model, arrays: arrays["0.1.symbols"].fill(4),
        lambda model, arrays: arrays["0.2.symbols"].put(0, 10**6),
        lambda model, arrays: arrays["0.2.outcomes"].put(0, 10**6),
        lambda model, arrays: arrays["0.1.outcomes"].fill(0),
        lambda model, arrays: arrays["0.2.starts"].put(1, 10**6),
        lambda model, arrays: arrays["0.2.starts"].put(3, 0),
        lambda model, arrays: arrays["0.2.starts"].put(0, 1),
        lambda model, arrays: arrays.update({"0.2.backoffs": arrays["0.2.backoffs"][:-1]}),
        lambda model, arrays: arrays.update({"0.2.logprobs": arrays["0.2.logprobs"][:-1]}),
        lambda model, arrays: arrays.update({"0.1.symbols": arrays["0.1.symbols"].astype(int)}),
    ],
)
def test_inconsistent_contents_under_a_valid_checksum_are_refused(tmp_path, spoil):
    model, stored = container.read_container(FIXTURES / "mixture-v1.slm")
    arrays = {name: array.copy() for name, array in stored.items()}
    spoil(model, arrays)
    container.write_container(tmp_path / "odd.slm", model, arrays)
    with pytest.raises(ModelFileError, match=r"odd\.slm: "):
        load_model(tmp_path / "odd.slm")
