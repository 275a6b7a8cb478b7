"""Training the `paper` predictor beside the same network, weights and batches in PyTorch.

PyTorch gets its batches as ready tensors, and its best settings: dense or sparse embedding
gradients (sparse ones skip weight decay), on BLAS or oneDNN.
slm's time includes reading the contexts.
"""

import math
from functools import partial
from itertools import islice, product

import torch
from torch import Tensor, nn

from benchmarks.peer import ONEDNN_CHOICES
from benchmarks.timing import best_seconds, print_rates
from slm.data.corpus import Corpus
from slm.data.moves import Inventory
from slm.data.text.normaliser import Normaliser
from slm.data.text.vocabulary import Vocabulary
from slm.data.trees.heads import HeadRules
from slm.nn.network import Network
from slm.train.presets import PRESETS
from slm.train.settings import NetworkSettings
from slm.train.supervised import treebank_data, treebank_workshop
from slm.train.treebank import Treebank

EVENTS = 40_000

Batch = tuple[Tensor, Tensor, Tensor]  # context words, context labels, outcomes


class Peer(nn.Module):
    def __init__(
        self, network: Network, settings: NetworkSettings, sparse: bool, onednn: bool
    ) -> None:
        super().__init__()
        self.onednn = onednn
        self.name = f"PyTorch, {'sparse' if sparse else 'dense'} embeddings{', oneDNN' * onednn}"
        start = {name: torch.tensor(values) for name, values in network.parameters.items()}
        self.words = nn.Embedding.from_pretrained(start["word_vectors"], False, sparse=sparse)
        self.labels = nn.Embedding.from_pretrained(start["label_vectors"], False, sparse=sparse)
        self.hidden = _linear(start["hidden_weights"].T, start["hidden_bias"])
        self.output = _linear(start["output_vectors"], start["output_bias"])
        decay = settings.weight_decay * settings.batch
        groups = [
            {
                "params": [self.hidden.weight, self.output.weight],
                "weight_decay": decay,
                "fused": True,
            },
            {"params": [self.hidden.bias, self.output.bias], "fused": True},
            {
                "params": [self.words.weight, self.labels.weight],
                **({} if sparse else {"weight_decay": decay, "fused": True}),
            },
        ]
        self.optimiser = torch.optim.SGD(groups, lr=settings.rate)

    def fit(self, batches: list[Batch]) -> float:
        total = 0.0
        for words, labels, outcomes in batches:
            x = torch.cat([self.words(words).flatten(1), self.labels(labels).flatten(1)], dim=1)
            hidden = torch.sigmoid(self.hidden(x))
            logits = (
                self.output(hidden.to_mkldnn()).to_dense() if self.onednn else self.output(hidden)
            )
            loss = nn.functional.cross_entropy(logits, outcomes, reduction="sum")
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            total += loss.item()
        return total


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0])
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


def compare_training(trees: str, threads: int, rounds: int) -> None:
    treebank = Treebank.read(Corpus((trees,)), None, Normaliser(), HeadRules.english())
    counts = treebank.word_counts()
    settings = PRESETS["paper"](counts.total())
    vocabulary = Vocabulary.most_frequent(counts, settings.vocab_size)
    inventory = Inventory.collect(treebank.train, settings.chain_count)
    examples, data = treebank_data(treebank, settings, vocabulary, inventory)
    workshop = treebank_workshop(examples, settings, vocabulary, inventory, threads)
    trainer = workshop.trainer("predictor", data)
    predictor, context = settings.predictor, trainer.network.context
    batches = list(islice(trainer.batches(examples), EVENTS // predictor.batch))
    tensors = []
    for contexts, outcomes, *_ in batches:
        parts = contexts[:, context.word_columns], contexts[:, context.label_columns], outcomes
        tensors.append(tuple(torch.tensor(part).long().contiguous() for part in parts))

    def fit() -> float:
        return sum(trainer.step(batch, predictor.rate) for batch in batches)

    choices = product((False, True), ONEDNN_CHOICES)
    peers = [Peer(trainer.network, predictor, *choice) for choice in choices]
    ours, theirs = fit(), peers[0].fit(tensors)
    if not math.isclose(ours, theirs, rel_tol=1e-3):
        raise SystemExit(f"The two are not doing the same work: losses {ours} and {theirs}.")
    rivals = {"slm": fit, **{peer.name: partial(peer.fit, tensors) for peer in peers}}
    events = sum(len(outcomes) for _, _, outcomes in tensors)
    title = f"training in batches of {predictor.batch}, events/s"
    print_rates(title, events, best_seconds(rivals, rounds))
    print(
        f"\nMean loss over the first pass: slm {ours / events:.4f}, PyTorch {theirs / events:.4f}"
    )
