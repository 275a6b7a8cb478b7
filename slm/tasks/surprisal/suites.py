"""SyntaxGym's test suites: sentences in regions, and predictions about the regions' surprisals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np

from slm.io import data_files, display_name, read_lines
from slm.io.errors import InputError
from slm.io.json_values import json_text, json_values
from slm.io.paths import names_of
from slm.tasks.surprisal.formulas import Formula
from slm.tasks.surprisal.stimuli import Stimulus, tokens_of
from slm.tasks.surprisal.table import Surprisal, Value

_Z = 1.96
_RESAMPLES = 10_000
_REMEDY = "Give a suite in SyntaxGym's JSON format"

Bits = dict[str, dict[int, float]]  # an item's, by condition and then by region


class _Region(msgspec.Struct):
    region_number: int
    content: str


class _Condition(msgspec.Struct):
    condition_name: str
    regions: list[_Region]


class _Item(msgspec.Struct):
    item_number: int
    conditions: list[_Condition]


class _Prediction(msgspec.Struct):
    formula: str


class _Meta(msgspec.Struct):
    name: str
    metric: str | list[str] = "sum"


class _Suite(msgspec.Struct):
    meta: _Meta
    predictions: list[str | _Prediction]
    items: list[Any]
    region_meta: dict[int, str] = {}


class Item(NamedTuple):
    number: int
    sentences: dict[str, dict[int, str]]  # by condition and then by region, in order


class Suite(NamedTuple):
    name: str
    region_names: dict[int, str]
    formulas: list[Formula]
    items: list[Item]


@dataclass
class Result:
    suite: Suite
    bits: list[Bits]  # by item

    @cached_property
    def holds(self) -> list[bool]:
        """For each item, whether all its predictions do."""
        return [all(each.holds(item) for each in self.suite.formulas) for item in self.bits]

    @property
    def accuracy(self) -> float:
        return sum(self.holds) / len(self.bits)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, of 95%, which suits few items and accuracies near 0 or 1."""
        items, accuracy = len(self.bits), self.accuracy
        middle = items * accuracy + _Z**2 / 2
        reach = _Z * math.sqrt(items * accuracy * (1 - accuracy) + _Z**2 / 4)
        low, high = ((middle + side * reach) / (items + _Z**2) for side in (-1, 1))
        return max(0.0, min(low, accuracy)), min(1.0, max(high, accuracy))


def read_suites(paths: Sequence[str]) -> list[Suite]:
    """Of a folder, it reads the JSON files."""
    suites: dict[str, Suite] = {}
    for path in data_files(paths):
        if path not in paths and ".json" not in path.lower().rpartition("/")[2]:
            continue
        name = display_name(path)
        for line, value in json_values(read_lines(path), name):
            try:
                suite = _suite(value)
            except InputError as error:
                raise InputError(error.cause, error.remedy, name, line) from None
            if suites.setdefault(suite.name, suite) is not suite:
                raise InputError(f"two suites are named {suite.name!r}", "Rename one", name, line)
    if not suites:
        raise InputError("there are no suites", _REMEDY, names_of(paths))
    return list(suites.values())


def _suite(value: Any) -> Suite:
    try:
        stored = msgspec.convert(value, _Suite, strict=False, str_keys=True)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"this is not a test suite ({error})", _REMEDY) from None
    name, metric = json_text(stored.meta.name), stored.meta.metric
    if not {"sum", "all"}.intersection([metric] if isinstance(metric, str) else metric):
        raise InputError(f"the suite {name!r} has the metric {metric!r}", 'Make it "sum"')
    if not (stored.predictions and stored.items):
        raise InputError(f"the suite {name!r} has no predictions, or no items", "Add some")
    formulas = []
    for number, each in enumerate(stored.predictions, 1):
        text = json_text(each if isinstance(each, str) else each.formula)
        try:
            formulas.append(Formula(text))
        except InputError as error:
            cause = f"in the suite {name!r}, prediction {number} is {text[:200]!r}: {error.cause}"
            raise InputError(cause, error.remedy) from None
    items = []
    for number, each in enumerate(stored.items, 1):
        try:
            items.append(_item(each, formulas))
        except InputError as error:
            shown = each.get("item_number", number) if isinstance(each, dict) else number
            cause = f"in the suite {name!r}, item {shown!r:.40} {error.cause}"
            raise InputError(cause, error.remedy) from None
    region_names = {number: json_text(each) for number, each in stored.region_meta.items()}
    return Suite(name, region_names, formulas, items)


