from functools import partial

import numpy as np
import pytest

from slm._core.kernels import ThreadPool
from slm.nn.optimisers import SGD, AdaGrad, AdamW, RowAdaGrad
from slm.nn.parameters import Parameters

RATE, DECAY, BATCH = 0.01, 0.3, 4


def textbook_sgd(value, gradients, decay):
    for gradient in gradients:
        value = (value - RATE * gradient) * (1 - RATE * BATCH * decay)
    return value


def textbook_adamw(value, gradients, decay):
    mean = variance = 0
    for step, gradient in enumerate(gradients / BATCH, 1):
        mean = 0.9 * mean + 0.1 * gradient
        variance = 0.999 * variance + 0.001 * gradient**2
        direction = mean / (1 - 0.9**step) / (np.sqrt(variance / (1 - 0.999**step)) + 1e-4)
        value = value - RATE * (direction + decay * value)
    return value


def textbook_adagrad(value, gradients, decay):
    squares = 0
    for gradient in gradients / BATCH:
        gradient = gradient + decay * value
        squares = squares + gradient**2
        value = value - RATE * gradient / (np.sqrt(squares) + 1e-6)
    return value


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize(
    ("kind", "textbook"),
    [(SGD, textbook_sgd), (AdamW, textbook_adamw), (AdaGrad, textbook_adagrad)],
)
def test_steps_follow_the_textbook_and_spare_biases_from_decay(kind, textbook):
    random = np.random.default_rng(0)
    parameters = Parameters({"bias": (7,), "weights": (70, 71)})
    optimiser = kind(parameters, DECAY, BATCH, ThreadPool(2))
    gradients, wanted = {}, {}
    for name, values in parameters.items():
        values[...] = random.normal(size=values.shape)
        gradients[name] = random.normal(size=(5, *values.shape))
        wanted[name] = textbook(values.astype(float), gradients[name], DECAY * (name != "bias"))

    def add_gradient(step, target, scale):
        for name in parameters:
            target[name] += scale * gradients[name][step]

    for step in range(5):
        optimiser.step(RATE, partial(add_gradient, step))
    for name, values in parameters.items():
        np.testing.assert_allclose(values, wanted[name], atol=1e-5)


def test_sgd_applies_a_decay_too_small_for_one_float32_step():
    parameters = Parameters({"weights": (1, 1)})
    parameters["weights"].fill(1)
    optimiser = SGD(parameters, 1e-5, 1, ThreadPool(1))
    for _ in range(100_000):
        optimiser.step(1e-3, lambda target, scale: 0)
    assert parameters["weights"][0, 0] == pytest.approx(np.exp(-1e-3), abs=1.1e-4)


def test_a_row_takes_the_steps_in_which_it_is_read_and_no_others():
    random = np.random.default_rng(0)
    table = random.normal(size=(9, 2, 3)).astype(np.float32)
    start, optimiser = table.astype(float), RowAdaGrad(table, DECAY, BATCH, ThreadPool(2))
    rows = random.integers(8, size=(5, 7), dtype=np.int32)
    gradients = random.normal(size=(5, 7, 2, 3)).astype(np.float32)
    steps = list(zip(rows, gradients, strict=True))
    for step in steps:
        optimiser.step(RATE, *step)
    for row, values in enumerate(table):
        sums = np.array([each[read == row].sum(axis=0) for read, each in steps if row in read])
        np.testing.assert_allclose(values, textbook_adagrad(start[row], sums, DECAY), atol=1e-5)
