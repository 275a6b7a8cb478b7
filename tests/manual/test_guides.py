"""Runs the manual's examples, and compares their output with what the pages show."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import slm
from slm.cli.main import slm as cli
from tests.manual.files import write_files

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
GUIDES = sorted(set(PAGES) - {"results.md", "experiments.md", "architecture.md"})
INDENTED = re.compile(r"^    ((?:slm |echo |run\.pl |sbatch |\w+=)(?:.*\\\n)*.*)", re.M)
TASK = re.compile(r"^\| \[.*\) \| `(slm [^`]+)` \|$", re.M)  # a row of the README's table
NUMBER = re.compile(r"\d+\.\d+")
CAN_RUN = {
    "corpora get": False,  # it needs the network
    "--cluster": find_spec("distributed"),
    ".bin": find_spec("kenlm"),
    "hf:": False,  # it downloads a model
    "--normalise-english": find_spec("whisper_normalizer"),
}
ON_ONE_MACHINE = {
    "tcp://head:8786": "local --threads 1",
    "JOB=1:8": "JOB=1:2",
    "JOB/8": "JOB/2",
    "=1-100": "=1-2",
    "ID/100": "ID/2",
    "slm train ": "slm train --epochs 1 --threads 1 ",
    "slm classify train ": "slm classify train --set epochs=1 --threads 1 ",
}
PROGRAMS = {
    "slm": f'exec "{sys.executable}" -m slm "$@"',
    "run.pl": 'last=${1#*:}; shift 2; for job in $(seq "$last"); do "${@//JOB/$job}"; done',
    "sbatch": 'last=1; case $2 in --array=*) last=${2#*1-};; esac; for job in $(seq "$last"); do '
    'SLURM_ARRAY_TASK_ID=$job bash -ec "${!#}" >&2; done',
}


def shell(script, stdin=""):
    done = subprocess.run(["bash", "-ec", script], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, f"{script}\n{done.stderr}"
    return done.stdout


def run(pipeline):
    """The output of a shell pipeline. `slm` runs in this process, which saves its start-up."""
    output = ""
    for stage in pipeline.replace("\\\n", "").replace(" > ", " | cat > ").split(" | "):
        if stage.startswith("slm "):
            result = CliRunner().invoke(cli, shlex.split(stage)[1:], output, catch_exceptions=False)
            assert result.exit_code == 0, f"{stage}\n{result.output}"
            output = result.stdout
        else:
            output = shell(stage, output)
    return output


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.S | re.M)


def transcript(page):
    """Each command of the page's `console` blocks, with the output that is shown under it."""
    text = "".join(blocks(page, "console"))
    return [tuple(each.split("\n", 1)) for each in re.split(r"^\$ ", text, flags=re.M)[1:]]


def same_output(found, shown, is_neural):
    """A network's last digits depend on the instruction set."""
    if not is_neural:
        return found == shown
    ours, theirs = (list(map(float, NUMBER.findall(each))) for each in (found, shown))
    same_words = NUMBER.sub("", found) == NUMBER.sub("", shown)
    return same_words and ours == pytest.approx(theirs, rel=0.02, abs=0.002)


def replay(page):
    for command, shown in transcript(page):
        if command.startswith("cat "):
            Path(command.removeprefix("cat ")).write_text(shown)
        else:
            assert same_output(run(command), shown, "english" in command), command


def commands_of(page):
    text = PAGES[page]
    for many, one in ON_ONE_MACHINE.items():
        text = text.replace(many, one)
    commands = INDENTED.findall(text) + TASK.findall(text)
    return [each for each in commands if all(CAN_RUN[sign] for sign in CAN_RUN if sign in each)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    write_files(folder)
    (folder / "bin").mkdir()
    for name, script in PROGRAMS.items():
        (folder / "bin" / name).write_text(f"#!/usr/bin/env bash\nset -e\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        replay("commands.md")  # it makes the tiny model that other pages use
    return folder


@pytest.fixture(autouse=True)
def folder(files, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("SLM_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("page", [page for page in GUIDES if transcript(page)])
def test_a_page_shows_the_real_output(page):
    replay(page)


@pytest.mark.parametrize("page", [p for p in GUIDES if commands_of(p) and p != "reading-lab.md"])
def test_a_page_s_commands_give_a_result(page):
    variables = ""
    for command in commands_of(page):
        outputs = re.findall(r"(?: -o| --html| --save-weights| >) ([\w./]+)", command)
        if re.match(r"\w+=\"", command):
            variables += f"{command}\n"
        elif not command.startswith(("slm ", "echo ")):
            shell(variables + command)  # an array job, whose parts a later command merges
        elif outputs:
            for output in outputs:
                Path(output).unlink(missing_ok=True)
            run(command)
            assert all(Path(output).stat().st_size for output in outputs), command
        else:
            assert run(command).strip(), command


def test_the_reading_guide_ends_in_a_garden_path_and_a_regression(monkeypatch):
    for package in ("pandas", "matplotlib"):
        pytest.importorskip(package)
    monkeypatch.setenv("MPLBACKEND", "agg")
    replay("reading-lab.md")
    for command in commands_of("reading-lab.md"):
        run(command)
    exec("\n".join(blocks("reading-lab.md", "python")), names := {})
    assert Path("garden.png").read_bytes().startswith(b"\x89PNG")
    verb = names["means"].loc["verb"]
    assert verb["surprisal", "ambiguous"] > verb["surprisal", "comma"]
    assert names["full"] > names["baseline"]


def test_the_python_page_shows_the_real_output():
    examples = "\n".join(blocks("python.md", "pycon"))
    test = doctest.DocTestParser().get_doctest(examples, {}, "python.md", None, 0)
    failed, tried = doctest.DocTestRunner().run(test)
    assert tried
    assert not failed


def python_example(sign, **names):
    (example,) = (block for block in blocks("python.md", "python") if sign in block)
    names["slm"] = slm
    exec(example, names)
    return names


def test_the_python_page_s_decoder_spells_a_word():
    pytest.importorskip("pyctcdecode")
    labels = ["", " ", *"ceht"]
    spoken = np.eye(len(labels))[[labels.index(letter) for letter in "the "]]
    assert python_example("pyctcdecode", labels=labels, logits=10 * spoken - 10)["text"] == "the"


def test_the_python_page_s_rows_and_trees_open_in_pandas_and_nltk():
    for package in ("pandas", "nltk"):
        pytest.importorskip(package)
    names = python_example("pandas")
    assert names["rows"].groupby("sentence_id")["depth"].count().tolist() == [3, 2]
    assert names["tree"].leaves() == ["The", "dogs", "bark", "."]


def test_the_python_page_s_training_saves_its_model():
    Path("my.slm").unlink()
    names = python_example("slm.train(")
    assert slm.load("my.slm").score("the contract ends") == names["model"].score(
        "the contract ends"
    )
    assert names["trigram"].vocabulary == names["model"].vocabulary
