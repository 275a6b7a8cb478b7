"""The core's matrix product beside NumPy's BLAS, on the three shapes of a dense layer's step."""

from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.timing import best_seconds, print_rates
from slm._core.kernels import ThreadPool

EVENTS, INPUTS, HIDDEN = 512, 1152, 384
STEPS = 50


def compare_products(threads: int, rounds: int) -> None:
    random = np.random.default_rng(0)
    x, weights, y = (
        random.random(shape, np.float32)
        for shape in ((EVENTS, INPUTS), (INPUTS, HIDDEN), (EVENTS, HIDDEN))
    )
    factors = [(x, weights), (x.T, y), (y, weights.T)]
    outputs = [a @ b for a, b in factors]

    def steps(matmul: Callable[..., object]) -> None:
        for _ in range(STEPS):
            for (a, b), out in zip(factors, outputs, strict=True):
                matmul(a, b, out)

    blas = [
        f"{pool['internal_api']} {pool.get('architecture', '')}"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    ]
    rivals = {
        "slm": partial(steps, ThreadPool(threads).matmul),
        f"NumPy ({', '.join(blas)})": partial(steps, np.matmul),
    }
    with threadpool_limits(threads, "blas"):
        seconds = best_seconds(rivals, rounds)
    print_rates("products, GFLOP/s", STEPS * 6 * EVENTS * INPUTS * HIDDEN / 1e9, seconds)
