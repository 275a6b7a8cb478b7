"""Parses as strings that NLTK reads, and that a notebook draws."""

from slm.data.trees.brackets import read_brackets
from slm.data.trees.tree import Tree
from slm.tasks.svg import Drawing, as_image, caption, stacked
from slm.tasks.tree_picture import draw_tree


class Parse(str):
    """A bracketed tree. `logprob10` is that of the words and the tree together."""

    logprob10: float

    def _drawing(self) -> Drawing:
        trees = (each for each in read_brackets([self], "the parse") if isinstance(each, Tree))
        return stacked(
            [caption(f"log10 P = {self.logprob10:.2f}", "normal"), *map(draw_tree, trees)]
        )

    def _repr_svg_(self) -> str:
        return as_image(self._drawing())


class Parses(list[Parse]):
    """Best first. As a string, it is a tree on each line."""

    def __str__(self) -> str:
        return "\n".join(self)

    def _repr_svg_(self) -> str | None:
        return as_image(stacked([each._drawing() for each in self])) if self else None


def parse_of(tree: str, logprob10: float) -> Parse:
    parse = Parse(tree)
    parse.logprob10 = logprob10
    return parse
