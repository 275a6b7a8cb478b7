import os

import pytest

from slm._core import kernels, machine
from slm.io.errors import SettingError


def test_cores_are_counted_where_there_is_no_affinity_call(monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: None)
    assert machine.available_cores() == 1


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
