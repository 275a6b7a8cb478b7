"""Joins subword pieces into words: SentencePiece's `▁`, BPE's `@@` and WordPiece's `##`."""

import re

_MARK = re.compile(r"▁|\S@@(?: |$)|(?:^| )##[^\s#]")
_SEAM = re.compile(r"(?<=\S)@@(?: +|$)|(?:^| +)##(?=[^\s#])")


def has_pieces(text: str) -> bool:
    return ("▁" in text or "@@" in text or "##" in text) and _MARK.search(text) is not None


def joined(text: str) -> str:
    if not has_pieces(text):
        return text
    if "▁" in text:
        return " ".join(filter(None, text.replace(" ", "").split("▁")))
    return _SEAM.sub("", text)
