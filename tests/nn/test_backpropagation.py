import numpy as np
import pytest

from slm._core.kernels import ThreadPool
from slm.data.contexts import Context
from slm.nn.backpropagation import Backpropagation
from slm.nn.layers import Dropout, Events
from slm.nn.network import Shape
from slm.nn.parameters import Parameters
from tests.oracles import network as plain
from tests.tiny import random_network

KINDS = {
    "full": ("2H", "sigmoid", False, 0),
    "masked": ("2H-1T", "relu", False, 0),
    "tied": ("1H-1W", "sigmoid", True, 0),
    "classes": ("2L", "relu", False, 3),
    "tied classes": ("2W", "relu", True, 3),
}


def problem(kind, count=6):
    spec, activation, tied, classes = KINDS[kind]
    random = np.random.default_rng(3)
    context = Context.parse(spec)
    network = random_network(context, Shape(9, 5, 7, 3, 2, 4, activation, tied, classes), random)
    limits = [9 if item.field == "word" else 5 for item in context.items]
    outcomes = random.integers(7, size=count, dtype=np.int32)
    legal = np.stack([outcomes // 2, np.minimum(outcomes + 2, 7)], axis=1)
    contexts = random.integers(limits, size=(count, len(limits)), dtype=np.int32)
    weights = random.random(count, np.float32)
    return network, Events(contexts, outcomes, legal if kind == "masked" else None, weights)


def loss_and_gradients(network, events, *dropout, threads=2):
    gradients = Parameters(network.parameters.shapes)
    return Backpropagation(network, ThreadPool(threads)).loss(
        events, gradients, *dropout
    ), gradients


def pick(events, rows):
    return Events(*(None if field is None else field[rows] for field in events[:4]))


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize("kind", KINDS)
def test_every_gradient_agrees_with_finite_differences(kind):
    network, events = problem(kind)
    loss, gradients = loss_and_gradients(network, events)
    assert loss == pytest.approx(plain.loss(network, events), rel=1e-5)
    assert Backpropagation(network, ThreadPool(1)).loss(events) == loss
    values = {name: array.astype(float) for name, array in network.parameters.items()}
    for name, array in values.items():
        for index in np.ndindex(array.shape):
            array[index] += 1e-6
            above = plain.loss(network, events, values)
            array[index] -= 2e-6
            below = plain.loss(network, events, values)
            array[index] += 1e-6
            assert gradients[name][index] == pytest.approx((above - below) / 2e-6, abs=2e-5), name


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_gradients_under_dropout_agree_with_finite_differences(kind):
    network, events = problem(kind)
    dropout = Dropout(0.3, 0.4, 1, 2)
    loss, gradients = loss_and_gradients(network, events, dropout)
    assert loss != loss_and_gradients(network, events)[0]
    for name, array in network.parameters.items():
        for index in np.ndindex(array.shape):
            losses, original = [], array[index]
            for step in (0.02, -0.02):
                array[index] = original + step
                losses.append(loss_and_gradients(network, events, dropout, threads=1)[0])
            array[index] = original
            assert gradients[name][index] == pytest.approx((losses[0] - losses[1]) / 0.04, abs=5e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_an_event_of_weight_two_equals_that_event_twice(kind):
    network, events = problem(kind)
    twice = loss_and_gradients(network, pick(events, [0, 1, 2, 1]))
    heavier = pick(events, [0, 1, 2])
    heavier.weights[1] *= 2
    once = loss_and_gradients(network, heavier)
    assert once[0] == pytest.approx(twice[0])
    np.testing.assert_allclose(once[1].flat, twice[1].flat, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_large_batch_is_the_sum_of_its_parts_on_any_threads(kind):
    network, events = problem(kind, 900)
    _, whole = loss_and_gradients(network, events)
    parts = (pick(events, slice(at, at + 30)) for at in range(0, 900, 30))
    total = sum(loss_and_gradients(network, part)[1].flat for part in parts)
    np.testing.assert_allclose(whole.flat, total, atol=2e-4)
    np.testing.assert_array_equal(
        whole.flat, loss_and_gradients(network, events, threads=5)[1].flat
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_gradient_can_go_straight_into_the_parameters(kind):
    network, events = problem(kind, 900)
    _, gradients = loss_and_gradients(network, events)
    stepped = network.parameters.flat - 0.01 * gradients.flat
    Backpropagation(network, ThreadPool(2)).loss(events, network.parameters, scale=-0.01)
    np.testing.assert_allclose(network.parameters.flat, stepped, atol=1e-5)
