import pytest

from slm.io import read_toml
from slm.io.errors import InputError


def test_toml_saved_by_windows_reads(tmp_path):
    (tmp_path / "a.toml").write_bytes('[a]\r\nb = "é"\r\n'.encode("utf-16"))
    assert read_toml(tmp_path / "a.toml") == {"a": {"b": "é"}}


@pytest.mark.parametrize("text", ["a = 1\nb = = 2\nc = 3\n", "a = 1\nb = [2,"])
def test_an_error_names_its_line(tmp_path, text):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=r"a\.toml:2: this is not valid TOML"):
        read_toml(tmp_path / "a.toml")
