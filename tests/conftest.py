"""Fixtures and settings that all tests share."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from slm._core import kernels

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.differing_executors],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir() -> Path:
    """The folder of real corpora that SLM_DATA names. Without one, the test is skipped."""
    folder = os.environ.get("SLM_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set SLM_DATA to a folder of corpora to run this test")
    return Path(folder)


@pytest.fixture(scope="class", params=kernels.instruction_sets())
def each_instruction_set(request):
    """Runs a test once on each set of kernels that this processor has."""
    kernels.use_instruction_set(request.param)
    yield
    kernels.use_instruction_set(kernels.instruction_sets()[-1])
