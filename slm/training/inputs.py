"""Reads all that a request names, so that any fault in it is found before training starts."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path

from slm.data.blocks import TextBlock, text_blocks
from slm.data.corpus import Corpus, read_blocks, read_forests
from slm.data.moves import Step, derive
from slm.data.text.mismatch import warn_of_mismatch
from slm.data.text.normaliser import Normaliser
from slm.data.text.tokeniser import Tokeniser, is_raw
from slm.data.text.vocabulary import Vocabulary
from slm.data.trees.formats import TEXT_FORMATS, TREE_READERS, detect_format
from slm.data.trees.heads import HeadRules
from slm.io import check_apart, display_name, expand_paths, is_stream, read_lines
from slm.io.errors import InputError, OutputError, SettingError
from slm.io.paths import without_notices
from slm.io.text import HeldStream
from slm.lm.base import LanguageModel
from slm.lm.ngram.arpa import arpa_ending
from slm.lm.structured import parser_of
from slm.training.request import Request
from slm.training.settings import MAX_VOCABULARY
from slm.training.shards import Spool

LONGEST_KEPT = 10_000  # words; one odd tree or held-out line should not end a run
_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 2000
_HELD_OUT_RUNS = 4

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Treebank:
    train: list[list[Step]]
    held_out: list[list[Step]]
    normaliser: Normaliser
    tokeniser: Tokeniser
    head_rules: HeadRules

    @classmethod
    def read(
        cls,
        train: Corpus,
        dev: Corpus | None,
        normaliser: Normaliser,
        head_rules: HeadRules,
        most_trees: int | None = None,
        learns_case: bool = False,
    ) -> "Treebank":
        """If it `learns_case`, the normaliser takes the case rules that the leaves show."""
        cased = replace(normaliser, keep_case=True) if learns_case else normaliser
        forms: Counter[str] = Counter()
        # The small file first, so that a fault in it is reported at once.
        held_out = _derivations(dev, cased, head_rules, None, most_trees) if dev else []
        trees = _derivations(train, cased, head_rules, forms, most_trees)
        if learns_case:
            normaliser = normaliser.learn(forms)
            token = normaliser.token
            for steps in (*trees, *held_out):
                steps[:] = [Step(token(word) or word, tag, moves) for word, tag, moves in steps]
        if not dev:
            if len(trees) < 2:
                raise InputError(
                    "there is one tree, so none can be held out",
                    "Give more trees, or --dev",
                    train.name,
                )
            chosen = held_out_sentences(len(trees))
            held_out = [trees[index] for index in sorted(chosen)]
            trees = [steps for index, steps in enumerate(trees) if index not in chosen]
        return cls(trees, held_out, normaliser, Tokeniser.learn(forms), head_rules)

    def word_counts(self) -> Counter[str]:
        return Counter(step.word for steps in self.train for step in steps)


@dataclass(frozen=True)
class Inputs:
    init: LanguageModel | None
    treebank: Treebank | None
    spool: Spool | None  # the sentences for EM and the LSTMs: the text's, or else the trees'
    held_out: list[TextBlock]  # if there is none, some of the spool is `set_aside`
    set_aside: set[int]
    vocabulary: Vocabulary | None  # from --vocab

    def digest(self) -> str:
        digest = hashlib.sha256()
        spelled = cache(repr)
        for steps in [*self.treebank.train, [], *self.treebank.held_out] if self.treebank else []:
            digest.update(
                repr([(word, tag, spelled(moves)) for word, tag, moves in steps]).encode()
            )
        for block in self.held_out:
            digest.update(json.dumps(block.sentences()).encode())
        digest.update(self.spool.digest.encode() if self.spool else b"")
        return digest.hexdigest()


def check_files(request: Request) -> None:
    if request.output is not None and arpa_ending(request.output):
        raise OutputError(
            "a structured model cannot be an ARPA file", "Name it MODEL.slm", request.output
        )
    if not request.trees and not request.text:
        raise SettingError("there is nothing to learn from", "Give TREES or --text FILE")
    read = expand_paths(
        [*request.trees, *request.text, *request.dev, *filter(None, [request.vocab])]
    )
    check_apart([request.output], [*read, request.head_rules, request.config])
    if request.trees and request.format not in TREE_READERS and _is_text(request.trees):
        cause = f"{Corpus(request.trees).name} is plain text, which goes after --text"
        raise SettingError(cause, "Put --text before it")


def read_inputs(request: Request, init: LanguageModel | None, folder: Path) -> Inputs:
    """The text goes to a file in the folder."""
    parser = parser_of(init)
    normaliser = parser.normaliser if parser else request.normaliser or Normaliser()
    if request.normaliser and request.normaliser.kept != normaliser.kept:
        raise SettingError(
            f"the model that training starts from has its own normaliser, {normaliser.name}",
            "Leave out --keep, or start from trees",
        )
    if request.head_rules:
        head_rules = HeadRules.read(request.head_rules)
    else:
        head_rules = parser.head_rules if parser else HeadRules.english()
    # A format of text can only mean the text, and any other only the trees.
    text_format = request.format if request.format in TEXT_FORMATS else None
    trees = Corpus(request.trees, None if text_format else request.format, request.skip_bad)
    dev = tuple(HeldStream.of(path) if is_stream(path) else path for path in request.dev)
    dev_files = without_notices(dev, warn=False)
    dev_is_text = bool(dev) and (not trees.paths or any(_is_text((path,)) for path in dev_files))
    treebank = None
    if trees.paths:
        dev_trees = replace(trees, paths=dev) if dev and not dev_is_text else None
        treebank = Treebank.read(
            trees, dev_trees, normaliser, head_rules, request.most_trees, not parser
        )
        normaliser = treebank.normaliser
    tokeniser = parser.tokeniser if parser else treebank.tokeniser if treebank else None

    def text_of(paths: tuple[str, ...]) -> Iterator[TextBlock]:
        raw = is_raw(request.raw, tokeniser)
        corpus = Corpus(paths, text_format, request.skip_bad, "paragraphs" if raw else "text")
        return read_blocks(corpus, normaliser, tokeniser, raw)

    held_out = []
    if dev_is_text:
        held_out = _usable_sentences(text_of(dev), Corpus(dev).name)
    elif treebank and (dev or not request.text):
        held_out = list(words_of(treebank.held_out))

    spool, settings = None, request.settings()
    reads_text = settings.em.second_stage or settings.lstm.members or settings.ngram_order
    if request.text or request.has_iterations or reads_text:
        name = Corpus(request.text or request.trees).name
        text = text_of(request.text) if request.text or not treebank else words_of(treebank.train)
        spool = Spool(text, folder / "text.spool", name)
        if spool.sentences < (1 if held_out else 2):
            raise InputError(
                "there is too little text to learn from and to hold out",
                "Give more sentences",
                name,
            )
    set_aside = held_out_sentences(spool.sentences) if spool and not held_out else set()

    vocabulary = None
    if request.vocab:
        counts = spool.word_counts(set()) if spool else treebank.word_counts() if treebank else {}
        vocabulary = _read_vocabulary(request.vocab, normaliser, counts)
    return Inputs(init, treebank, spool, held_out, set_aside, vocabulary)


def words_of(trees: Iterable[Sequence[Step]]) -> Iterator[TextBlock]:
    return text_blocks([step.word for step in steps] for steps in trees)


def held_out_sentences(count: int) -> set[int]:
    """A few unbroken runs: they span the corpus's genres, yet are much like unseen documents."""
    wanted = max(1, min(_MOST_HELD_OUT, round(_HELD_OUT_SHARE * count)))
    runs = min(_HELD_OUT_RUNS, wanted)
    ends = [count * (run + 1) // runs for run in range(runs)]
    return {index for end in ends for index in range(end - wanted // runs, end)}


def _derivations(
    corpus: Corpus,
    normaliser: Normaliser,
    head_rules: HeadRules,
    forms: Counter[str] | None,
    most_trees: int | None,
) -> list[list[Step]]:
    forests = read_forests(corpus, normaliser, head_rules, forms)
    derivations = list(map(derive, islice(forests, most_trees)))
    kept = [steps for steps in derivations if steps]
    if not kept:
        raise InputError(
            "there is no tree with a word in it", "Give bracketed trees or CoNLL-U", corpus.name
        )
    if len(kept) < len(derivations):
        logger.info(
            "%s: trees skipped for having no words: %d.", corpus.name, len(derivations) - len(kept)
        )
    short = [steps for steps in kept if len(steps) <= LONGEST_KEPT]
    _report_long(len(kept), len(short), "trees", corpus.name)
    return short


def _usable_sentences(text: Iterable[TextBlock], name: str) -> list[TextBlock]:
    blocks = [block.without_empty_sentences() for block in text]
    if not any(blocks):
        raise InputError("there are no words to hold out", "Give text or trees", name)
    kept = [block.selected(block.lengths <= LONGEST_KEPT + 1) for block in blocks]
    _report_long(sum(map(len, blocks)), sum(map(len, kept)), "held-out sentences", name)
    return [block for block in kept if block]


def _report_long(given: int, kept: int, things: str, name: str) -> None:
    if given and not kept:
        raise InputError(
            f"all the {things} have over {LONGEST_KEPT:,} words", "Split them into sentences", name
        )
    if kept < given:
        logger.warning(
            "%s: %s skipped for having over %d words: %d.", name, things, LONGEST_KEPT, given - kept
        )


def _read_vocabulary(path: str, normaliser: Normaliser, counts: Mapping[str, int]) -> Vocabulary:
    vocabulary = Vocabulary.read(path, normaliser, counts)
    if vocabulary.size > MAX_VOCABULARY:
        raise InputError(
            f"a structured model can have up to {MAX_VOCABULARY:,} words, and there are more",
            "List only the most frequent",
            path,
        )
    warn_of_mismatch(counts, vocabulary.__contains__, f"{path}: the vocabulary")
    return vocabulary


def _is_text(paths: tuple[str, ...]) -> bool:
    """By the first file. A pipe cannot be looked into without spending it."""
    first = expand_paths(without_notices(paths, warn=False))[0]
    if not (isinstance(first, HeldStream) or Path(first).is_file()):
        return False
    with closing(read_lines(first)) as lines:
        return detect_format(lines, display_name(first))[0] in TEXT_FORMATS
