"""--cluster, with real worker processes on the loopback interface."""

import contextlib
import logging
import math
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from slm import __version__
from slm.data.blocks import TextBlock
from slm.io.errors import ClusterError
from slm.lm import references
from slm.lm.storage import load_model
from slm.parallel import jobs
from slm.tasks.perplexity import Scoring
from slm.training.checkpoint import Checkpoint
from slm.training.local_sgd import LocalSgd
from tests.parallel import watch
from tests.parallel.commands import LINES, SMALL, in_one_process, outcome, run
from tests.parallel.pool import LOOPBACK, ROOT, wait_until
from tests.tasks.rescoring.samples import SAMPLES, write

dask = pytest.importorskip("dask")
psutil = pytest.importorskip("psutil")
cluster = pytest.importorskip("slm.parallel.cluster")

TUNING = "rescore m.slm lattices --tune lattices lattices.ref --json -o OUT"
BLOCK = TextBlock.of(["the contract ends"])


@pytest.fixture
def flag(pool):
    pool.ensure(2)
    return f"--cluster {pool.address}"


@pytest.mark.parametrize("line", [*LINES, TUNING])
def test_a_cluster_equals_one_process(line, flag, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "PIECE_TOKENS", 25 if "lattices" in line else 800)
    monkeypatch.setattr("slm.training.stage.FEWEST_SHARDS", math.inf)  # so only the E step is sent
    assert outcome(f"{line} {flag}", tmp_path) == in_one_process(line)


def test_every_format_travels(pool, flag, tmp_path):
    for name in ("espnet", "kaldi ids", "srilm 3", "moses", "mlm-scoring", "jsonl nested"):
        write(tmp_path / name, SAMPLES[name])
        line = f"rescore n.slm '{tmp_path / name}'"
        alone = run(line)
        assert alone.stdout and run(f"{line} {flag}").output == alone.output


def test_each_worker_gets_and_compiles_the_model_once_and_then_frees_it(pool, flag, monkeypatch):
    monkeypatch.setattr(jobs, "PIECE_TOKENS", 20)
    pool.client.run(watch.start)
    run(f"{TUNING.replace('OUT', os.devnull)} {flag}")
    for counts in pool.client.run(watch.stop).values():
        assert counts.pop("pieces") > 1
        assert counts == {"received": 1, "restored": 1, "compiled": 3, "alive": 0}
    wait_until(lambda: not pool.holders() and not pool.scheduler.tasks)


def test_few_pieces_are_held_at_once(pool, flag):
    read = []
    pieces = ((read.append(number) or number, BLOCK) for number in range(40))
    with cluster.dask_runner(pool.address, 1, __version__) as runner:
        ahead = [len(read) - at for at, _ in runner.map(Scoring(), [load_model("n.slm")], pieces)]
        assert len(runner._client.scheduler_comm.recent_message_log) == 2
    assert (len(ahead), max(ahead)) == (40, 2 * cluster.PIECES_FOR_EACH_THREAD)


def test_the_pieces_after_the_first_hundred_are_five_times_as_large(pool):
    with cluster.dask_runner(pool.address, 1, __version__) as runner:
        pieces = list(runner.cut(range(400), lambda _: jobs.PIECE_TOKENS - 1))
    small = [[entry] for entry in range(100)]
    assert pieces == small + [list(range(first, first + 5)) for first in range(100, 400, 5)]


def test_averaged_steps_learn_about_as_well_and_survive_a_killed_worker(
    pool, flag, tmp_path, monkeypatch
):
    line = f"train --init m.slm --text text --dev dev --em 1 {SMALL} --epochs 3 --set batch=64"
    line += " --set lstm.members=1 --json -o OUT"
    alone, shared = (outcome(f"{line} {each}", tmp_path) for each in ("", flag))
    ours, theirs = (float(re.search(r'"held_out_ppl": ([\d.]+)', x[0])[1]) for x in (shared, alone))
    assert alone != shared and ours < 1.15 * theirs

    steps, rounds = LocalSgd.steps, []

    def steps_and_kill(self, *others):
        if len(rounds) == 1:
            threading.Timer(0.01, pool.kill, [next(iter(pool.workers))]).start()
        rounds.append(self.name)
        return steps(self, *others)

    monkeypatch.setattr(LocalSgd, "steps", steps_and_kill)
    monkeypatch.setattr(cluster.DaskRunner, "cores", lambda self: 2)
    assert outcome(f"{line} {flag}", tmp_path) == shared
    assert len(pool.workers) == 1
    assert set(rounds) == {"predictor", "tagger", "constructor", "lstm"}


def test_parsing_survives_a_killed_worker_and_uses_a_late_one(pool, flag, tmp_path, monkeypatch):
    monkeypatch.setattr("slm.training.stage.FEWEST_SHARDS", math.inf)
    line, save = LINES[-1], Checkpoint.save
    expected = in_one_process(line)
    victim, other = pool.workers
    pool.kill(other)

    def save_and_kill(self, name, *others):
        save(self, name, *others)
        if name == "iteration 1 parsing 1":
            assert len(pool.scheduler.tasks) > 1  # which the victim is parsing, or holds
            pool.kill(victim)
            pool.add("late")

    monkeypatch.setattr(Checkpoint, "save", save_and_kill)
    assert outcome(f"{line} {flag}", tmp_path) == expected
    assert list(pool.workers) == ["late"]


