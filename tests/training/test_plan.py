"""Which stages a command runs."""

import json

import pytest
from click.testing import CliRunner

from slm.cli.main import slm
from tests.tiny_ngrams import FIXTURES


@pytest.mark.parametrize(
    ("flags", "stages"),
    [
        ("TREES", "supervised mixture cache speller documents"),
        ("TREES --preset paper", "supervised mixture speller"),
        (
            "TREES --preset best --text TEXT",
            "supervised em lstm1 lstm2 mixture cache speller documents",
        ),
        ("TREES --set memory.members=1 --set repeats=false", "supervised lstm1 mixture speller"),
        (
            "TREES --em 1 --second-stage",
            "supervised em second_stage mixture cache speller documents",
        ),
        ("TREES --init MODEL", "supervised mixture cache speller documents"),
        ("TREES --init MODEL --em 2", "em mixture cache speller documents"),
        ("TREES --init MODEL --second-stage", "second_stage mixture cache speller documents"),
        ("TREES --init MODEL --text TEXT", "supervised em mixture cache speller documents"),
        (
            "--init MODEL --text TEXT --em 0 --keep-vocab --preset best",
            "lstm1 lstm2 mixture cache speller documents",
        ),
    ],
)
def test_a_dry_run_prints_the_stages_and_writes_nothing(files, tmp_path, flags, stages):
    paths = {
        "TREES": files.trees[0],
        "TEXT": files.dev_text[0],
        "MODEL": FIXTURES / "structured-v1.slm",
    }
    arguments = [str(paths.get(flag, flag)) for flag in flags.split()]
    result = CliRunner().invoke(
        slm, ["train", *arguments, "-o", str(tmp_path / "model"), "--dry-run", "--json", "-q"]
    )
    names = [stage["name"].replace(" ", "") for stage in json.loads(result.stdout)["stages"]]
    assert names == stages.split()
    assert list(tmp_path.iterdir()) == []
