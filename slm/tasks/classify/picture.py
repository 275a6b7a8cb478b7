"""Draws each node's gate on its tree, as SVG or as a page of HTML."""

from collections.abc import Iterator

import numpy as np

from slm._core.arrays import Floats
from slm.data.text.characters import plain_spelling
from slm.io.errors import InputError
from slm.tasks.classify.coherence import CoherenceModel
from slm.tasks.classify.examples import Examples
from slm.tasks.classify.label_model import LabelModel, document_trees, softmax
from slm.tasks.classify.model import Classifier, CompiledComposition
from slm.tasks.svg import (
    LETTER,
    LINE,
    MARGIN,
    Drawing,
    as_image,
    as_page,
    caption,
    stacked,
    svg_text,
    text_width,
)

MAX_DRAWN_TOKENS = 20_000  # of one example

_LEGEND = "A node's number and shade are its gate: how far its parent lets it through, from 0 to 1."
_RADIUS, _LEVEL = 13, 34  # pixels
_CLOSED, _OPEN = np.array([247, 251, 255]), np.array([8, 69, 148])


def gates_of(model: Classifier, example: Examples) -> tuple[Floats, Floats]:
    """One document's node vectors and gates. A node that has no parent has NaN."""
    assert isinstance(model.composition, CompiledComposition)
    nodes = model.encode(example)
    gates = np.full(len(nodes), np.nan, np.float32)
    gates[example.children] = model.composition.encoder.gates()
    if isinstance(model, LabelModel) and len(example.lengths) > 1:
        children = document_trees(example)[0]
        model.recurrence.forward(nodes[example.roots], children)
        is_sentence = children < len(example.lengths)
        gates[example.roots[children[is_sentence]]] = model.recurrence.gates()[is_sentence]
    return nodes, gates


def as_svg(model: Classifier, examples: Examples) -> str:
    legend = caption(_LEGEND, "normal")
    return as_image(stacked([legend, *_documents(model, examples)])) + "\n"


def as_html(model: Classifier, examples: Examples) -> str:
    return as_page("Gates", _LEGEND, _documents(model, examples))


def _documents(model: Classifier, examples: Examples) -> Iterator[Drawing]:
    for number in range(len(examples)):
        example = examples.select(np.array([number]))
        if len(example.tokens) > MAX_DRAWN_TOKENS:
            raise InputError(
                f"example {number + 1} has more than {MAX_DRAWN_TOKENS:,} tokens to draw",
                "Give a shorter text",
            )
        nodes, gates = gates_of(model, example)
        if isinstance(model, LabelModel):
            verdict = _verdict(model, model.probabilities(example)[0])
            notes = [_verdict(model, each) for each in softmax(model.logits(nodes))]
        else:
            assert isinstance(model, CoherenceModel)
            verdict, notes = f"score {next(model.order_scores(example))[0]:.3f}", [""] * len(nodes)
        trees = _trees(example, gates, notes)
        yield stacked([caption(f"{number + 1}. {verdict}", "bold"), *trees])


def _verdict(model: Classifier, probabilities: np.typing.NDArray[np.float64]) -> str:
    return f"label {model.classes[probabilities.argmax()]} (p = {probabilities.max():.2f})"


def _trees(example: Examples, gates: Floats, notes: list[str]) -> Iterator[Drawing]:
    children, first_parent = example.children.tolist(), len(example.tokens)
    leaf, parent = 0, first_parent
    for tokens in example.sentences(0):
        words = dict(enumerate(map(plain_spelling, tokens), leaf))
        parents = range(parent, parent + len(tokens) - 1)
        yield _tree(words, {at: children[at - first_parent] for at in parents}, gates, notes)
        leaf, parent = leaf + len(tokens), parents.stop


def _tree(
    words: dict[int, str], parents: dict[int, list[int]], gates: Floats, notes: list[str]
) -> Drawing:
    across: dict[int, float] = {}
    levels, width = dict.fromkeys(words, 0), float(MARGIN)
    for node, word in words.items():
        room = max(2 * _RADIUS, text_width(word)) + LETTER
        across[node], width = width + room / 2, width + room
    for node, (left, right) in parents.items():
        across[node] = (across[left] + across[right]) / 2
        levels[node] = 1 + max(levels[left], levels[right])
    floor = MARGIN + _LEVEL * max(levels.values())
    down = {node: floor - _LEVEL * level for node, level in levels.items()}
    parts = [
        f'<path d="M{across[node]:.0f} {down[node]}H{across[child]:.0f}V{down[child]}" fill="none" '
        f'stroke="#778" stroke-width="{0.5 + 3 * gates[child]:.1f}"/>'
        for node, pair in parents.items()
        for child in pair
    ]
    parts += [_node(across[at], down[at], float(gates[at]), notes[at]) for at in levels]
    parts += [
        f'<text x="{across[node]:.0f}" y="{floor + _RADIUS + 17}">{svg_text(word)}</text>'
        for node, word in words.items()
    ]
    elements = '<g text-anchor="middle">' + "\n".join(parts) + "</g>"
    return Drawing(elements, width + MARGIN, floor + _RADIUS + LINE + MARGIN)


def _node(x: float, y: int, gate: float, note: str) -> str:
    share = 0 if np.isnan(gate) else gate
    red, green, blue = np.rint(_CLOSED + share * (_OPEN - _CLOSED)).astype(int)
    return (
        f'<g><title>{svg_text(note)}</title><circle cx="{x:.0f}" cy="{y}" r="{_RADIUS}" '
        f'fill="#{red:02x}{green:02x}{blue:02x}" stroke="#556"/>'
        f'<text x="{x:.0f}" y="{y + 4}" font-size="10" fill="{"#fff" if share > 0.6 else "#000"}">'
        f"{'' if np.isnan(gate) else f'{gate:.2f}'}</text></g>"
    )
