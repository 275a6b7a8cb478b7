"""Reads all that a request names, so that any fault in it is found before training starts."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from slm.data.blocks import TextBlock
from slm.data.corpus import Corpus, read_blocks
from slm.data.text.mismatch import warn_of_mismatch
from slm.data.text.normaliser import Normaliser
from slm.data.text.vocabulary import Vocabulary
from slm.data.trees.detection import detect_format
from slm.data.trees.heads import HeadRules
from slm.io import check_apart, expand_paths, is_stream, read_lines
from slm.io.errors import InputError, SettingError
from slm.io.paths import without_notices
from slm.io.text import HeldStream
from slm.lm.structured import StructuredModel
from slm.train.request import Request, no_trees_error
from slm.train.spool import Spool
from slm.train.treebank import Treebank, words_of


@dataclass(frozen=True)
class Inputs:
    treebank: Treebank | None
    spool: Spool | None  # the sentences for EM: the text's, or else the trees'
    held_out: list[TextBlock] | None  # None if a slice of the spool is to be held out
    vocabulary: Vocabulary | None  # from --vocab

    def digest(self) -> str:
        digest = hashlib.sha256()
        spelled = cache(repr)
        for steps in [*self.treebank.train, [], *self.treebank.held_out] if self.treebank else []:
            digest.update(
                repr([(word, tag, spelled(moves)) for word, tag, moves in steps]).encode()
            )
        for block in self.held_out or []:
            digest.update(json.dumps(block.sentences()).encode())
        words = self.vocabulary and self.vocabulary.words
        digest.update(json.dumps([self.spool and self.spool.digest, words]).encode())
        return digest.hexdigest()


def check_files(request: Request) -> None:
    if not request.trees and not request.init:
        raise no_trees_error("there are no trees to start from", request.text)
    if not request.trees and not request.text:
        raise SettingError(
            "there is nothing for the --init model to learn", "Give TREES or --text FILE"
        )
    read = expand_paths(
        [*request.trees, *request.text, *request.dev, *filter(None, [request.vocab])]
    )
    check_apart([request.output], [*read, request.head_rules, request.config])
    if request.trees and request.format is None and _is_text(request.trees):
        cause = f"{Corpus(request.trees).name} is plain text, which goes after --text"
        if request.init:
            raise SettingError(cause, "Put --text before it")
        raise no_trees_error(cause, [*request.trees, *request.text])


def read_inputs(
    request: Request, init: StructuredModel | None, needs_text: bool, folder: Path
) -> Inputs:
    normaliser = init.normaliser if init else request.normaliser or Normaliser()
    if request.normaliser not in (None, normaliser):
        raise SettingError("the --init model has its own normaliser", "Leave out --keep")
    if request.head_rules:
        head_rules = HeadRules.read(request.head_rules)
    else:
        head_rules = init.head_rules if init else HeadRules.english()
    # `--format text` can only mean the text, and any other only the trees.
    text_format = request.format if request.format == "text" else None
    trees = Corpus(request.trees, None if text_format else request.format, request.skip_bad)
    dev = tuple(HeldStream.of(path) if is_stream(path) else path for path in request.dev)
    dev_files = without_notices(dev, warn=False)
    dev_is_text = bool(dev) and (not trees.paths or any(_is_text((path,)) for path in dev_files))
    treebank = None
    if trees.paths:
        dev_trees = replace(trees, paths=dev) if dev and not dev_is_text else None
        treebank = Treebank.read(trees, dev_trees, normaliser, head_rules, request.most_trees)
    tokeniser = init.tokeniser if init else treebank.tokeniser if treebank else None

    def text_of(paths: tuple[str, ...]) -> Iterator[TextBlock]:
        corpus = Corpus(paths, text_format, request.skip_bad)
        return read_blocks(corpus, normaliser, tokeniser, request.raw)

    held_out = None
    if dev_is_text:
        held_out = [block.without_empty_sentences() for block in text_of(dev)]
        if not any(held_out):
            raise InputError(
                "there are no words to hold out", "Give text or trees", Corpus(dev).name
            )
    elif treebank and (dev or not request.text):
        held_out = list(words_of(treebank.held_out))
    spool = None
    if needs_text:
        name = Corpus(request.text or request.trees).name
        text = text_of(request.text) if request.text or not treebank else words_of(treebank.train)
        spool = Spool(text, folder / "text.spool", name)
        if spool.sentences < 1 + (held_out is None):
            raise InputError(
                "there is too little text to learn from and to hold out",
                "Give more sentences",
                name,
            )
    vocabulary = None
    if request.vocab:
        counts = spool.word_counts(set()) if spool else treebank.word_counts() if treebank else {}
        vocabulary = Vocabulary.read(request.vocab, normaliser, counts)
        warn_of_mismatch(counts, vocabulary.__contains__, f"{request.vocab}: the vocabulary")
    return Inputs(treebank, spool, held_out, vocabulary)


def _is_text(paths: tuple[str, ...]) -> bool:
    """By the first file. A pipe cannot be looked into without spending it."""
    first = expand_paths(without_notices(paths, warn=False))[0]
    if not (isinstance(first, HeldStream) or Path(first).is_file()):
        return False
    with closing(read_lines(first)) as lines:
        return detect_format(lines)[0] == "text"
