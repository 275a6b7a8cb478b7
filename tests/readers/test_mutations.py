"""Whatever is done to a file, its reader gives a result or one of our errors, and soon."""

import contextlib
import os
import random
import re
import signal

import pytest

from slm.io.errors import SlmError
from tests.readers.catalogue import READERS, contents, saved

ROUNDS = int(os.environ.get("SLM_MUTATIONS", "15"))
PIECES = [
    *" \t\n\r,;|\"'\\()[]{}=#-.:/*0\0\xa0\x1c\u2028\ufeff²٣中",
    *("", "\n\n", "|||", "-1", "1e999", "nan", "-inf", "9" * 5000, "<s>", "</s>", "null", "[]"),
    *("{}", '""', "\\ud800", "\\377", "true", "Total", "/*", "##", "(" * 2000, "[" * 2000),
]
RUNS = ["1", " ", "a", "(", "( ", ",", '"', "<a>", "'", "-", "a=", "a.", "\t", "中"]
RUN_LENGTH = int(os.environ.get("SLM_RUN_LENGTH", "20000"))
CPU_SECONDS = 10


def mutated(text, rng):
    for _ in range(rng.randint(1, 3)):
        parts = re.findall(rng.choice([r"(?s).", r"\w+|\W", r"\S+|\s", r".*\n|.+"]), text) or [""]
        at, other = rng.randrange(len(parts)), rng.choice(parts)
        piece = rng.choice(PIECES)
        parts[at:] = rng.choice(
            [[each, *parts[at + 1 :]] for each in (piece, piece, other, "", parts[at] + piece)]
            + [[other, *parts[at:]], []]
        )
        text = "".join(parts)
    data = bytearray(text.encode())
    if data and rng.random() < 0.1:
        data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data)


def with_a_run(text, rng):
    """A pattern that backtracks takes the square of a run's length."""
    at = rng.randrange(len(text))
    return text[:at] + rng.choice(RUNS) * RUN_LENGTH + text[at:]


@contextlib.contextmanager
def without_hanging():
    def stop(*_):
        raise TimeoutError

    previous = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


@pytest.mark.parametrize("name", READERS)
def test_a_mutated_file_gives_a_result_or_our_error(name, tmp_path):
    reader, rng = READERS[name], random.Random(name)
    files = contents(reader)
    saved(tmp_path, files)
    for change in [mutated] * ROUNDS + [with_a_run] * (ROUNDS // 15):
        file = rng.choice(sorted(files))
        saved(tmp_path, {file: change(files[file], rng)})
        with without_hanging():
            try:
                reader.read(tmp_path)
            except SlmError as error:
                assert error.cause and error.remedy
        saved(tmp_path, {file: files[file]})
