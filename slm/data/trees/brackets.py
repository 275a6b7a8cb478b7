"""Reads and writes Penn-style bracketed trees."""

import re
from collections.abc import Generator, Iterable, Iterator

from slm.data.text.characters import BRACKET_NAMES, NO_BREAK_SPACE
from slm.data.trees.tree import OUTER_LABELS, Tree
from slm.io.errors import InputError
from slm.io.text import MAX_LINE_LENGTH

MAX_DEPTH = 100_000
MAX_BRACKETS = 500_000  # opening ones, in one tree
MAX_COMMENT_LENGTH = 1_000_000
_MOST_HELD = 100_000  # brackets or characters, of whole trees

# Markup has no bracket, so that no tree is taken for it, and is not a sentence between marks.
_MARKUP = r"(?!<(?i:s|unk)>\s*\S)(?:<[^<>(]+>[^<(]*)*<[^<>(]+>\s*$"
_COMMENT = re.compile(rf"#|%%|;;|//|\*x\*|{_MARKUP}")
_COMMENT_ENDS = {"/*": "*/", "/~*": "*~/", "<+": "+>", "<!--": "-->"}

_REMEDY = "Fix it, or pass --skip-bad"
_SPACES = " \t\n\r\f\v"
# A whole leaf in one match, because most tokens belong to one; otherwise a bracket or an atom.
# German treebanks have the tag `$(`, whose word may be a bracket too.
_TOKEN = re.compile(
    r"\(([^\s()]+|\$\([^\s()]*(?= (?:[^\w\s()]+|[()]|[-*][LR]RB[-*])\))) "
    r"([^\s()]+|(?<=\$\( )[()])\)|(\()([^\s()]*)|(\)|[^\s()]+)",
    re.ASCII,
)
_FIRST_LABEL = re.compile(r"\s*\(\s*([^\s()]*)", re.ASCII)
_ESCAPES = str.maketrans(
    {"(": BRACKET_NAMES["("], ")": BRACKET_NAMES[")"], **dict.fromkeys(_SPACES, NO_BREAK_SPACE)}
)


def format_tree(tree: Tree) -> str:
    """The tree on one line. Brackets and spaces inside words are spelled so that it reads back."""
    pieces = []
    waiting: list[Tree | None] = [tree]
    while waiting:
        node = waiting.pop()
        if node is None:
            pieces.append(")")
        elif node.word:
            pieces.append(f" ({node.label.translate(_ESCAPES)} {node.word.translate(_ESCAPES)})")
        else:
            pieces.append(f" ({node.label.translate(_ESCAPES)}")
            waiting.append(None)
            waiting += node.children[::-1]
    return "".join(pieces)[1:]


class Comments:
    """Knows the comments and SGML tags that treebanks put between trees."""

    def __init__(self) -> None:
        self.awaited = ""  # what will end a comment of several lines

    def include(self, line: str) -> bool:
        """Lines must be given in order."""
        content = line.lstrip()
        if not self.awaited:
            start = next(filter(content.startswith, _COMMENT_ENDS), None)
            if start is None:
                return _COMMENT.match(content) is not None
            self.awaited = _COMMENT_ENDS[start]
        _, end, rest = content.partition(self.awaited)
        if end:
            self.awaited = ""
        return not rest.strip()


def read_brackets(lines: Iterable[str], path: str) -> Iterator[Tree | InputError]:
    """Each tree as written, or in its place the error that says what is wrong with it."""
    reader, commented = _Reader(path), 0
    for number, line in enumerate(lines, 1):
        yield from reader.read_line(line, number)
        commented = commented + len(line) + 1 if reader.comments.awaited else 0
        if commented > MAX_COMMENT_LENGTH:
            raise reader.open_comment(f"runs past {MAX_COMMENT_LENGTH:,} characters")
    yield from reader.finish()
    if reader.comments.awaited:
        yield reader.open_comment("never ends")


def _tokens(content: str) -> Iterable[tuple[str, ...]]:
    """A list is quicker, but a huge line must be refused before it fills the memory."""
    if len(content) < MAX_DEPTH:
        return _TOKEN.findall(content)
    return (token.groups("") for token in _TOKEN.finditer(content))


