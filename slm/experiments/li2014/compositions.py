"""The paper's rival compositions, in NumPy. Each takes a whole level of the trees at once."""

from abc import abstractmethod
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from slm._core.arrays import Floats
from slm.nn.encoder import EncoderShape
from slm.nn.parameters import Shapes
from slm.tasks.classify.examples import Numbers
from slm.tasks.classify.model import Classifier, Composition, Forest, Gradients


def levels_of(forest: Forest) -> Numbers:
    """Of each parent: one more than its higher child's. A leaf's is 0."""
    levels = [0] * len(forest.words)
    for left, right in forest.children.tolist():
        levels.append(1 + max(levels[left], levels[right]))
    return np.array(levels[len(forest.words) :], np.intp)


class _ByLevel(Composition):
    """A parent is tanh(f(l, r) + b). Each f includes the plain network's, and starts as that."""

    def __init__(self, model: Classifier) -> None:
        super().__init__(model)
        self._plain = EncoderShape("recursive", self.width, 1, "plain")

    def shapes(self) -> Shapes:
        return self._plain.of_parameters()

    def initialise(self, random: np.random.Generator) -> None:
        self._plain.initialise(self.values, random)

    def forward(self, leaves: Floats, forest: Forest) -> Floats:
        keys = self._keys(forest)
        order = np.argsort(keys, kind="stable")
        self._forest, self._parents = forest, order + len(leaves)
        self._children = forest.children[order]
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1)).tolist()
        self._runs = [slice(*ends) for ends in pairwise([*starts, len(order)])]
        self._nodes = nodes = np.empty((len(leaves) + len(order), self.width), np.float32)
        nodes[: len(leaves)] = leaves
        self._start()
        for run in self._runs:
            sums = self._compose(run, nodes[self._children[run]])
            nodes[self._parents[run]] = np.tanh(sums + self.values["plain_bias"])
        return nodes.copy()

    def backward(self, node_gradients: Floats, gradients: Gradients) -> Floats:
        back = node_gradients.copy()
        sums_back = 1 - np.square(self._nodes[self._parents])
        for run in reversed(self._runs):
            sums_back[run] *= back[self._parents[run]]
            children = self._children[run]
            pairs_back = self._compose_back(run, self._nodes[children], sums_back[run], gradients)
            back[children] += pairs_back.reshape(-1, 2, self.width)
        gradients.dense["plain_bias"][...] += sums_back.sum(axis=0)
        self._finish(sums_back, gradients)
        return back[: len(self._forest.words)]

    def _keys(self, forest: Forest) -> Numbers:
        """Parents with one key are a run, and are composed together, after any with a lower key."""
        return levels_of(forest)

    @abstractmethod
    def _start(self) -> None:
        """Before the first run of a forward pass."""

    @abstractmethod
    def _compose(self, run: slice, pairs: Floats) -> Floats:
        """f of `pairs`, which is (parents, 2, width)."""

    @abstractmethod
    def _compose_back(
        self, run: slice, pairs: Floats, back: Floats, gradients: Gradients
    ) -> Floats:
        """The gradient of `pairs`, from that of f."""

    @abstractmethod
    def _finish(self, back: Floats, gradients: Gradients) -> None:
        """After the last run of a backward pass, with the gradient of every parent's f."""

    def _product(self, a: Floats, b: Floats) -> Floats:
        out = np.empty((len(a), b.shape[1]), np.float32)
        self.model.thread_pool.matmul(a, b, out)
        return out

    def _add_outer(self, x: Floats, back: Floats, gradient: Floats) -> None:
        if len(x):
            self.model.thread_pool.matmul(x.T, back, gradient, add=True)

    def _joined(self, pairs: Floats) -> Floats:
        return pairs.reshape(-1, 2 * self.width)


class LabelSpecific(_ByLevel):
    """A matrix for each category of parent: a shared one plus its own, so that rare ones work."""

    def shapes(self) -> Shapes:
        own = (self.model.categories, 2 * self.width, self.width)
        return {**super().shapes(), "category_weights": own}

    def _keys(self, forest: Forest) -> Numbers:
        return levels_of(forest) * self.model.categories + forest.categories[len(forest.words) :]

    def _start(self) -> None:
        self._categories = self._forest.categories[self._parents]
        shared, own = self.values["plain_weights"], self.values["category_weights"]
        self._weights: Mapping[int, Floats] = {
            category: shared + own[category] for category in set(self._categories.tolist())
        }

    def _compose(self, run: slice, pairs: Floats) -> Floats:
        return self._product(self._joined(pairs), self._weights[self._categories[run.start]])

    def _compose_back(
        self, run: slice, pairs: Floats, back: Floats, gradients: Gradients
    ) -> Floats:
        return self._product(back, self._weights[self._categories[run.start]].T)

    def _finish(self, back: Floats, gradients: Gradients) -> None:
        joined = self._joined(self._nodes[self._children])
        self._add_outer(joined, back, gradients.dense["plain_weights"])
        for category in self._weights:
            chosen = self._categories == category
            own = gradients.dense["category_weights"][category]
            self._add_outer(joined[chosen], back[chosen], own)


