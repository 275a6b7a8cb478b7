"""Parses as dependency trees: written as CoNLL-U, and scored as the CoNLL 2018 shared task did."""

from collections.abc import Sequence
from dataclasses import dataclass

from slm.data.text.characters import NO_BREAK_SPACE, is_punctuation
from slm.data.trees.conllu import ROOT, Token
from slm.data.trees.tree import LEFT, Forest


def dependency_tree(forest: Forest, forms: Sequence[str], is_kept: Sequence[bool]) -> list[Token]:
    """The forest is over the forms that the normaliser kept.

    The largest tree's head is the root. Other trees, and the forms that were dropped, hang on it.
    """
    tokens = [Token(form, "PUNCT", ROOT, "") for form in forms]
    places = (at for at, kept in enumerate(is_kept) if kept)
    sizes: dict[int, int] = {}
    for tree in forest:
        heads, nodes = [], tree.bottom_up()
        for node in nodes:
            if not node.children:
                heads.append(at := next(places))
                tokens[at] = tokens[at]._replace(tag=str(node.label))
            elif len(node.children) == 2:
                at = heads.pop(-1 if node.head == LEFT else -2)
                tokens[at] = tokens[at]._replace(head=heads[-1], relation=str(node.label))
        sizes[heads[0]] = len(nodes) - is_punctuation(forms[heads[0]])
    root = max(sizes, key=sizes.__getitem__, default=0)
    for at, token in enumerate(tokens):
        if at == root:
            tokens[at] = token._replace(relation="root")
        elif token.head == ROOT:
            relation = "punct" if token.tag == "PUNCT" else "parataxis"
            tokens[at] = token._replace(head=root, relation=relation)
    return tokens


def format_conllu(tokens: Sequence[Token], number: int) -> str:
    """With the blank line that ends a sentence."""
    rows = [f"# sent_id = {number}"]
    for at, (form, tag, head, relation, _) in enumerate(tokens, 1):
        word = form.replace(NO_BREAK_SPACE, " ")
        rows.append(f"{at}\t{word}\t_\t{tag}\t_\t_\t{head + 1}\t{relation}\t_\t_")
    return "\n".join(rows) + "\n\n"


@dataclass
class AttachmentScores:
    """Over all words, punctuation too. A relation's subtype, after a colon, does not count.

    Each is an F1, which differs from an accuracy only where a token stands for several words.
    """

    gold: int = 0
    predicted: int = 0
    attached: int = 0
    labelled: int = 0

    def add(self, gold: Sequence[Token], predicted: Sequence[Token]) -> None:
        self.gold += sum(token.words for token in gold)
        self.predicted += len(predicted)
        for right, guess in zip(gold, predicted, strict=True):
            is_aligned = right.words == 1 and (right.head == ROOT or gold[right.head].words == 1)
            if is_aligned and right.head == guess.head:
                self.attached += 1
                self.labelled += right.relation.split(":")[0] == guess.relation.split(":")[0]

    @property
    def uas(self) -> float:
        return 2 * self.attached / max(self.gold + self.predicted, 1)

    @property
    def las(self) -> float:
        return 2 * self.labelled / max(self.gold + self.predicted, 1)
