"""Runs commands, and gathers all that they give apart from times."""

import functools
import re
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

from click.testing import CliRunner

from slm.cli.main import slm

SMALL = "--preset fast --epochs 1 --threads 1 --set word_width=8 --set hidden=16 --set em.depth=3"
_TIME = re.compile(r'"seconds": [-\d.e]+|^(scoring )?time .*', re.MULTILINE)

# OUT stands for a file whose bytes count too.
LINES = [
    "ppl m.slm text --json --per-word",
    "ppl n.slm text --per-word",
    "ppl m.slm text --mix n.slm --tune dev --json",
    "parse m.slm dev --nbest 3 --json --html OUT",
    "parse m.slm text",
    "parse m.slm trees.mrg --evaluate --json",
    "rescore m.slm lists --with n.slm --tune lists ref --ref ref --json --write-list OUT",
    "rescore m.slm lattices --lm-weight 2 --ref lattices.ref --json --write-list OUT",
    "rescore m.slm lists --with n.slm --documents --tune lists ref --json --write-list OUT",
    f"train --init m.slm --text text --dev dev --em 2 {SMALL} -o OUT",
]


def run(line, status=0):
    result = CliRunner().invoke(slm, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def outcome(line, folder):
    out = folder / "out"
    out.unlink(missing_ok=True)
    printed = run(line.replace("OUT", str(out))).stdout
    written = out.read_bytes() if "OUT" in line else None
    assert printed and written != b""
    return _TIME.sub("", printed).replace(str(out), "OUT"), written


@functools.cache
def in_one_process(line):
    with TemporaryDirectory() as folder:
        return outcome(line, Path(folder))
