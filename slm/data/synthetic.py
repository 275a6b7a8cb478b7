"""Generates the demo's synthetic treebank from corpora/demo_grammar.toml."""

import random
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, product
from string import Template

from slm.io import read_toml
from slm.io.errors import SettingError
from slm.io.resources import resource_path

VARIABLE = re.compile(r"\$(\w+)")


class Choice:
    """A weighted choice among strings."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self.options = list(weights)
        self.bounds = list(accumulate(weights.values()))

    def draw(self, generator: random.Random) -> str:
        # random() is the only method whose results Python promises to keep across versions.
        point = generator.random() * self.bounds[-1]
        return self.options[bisect(self.bounds, point, hi=len(self.bounds) - 1)]


def generate_treebank(count: int, seed: int) -> list[str]:
    """Penn-style trees, one a string. A seed gives the same trees on every Python version."""
    if count < 0:
        raise SettingError(f"{count} trees cannot be generated", "Ask for 0 or more")
    grammar = read_toml(resource_path("demo_grammar.toml"))
    rules = _expand_rules(grammar["rules"], grammar["variables"])
    words = {
        tag: Choice({word: 1 / rank for rank, word in enumerate(listed.split(), start=1)})
        for tag, listed in grammar["words"].items()
    }
    generator = random.Random(seed)

    def derive(symbol: str) -> str:
        if symbol in words:
            inside = words[symbol].draw(generator)
        else:
            inside = " ".join(derive(child) for child in rules[symbol].draw(generator).split())
        label = symbol.partition("/")[0]
        return inside if label.islower() else f"({label} {inside})"

    return [f"( {derive(grammar['start'])} )" for _ in range(count)]


def _expand_rules(
    templates: Mapping[str, Mapping[str, float]], variables: Mapping[str, Sequence[str]]
) -> dict[str, Choice]:
    """Writes out every rule for every value of its variables."""
    weights: dict[str, dict[str, float]] = defaultdict(dict)
    for parent, options in templates.items():
        # Variables that only the children have share out their rule's weight.
        parents = len(list(_instances(parent, variables)))
        for children, weight in options.items():
            rules = list(_instances(f"{parent} {children}", variables))
            for rule in rules:
                symbol, _, expansion = rule.partition(" ")
                weights[symbol][expansion] = weight * parents / len(rules)
    return {symbol: Choice(options) for symbol, options in weights.items()}


def _instances(template: str, variables: Mapping[str, Sequence[str]]) -> Iterator[str]:
    names = sorted(set(VARIABLE.findall(template)))
    for values in product(*(variables[name] for name in names)):
        yield Template(template).substitute(dict(zip(names, values, strict=True)))
