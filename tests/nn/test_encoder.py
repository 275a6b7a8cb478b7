import numpy as np
import pytest

from slm._core.kernels import ThreadPool
from slm.nn.encoder import CELLS, Encoder, EncoderShape
from slm.nn.parameters import Parameters
from tests.oracles import encoder as oracle

pytestmark = pytest.mark.usefixtures("each_instruction_set")


def random_forest(random, sizes, width, extra_parents=0):
    """Trees with so many leaves each, and then parents that share their children with others."""
    leaves, children, first = sum(sizes), [], 0
    for size in sizes:
        row = list(range(first, first + size))
        first += size
        while len(row) > 1:
            at = random.integers(len(row) - 1)
            children.append(row[at : at + 2])
            row[at : at + 2] = [leaves + len(children) - 1]
    for _ in range(extra_parents):
        children.append(random.integers(leaves + len(children), size=2))
    vectors = random.normal(size=(leaves, width)).astype(np.float32)
    return vectors, np.array(children, np.int32).reshape(-1, 2)


def random_encoder(random, cell, width, gate_width=3, threads=1):
    shape = EncoderShape(cell, width, gate_width)
    parameters = Parameters(shape.of_parameters())
    for values in parameters.values():
        values[...] = random.normal(size=values.shape) / np.sqrt(len(values))
    return Encoder(shape, parameters, ThreadPool(threads)), parameters


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(("width", "gate_width"), [(1, 1), (5, 40), (16, 16), (50, 7)])
def test_vectors_are_the_equations_and_benn_sums_its_four_cases(cell, width, gate_width):
    random = np.random.default_rng(width)
    encoder, parameters = random_encoder(random, cell, width, gate_width)
    leaves, children = random_forest(random, [1, 2, 9, 30], width, 5)
    expected = oracle.encode(cell, parameters, leaves, children)
    np.testing.assert_allclose(encoder.forward(leaves, children), expected, atol=1e-5)
    gates = oracle.gate(parameters, expected[children]) if cell != "recursive" else 1
    np.testing.assert_allclose(encoder.gates(), gates, atol=1e-5)


@pytest.mark.parametrize("cell", CELLS)
def test_gradients_agree_with_finite_differences(cell):
    random = np.random.default_rng(0)
    encoder, parameters = random_encoder(random, cell, 5)
    leaves, children = random_forest(random, [1, 3, 6], 5, 3)
    slopes = random.normal(size=encoder.forward(leaves, children).shape).astype(np.float32)
    gradients = Parameters(parameters.shapes)
    found = {"leaves": encoder.backward(slopes, gradients), **gradients}
    exact = {name: each.astype(float) for name, each in {"leaves": leaves, **parameters}.items()}
    for name, values in exact.items():
        for at in np.ndindex(values.shape):
            losses = []
            for change in (1e-6, -2e-6):
                values[at] += change
                losses.append(
                    (slopes * oracle.encode(cell, exact, exact["leaves"], children)).sum()
                )
            values[at] += 1e-6
            assert found[name][at] == pytest.approx((losses[0] - losses[1]) / 2e-6, abs=2e-5), name


@pytest.mark.parametrize("cell", ["wnn", "benn"])
def test_open_gates_give_the_plain_recursive_network(cell):
    random = np.random.default_rng(0)
    gated, parameters = random_encoder(random, cell, 20)
    parameters["encoder_gate_bias"][:] = parameters["encoder_gate_vector"][:] = 100
    plain = Encoder(EncoderShape("recursive", 20, 3), parameters, ThreadPool(1))
    forest = random_forest(random, [12, 4], 20)
    np.testing.assert_allclose(gated.forward(*forest), plain.forward(*forest), atol=1e-6)
    assert (gated.gates() == 1).all()


@pytest.mark.parametrize("cell", CELLS)
def test_no_bit_depends_on_the_threads(cell):
    def results(threads):
        random = np.random.default_rng(0)
        encoder, parameters = random_encoder(random, cell, 18, threads=threads)
        vectors = encoder.forward(*random_forest(random, [20] * 60, 18, 20))
        gradients = Parameters(parameters.shapes)
        return [
            each.tobytes()
            for each in (vectors, encoder.backward(vectors, gradients), gradients.flat)
        ]

    assert results(1) == results(2) == results(5)


def test_a_very_deep_tree_needs_no_stack():
    random, depth = np.random.default_rng(0), 200_000
    encoder, parameters = random_encoder(random, "wnn", 2)
    children = np.stack([np.arange(depth) + depth, np.arange(depth) + 1], axis=1).astype(np.int32)
    children[0, 0] = 0
    vectors = encoder.forward(random.normal(size=(depth + 1, 2)).astype(np.float32), children)
    expected = oracle.parent("wnn", parameters, *vectors[children[-1]])
    np.testing.assert_allclose(vectors[-1], expected, atol=1e-5)
    assert encoder.backward(vectors, Parameters(parameters.shapes)).shape == (depth + 1, 2)


def test_leaves_alone_pass_through():
    encoder, parameters = random_encoder(np.random.default_rng(0), "benn", 3)
    leaves, gradients = np.ones((2, 3), np.float32), Parameters(parameters.shapes)
    assert (encoder.forward(leaves, np.zeros((0, 2), np.int32)) == leaves).all()
    assert (encoder.backward(2 * leaves, gradients) == 2).all()
    assert not gradients.flat.any()


@pytest.mark.parametrize("children", [[[0, 2]], [[0, 3], [0, 1]], [[-1, 0]], [[0, 9]]])
def test_children_must_come_before_their_parent(children):
    encoder, parameters = random_encoder(np.random.default_rng(0), "wnn", 3)
    with pytest.raises(ValueError, match=r"outside|before its child"):
        encoder.forward(np.ones((2, 3), np.float32), np.array(children, np.int32))
    with pytest.raises(ValueError, match="no forward pass"):
        encoder.backward(np.ones((3, 3), np.float32), parameters)
