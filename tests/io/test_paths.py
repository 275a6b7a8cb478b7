from pathlib import Path

import pytest

from slm.io import expand_paths
from slm.io.errors import InputError


def test_a_folder_gives_its_data_files_in_sorted_order(tmp_path):
    for name in ["b", "a/2", "a/1", "a/README", "LICENSE.txt", ".hidden", ".git/x", "readmes"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    found = [Path(path).relative_to(tmp_path).as_posix() for path in expand_paths([tmp_path])]
    assert found == ["a/1", "a/2", "b", "readmes"]


def test_named_files_are_kept_in_the_order_given(tmp_path):
    readme = tmp_path / "README"
    readme.touch()
    assert expand_paths([readme, "-", readme]) == [str(readme), "-", str(readme)]


def test_bad_arguments_are_refused(tmp_path):
    for arguments, cause in [
        ([tmp_path / "absent"], "no such file"),
        ([""], "no such file"),
        ([tmp_path], "no data files"),
        (["-", "-"], "only once"),
    ]:
        with pytest.raises(InputError, match=cause):
            expand_paths(arguments)
