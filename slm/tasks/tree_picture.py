"""Draws a tree with its words on one line."""

from slm.data.text.characters import plain_spelling
from slm.data.trees.tree import Tree
from slm.tasks.svg import LETTER, LINE, MARGIN, Drawing, svg_text, text_width

_LEVEL = 34


def draw_tree(tree: Tree) -> Drawing:
    nodes, width = tree.bottom_up(), float(MARGIN)
    places: dict[int, tuple[float, int]] = {}  # by the node's id: across, and levels up
    for node in nodes:
        if node.children:
            below = [places[id(child)] for child in node.children]
            places[id(node)] = (below[0][0] + below[-1][0]) / 2, 1 + max(up for _, up in below)
        else:
            room = max(text_width(node.word), text_width(node.label)) + 2 * LETTER
            places[id(node)], width = (width + room / 2, 0), width + room
    floor, parts = MARGIN + _LEVEL * places[id(tree)][1], []

    def point(node: Tree) -> tuple[int, int]:
        across, up = places[id(node)]
        return round(across), floor - _LEVEL * up

    for node in nodes:
        x, y = point(node)
        parts.append(f'<text x="{x}" y="{y}" fill="#1f5fbf">{svg_text(node.label)}</text>')
        for across, down in map(point, node.children):
            path = f"M{x} {y + 4}L{across} {y + _LEVEL - 14}V{down - 14}"
            parts.append(f'<path d="{path}" fill="none" stroke="#778"/>')
        if node.word:
            word = svg_text(plain_spelling(node.word))
            parts.append(f'<text x="{x}" y="{y + 18}" font-weight="bold">{word}</text>')
    elements = '<g text-anchor="middle">' + "\n".join(parts) + "</g>"
    return Drawing(elements, width + MARGIN, floor + LINE + MARGIN)