class Tensor(_ByLevel):
    """RNTN: with x = [l; r], element k of f is x W_k + x V_k x."""

    # AdamW moves every element alike, and V has far more of them than W has.
    SCALE = 0.02

    def shapes(self) -> Shapes:
        return {**super().shapes(), "tensor": (2 * self.width, self.width, 2 * self.width)}

    def _start(self) -> None:
        """Each V_k starts at 0 and gets symmetric steps, so the gradient of x V_k x is 2 x V_k."""
        self._halves: dict[int, Floats] = {}

    def _compose(self, run: slice, pairs: Floats) -> Floats:
        x = self._joined(pairs)
        flat = self._product(x, self.values["tensor"].reshape(x.shape[1], -1))
        halves = self._halves[run.start] = flat.reshape(len(x), self.width, -1)
        quadratic: Floats = (halves @ x[:, :, None])[:, :, 0]
        return self._product(x, self.values["plain_weights"]) + self.SCALE * quadratic

    def _compose_back(
        self, run: slice, pairs: Floats, back: Floats, gradients: Gradients
    ) -> Floats:
        quadratic: Floats = (back[:, None] @ self._halves[run.start])[:, 0]
        return self._product(back, self.values["plain_weights"].T) + 2 * self.SCALE * quadratic

    def _finish(self, back: Floats, gradients: Gradients) -> None:
        x = self._joined(self._nodes[self._children])
        self._add_outer(x, back, gradients.dense["plain_weights"])
        gradient = gradients.dense["tensor"].reshape(x.shape[1], -1)
        outer = np.einsum("nk,nj->nkj", self.SCALE * back, x)
        self._add_outer(x, outer.reshape(len(x), gradient.shape[1]), gradient)


class MatrixVector(_ByLevel):
    """MV-RNN: f is [l R; r L] W, and the parent's matrix is [L R] M.

    A word's matrix is the identity plus one of low rank, which starts at 0.
    """

    RANK = 3
    SCALE = 10.0  # of the stored factors, since their AdaGrad has the rate that suits AdamW

    def shapes(self) -> Shapes:
        return {**super().shapes(), "matrix_weights": (2 * self.width, self.width)}

    def table_shapes(self) -> Shapes:
        return {"factors": (len(self.model.vocabulary.symbols), 2, self.RANK, self.width)}

    def initialise(self, random: np.random.Generator) -> None:
        super().initialise(random)
        self.values["matrix_weights"][...] = np.tile(np.eye(self.width), (2, 1)) / 2
        first = self.values["factors"][:, 0]
        first[...] = random.standard_normal(first.shape, np.float32)
        first /= self.SCALE * np.sqrt(self.width)

    def backward(self, node_gradients: Floats, gradients: Gradients) -> Floats:
        self._matrices[-1] = 0  # nothing reads a root's matrix
        return super().backward(node_gradients, gradients)

    def _start(self) -> None:
        width, leaves = self.width, len(self._forest.words)
        self._factors = self.SCALE * self.values["factors"][self._forest.words]
        # A node's matrix is kept beside its sibling's, so that a run's [L R] needs no copy.
        # The roots' go to a last, spare place. On the way back, gradients replace them all.
        places = np.full(len(self._nodes), 2 * len(self._children))
        places[self._children.ravel()] = np.arange(2 * len(self._children))
        self._places = np.stack(np.divmod(places, 2))
        self._matrices = np.empty((len(self._children) + 1, width, 2, width), np.float32)
        matrices = self._factors[:, 0].transpose(0, 2, 1) @ self._factors[:, 1]
        matrices.reshape(leaves, -1)[:, :: width + 1] += 1
        self._matrices[self._at(slice(leaves))] = matrices
        self._crossed = np.empty((len(self._children), 2 * width), np.float32)

    def _at(self, nodes: Numbers | slice) -> tuple[Numbers, slice, Numbers]:
        parents, sides = self._places[:, nodes]
        return parents, slice(None), sides

    def _others(self, run: slice) -> Floats:
        """For each child, its sibling's matrix."""
        return self._matrices[run].transpose(0, 2, 1, 3)[:, ::-1]

    def _compose(self, run: slice, pairs: Floats) -> Floats:
        self._crossed[run] = self._joined(pairs[:, :, None] @ self._others(run))
        made = self._product(self._joined(self._matrices[run]), self.values["matrix_weights"])
        self._matrices[self._at(self._parents[run])] = made.reshape(len(pairs), self.width, -1)
        return self._product(self._crossed[run], self.values["plain_weights"])

    def _compose_back(
        self, run: slice, pairs: Floats, back: Floats, gradients: Gradients
    ) -> Floats:
        crossed_back = self._product(back, self.values["plain_weights"].T).reshape(pairs.shape)
        pairs_back: Floats = self._others(run) @ crossed_back[..., None]
        made_back = self._matrices[self._at(self._parents[run])].reshape(-1, self.width)
        joined = self._joined(self._matrices[run])
        self._add_outer(joined, made_back, gradients.dense["matrix_weights"])
        self._matrices[run] = np.einsum("nsi,nsj->nisj", pairs[:, ::-1], crossed_back[:, ::-1])
        self.model.thread_pool.matmul(made_back, self.values["matrix_weights"].T, joined, add=True)
        return pairs_back

    def _finish(self, back: Floats, gradients: Gradients) -> None:
        self._add_outer(self._crossed, back, gradients.dense["plain_weights"])
        words = self._forest.words
        leaves_back = self._matrices[self._at(slice(len(words)))]
        first, second = self._factors[:, 0], self._factors[:, 1]
        parts = second @ leaves_back.transpose(0, 2, 1), first @ leaves_back
        gradients.rows["factors"] = words, self.SCALE * np.stack(parts, axis=1)
