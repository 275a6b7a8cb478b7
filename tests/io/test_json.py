import json
from itertools import chain, repeat

import pytest

from slm.io import json_values as limits
from slm.io.errors import InputError
from slm.io.json_values import json_values


def test_values_may_take_one_line_or_many():
    lines = ['{"a": 1}', "", "[", '{"b":', '"c"}, 2]', "{", "}"]
    assert list(json_values(lines, "f")) == [(1, {"a": 1}), (3, {"b": "c"}), (3, 2), (6, {})]


@pytest.mark.parametrize("filler", ["", "1,", f'"{"é" * 500}",'])
def test_an_endless_value_is_refused_as_it_is_read(filler, monkeypatch):
    monkeypatch.setattr(limits, "MAX_JSON_LINES", 1000)
    monkeypatch.setattr(limits, "MAX_JSON_BYTES", 10_000)
    with pytest.raises(InputError, match="f:2: the JSON that starts here runs past"):
        list(json_values(chain(["{}", '{"a": ['], repeat(filler)), "f"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"a": "b', "this is not valid JSON"),
        ('{"a": 1, "a": 2}', "the key 'a' occurs twice"),
        (json.dumps({"a": "a" + "\u0301\u0323" * 200}), "a word is too long"),
    ],
)
def test_a_bad_line_is_refused_without_reading_on(line, cause):
    lines = iter(["{}", line, "{}"])
    with pytest.raises(InputError, match=f"f:2: {cause}"):
        list(json_values(lines, "f"))
    assert list(lines) == ["{}"]
