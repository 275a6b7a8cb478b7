"""Each command's example, and shell completion."""

import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.shell_completion import ShellComplete

from slm.cli.main import slm


def commands(words, group):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield f"{words} {name}", command
        if isinstance(command, click.Group):
            yield from commands(f"{words} {name}", command)


COMMANDS = dict(commands("slm", slm))


def completions(line):
    *before, last = line.split(" ")
    items = ShellComplete(slm, {}, "slm", "").get_completions(before, last)
    return [item.value if item.type == "plain" else f"<{item.type}>" for item in items]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_an_example_that_the_command_accepts(name):
    example = COMMANDS[name].epilog.partition("Example: ")[2].splitlines()[0]
    arguments = shlex.split(example[example.index(name) + len(name) :])
    with COMMANDS[name].make_context(name, arguments) as context:
        assert "Example: " in context.get_help()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("p", ["ppl", "parse", "pairs"]),
        ("classify e", ["eval"]),
        ("ppl --mix-", ["--mix-weight"]),
        ("train --preset b", ["best"]),
        ("corpora get cr", ["craft"]),
        ("ppl ", ["<file>"]),
        ("ppl my.slm te", ["<file>"]),
        ("train a.mrg -o ", ["<file>"]),
        ("rescore m i --tune d ", ["<file>"]),
        ("classify train r.csv --vectors ", ["<file>"]),
        ("train --head-rules absent --context ", []),
        ("next my.slm ", []),
    ],
)
def test_what_is_completed(line, expected):
    assert completions(line) == expected


def test_completion_in_bash(tmp_path):
    (tmp_path / "slm").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m slm "$@"')
    (tmp_path / "slm").chmod(0o755)
    script = f"""
        PATH="{tmp_path}:$PATH"
        eval "$(_SLM_COMPLETE=bash_source slm)"
        COMP_WORDS=(slm sur) COMP_CWORD=1
        _slm_completion slm
        echo "${{COMPREPLY[@]}}"
    """
    result = subprocess.run(
        ["bash", "-c", script], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert result.stdout == "surprisal\n", result.stderr
