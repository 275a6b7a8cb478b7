import signal
import subprocess
import sys
from pathlib import Path

import pytest

from slm.data.text.normaliser import Normaliser
from slm.io.errors import ModelFileError, OutputError, SettingError
from slm.training import shards
from slm.training.checkpoint import Checkpoint, work_folder
from slm.training.progress import Progress
from slm.training.stage import record_of
from tests.training.small import SMALL, trained


class Interrupter(Progress):
    def __init__(self, steps):
        self.left = steps

    def step(self, stage, number):
        self.left -= 1
        if not self.left:
            raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("flags", "steps"),
    [({"second_stage": True}, 17), ({"preset": "paper"}, 23), ({"components": "kn"}, 2)],
)
def test_a_run_that_is_stopped_again_and_again_ends_as_an_unbroken_one(
    files, tmp_path, monkeypatch, flags, steps
):
    monkeypatch.setattr(shards, "SHARD_TOKENS", 500)
    monkeypatch.setattr(Checkpoint, "is_due", lambda _: True)
    flags = {"trees": files.trees, "text": files.dev_text, **flags}
    trained(output=f"{tmp_path}/whole", **flags)
    stops = 0
    while stops < 50 and not (tmp_path / "broken").exists():
        try:
            trained(
                output=f"{tmp_path}/broken",
                resume=True,
                progress=Interrupter(steps + stops // 3),
                **flags,
            )
        except KeyboardInterrupt:
            stops += 1
    assert stops >= 3
    assert (tmp_path / "broken").read_bytes() == (tmp_path / "whole").read_bytes()


def test_a_killed_run_resumes_to_the_same_file(files, tmp_path):
    def command(name, *others):
        settings = [part for each in SMALL for part in ("--set", each)]
        inputs = [*files.trees, "--text", *files.more_text, "--threads", "1", *settings]
        return [sys.executable, "-m", "slm", "train", *inputs, "-o", tmp_path / name, *others]

    root = Path(__file__).parents[2]
    subprocess.run(command("whole", "-q"), check=True, capture_output=True, cwd=root)
    with subprocess.Popen(command("killed"), stderr=subprocess.PIPE, text=True, cwd=root) as run:
        next(line for line in run.stderr if line.startswith("iteration 1 tagger epoch 1"))
        run.kill()
    assert run.returncode == -signal.SIGKILL
    assert not (tmp_path / "killed").exists()
    resumed = subprocess.run(
        command("killed", "--resume"), capture_output=True, text=True, cwd=root
    )
    assert "iteration 1 predictor epoch" not in resumed.stderr
    assert (tmp_path / "killed").read_bytes() == (tmp_path / "whole").read_bytes()
    assert not (tmp_path / "killed.checkpoint").exists()


def test_a_checkpoint_serves_only_the_run_that_made_it(files, tmp_path, caplog):
    flags = {"trees": files.trees, "output": str(tmp_path / "model")}
    with pytest.raises(KeyboardInterrupt):
        trained(progress=Interrupter(25), **flags)
    for changed in ({"seed": 2}, {"trees": files.dev}, {"normaliser": Normaliser(keep_case=True)}):
        with pytest.raises(SettingError, match="other inputs or settings"):
            trained(resume=True, **{**flags, **changed})
    (tmp_path / "model.checkpoint/predictor.part").write_bytes(b"damaged")
    with pytest.raises(ModelFileError, match=r"predictor\.part.*damaged"):
        trained(resume=True, **flags)
    trained(**flags)
    assert "Replacing the checkpoint" in caplog.text


def test_a_folder_is_never_shared_with_another_run_or_with_a_users_files(tmp_path):
    with work_folder(tmp_path / "model"):
        second = work_folder(tmp_path / "model")
        with pytest.raises(OutputError, match="another run"):
            second.__enter__()
    (tmp_path / "model.checkpoint").mkdir()
    (tmp_path / "model.checkpoint/notes").write_text("mine")
    with pytest.raises(OutputError, match="other files"), work_folder(tmp_path / "model"):
        pass
    assert (tmp_path / "model.checkpoint/notes").read_text() == "mine"


def test_a_finished_stage_whose_result_is_deleted_is_run_again(files, tmp_path):
    class Stopper(Progress):
        def step(self, name, number):
            if name == "lstm 1":
                raise KeyboardInterrupt

    flags = {"trees": files.trees, "output": str(tmp_path / "model")}
    whole = trained("lstm.members=1", trees=files.trees)
    with pytest.raises(KeyboardInterrupt):
        trained("lstm.members=1", progress=Stopper(), **flags)
    (tmp_path / "model.checkpoint/result-supervised.part").unlink()
    assert record_of(trained("lstm.members=1", resume=True, **flags)) == record_of(whole)
