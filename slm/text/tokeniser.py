"""Splits raw text into tokens the way a treebank does."""

from collections.abc import Mapping
from typing import Any

from slm.text.characters import split_at_spaces


class Tokeniser:
    @classmethod
    def learn(cls, token_counts: Mapping[str, int]) -> "Tokeniser":
        return cls()

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Tokeniser":
        return cls()

    def to_json(self) -> dict[str, Any]:
        return {}

    def split(self, line: str) -> list[str]:
        return split_at_spaces(line)
