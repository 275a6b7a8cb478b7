import pytest

from slm.io.errors import SettingError
from slm.io.settings import Override, read_overrides
from slm.lm.structured import ROLES
from slm.training.presets import PRESETS
from slm.training.settings import with_overrides

DEFAULT = PRESETS["default"](400_000)


def changed(*assignments):
    return with_overrides(DEFAULT, map(Override.parse, assignments))


def test_values_take_their_settings_type_and_later_ones_win():
    settings = changed("epochs=2", "tagger.epochs = 3", "tied=False", "search.threshold=inf")
    assert [settings.network(role).epochs for role in ROLES] == [2, 3, 2]
    assert settings.predictor.tied is False
    assert settings.search.threshold == float("inf")


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("predictor.hiden=3", "Did you mean predictor.hidden"),
        ("predictor=3", "no setting"),
        ("hidden=2.5", "a whole number"),
        ("hidden=0", "from 1 to"),
        ("dropout=nan", "from 0 to"),
        ("optimiser=adam", "adamw or sgd"),
        ("tied=maybe", "true or false"),
        ("hidden", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_says_what_is_allowed(assignment, message):
    with pytest.raises(SettingError, match=message):
        changed(assignment)


def test_a_file_gives_the_same_as_flags_and_is_named_in_errors(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_text("seed = 4\n[predictor]\nrate = 1\ntied = false\n")
    found = with_overrides(DEFAULT, read_overrides(str(path)))
    assert found == changed("seed=4", "predictor.rate=1.0", "tied=false")
    path.write_text("[search]\ndepth = 0\n")
    with pytest.raises(SettingError, match=r"settings\.toml: depth cannot be 0"):
        with_overrides(DEFAULT, read_overrides(str(path)))


def test_the_lstm_and_the_cache_answer_to_their_other_names():
    settings = changed("memory.hidden=7", "memory.weight-dropout=.5", "repeats=false")
    assert (settings.lstm.hidden, settings.lstm.weight_dropout, settings.cache) == (7, 0.5, False)
    assert settings == changed("lstm.hidden=7", "lstm.weight_dropout=0.5", "cache=false")
