"""Training a WNN on labelled trees, beside the same weights, batches and AdaGrad in PyTorch.

python -m benchmarks.tree_training data/sst/train.txt

PyTorch composes a batch level by level. It gets its indices as ready tensors, and its best
settings: sparse word gradients, fused AdaGrad, either way of collecting children, any thread count.
slm's time includes making its batches. Needs the `bench` extra and idle cores.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import click
import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.timing import best_seconds, print_rates
from slm._core.kernels import instruction_set
from slm._core.machine import obey_forced_instruction_set
from slm.experiments.li2014.compositions import levels_of
from slm.nn.optimisers import AdaGrad
from slm.tasks.classify.examples import Examples
from slm.tasks.classify.model import WORDS, Classifier
from slm.tasks.classify.reading import ExampleReader
from slm.tasks.classify.settings import LABELS, PRESETS
from slm.tasks.classify.training import ClassifierTrainer, Estimator

BATCHES = 100


class Batch(NamedTuple):
    """Nodes are in order of level."""

    words: Tensor
    labels: Tensor
    children: list[Tensor]  # for each level of parents, its left and right children in turn


def prepared(model: Classifier, examples: Examples) -> Batch:
    forest = model.forest(examples)
    levels, leaves = levels_of(forest), len(forest.words)
    parents = np.argsort(levels, kind="stable")
    nodes = np.concatenate([np.arange(leaves), leaves + parents])
    children = torch.tensor(np.argsort(nodes)[forest.children[parents]].ravel())
    return Batch(
        torch.tensor(forest.words).long(),
        torch.tensor(examples.phrase_labels[nodes]).long(),
        list(children.split((2 * np.bincount(levels)[1:]).tolist())),
    )


class Peer:
    def __init__(self, model: Classifier, threads: int, in_place: bool) -> None:
        self.threads, self.in_place = threads, in_place
        self.name = f"PyTorch, {'one buffer' if in_place else 'concatenating'}, threads: {threads}"
        self.values = {
            name: torch.tensor(values, requires_grad=True)
            for name, values in model.values.items()
            if not name.startswith("document")
        }
        dense = [values for name, values in self.values.items() if name != WORDS]
        # The loss is summed, which only AdaGrad's epsilon can tell from a mean.
        adagrad = partial(torch.optim.Adagrad, eps=AdaGrad.EPSILON * model.settings.batch)
        self.optimisers = [
            adagrad(dense, model.settings.rate, fused=True),
            adagrad([self.values[WORDS]], model.settings.vector_rate),
        ]

    def gated(self, h: Tensor) -> Tensor:
        values = self.values
        units = torch.addmm(values["encoder_gate_bias"], h, values["encoder_gate_weights"]).tanh_()
        return h * (units @ values["encoder_gate_vector"]).sigmoid_()[:, None]

    def loss(self, batch: Batch) -> Tensor:
        values = self.values
        levels = [nn.functional.embedding(batch.words, values[WORDS], sparse=True)]
        done, width = 0, levels[0].shape[1]
        outputs = torch.empty(len(batch.labels) if self.in_place else 0, width)
        for children in batch.children:
            if self.in_place:
                outputs[done : done + len(levels[-1])] = self.gated(levels[-1])
                done += len(levels[-1])
            else:
                outputs = torch.cat([outputs, self.gated(levels[-1])])
            x = outputs.index_select(0, children).view(-1, 2 * width)
            levels.append(torch.addmm(values["encoder_bias"], x, values["encoder_weights"]).tanh_())
        logits = torch.addmm(values["output_bias"], torch.cat(levels), values["output_weights"])
        return nn.functional.cross_entropy(logits, batch.labels, reduction="sum")

    def fit(self, batches: list[Batch]) -> float:
        torch.set_num_threads(self.threads)
        total = 0.0
        for batch in batches:
            loss = self.loss(batch)
            loss.backward()
            for optimiser in self.optimisers:
                optimiser.step()
                optimiser.zero_grad()
            total += loss.item()
        return total


@click.command(help=__doc__)
@click.argument("trees")
@click.option("--threads", default=2, show_default=True, help="Each side tries one, and this many.")
@click.option("--rounds", default=3, show_default=True, help="Each figure is the best of these.")
def main(trees: str, threads: int, rounds: int) -> None:
    obey_forced_instruction_set()
    torch.sparse.check_sparse_tensor_invariants.disable()
    examples = ExampleReader().read([trees])
    if examples.phrase_labels is None:
        raise SystemExit("Give trees with a label on every phrase, as SST's have.")
    # PyTorch has no L2 penalty for sparse gradients. slm does that arithmetic even at 0.
    settings = replace(PRESETS[LABELS]["paper"], encoder="wnn", l2=0)
    order = np.random.default_rng(settings.seed).permutation(len(examples))
    order = order[: BATCHES * settings.batch]
    chosen = np.split(order, range(settings.batch, len(order), settings.batch))
    trainers = {
        count: ClassifierTrainer(Estimator(settings, threads=count), examples, None)
        for count in (threads, 1)
    }
    model = trainers[1].model
    batches = [prepared(model, examples.select(each)) for each in chosen]
    peers = [Peer(model, *choice) for choice in product(trainers, (False, True))]

    def fit(trainer: ClassifierTrainer) -> float:
        return sum(trainer.step(examples.select(each), 1)[0] for each in chosen)

    rivals = {f"slm, threads: {count}": partial(fit, each) for count, each in trainers.items()}
    rivals |= {peer.name: partial(peer.fit, batches) for peer in peers}
    losses = {name: work() / len(order) for name, work in rivals.items()}
    if not math.isclose(min(losses.values()), max(losses.values()), rel_tol=1e-3):
        raise SystemExit(f"They are not doing the same work. Their losses are {losses}.")
    print(f"slm kernels: {instruction_set()}; PyTorch {torch.__version__}")
    title = f"a WNN of width {settings.width} in batches of {settings.batch}, trees/s"
    seconds = best_seconds(rivals, rounds)
    best = min(list(seconds)[: len(trainers)], key=seconds.__getitem__)
    print_rates(title, len(order), {best: seconds[best]} | seconds)
    ours, *_, theirs = losses.values()
    print(f"\nMean loss of a tree over the first pass: slm {ours:.4f}, PyTorch {theirs:.4f}")


if __name__ == "__main__":
    main()