class _Reader:
    """Brackets alone decide where a tree ends; the layout only helps to recover from a fault.

    A block runs from one line that opens a tree at the margin to the next. Its trees are held
    back until it ends, because a surplus `)` closes a tree early and shows only afterwards. Only
    a block too large to hold gives up its trees sooner.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._has_read_trees = False
        self.comments = Comments()
        self._comment_line = 0  # where the last comment began
        self._start_block(line=0, margin=0)

    def _start_block(self, line: int, margin: int) -> None:
        self._first_line = line
        self._margin = margin
        self._trees: list[Tree] = []
        self._open: list[tuple[Tree, list[Tree]]] = []  # each with its children so far
        self._margin_lines: dict[int, int] = {}  # by id, the inner nodes that begin at the margin
        self._has_failed = False  # so the rest of the block is passed over
        self._held = 0  # brackets, before the last tree
        self._brackets = 0  # of the last tree
        self._characters = 0  # of the lines that the trees came from
        self._tree_line = line

    def read_line(self, line: str, number: int) -> Iterator[Tree | InputError]:
        content = line.lstrip(_SPACES)
        if not self.comments.awaited:
            self._comment_line = number
        if not content.strip() or (not self._open and self.comments.include(content)):
            return
        indent = len(line) - len(content)
        opening = _FIRST_LABEL.match(line) if indent <= self._margin else None
        # A tree this large, with brackets at the margin, is one that has swallowed those after it.
        has_run_on = 2 * self._brackets > MAX_BRACKETS or 2 * self._characters > MAX_LINE_LENGTH
        if not self._first_line or (
            opening and (not self._open or opening[1] in OUTER_LABELS or has_run_on)
        ):
            yield from self.finish()
            self._start_block(number, indent)
            opening = None
        if not self._has_failed:
            cause = yield from self._read_tokens(content, number, number if opening else 0)
            self._characters += len(content)
            if cause or (cause := self._excess()):
                yield self._fault(cause, self._tree_line if self._excess() else number)
                self._has_failed = True
                self._open.clear()
                self._trees.clear()

    def _excess(self) -> str | None:
        if self._brackets > MAX_BRACKETS:
            return f"the tree opened here has more than {MAX_BRACKETS:,} brackets"
        if self._characters > MAX_LINE_LENGTH:
            return f"the tree opened here has more than {MAX_LINE_LENGTH:,} characters"
        return None

    def _read_tokens(
        self, content: str, line: int, margin_line: int
    ) -> Generator[Tree, None, str | None]:
        """Returns the cause of the first fault, if there is one."""
        opened = self._open
        siblings = opened[-1][1] if opened else self._trees
        for tag, word, bracket, label, other in _tokens(content):
            if not other:
                if not opened:
                    yield from self._start_tree(line)
                self._brackets += 1
                if self._brackets > MAX_BRACKETS:
                    return self._excess()
                if opened and opened[-1][0].word:
                    return f"a bracket follows the word {opened[-1][0].word[:40]!r} in its leaf"
                children: list[Tree] = []
                node = Tree(label, children) if bracket else Tree(tag, (), word)
                siblings.append(node)
                if margin_line:
                    self._margin_lines[id(node)] = margin_line
                    margin_line = 0
                if bracket:
                    if len(opened) == MAX_DEPTH:
                        return f"the tree is more than {MAX_DEPTH:,} brackets deep"
                    opened.append((node, children))
                    siblings = children
            elif other == ")":
                if not opened:
                    return "a closing bracket has no opening one"
                node = opened.pop()[0]
                if not (siblings or node.word or node.label in OUTER_LABELS):
                    return f"the bracket ({node.label[:40]}) needs both a tag and a word"
                siblings = opened[-1][1] if opened else self._trees
            elif not opened or siblings or opened[-1][0].word:
                return f"{other[:40]!r} is not inside a leaf of its own, such as (NN word)"
            elif opened[-1][0].label:
                opened[-1][0].word = other
            else:
                opened[-1][0].label = other
        return None

    def _start_tree(self, line: int) -> Iterator[Tree]:
        self._held += self._brackets
        self._tree_line, self._brackets = line, 0
        if self._held > _MOST_HELD or self._characters > _MOST_HELD:
            self._has_read_trees |= bool(self._trees)
            yield from self._trees
            self._trees.clear()
            self._margin_lines.clear()
            self._held = self._characters = 0

    def finish(self) -> Iterator[Tree | InputError]:
        if self._open:
            yield from self._trees[:-1]
            yield self._never_closes(self._first_line)
            yield from self._swallowed_trees()
        else:
            self._has_read_trees |= bool(self._trees)
            yield from self._trees

    def _swallowed_trees(self) -> Iterator[Tree | InputError]:
        """Trees that have no outer bracket end up as children of an unclosed one before them."""
        if self._open[0][0].label in OUTER_LABELS:
            return
        unclosed = {id(node) for node, _ in self._open}
        for _, children in self._open:
            for child in children:
                if line := self._margin_lines.get(id(child)):
                    yield self._never_closes(line) if id(child) in unclosed else child

    def open_comment(self, fault: str) -> InputError:
        remedy = f"Close it with {self.comments.awaited}"
        return InputError(f"a comment {fault}", remedy, self._path, self._comment_line)

    def _never_closes(self, line: int) -> InputError:
        return self._fault("the tree opened here never closes", line)

    def _fault(self, cause: str, line: int) -> InputError:
        doubt = "" if self._has_read_trees else "; if this is plain text, pass --format text"
        return InputError(cause, _REMEDY + doubt, self._path, line)
