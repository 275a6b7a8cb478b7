import numpy as np
import pytest

from slm._native.team import Team
from slm.neural.optimisers import SGD, AdamW
from slm.neural.parameters import Parameters

RATE, DECAY, BATCH = 0.01, 0.3, 4


def textbook_sgd(value, gradients, decay):
    for gradient in gradients:
        value = value - RATE * (gradient + BATCH * decay * value)
    return value


def textbook_adamw(value, gradients, decay):
    mean = variance = 0
    for step, gradient in enumerate(gradients / BATCH, 1):
        mean = 0.9 * mean + 0.1 * gradient
        variance = 0.999 * variance + 0.001 * gradient**2
        direction = mean / (1 - 0.9**step) / (np.sqrt(variance / (1 - 0.999**step)) + 1e-8)
        value = value - RATE * (direction + decay * value)
    return value


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize(("kind", "textbook"), [(SGD, textbook_sgd), (AdamW, textbook_adamw)])
def test_steps_follow_the_textbook_and_spare_biases_from_decay(kind, textbook):
    random = np.random.default_rng(0)
    parameters = Parameters({"bias": (7,), "weights": (70, 71)})
    optimiser = kind(parameters, DECAY, BATCH, Team(2))
    gradients, wanted = {}, {}
    for name, values in parameters.items():
        values[...] = random.normal(size=values.shape)
        gradients[name] = random.normal(size=(5, *values.shape))
        wanted[name] = textbook(values.astype(float), gradients[name], DECAY * (name != "bias"))
    for step in range(5):
        for name in parameters:
            optimiser.gradients[name] += gradients[name][step]
        optimiser.step(RATE)
    for name, values in parameters.items():
        np.testing.assert_allclose(values, wanted[name], atol=1e-5)
