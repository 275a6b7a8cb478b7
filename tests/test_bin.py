"""Runs bin/slm and bin/test on a tiny stand-in project, which needs no download or long build."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

PROJECT = {
    "pyproject.toml": """
[build-system]
requires = []
[project]
dependencies = []
optional-dependencies = { dev = [] }
""",
    "setup.py": """
import os, pathlib, time
source = pathlib.Path("cython_ext/core.pyx").read_text()
print("compiler output")
with open("builds", "a") as builds:
    builds.write("x")
time.sleep(float(os.environ.get("BUILD_SECONDS", 0)))
assert source != "broken"
pathlib.Path("slm/_core/core.so").write_text(source + os.environ.get("SLM_DEBUG", ""))
""",
    "cython_ext/core.pyx": "first",
    "slm/__init__.py": "",
    "slm/_core/__init__.py": "",
    "slm/cli/main.py": """
import json, os, pathlib, sys
def main():
    core = (pathlib.Path(__file__).parents[1] / "_core/core.so").read_text()
    seen = {"arguments": sys.argv[1:], "cwd": os.getcwd(), "stdin": sys.stdin.read()}
    print(json.dumps({"core": core, "file": __file__, **seen}))
    return 3 if "fail" in sys.argv else 0
""",
    # Stand-ins for the slow parts: pip, and its installation into each new environment.
    "stand-ins/pip.py": "import os, sys; sys.exit('no network' if 'OFFLINE' in os.environ else 0)",
    "stand-ins/sitecustomize.py": """
import sys
if sys.orig_argv[1:3] == ["-m", "venv"]:
    sys.argv.append("--without-pip")
""",
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = tmp_path / "my checkout"
    shutil.copytree(Path(__file__).parents[1] / "bin", root / "bin")
    for name, text in PROJECT.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    stand_ins = (root / "stand-ins").rename(tmp_path / "stand-ins")
    if sys.version_info < (3, 11):
        import tomli

        (stand_ins / "tomli").symlink_to(Path(tomli.__file__).parent)
    monkeypatch.setenv("PYTHONPATH", str(stand_ins))
    monkeypatch.setenv("PYTHON", sys.executable)
    monkeypatch.setenv("CXX", "true")
    monkeypatch.delenv("SLM_DEBUG", raising=False)
    monkeypatch.chdir(tmp_path)
    return root


def run(script, *arguments, stdin="", **variables):
    return subprocess.run(
        [script, *arguments],
        input=stdin,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=60,
    )


def start(script, **variables):
    return subprocess.Popen(
        [script],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        env=os.environ | variables,
        start_new_session=True,
    )


def core(root, **variables):
    result = run(root / "bin/slm", **variables)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["core"]


def builds(root):
    return len((root / "builds").read_text()) if (root / "builds").exists() else 0


def test_a_first_run_through_symlinks_keeps_the_callers_world(root, tmp_path):
    Path("links").mkdir()
    Path("links/relative").symlink_to("../my checkout/bin/slm")
    Path("absolute").symlink_to(tmp_path / "links/relative")
    Path("json.py").write_text("raise SystemExit('shadowed')")
    Path("pathlib.py").write_text("raise SystemExit('shadowed')")
    Path("sysconfig.py").write_text("raise SystemExit('shadowed')")
    result = run("./absolute", "a b", "", stdin="typed")
    assert json.loads(result.stdout) == {
        "core": "first",
        "file": str(root / "slm/cli/main.py"),
        "arguments": ["a b", ""],
        "cwd": str(tmp_path),
        "stdin": "typed",
    }
    assert "compiling" in result.stderr
    assert "compiler output" not in result.stderr

    again = run("./absolute", "fail")
    assert (again.returncode, again.stderr) == (3, "")


def test_only_a_change_of_content_or_mode_rebuilds(root):
    source = root / "cython_ext/core.pyx"
    core(root)
    source.touch()
    (root / "slm/__init__.py").write_text("# edited")
    core(root)
    assert builds(root) == 1

    source.write_text("second")
    os.utime(source, (0, 0))
    assert core(root) == "second"
    assert core(root, SLM_DEBUG="1") == "second1"
    assert core(root) == "second"
    (root / "slm/_core/core.so").unlink()
    assert core(root) == "second"


def test_a_rebuild_leaves_no_extension_of_earlier_sources(root):
    stale = root / "slm/moved/search.so"
    stale.parent.mkdir()
    stale.touch()
    core(root)
    assert list(root.glob("slm/**/*.so")) == [root / "slm/_core/core.so"]


def test_failed_steps_show_their_output_and_are_tried_again(root):
    offline = run(root / "bin/slm", OFFLINE="1")
    assert (offline.returncode, offline.stdout) == (1, "")
    assert "no network" in offline.stderr

    (root / "cython_ext/core.pyx").write_text("broken")
    broken = run(root / "bin/slm")
    assert (broken.returncode, broken.stdout) == (1, "")
    assert "compiler output" in broken.stderr

    (root / "cython_ext/core.pyx").write_text("mended")
    assert core(root) == "mended"


def test_a_killed_set_up_leaves_no_lock(root):
    with start(root / "bin/slm", BUILD_SECONDS="30") as process:
        deadline = time.monotonic() + 30
        while not builds(root) and time.monotonic() < deadline:
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)
    assert core(root) == "first"
    assert builds(root) == 2


def test_two_first_runs_build_once(root):
    for process in [start(root / "bin/slm", BUILD_SECONDS="0.3") for _ in range(2)]:
        assert json.loads(process.communicate(timeout=60)[0])["core"] == "first"
    assert builds(root) == 1


def test_a_moved_checkout_gets_a_new_environment(root, tmp_path):
    core(root)
    moved = root.rename(tmp_path / "elsewhere")
    assert core(moved) == "first"
    assert str(moved) in (moved / ".venv/bin/activate").read_text()


def test_an_environment_made_by_the_user_is_kept(root):
    subprocess.run([sys.executable, "-m", "venv", root / ".venv"], check=True)
    (root / ".venv/mine").touch()
    assert core(root) == "first"
    assert (root / ".venv/mine").exists()


@pytest.mark.parametrize(
    ("variable", "packages"),
    [
        ("PYTHON", ["python3-venv", "python3-devel", "brew install python"]),
        ("CXX", ["build-essential", "gcc-c++", "xcode-select"]),
    ],
)
def test_a_missing_tool_comes_with_what_to_install(root, variable, packages):
    result = run(root / "bin/slm", **{variable: "no-such-tool"})
    assert (result.returncode, result.stdout) == (1, "")
    assert all(word in result.stderr for word in ["no-such-tool", *packages])
    assert not (root / ".venv").exists()


def test_pytest_gets_the_arguments_and_finds_the_tests_from_elsewhere(root):
    core(root)
    (root / ".venv/bin/pytest").write_text('#!/bin/sh\nshift 2; printf "%s\\n" "$@"\n')
    (root / ".venv/bin/pytest").chmod(0o755)
    everything = run(root / "bin/test", "-k", "a or b")
    assert everything.stdout.splitlines() == [str(root / "tests"), "-k", "a or b"]
    one = run(root / "bin/test", "my checkout/setup.py::test")
    assert one.stdout.splitlines() == ["my checkout/setup.py::test"]
    assert builds(root) == 1
