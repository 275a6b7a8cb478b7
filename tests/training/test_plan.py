"""Which stages a command runs."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from slm.cli.main import slm
from slm.training.inputs import read_inputs
from slm.training.pipeline import dry_run
from slm.training.plan import plan
from slm.training.progress import Progress
from slm.training.request import Request
from slm.training.resolve import resolve
from tests.tiny_ngrams import FIXTURES


@pytest.mark.parametrize(
    ("flags", "stages"),
    [
        ("TREES", "supervised mixture cache speller documents"),
        ("TREES --preset paper", "supervised mixture speller"),
        (
            "TREES --preset best --text TEXT",
            "supervised em lstm1 lstm2 ngram mixture cache speller documents",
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
            "lstm1 lstm2 ngram mixture cache speller documents",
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


def test_a_dry_run_says_how_large_each_stage_is_and_how_time_is_shared(files, tmp_path):
    request = Request(files.trees, text=files.dev_text, preset="best", epochs=7, em=3)
    does = dry_run(request, Progress())
    words = len(Path(files.dev_text[0]).read_text().split())
    assert does["supervised"].startswith("predictor of 192 units for up to 7 epochs")
    assert does["lstm 2"].startswith("128 units for up to 7 epochs")
    assert (
        0.9
        < int(does["em"].removeprefix("3 iterations on ").split()[0].replace(",", "")) / words
        < 1
    )
    request = request.starting_from(None)
    shares = {
        each.name: each.time
        for each in plan(resolve(request, read_inputs(request, None, tmp_path)))
    }
    assert 0.15 <= shares["supervised"] / (shares["supervised"] + shares["em"]) <= 0.6
    assert shares["lstm 1"] == shares["lstm 2"] == pytest.approx(sum(shares.values()) * 0.65 / 2)
