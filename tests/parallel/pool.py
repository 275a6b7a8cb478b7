"""A scheduler, and worker processes that a test may kill or add."""

import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
LOOPBACK = "127.0.0.1"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Pool:
    def __init__(self, folder):
        from distributed import Client, LocalCluster

        self._folder, self.workers = folder, {}
        self._cluster = LocalCluster(
            n_workers=0,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
        )
        self.scheduler, self.address = self._cluster.scheduler, self._cluster.scheduler_address
        self.client = Client(self.address, set_as_default=False)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.client.close()
        for name in list(self.workers):
            self.kill(name)
        self._cluster.close()

    def add(self, name):
        """It works in a folder of its own, where none of the inputs are."""
        flags = f"--host {LOOPBACK} --no-nanny --no-dashboard --nthreads 1 --memory-limit 0"
        flags += f" --dashboard-address {LOOPBACK}:0 --name {name} --local-directory ."
        self.workers[name] = subprocess.Popen(
            [sys.executable, "-m", "distributed.cli.dask_worker", self.address, *flags.split()],
            cwd=self._folder,
            env={**os.environ, "PYTHONPATH": str(ROOT)},
            stderr=subprocess.DEVNULL,
        )
        wait_until(lambda: name in self.scheduler.aliases)

    def ensure(self, count):
        while len(self.workers) < count:
            self.add(f"worker-{time.monotonic_ns()}")

    def kill(self, name):
        process = self.workers.pop(name)
        process.kill()
        process.wait()
        wait_until(lambda: name not in self.scheduler.aliases)

    def holders(self):
        """The plugins of ours that the scheduler and the workers still have."""
        held = self.client.run(lambda dask_worker: list(dask_worker.plugins)).values()
        held = [*held, list(self.scheduler.worker_plugins), list(self.scheduler.plugins)]
        return [name for names in held for name in names if name.startswith("slm-")]