def _item(value: Any, formulas: Sequence[Formula]) -> Item:
    try:
        stored = msgspec.convert(value, _Item, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"is malformed ({error})", _REMEDY) from None
    sentences: dict[str, dict[int, str]] = {}
    for condition in stored.conditions:
        name = json_text(condition.condition_name)
        regions = {each.region_number: json_text(each.content) for each in condition.regions}
        if name in sentences or len(regions) < len(condition.regions):
            raise InputError(f"repeats the condition {name!r}, or a region of it", "Remove one")
        sentences[name] = dict(sorted(regions.items()))
    for region, name in (each for formula in formulas for each in formula.regions):
        if name not in sentences or (region is not None and region not in sentences[name]):
            lacking = "the" if name not in sentences else f"region {region} of the"
            raise InputError(f"lacks {lacking} condition {name!r}", "Add it, or change the formula")
    return Item(stored.item_number, sentences)


def run_suites(surprisal: Surprisal, suites: Sequence[Suite]) -> list[Result]:
    """A sentence is its regions with spaces between them. Its end is not scored."""
    results, stimuli, sums = [], [], []
    for suite in suites:
        results.append(Result(suite, [{} for _ in suite.items]))
        for item, bits in zip(suite.items, results[-1].bits, strict=True):
            for condition, regions in item.sentences.items():
                tokens = [
                    token
                    for number, text in regions.items()
                    for token in tokens_of(surprisal.split(text), {"region": str(number)})
                ]
                stimuli.append(Stimulus(f"{suite.name} item {item.number} {condition}", tokens, 0))
                sums.append(bits.setdefault(condition, dict.fromkeys(regions, 0.0)))
    columns, rows = surprisal.of_stimuli(["region"], iter(stimuli))
    for row in rows:
        cells: dict[str, Any] = dict(zip(columns, row, strict=True))
        sums[cells["sentence_id"] - 1][int(cells["region"])] += cells["surprisal"] or 0.0
    return results


def mean_accuracy(results: Sequence[Result], seed: int) -> tuple[float, tuple[float, float]]:
    """Over suites, with a 95% interval from each suite's posterior under Jeffreys's prior."""
    accuracies, sizes = np.array([(each.accuracy, len(each.bits)) for each in results]).T
    if len(results) == 1:
        return results[0].accuracy, results[0].interval
    random = np.random.default_rng(seed)
    right = accuracies * sizes
    draws = random.beta(right + 0.5, sizes - right + 0.5, (_RESAMPLES, len(sizes)))
    low, high = np.percentile(draws.mean(axis=1), [2.5, 97.5]).tolist()
    mean = float(accuracies.mean())
    return mean, (min(low, mean), max(high, mean))


def region_rows(results: Sequence[Result]) -> Iterator[list[Value]]:
    """The header comes first."""
    yield ["suite", "item", "condition", "region", "region_name", "content", "surprisal", "holds"]
    for result in results:
        suite = result.suite
        for item, bits, holds in zip(suite.items, result.bits, result.holds, strict=True):
            for condition, regions in item.sentences.items():
                for number, text in regions.items():
                    names = condition, number, suite.region_names.get(number, ""), text.strip()
                    yield [suite.name, item.number, *names, bits[condition][number], int(holds)]
