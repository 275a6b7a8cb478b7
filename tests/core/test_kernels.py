"""Each kernel, on each instruction set that this processor has, against NumPy."""

import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slm._core import kernels, nn
from slm._core.kernels import ThreadPool
from slm._core.nn import Classes, softmax_loss

THREADS = ThreadPool(3)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def ids(values):
    return np.array(values, np.int32)


@pytest.mark.usefixtures("each_instruction_set")
class TestAgainstNumPy:
    @given(
        st.integers(0, 40), st.integers(0, 600), st.integers(1, 450), st.booleans(), st.booleans()
    )
    def test_product(self, rows, inner, columns, turn_a, turn_b):
        a = normal(inner, rows).T if turn_a else normal(rows, inner)
        b = normal(columns, inner, seed=1).T if turn_b else normal(inner, columns, seed=1)
        bias, frame = normal(columns), np.full((rows, columns + 2), 7, np.float32)
        out, exact = frame[:, 1:-1], a.astype(float) @ b
        THREADS.matmul(a, b, out, bias)
        lengths = np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=0))
        assert (abs(out - exact - bias) <= 1e-6 + 7e-5 * lengths).all()
        THREADS.matmul(a, b, out, add=True)
        assert (abs(out - 2 * exact - bias) <= 2e-6 + 14e-5 * lengths).all()
        assert (frame[:, [0, -1]] == 7).all()

    @pytest.mark.parametrize("scale", [0, 1e-12, 1, 1e12])
    @pytest.mark.parametrize("turned", [False, True])
    def test_a_product_of_aligned_vectors_does_not_overflow(self, scale, turned):
        a = np.full((70, 256), scale, np.float32, order="F" if turned else "C")
        a[1, 1:] = 0
        out = np.empty((70, 70), np.float32)
        THREADS.matmul(a, -a.T, out)
        np.testing.assert_allclose(out, -a.astype(float) @ a.T, rtol=1e-3)

    @pytest.mark.parametrize("bad", [np.nan, np.inf])
    def test_a_value_that_is_not_finite_comes_through_a_product(self, bad):
        a, b, out = normal(8, 64), normal(64, 48), np.empty((8, 48), np.float32)
        a[2, 5] = b[9, 7] = bad
        THREADS.matmul(a, b, out)
        assert np.isfinite(out).sum() == 7 * 47

    def test_a_row_of_a_product_does_not_depend_on_its_batch_or_threads(self):
        a, b = normal(23, 300), normal(300, 421)
        whole = np.empty((23, 421), np.float32)
        THREADS.matmul(a, b, whole)
        for rows in range(1, 10):
            part = np.empty((rows, 421), np.float32)
            ThreadPool(1).matmul(a[:rows], b, part)
            np.testing.assert_array_equal(part, whole[:rows])

    @pytest.mark.parametrize("width", [1, 7, 16, 33, 130])
    @pytest.mark.parametrize("scale", [1, 40])
    def test_softmax_masks_before_normalising(self, width, scale):
        logits = scale * normal(2, width + 3)
        legal, weights = ids([[0, width], [3, width + 3]]), np.float32([1, 0.25])
        targets = ids([width - 1, 3])
        gradient = logits.copy()
        found = softmax_loss(THREADS, gradient, targets, legal, weights)
        for row, (first, end) in enumerate(legal):
            exact = np.full(width + 3, -np.inf)
            exact[first:end] = logits[row, first:end]
            exact -= np.logaddexp.reduce(exact)
            assert found[row] == pytest.approx(exact[targets[row]], rel=1e-5, abs=1e-5)
            wanted = weights[row] * (np.exp(exact) - (np.arange(width + 3) == targets[row]))
            np.testing.assert_allclose(gradient[row], wanted, atol=1e-6)

    @pytest.mark.parametrize("activation", ["relu", "sigmoid"])
    def test_activation_with_dropout_and_its_derivative(self, activation):
        x, upstream = 5 * normal(50, 37), normal(50, 37, seed=1)
        mask, y, gradient = np.ones_like(x), x.copy(), upstream.copy()
        nn.dropout(THREADS, mask, 0.25, 11)
        nn.activate_forward(THREADS, y, activation, 0.25, 11)
        nn.activate_backward(THREADS, gradient, y, activation, 0.25)
        exact = np.maximum(x, 0) if activation == "relu" else 1 / (1 + np.exp(-x.astype(float)))
        slope = x > 0 if activation == "relu" else exact * (1 - exact)
        np.testing.assert_allclose(y, exact * mask, rtol=2e-6)
        np.testing.assert_allclose(gradient, upstream * slope * mask, atol=2e-6)

    def test_dropout_keeps_the_mean_and_draws_independent_masks(self):
        masks = np.ones((2, 400, 384), np.float32)
        for mask, key in zip(masks, (5, 2**32 - 7), strict=True):
            nn.dropout(THREADS, mask, 0.3, key)
        assert np.unique(masks) == pytest.approx([0, 1 / 0.7])
        assert masks.mean() == pytest.approx(1, abs=0.01)
        one = masks[0]
        for a, b in ((one, masks[1]), (one[1:], one[:-1]), (one[:, 1:], one[:, :-1])):
            assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.01

    def test_embedding_and_bias(self):
        table, symbols = (
            normal(9, 19),
            np.random.default_rng(0).integers(9, size=(40, 3), dtype=np.int32),
        )
        x, gradient, exact = np.empty((40, 57), np.float32), np.zeros_like(table), np.zeros((9, 19))
        nn.embed_forward(THREADS, table, symbols, x)
        np.testing.assert_array_equal(x, table[symbols].reshape(40, 57))
        nn.embed_backward(THREADS, gradient, symbols, x)
        np.add.at(exact, symbols, table[symbols])
        np.testing.assert_allclose(gradient, exact, rtol=1e-5)
        wide, sums = normal(5, 3001), np.ones(3001, np.float32)
        nn.bias_backward(THREADS, sums, wide)
        np.testing.assert_allclose(sums, 1 + wide.sum(axis=0), atol=1e-5)

    def test_blend(self):
        y, x = normal(9001), normal(9001, seed=1)
        exact = 0.5 * y - 2 * x
        nn.blend(THREADS, y, 0.5, x, -2)
        np.testing.assert_allclose(y, exact, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: THREADS.matmul(normal(2, 3), normal(4, 5), normal(2, 5)), "do not fit"),
        (lambda: THREADS.matmul(normal(2, 3), normal(3, 5), normal(2, 4)), "expected shape"),
        (lambda: THREADS.matmul(normal(2, 3).astype(float), normal(3, 5), normal(2, 5)), "float32"),
        (lambda: THREADS.matmul(normal(2, 3), normal(3, 5), normal(5, 2).T), "contiguous"),
        (lambda: nn.embed_forward(THREADS, normal(4, 2), ids([[4]]), normal(1, 2)), "is outside"),
        (lambda: nn.embed_forward(THREADS, normal(4, 2), ids([[-1]]), normal(1, 2)), "is outside"),
        (
            lambda: softmax_loss(THREADS, normal(1, 4), ids([0]), ids([[1, 4]]), normal(1)),
            "not legal",
        ),
        (lambda: Classes(ids([0, 2, 2])), "class is empty"),
    ],
)
def test_bad_shapes_and_ids_are_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_the_fastest_instruction_set_is_the_default():
    assert kernels.instruction_sets()[0] == "portable"
    assert kernels.instruction_set() == kernels.instruction_sets()[-1]


@pytest.mark.skipif("avx512" in kernels.instruction_sets(), reason="the real kernels are tested")
def test_sixteen_lane_kernels_on_a_processor_without_them(tmp_path):
    here = Path(__file__).parent
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    flags = ["-std=c++17", "-pthread", "-w", "-DSLM_PORTABLE_LANES=16"]
    headers = here.parents[1] / "cython_ext/kernels"
    program = tmp_path / "check"
    subprocess.run(
        [*compiler, *flags, "-I", headers, here / "check_kernels.cpp", "-o", program], check=True
    )
    assert subprocess.run([program], capture_output=True, text=True).stdout.endswith(
        "\n0 failures\n"
    )
