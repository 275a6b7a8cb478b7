import numpy as np
import pytest

from slm.data.text.normaliser import Normaliser
from slm.data.text.vocabulary import Vocabulary
from slm.experiments.li2014.compositions import LabelSpecific, MatrixVector, Tensor
from slm.tasks.classify.label_model import LabelModel
from slm.tasks.classify.model import Forest, Gradients
from tests.nn.test_encoder import random_forest
from tests.tasks.classify.samples import small

WIDTH, CATEGORIES = 4, 3
VOCABULARY = Vocabulary(["a", "b"])


def node_by_node(kind, values, leaves, forest):
    """The equations, in double precision."""
    vectors, weights = list(leaves), values["plain_weights"]
    if kind is MatrixVector:
        factors = MatrixVector.SCALE * values["factors"][forest.words]
        matrices = [np.eye(WIDTH) + u.T @ v for u, v in factors]
    for left, right in forest.children:
        x = np.concatenate([vectors[left], vectors[right]])
        if kind is LabelSpecific:
            f = x @ (weights + values["category_weights"][forest.categories[len(vectors)]])
        elif kind is Tensor:
            f = x @ weights + Tensor.SCALE * np.einsum("i,ikj,j", x, values["tensor"], x)
        else:
            crossed = vectors[left] @ matrices[right], vectors[right] @ matrices[left]
            f = np.concatenate(crossed) @ weights
            matrices.append(np.hstack([matrices[left], matrices[right]]) @ values["matrix_weights"])
        vectors.append(np.tanh(f + values["plain_bias"]))
    return np.array(vectors)


@pytest.mark.parametrize("kind", [LabelSpecific, MatrixVector, Tensor])
@pytest.mark.parametrize("lengths", [[1, 2, 9, 6], [1, 1]])
def test_a_rival_follows_its_equations_and_their_finite_differences(kind, lengths):
    random = np.random.default_rng(0)
    leaves, children = random_forest(random, lengths, WIDTH)
    words = random.integers(len(VOCABULARY.symbols), size=len(leaves))
    categories = random.integers(CATEGORIES, size=len(leaves) + len(children))
    model = LabelModel(small(), ("x", "y"), Normaliser(), VOCABULARY, WIDTH, 1, kind, CATEGORIES)
    forest, composition = Forest(words, children, categories), model.composition
    shapes = {**composition.shapes(), **composition.table_shapes()}
    values = {name: 0.4 * random.normal(size=shape) for name, shape in shapes.items()}
    if kind is Tensor:
        values["tensor"] = (values["tensor"] + values["tensor"].T) * 0.3 / Tensor.SCALE
    if kind is MatrixVector:
        values["factors"] /= MatrixVector.SCALE
    model.values |= {name: each.astype(np.float32) for name, each in values.items()}
    nodes = composition.forward(leaves, forest)
    leaves = leaves.astype(float)
    np.testing.assert_allclose(nodes, node_by_node(kind, values, leaves, forest), atol=1e-5)

    pull = random.normal(size=nodes.shape).astype(np.float32)
    gradients = Gradients({name: np.zeros(shape, np.float32) for name, shape in shapes.items()}, {})
    found = {**gradients.dense, "leaves": composition.backward(pull, gradients)}
    for name, rows in gradients.rows.items():
        np.add.at(found[name], *rows)
    for name, array in {**values, "leaves": leaves}.items():
        expected = np.zeros_like(array)
        for at in np.ndindex(array.shape):
            for step in (1e-6, -1e-6):
                array[at] += step
                expected[at] += (pull * node_by_node(kind, values, leaves, forest)).sum() / step / 2
                array[at] -= step
        np.testing.assert_allclose(found[name], expected, rtol=1e-4, atol=1e-4, err_msg=name)
    if kind is Tensor:
        np.testing.assert_allclose(found["tensor"], found["tensor"].T, atol=1e-6)
