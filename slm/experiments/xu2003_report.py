"""The paper's tables and figures from the experiment's results, and which of its claims hold."""

import math
from collections.abc import Sequence
from itertools import pairwise

from slm.experiments.cells import Result
from slm.experiments.report import Line, Plot, Report, Section, Table
from slm.experiments.xu2003 import CONTEXTS, SWEEP, Variant

_NAMES = {"di": "DI", "kn": "KN", "neural": "neural"}
_PAPER_LAMBDA = {"kn": 0.4, "neural": 0.5}
_LITTLE = 0.01  # a change of perplexity that counts as none


def make_report(results: Result) -> Report:
    cells = _Results(results)
    sections = [
        Section("Set-up", _setup(results["setup"], results["trigram"]["test_ppl"])),
        Section("Table 1: deleted interpolation against Kneser-Ney", [_table_1(cells)]),
        Section("Table 2: longer contexts", [_by_context(cells, CONTEXTS, [0])]),
        Section(
            "Table 3: one iteration of EM",
            [_by_context(cells, results["setup"]["em_contexts"], [0, 1])],
        ),
        Section("Figure 3: test perplexity over training perplexity", [_figure_3(cells)]),
        Section(
            "Figure 4: the neural predictor's learning curves",
            [
                "These are the exponentials of its loss on given parses: the treebank's before EM, "
                "and the weighted N best in EM. They do not compare with the tables' perplexities.",
                _figure_4(cells, results["setup"]["em_contexts"][-1]),
            ],
        ),
        Section("The trigram's weight", [_sweep(cells)]),
        Section("The paper's claims", [_claims(cells, results["setup"]["em_contexts"][-1])]),
    ]
    return Report("Xu, Emami and Jelinek (2003)", sections, results)


class _Results:
    def __init__(self, results: Result) -> None:
        self._models = results["models"]

    def of(self, components: str, context: str, iterations: int = 0) -> Result:
        cell: Result = self._models[Variant(components, context, iterations).name]
        return cell

    def ppl(self, components: str, context: str, iterations: int = 0, weight: float = 0) -> float:
        return float(self.of(components, context, iterations)["sweep"][SWEEP.index(weight)])

    def mixed(self, components: str, context: str, iterations: int = 0) -> float:
        return self.ppl(components, context, iterations, _PAPER_LAMBDA[components])

    def ratios(self, components: str) -> list[float]:
        cells = (self.of(components, context) for context in CONTEXTS)
        return [cell["test_ppl"] / cell["train_ppl"] for cell in cells]


def _setup(setup: Result, trigram: float) -> list[str]:
    sizes = (
        f"{part} {count:,} sentences and {setup['tokens'][part]:,} tokens"
        for part, count in setup["sentences"].items()
    )
    paragraphs = [
        f"Data: {'; '.join(sizes)}. The vocabulary has {setup['vocab_size']:,} words, and "
        f"{setup['test_oov_rate']:.1%} of the test words are outside it. "
        f"{setup['test_sentences_in_training']:,} test sentences also occur in training.",
        f"Networks train for at most {setup['epochs']} epochs (the paper: 50), and "
        f"{setup['em_epochs']} in EM (30). Unless changed below, they use AdamW with a rate "
        "that falls to 0, and not the paper's SGD, so that they converge. The search's "
        f"depth is {setup['depth']} (10), and the seed is {setup['seed']}. Training perplexity is "
        f"measured on {setup['training_sample_tokens']:,} tokens, spread evenly.",
        "The tables give test perplexity. λ is the weight of a Kneser-Ney trigram, which alone "
        f"has {trigram:.1f}; a tuned λ is fitted on the development set. En is after n iterations "
        "of EM, whether or not they helped.",
    ]
    if setup["most_trees"]:
        paragraphs.insert(
            0,
            f"This is a quick trial on the first {setup['most_trees']:,} trees of each split. "
            "Its figures say nothing about the paper.",
        )
    if setup["changes"]:
        paragraphs.append(f"Changed settings: {', '.join(setup['changes'])}.")
    return paragraphs


def _table_1(cells: _Results) -> Table:
    weights = (0, 0.4, 1)
    rows = [
        [f"{_NAMES[kind]}-E{n}", *(f"{cells.ppl(kind, '2H', n, weight):.1f}" for weight in weights)]
        for kind in ("di", "kn")
        for n in (0, 3)
    ]
    return Table(["model (2H)", *(f"λ = {weight}" for weight in weights)], rows)


def _by_context(cells: _Results, contexts: Sequence[str], iterations: Sequence[int]) -> Table:
    rows = [
        [
            f"{_NAMES[kind]}-{context}{f'-E{n}' if len(iterations) > 1 else ''}",
            f"{cell['test_ppl']:.1f}",
            f"{cells.mixed(kind, context, n):.1f} (λ = {weight})",
            f"{cell['tuned_ppl']:.1f} (λ = {cell['tuned_lambda']:.2f})",
        ]
        for kind, weight in _PAPER_LAMBDA.items()
        for context in contexts
        for n in iterations
        for cell in [cells.of(kind, context, n)]
    ]
    return Table(["model", "alone", "with the trigram", "tuned"], rows)


