"""A file with a valid checksum and any contents gives a result, or our own error.

SLM_MUTATIONS is the number of mutants of each fixture.
"""

import faulthandler
import json
import os
import random
import resource
import shutil
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from safetensors.numpy import save

from slm.cli.main import slm
from slm.io.errors import ModelFileError, OutputError, SlmError
from slm.lm.container import checksum, read_container
from slm.lm.mixture import MixtureModel
from slm.lm.storage import CLASSIFIER_KINDS, load_model, save_model
from slm.training.pipeline import dry_run
from slm.training.progress import Progress
from slm.training.request import Request
from tests.lm.mutations import mutate
from tests.tiny_ngrams import FIXTURES

MUTANTS = int(os.environ.get("SLM_MUTATIONS", "30"))
MOST_BYTES = 300 << 20
MOST_SECONDS = 120
TEXT = "w1 unseen w1 w0\nw1 unseen\n"


def write_unchecked(path, fields, arrays):
    header = {"format_version": 1, "checksum": checksum(fields, arrays), "model": fields}
    path.write_bytes(save(arrays, {"slm": json.dumps(header, separators=(",", ":"))}))


def succeeds(*arguments):
    arguments = [*map(str, arguments), "--threads", "1"]
    result = CliRunner().invoke(slm, arguments, TEXT, catch_exceptions=False)
    assert result.exit_code in (0, 1)
    assert "out of memory" not in result.output
    return result.exit_code == 0


def use(path, kind):
    """Whether it loads."""
    if not succeeds("info", path, "--json"):
        return False
    if kind in CLASSIFIER_KINDS:
        succeeds("classify", "predict", path, "-", "--no-cache")
        return True
    succeeds("ppl", path, "-", "--documents")
    succeeds("surprisal", path, "-", "--next-entropy")
    succeeds("sample", path, "-n", 1, "--max-words", 3)
    if kind in ("structured", "ensemble", "cache", "speller"):
        succeeds("parse", path, "-", "--nbest", 2)
        with suppress(SlmError):
            dry_run(Request(init=str(path), text=(str(FIXTURES / "parts-v1/text"),)), Progress())
    return True


@pytest.fixture
def watched():
    """Caps memory, on Linux, and time. A hang in compiled code would not yield to an exception."""
    limits, sizes = resource.getrlimit(resource.RLIMIT_AS), Path("/proc/self/statm")
    if sizes.exists() and limits[0] == resource.RLIM_INFINITY:
        in_use = int(sizes.read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + MOST_BYTES, limits[1]))
    faulthandler.dump_traceback_later(MOST_SECONDS + MUTANTS, exit=True, file=sys.__stderr__)
    yield
    resource.setrlimit(resource.RLIMIT_AS, limits)
    faulthandler.cancel_dump_traceback_later()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, of scores that overflow
@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.glob("*.slm")))
def test_no_mutant_crashes_hangs_or_takes_much_memory(name, tmp_path, request):
    if name.startswith("kenlm"):
        pytest.importorskip("kenlm")
    for member in FIXTURES.glob("synthetic.*"):
        shutil.copy(member, tmp_path)
    kind = read_container(FIXTURES / name)[0]["kind"]
    assert use(FIXTURES / name, kind)
    request.getfixturevalue("watched")  # now that all is imported
    loaded, failures = Counter(), []
    for seed in range(MUTANTS):
        fields, arrays = read_container(FIXTURES / name)
        change = mutate(fields, arrays, random.Random(f"{name} {seed}"))
        write_unchecked(tmp_path / name, fields, arrays)
        try:
            loaded[use(tmp_path / name, kind)] += 1
        except Exception as error:
            failures.append(f"mutant {seed}, {change}: {error!r:.200}")
    assert not failures, "\n".join(failures)
    assert loaded[True] and loaded[False]


def test_a_small_file_cannot_ask_for_huge_tables(tmp_path):
    fields, arrays = read_container(FIXTURES / "structured-v1.slm")
    fields["inventory"]["tags"] = tags = list(map(str, range(9000)))
    for role, stored in fields["components"].items():
        shape = stored["shape"]
        shape["labels"] += len(tags) - 2
        arrays[f"{role}.label_vectors"] = np.zeros((shape["labels"], 3), np.float32)
    fields["components"]["tagger"]["shape"]["outcomes"] = len(tags)
    arrays["tagger.output_vectors"] = np.zeros((len(tags), 9), np.float32)
    arrays["tagger.output_bias"] = np.zeros(len(tags), np.float32)
    fields["components"]["predictor"]["shape"]["hidden"] = hidden = 16384
    inputs = len(arrays["predictor.hidden_weights"])
    sizes = {"hidden_weights": (inputs, hidden), "hidden_bias": hidden, "projection": (hidden, 5)}
    arrays |= {f"predictor.{name}": np.zeros(size, np.float32) for name, size in sizes.items()}
    write_unchecked(tmp_path / "odd.slm", fields, arrays)
    with pytest.raises(ModelFileError, match="too many labels"):
        load_model(tmp_path / "odd.slm")


def test_mixtures_nested_too_deeply_are_neither_written_nor_read(tmp_path):
    model = load_model(FIXTURES / "ngram-v1.slm")
    for _ in range(60):
        model = MixtureModel([model])
    with pytest.raises(OutputError, match="nested too deeply"):
        save_model(model, tmp_path / "deep.slm")
    fields, arrays = read_container(FIXTURES / "arpa-file-v1.slm")
    for _ in range(400):
        fields = {**fields, "members": [fields]}
    write_unchecked(tmp_path / "deep.slm", fields, arrays)
    with pytest.raises(ModelFileError, match="nested too deeply"):
        load_model(tmp_path / "deep.slm")


@pytest.mark.parametrize("foreign", [b'"BF16",   ', b'"F8_E4M3",'])
def test_an_array_of_a_type_that_numpy_lacks_is_refused(tmp_path, foreign):
    array = np.zeros(2, np.uint16 if b"16" in foreign else np.uint8)
    write_unchecked(tmp_path / "odd.slm", {}, {"x": array})
    content = (tmp_path / "odd.slm").read_bytes()
    header, data = content[8 : -array.nbytes], content[-array.nbytes :]
    header = header.replace(b'"U16",', foreign).replace(b'"U8",', foreign)
    (tmp_path / "odd.slm").write_bytes(len(header).to_bytes(8, "little") + header + data)
    with pytest.raises(ModelFileError, match="truncated or damaged"):
        load_model(tmp_path / "odd.slm")
