"""Kills, full disks, closed pipes and rival runs, with real processes."""

import io
import os
import re
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from slm.cli.main import COMMANDS, slm
from slm.data.synthetic import generate_treebank
from tests.tiny_ngrams import FIXTURES

ROOT = Path(__file__).parents[2]
MODEL = FIXTURES / "ensemble-v1.slm"
SMALL = "--preset", "fast", "--epochs", 1, "--set", "hidden=8", "--set", "word_width=8"
WRITERS = {
    "train": ("train", "trees", *SMALL),
    "train with text": ("train", "trees", "--text", "text", *SMALL),
    "ngram": ("ngram", "trees"),
    "mix": ("mix", MODEL, MODEL, "--weight", 0.5, "--weight", 0.5),
    "classify": ("classify", "train", "labelled.csv", "--epochs", 1, "--no-cache"),
    "rescore": ("rescore", MODEL, "lists.jsonl"),
}
PRINTERS = {
    "demo": ("--help",),
    "corpora": ("list",),
    "text": ("text",),
    "trees": ("trees",),
    "train": ("--list-settings",),
    "ngram": ("text", "-o", "out.slm"),
    "ppl": (MODEL, "text", "--per-word"),
    "mix": (*WRITERS["mix"][1:], "-o", "out.slm"),
    "next": (MODEL, "w1"),
    "sample": (MODEL,),
    "parse": (MODEL, "text"),
    "surprisal": (MODEL, "text"),
    "pairs": (MODEL, "pairs.csv"),
    "rescore": WRITERS["rescore"][1:],
    "wer": ("text", "text"),
    "classify": ("predict", FIXTURES / "classifier-v1.slm", "labelled.csv", "--no-cache"),
    "experiment": ("xu2003", "--help"),
    "info": (MODEL,),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    Path("trees").write_text("\n".join(generate_treebank(40, 0)))
    Path("text").write_text("".join(f"u{number} w1 w2 w0\n" for number in range(40)))
    Path("labelled.csv").write_text("text,label\n" + "w1 w2,positive\nw0 w2,negative\n" * 10)
    Path("pairs.csv").write_text("sentence_good,sentence_bad\nw1 w2,w2 w1\n")
    lists = (f'{{"id": "u{at}", "text": "w1 w2", "score": -1}}\n' for at in range(40))
    Path("lists.jsonl").write_text("".join(lists))


def invoke(*arguments):
    return CliRunner().invoke(slm, [*map(str, arguments), "--threads", "1"], catch_exceptions=False)


def start(*arguments, **streams):
    command = [sys.executable, "-m", "slm", *map(str, arguments), "--threads", "1", "-q"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **streams)


@contextmanager
def files_of_at_most(size):
    """A write past it fails, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_no_kill_loses_a_model():
    command = [sys.executable, ROOT / "benchmarks/kills.py", "--kills=3", "--sentences=90"]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "resumed to the same bytes: 3" in report


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_leaves_the_old_output_and_says_where(name):
    Path("out.slm").write_text("old")
    before = set(Path().iterdir())
    with files_of_at_most(100):
        result = invoke(*WRITERS[name], "-o", "out.slm")
    assert result.exit_code == 1
    place = Path.cwd() if name == "ngram" else "out.slm"  # its scratch files fill the disk first
    assert f"Error: {place}" in result.stderr and "cannot be written" in result.stderr
    assert Path("out.slm").read_text() == "old"
    assert set(Path().iterdir()) == before


def test_training_resumes_after_the_disk_fills_at_the_last_save():
    invoke(*WRITERS["train"], "-o", "whole.slm")
    whole = Path("whole.slm").read_bytes()
    with files_of_at_most(len(whole) - 1):
        assert "--resume" in invoke(*WRITERS["train"], "-o", "out.slm").stderr
    assert "Resuming" in invoke(*WRITERS["train"], "-o", "out.slm", "--resume").stderr
    assert Path("out.slm").read_bytes() == whole


@pytest.mark.parametrize("fault", ["rival", "ctrl-c"])
@pytest.mark.parametrize("name", ["ngram", "mix", "classify", "rescore"])
def test_a_save_that_meets_a_rival_or_ctrl_c_leaves_a_whole_file(name, fault, monkeypatch):
    invoke(*WRITERS[name], "-o", "out.slm")
    whole, before, fsync = Path("out.slm").read_bytes(), set(Path().iterdir()), os.fsync
    met = []

    def in_the_middle(descriptor):
        monkeypatch.setattr(os, "fsync", fsync)
        met.append(fault)
        if fault == "ctrl-c":
            raise KeyboardInterrupt
        assert invoke(*WRITERS["ngram"], "--order", 1, "-o", "out.slm").exit_code == 0

    monkeypatch.setattr(os, "fsync", in_the_middle)
    status = invoke(*WRITERS[name], "-o", "out.slm").exit_code
    assert met and status == (0 if fault == "rival" else 128 + signal.SIGINT)
    assert Path("out.slm").read_bytes() == whole
    assert set(Path().iterdir()) == before


@contextmanager
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    with suppress(BrokenPipeError), os.fdopen(writing, "w") as stream:
        yield stream


@pytest.mark.parametrize("name", COMMANDS)
def test_a_closed_pipe_ends_each_command_quietly(name):
    arguments = [name, *map(str, PRINTERS.get(name, ["--help"])), "--threads", "1", "-q"]
    with (
        closed_pipe() as pipe,
        redirect_stdout(pipe),
        redirect_stderr(io.StringIO()) as errors,
        pytest.raises(SystemExit) as ending,
    ):
        slm.main(arguments)
    assert (ending.value.code, errors.getvalue()) == (1, "")


def test_a_closed_pipe_ends_the_process_quietly():
    with closed_pipe() as pipe, start("text", "text", stdout=pipe) as run:
        assert run.stderr.read() == ""
    assert run.returncode == 1


def test_the_parse_page_outlives_a_closed_pipe():
    Path("long").write_text("w1 w2 w0\n" * 2000)
    with closed_pipe() as pipe:
        start("parse", MODEL, "long", "--html", "page.html", stdout=pipe).communicate()
    assert "w2" in Path("page.html").read_text()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="only Linux has /dev/full")
def test_a_full_standard_output_is_one_error():
    with Path("/dev/full").open("w") as full, start("text", "text", stdout=full) as run:
        (message,) = run.stderr.read().splitlines()
    assert (run.returncode, "No space" in message) == (1, True)


@pytest.mark.parametrize(
    ("work", "cleans_up"), [("max(range(10**12))", False), ("while True: pass", True)]
)
def test_ctrl_c_ends_a_command_even_if_python_cannot_answer(work, cleans_up):
    program = f"""
import signal, time
from slm.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)

