import os

import pytest

from slm._core import kernels, machine
from slm.io.errors import SettingError


def test_cores_are_counted_where_there_is_no_affinity_call(monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: None)
    assert machine.available_cores() == 1


@pytest.mark.parametrize(
    ("own", "quotas", "cores"),
    [
        ("0::/", {".": "max"}, 64),
        ("0::/", {".": 250_000}, 3),
        ("0::/pod/job", {"pod": 200_000, "pod/job": "max", "other": 1}, 2),
        ("0::/pod/job", {"pod": 800_000, "pod/job": 50_000}, 1),
        ("1:cpu:/\n0::/", {"cpu": -1}, 64),
        ("1:cpu:/", {"cpu": 9_000_000}, 64),
        ("4:cpu,cpuacct:/docker/f00", {"cpu": 150_000}, 2),
        ("4:cpuacct,cpu:/docker/f00/job", {"cpu,cpuacct": -1, "cpu,cpuacct/job": 400_000}, 4),
        ("2:cpu:/a/b\n1:cpuset:/c", {"cpu/a": 500_000, "cpu/a/b": -1, "cpu/c": 1}, 5),
        (None, {"cpu": 300_000}, 3),
        (None, {}, 64),
    ],
)
def test_cores_are_within_every_quota_above_the_process(own, quotas, cores, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(machine, "_quotas", machine._quotas.__wrapped__)
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "own")
    if own:
        (tmp_path / "own").write_text(f"{own}\n")
    for name, quota in quotas.items():
        group = tmp_path / name
        group.mkdir(parents=True, exist_ok=True)
        if name.startswith("cpu"):
            (group / "cpu.cfs_quota_us").write_text(f"{quota}\n")
            (group / "cpu.cfs_period_us").write_text("100000\n")
        else:
            (group / "cpu.max").write_text(f"{quota} 100000\n")
    assert machine.available_cores() == cores


@pytest.mark.usefixtures("each_instruction_set")
def test_an_instruction_set_can_be_forced(monkeypatch):
    monkeypatch.setenv("SLM_ISA", "portable")
    machine.obey_forced_instruction_set()
    assert kernels.instruction_set() == "portable"
    monkeypatch.setenv("SLM_ISA", "mmx")
    with pytest.raises(SettingError, match="choose from portable"):
        machine.obey_forced_instruction_set()


@pytest.mark.parametrize("count", [0, 1, 5, 100])
def test_threads_keep_the_order_of_jobs(count):
    assert machine.map_in_threads(str, range(count), 3) == [str(job) for job in range(count)]


@pytest.mark.parametrize("count", [0, 1, 50])
def test_a_stream_gives_every_result_in_order_before_its_input_fails(count):
    def jobs():
        yield from range(count)
        raise SettingError("bad", "Mend it")

    assert list(machine.stream_in_threads(str, range(count), 3)) == list(map(str, range(count)))
    results = []
    with pytest.raises(SettingError):
        results.extend(machine.stream_in_threads(str, jobs(), 3))
    assert results == list(map(str, range(count)))


def test_a_stream_reads_only_a_little_ahead():
    jobs = iter(range(1000))
    assert next(machine.stream_in_threads(str, jobs, 2)) == "0"
    assert next(jobs) < 10
