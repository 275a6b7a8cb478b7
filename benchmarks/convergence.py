"""Training the `default` networks to their final dev perplexity, beside the same in PyTorch.

Both take the same steps from the same weights. slm's time is the whole of its fitting. PyTorch's is
its steps alone: it gets its batches, weight averaging and held-out checks from slm for nothing.
"""

import math
import time
from dataclasses import replace
from itertools import islice, product

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.peer import ONEDNN_CHOICES
from slm._core.kernels import ThreadPool
from slm.data.corpus import Corpus
from slm.data.text.vocabulary import END_ID
from slm.lm.storage import load_parser
from slm.lm.structured import ROLES
from slm.nn.layers import Events
from slm.tasks.perplexity import measure_perplexity
from slm.training.components import ParseTrainer
from slm.training.inputs import Treebank, words_of
from slm.training.loop import fit
from slm.training.presets import PRESETS
from slm.training.progress import Progress
from slm.training.stages.supervised import treebank_training

_PROBE_STEPS = 20


class PeerSteps:
    """Takes the place of a trainer's `learn`, and works on its very weights."""

    def __init__(self, trainer: ParseTrainer, onednn: bool, by_class: bool) -> None:
        self.seconds, self._onednn, self._by_class = 0.0, onednn, by_class
        self._network, self._settings = trainer.network, trainer.settings
        self._batch = trainer.optimiser.batch
        parameters = self._network.parameters.items()
        self._values = {name: torch.from_numpy(each).requires_grad_() for name, each in parameters}
        groups = [
            {
                "params": [each for each in self._values.values() if each.ndim == ndim],
                "weight_decay": decay,
            }
            for ndim, decay in ((2, self._settings.weight_decay), (1, 0))
        ]
        self._optimiser = torch.optim.AdamW(groups, eps=self._settings.epsilon, fused=True)
        if classes := self._network.classes:
            self._class_of = torch.tensor(classes.class_of).long()
            self._members, sizes = self._class_of.argsort(stable=True), self._class_of.bincount()
            self._rank = self._members.argsort() - (sizes.cumsum(0) - sizes)[self._class_of]
            self._sizes = sizes.tolist()

    def __call__(self, events: Events, rate: float) -> float:
        context = self._network.context
        words, labels, outcomes = (
            torch.tensor(part).long().contiguous()
            for part in (
                events.contexts[:, context.word_columns],
                events.contexts[:, context.label_columns],
                events.outcomes,
            )
        )
        legal = None if events.legal is None else torch.tensor(events.legal)
        start = time.perf_counter()
        loss = self._loss(words, labels, outcomes, legal)
        for group in self._optimiser.param_groups:
            group["lr"] = rate
        self._optimiser.zero_grad()
        (loss / self._batch).backward()
        self._optimiser.step()
        self.seconds += time.perf_counter() - start
        return loss.item()

    def _loss(
        self, words: Tensor, labels: Tensor, outcomes: Tensor, legal: Tensor | None
    ) -> Tensor:
        values, settings = self._values, self._settings
        parts = (words, values["word_vectors"]), (labels, values["label_vectors"])
        x = torch.cat([functional.embedding(*part).flatten(1) for part in parts], dim=1)
        x = _dropout(x, settings.input_dropout)
        hidden = self._linear(x, values["hidden_weights"].T, values["hidden_bias"]).relu_()
        hidden = _dropout(hidden, settings.dropout)
        if self._network.classes:
            return self._factored_loss(hidden @ values["projection"], outcomes)
        logits = self._linear(hidden, values["output_vectors"], values["output_bias"])
        if legal is not None:
            moves = torch.arange(logits.shape[1])
            logits = logits.masked_fill((moves < legal[:, :1]) | (moves >= legal[:, 1:]), -math.inf)
        return functional.cross_entropy(logits, outcomes, reduction="sum")

    def _factored_loss(self, features: Tensor, outcomes: Tensor) -> Tensor:
        """A product for each class, or else one over all words with a mask."""
        values, classes = self._values, self._class_of[outcomes]
        logits = functional.linear(features, values["class_vectors"], values["class_bias"])
        loss = functional.cross_entropy(logits, classes, reduction="sum")
        vectors, bias = values["word_vectors"][END_ID:], values["output_bias"]
        if not self._by_class:
            logits = self._linear(features, vectors, bias)
            logits = logits.masked_fill(classes[:, None] != self._class_of, -math.inf)
            return loss + functional.cross_entropy(logits, outcomes, reduction="sum")
        order, counts = classes.argsort(), classes.bincount(minlength=len(self._sizes)).tolist()
        for rows, ranks, weights, offsets in zip(
            features.index_select(0, order).split(counts),
            self._rank[outcomes[order]].split(counts),
            vectors.index_select(0, self._members).split(self._sizes),
            bias.index_select(0, self._members).split(self._sizes),
            strict=True,
        ):
            if len(rows) and len(weights) > 1:
                logits = functional.linear(rows, weights, offsets)
                loss = loss + functional.cross_entropy(logits, ranks, reduction="sum")
        return loss

    def _linear(self, x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
        if self._onednn:
            return functional.linear(x.to_mkldnn(), weights.contiguous(), bias).to_dense()
        return functional.linear(x, weights, bias)


def _dropout(x: Tensor, rate: float) -> Tensor:
    return functional.dropout(x, rate) if rate else x


def compare_convergence(model_path: str, train: str, dev: str, threads: int) -> None:
    """The model gives its vocabulary, tags and moves, and none of its weights."""
    model = load_parser(model_path)
    treebank = Treebank.read(Corpus((train,)), Corpus((dev,)), model.normaliser, model.head_rules)
    settings = PRESETS["default"](treebank.word_counts().total())
    symbols = model.vocabulary, model.inventory
    training = treebank_training(treebank, settings, *symbols, ThreadPool(threads))

    def probe(role: str, onednn: bool, by_class: bool) -> float:
        trainer = training.trainer(role)
        steps = PeerSteps(trainer, onednn, by_class)
        for number, events in enumerate(islice(trainer.batches(0), _PROBE_STEPS)):
            steps.seconds *= number > 2  # the first ones warm it up
            steps(events, 0.0)
        return steps.seconds

    def check(role: str) -> None:
        plain = replace(settings.network(role), dropout=0, input_dropout=0)
        same = replace(training, settings=replace(settings, **{role: plain}))
        ours, peer = same.trainer(role), same.trainer(role)
        batches = list(islice(ours.batches(0), _PROBE_STEPS))
        one, other = (
            sum(learn(events, plain.rate / 4) for events in batches)
            for learn in (ours.learn, PeerSteps(peer, False, True))
        )
        if not math.isclose(one, other, rel_tol=2e-3):
            raise SystemExit(f"The two {role}s do not do the same work: losses {one} and {other}.")

    for role in ROLES:
        check(role)
    print("\n| training | seconds | the parser's dev perplexity |\n|---|---|---|")
    seconds = {"slm": 0.0, "PyTorch": 0.0}
    networks = {name: {} for name in seconds}
    for role, name in product(ROLES, seconds):
        trainer, steps = training.trainer(role), None
        if name == "PyTorch":
            choice = min(product(ONEDNN_CHOICES, (False, True)), key=lambda c: probe(role, *c))
            trainer.learn = steps = PeerSteps(trainer, *choice)
        start = time.perf_counter()
        epochs = trainer.settings.epochs
        fit(trainer, trainer.settings, epochs * trainer.steps_per_epoch, role, Progress())
        seconds[name] += steps.seconds if steps else time.perf_counter() - start
        networks[name][role] = trainer.network
    for name, components in networks.items():
        trained = replace(model, components=components)
        ppl = measure_perplexity(trained, words_of(treebank.held_out), threads).ppl
        print(f"| {name} | {seconds[name]:.0f} | {ppl:.1f} |")
    print(f"\nslm is {seconds['PyTorch'] / seconds['slm']:.2f}× as fast.", flush=True)