@main.slm.result_callback()
def work(_):
    try:
        print("working", flush=True)
        {work}
    finally:
        time.sleep(1)
        print("cleaned up")

main.main()
"""
    command = [sys.executable, "-c", program, "corpora", "list"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as run:
        try:
            next(line for line in run.stdout if line == "working\n")
            time.sleep(0.3)
            run.send_signal(signal.SIGINT)
            output, errors = run.communicate(timeout=30)
        finally:
            run.kill()
    assert (run.returncode, errors) == (128 + signal.SIGINT, "Interrupted.\n")
    assert ("cleaned up" in output) == cleans_up


SWALLOWED_CTRL_C = """
import signal, time
from slm._core.kernels import enforce_ctrl_c

class Interrupted:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

class Faulty:
    def __del__(self):
        raise ValueError("still reported")

signal.signal(signal.SIGINT, signal.default_int_handler)
enforce_ctrl_c()
Faulty()
try:
    Interrupted()
    time.sleep(10)
except KeyboardInterrupt:
    print("stopped")
"""


def test_ctrl_c_in_a_finaliser_is_not_lost():
    run = subprocess.run([sys.executable, "-c", SWALLOWED_CTRL_C], capture_output=True, text=True)
    assert (run.stdout, run.returncode) == ("stopped\n", 0)
    assert "still reported" in run.stderr and "KeyboardInterrupt" not in run.stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_advice_on_memory_names_only_the_command_s_own_flags(name, monkeypatch):
    command = slm.get_command(None, name)
    monkeypatch.setattr(command, "make_context", Mock(side_effect=MemoryError))
    result = invoke(name)
    assert (result.exit_code, result.stderr[:21]) == (1, "Error: out of memory.")
    advised = set(re.findall(r"--[a-z-]+", result.stderr))
    for each in getattr(command, "commands", {name: command}).values():
        assert advised <= {flag for parameter in each.params for flag in parameter.opts}
    assert ("--memory" in advised) == (name == "ngram")