def _figure_3(cells: _Results) -> Plot:
    lines = [Line(_NAMES[kind], CONTEXTS, cells.ratios(kind)) for kind in _PAPER_LAMBDA]
    return Plot("figure-3", "the predictor's context", "test over training perplexity", lines)


def _figure_4(cells: _Results, context: str) -> Plot:
    lines, first = [], 0
    for n in (0, 1):
        epochs = cells.of("neural", context, n)["predictor_epochs"]
        numbers = [first + epoch["number"] for epoch in epochs]
        for label, key in (("training", "train_loss"), ("held-out", "held_out_loss")):
            curve = [math.exp(epoch[key]) for epoch in epochs]
            lines.append(Line(f"{context}-E{n}, {label}", numbers, curve))
        first += len(epochs)
    return Plot("figure-4", "epoch", "exp(loss)", lines)


def _sweep(cells: _Results) -> Plot:
    lines = [
        Line(f"{_NAMES[kind]}-{context}", SWEEP, cells.of(kind, context)["sweep"])
        for kind in _PAPER_LAMBDA
        for context in CONTEXTS
    ]
    return Plot("lambda", "λ, the trigram's weight", "test perplexity", lines)


def _claims(cells: _Results, em_context: str) -> Table:
    def listed(values: Sequence[float], digits: int = 1) -> str:
        return ", ".join(f"{value:.{digits}f}" for value in values)

    def em_pair(kind: str, context: str, n: int) -> list[float]:
        return [cells.ppl(kind, context), cells.ppl(kind, context, n)]

    kn, neural = ([cells.ppl(kind, context) for context in CONTEXTS] for kind in _PAPER_LAMBDA)
    kn_mixed, neural_mixed = (
        min(cells.mixed(kind, each) for each in CONTEXTS) for kind in _PAPER_LAMBDA
    )
    kn_ratios, neural_ratios = map(cells.ratios, _PAPER_LAMBDA)
    kn_growth, neural_growth = (ratios[-1] / ratios[0] for ratios in (kn_ratios, neural_ratios))
    kn_2h, di_2h = (
        [cells.ppl(kind, "2H", n, w) for n in (0, 3) for w in (0, 0.4)] for kind in ("kn", "di")
    )
    di_em, kn_em = em_pair("di", "2H", 3), em_pair("kn", em_context, 1)
    neural_em = em_pair("neural", em_context, 1)
    claims = [
        (
            "Kneser-Ney is better than deleted interpolation throughout",
            all(map(_falls, zip(di_2h, kn_2h, strict=True))),
            f"KN {listed(kn_2h)}; DI {listed(di_2h)}",
        ),
        ("EM improves the deleted-interpolation model", di_em[1] < di_em[0], listed(di_em)),
        (
            f"Kneser-Ney gains nothing (under {_LITTLE:.0%}) from 3H to 3H-1OP",
            kn[2] > (1 - _LITTLE) * kn[1],
            listed(kn[1:]),
        ),
        ("The neural model gains from each longer context", _falls(neural), listed(neural)),
        (
            "Alone, the neural models are worse than the Kneser-Ney ones",
            min(neural) > min(kn),
            f"best neural {min(neural):.1f}; best KN {min(kn):.1f}",
        ),
        (
            "With the trigram, the best neural model beats the best Kneser-Ney one (paper: by 8%)",
            neural_mixed < kn_mixed,
            f"{neural_mixed:.1f} against {kn_mixed:.1f}: {neural_mixed / kn_mixed - 1:+.1%}",
        ),
        (
            "Test over training perplexity is smaller for the neural models",
            max(neural_ratios) < min(kn_ratios),
            f"neural {listed(neural_ratios, 2)}; KN {listed(kn_ratios, 2)}",
        ),
        (
            "That ratio grows with the context for Kneser-Ney, and far less for the neural models",
            _falls(kn_ratios[::-1]) and neural_growth < math.sqrt(kn_growth),
            f"KN ×{kn_growth:.2f}; neural ×{neural_growth:.2f}",
        ),
        (
            "One EM iteration improves the neural model",
            neural_em[1] < neural_em[0],
            listed(neural_em),
        ),
        (
            "One EM iteration does not improve the Kneser-Ney model",
            kn_em[1] >= kn_em[0],
            listed(kn_em),
        ),
    ]
    rows = [
        [claim, "holds" if holds else "does not hold", figures] for claim, holds, figures in claims
    ]
    return Table(["claim", "here", "figures"], rows)


def _falls(values: Sequence[float]) -> bool:
    return all(later < earlier for earlier, later in pairwise(values))