def test_with_no_workers_it_says_so_and_waits(pool):
    for name in list(pool.workers):
        pool.kill(name)
    wait_until(lambda: not pool.scheduler.tasks)
    joiner = threading.Thread(
        target=lambda: (wait_until(lambda: pool.scheduler.tasks), pool.add("awaited"))
    )
    joiner.start()
    result = run(f"parse m.slm dev --cluster {pool.address}")
    joiner.join()
    assert result.stderr == f"The cluster at {pool.address} has no workers. Waiting for one.\n"
    assert result.stdout == run("parse m.slm dev").stdout


def test_a_worker_with_another_slm_or_none_is_named(pool, flag, monkeypatch):
    worker = next(iter(pool.scheduler.workers))
    with cluster.dask_runner(pool.address, 1, __version__) as runner:
        pool.client.run(watch.hide_slm, True)
        try:
            with pytest.raises(ClusterError, match="cannot import slm"):
                list(runner.map(Scoring(), [load_model("n.slm")], [(0, BLOCK)]))
            assert "cannot import slm" in run(f"ppl m.slm dev {flag}", 1).stderr
        finally:
            pool.client.run(watch.hide_slm, False)
    monkeypatch.setattr("slm.cli.scale_options.__version__", "99")
    (message,) = run(f"ppl m.slm dev {flag}", 1).stderr.splitlines()
    assert "has slm 0." in message and "Install slm 99" in message
    assert worker.rpartition(":")[0] in message


def test_other_kernels_get_one_warning(flag, monkeypatch):
    monkeypatch.setattr(cluster, "instruction_set", lambda: "others")
    assert run(f"ppl m.slm text {flag}").stderr.count("SLM_ISA") == 1


def test_a_large_arpa_file_is_read_by_the_workers_and_their_errors_are_ours(
    flag, tmp_path, monkeypatch
):
    run(f"ngram dev -o {tmp_path}/large.arpa")
    line, plugin = f"ppl {tmp_path}/large.arpa dev --json", cluster.models_plugin
    monkeypatch.setattr(references, "MOST_NGRAMS_INSIDE", 0)
    assert outcome(f"{line} {flag}", tmp_path) == outcome(line, tmp_path)

    def plugin_without_its_file(name, models):
        made = plugin(name, models)
        Path(models[0].path).unlink()
        return made

    monkeypatch.setattr(cluster, "models_plugin", plugin_without_its_file)
    (message,) = run(f"{line} {flag}", 1).stderr.splitlines()
    assert "on the worker" in message and "large.arpa is missing" in message


def test_an_unreachable_scheduler():
    with socket.socket() as unheard, dask.config.set({"distributed.comm.timeouts.connect": 0.3}):
        unheard.bind((LOOPBACK, 0))
        address = f"{LOOPBACK}:{unheard.getsockname()[1]}"
        (message,) = run(f"ppl m.slm dev --cluster {address}", 1).stderr.splitlines()
    assert f"no Dask scheduler answers at {address}" in message
    assert logging.getLogger("distributed").level < logging.CRITICAL


def test_a_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install" in run("ppl m.slm dev --cluster local", 1).stderr


@contextlib.contextmanager
def parsing_a_pipe(flags, *python_path):
    """A command that has printed some parses, and waits for more text."""
    with subprocess.Popen(
        [sys.executable, "-u", "-m", "slm", "parse", "m.slm", "-", *flags.split()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [*python_path, ROOT]))},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:

        def feed():
            with contextlib.suppress(OSError, ValueError):
                while True:
                    process.stdin.write(b"the contract ends\n" * 1000)

        threading.Thread(target=feed, daemon=True).start()
        deadline = threading.Timer(120, process.kill)  # its input never ends
        deadline.start()
        try:
            assert process.stdout.readline().startswith(b"(")
            yield process
        finally:
            deadline.cancel()
            process.kill()
            with contextlib.suppress(OSError):
                process.stdin.close()


def test_a_killed_command_leaves_no_model_behind(pool, flag):
    with parsing_a_pipe(flag):
        assert pool.holders()
    wait_until(lambda: not pool.holders() and not pool.scheduler.tasks)


def test_a_local_cluster_keeps_to_loopback_and_ends_quietly_at_ctrl_c(tmp_path):
    log = tmp_path / "addresses"
    (tmp_path / "sitecustomize.py").write_text(watch.ADDRESS_GUARD.format(log=str(log)))
    with parsing_a_pipe("--cluster local --threads 1", tmp_path) as process:
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]
        assert {each.laddr.ip for one in family for each in one.net_connections()} == {LOOPBACK}
        os.killpg(process.pid, signal.SIGINT)
        process.stdout.read()
        assert (process.wait(), process.stderr.read()) == (130, b"Interrupted.\n")
    users, hosts = zip(*map(str.split, log.read_text().splitlines()), strict=True)
    assert (len(set(users)), set(hosts)) == (2, {LOOPBACK})
    wait_until(lambda: all(map(_has_ended, family)))


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
