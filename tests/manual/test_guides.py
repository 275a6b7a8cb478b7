"""Runs each guide's commands as they are printed, in a shell, on synthetic data."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from tests.manual.files import write_files

ROOT = Path(__file__).parents[2]
GUIDES = [
    "README.md",
    *(
        f"docs/{name}.md"
        for name in (
            *("training", "em", "ngrams", "mixing", "rescoring", "surprisal", "classify"),
            *("languages", "scale-out", "switching"),
        )
    ),
]
# Indented lines, and the commands in the README's table of tasks.
COMMAND = re.compile(r"^    ((?:bin/)?slm |echo |printf |run\.pl |sbatch |\w+=)(?:.*\\\n)*.*", re.M)
TASK = re.compile(r"(?:\| |, then )`(slm [^`]+)`")
CAN_RUN = {
    "corpora get": False,  # it needs the network
    "bin/slm demo": False,  # another guide runs it
    "--cluster": find_spec("distributed"),
    ".bin": find_spec("kenlm"),
}
ON_ONE_MACHINE = {
    "tcp://head:8786": "local",
    "1:8": "1:2",
    "/8": "/2",
    "1-100": "1-2",
    "/100": "/2",
}
PROGRAMS = {
    "slm": f'exec "{sys.executable}" -m slm "$@"',
    "run.pl": 'last=${1#*:}; shift 2; for job in $(seq "$last"); do "${@//JOB/$job}"; done',
    "sbatch": 'last=1; case $2 in --array=*) last=${2#*1-};; esac; for job in $(seq "$last"); do '
    'SLURM_ARRAY_TASK_ID=$job bash -ec "${!#}" >&2; done',
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    write_files(folder)
    (folder / "bin").mkdir()
    for name, script in PROGRAMS.items():
        (folder / "bin" / name).write_text(f"#!/usr/bin/env bash\nset -e\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    return folder


@pytest.fixture
def folder(files, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("SLM_CACHE", str(tmp_path / "cache"))


def commands_of(guide):
    page = (ROOT / guide).read_text()
    for many, one in ON_ONE_MACHINE.items():
        page = page.replace(many, one)
    commands = [found[0] for found in COMMAND.finditer(page)]
    commands += TASK.findall(page) if guide == "README.md" else []
    return [
        each for each in commands if all(met or sign not in each for sign, met in CAN_RUN.items())
    ]


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_s_commands_succeed(guide, folder):
    commands = commands_of(guide)
    assert commands
    result = subprocess.run(
        ["bash", "-exo", "pipefail", "-c", "\n".join(commands)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-2000:]
    assert "Traceback" not in result.stderr


def test_the_python_guide_s_examples_run(folder):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    labels = ["", " ", *"ceht"]
    spoken = np.eye(len(labels))[[labels.index(letter) for letter in "the "]]
    names = {"labels": labels, "logits": 10 * spoken - 10}
    for example in examples:
        if "pyctcdecode" not in example or find_spec("pyctcdecode"):
            exec(example, names)
    assert names["end"] < 0
    assert names["trigram"].order == 3
    assert names.get("text", "the") == "the"
