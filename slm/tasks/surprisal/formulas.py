"""SyntaxGym's predictions, such as `[(5;%gap%) + (6;%gap%)] > (*;%no-gap%) - 1.5`.

As in SyntaxGym, sums bind most tightly, then comparisons, and then `&` and `|` from left to right.
"""

import operator
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from slm.io.errors import InputError

_ABSOLUTE_TOLERANCE, _RELATIVE_TOLERANCE = 1e-3, 1e-5
_REGION = r"\(\s*(?P<region>\d{1,9}|\*)\s*;\s*%(?P<condition>[^%]+)%\s*\)"
_VALUE = re.compile(rf"\s*(?:{_REGION}|(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?))")
_MARK = re.compile(r"\s*(.)", re.DOTALL)
_CLOSING = {"(": ")", "[": "]"}
_REMEDY = "Write it as in (2;%mismatch%) > (2;%match%), with only + - < > = & | and brackets"


class Region(NamedTuple):
    number: int | None  # None for the whole sentence
    condition: str


class _Operator(NamedTuple):
    strength: int
    takes: type
    gives: type
    apply: Callable[[float, float], float]


def _nearly_equal(left: float, right: float) -> bool:
    return abs(left - right) <= _ABSOLUTE_TOLERANCE + _RELATIVE_TOLERANCE * abs(right)


_OPERATORS = {
    "+": _Operator(3, float, float, operator.add),
    "-": _Operator(3, float, float, operator.sub),
    "<": _Operator(2, float, bool, operator.lt),
    ">": _Operator(2, float, bool, operator.gt),
    "=": _Operator(2, float, bool, _nearly_equal),
    "&": _Operator(1, bool, bool, operator.and_),
    "|": _Operator(1, bool, bool, operator.or_),
}


class Formula:
    """Kept in postfix order, by Dijkstra's shunting yard, so that nothing recurses."""

    def __init__(self, text: str) -> None:
        self._postfix: list[Region | float | str] = []
        self._types: list[type] = []  # of the values that await an operator
        waiting: list[str] = []  # operators, and the closing brackets that are due
        at, needs_value = 0, True
        while (mark := _MARK.match(text, at)) and not mark[0].isspace():
            sign, at = mark[1], mark.end()
            if needs_value and (value := _VALUE.match(text, mark.start())):
                self._add_value(value)
                at, needs_value = value.end(), False
            elif needs_value and sign in _CLOSING:
                waiting.append(_CLOSING[sign])
            elif not needs_value and sign in _OPERATORS:
                self._apply(waiting, _OPERATORS[sign].strength)
                waiting.append(sign)
                needs_value = True
            else:
                self._apply(waiting if not needs_value else [], 0)
                if needs_value or waiting[-1:] != [sign]:
                    raise InputError(f"{sign!r} cannot stand at character {at}", _REMEDY)
                waiting.pop()
        if needs_value:
            raise InputError("it ends where a region or a number is due", _REMEDY)
        self._apply(waiting, 0)
        if waiting:
            raise InputError(f"it lacks a {waiting[-1]!r}", "Close every bracket")
        if self._types != [bool]:
            raise InputError("it compares nothing", _REMEDY)

    def _add_value(self, value: re.Match[str]) -> None:
        self._types.append(float)
        if value["number"]:
            self._postfix.append(float(value["number"]))
        else:
            number = None if value["region"] == "*" else int(value["region"])
            self._postfix.append(Region(number, value["condition"]))

    def _apply(self, waiting: list[str], strength: int) -> None:
        """The waiting operators that are at least so strong, back to a bracket."""
        while waiting and (last := _OPERATORS.get(waiting[-1])) and last.strength >= strength:
            if self._types[-2:] != [last.takes] * 2:
                needed = "a number" if last.takes is float else "a comparison"
                raise InputError(f"{waiting[-1]!r} needs {needed} on each side", _REMEDY)
            self._types[-2:] = [last.gives]
            self._postfix.append(waiting.pop())

    @property
    def regions(self) -> list[Region]:
        return [each for each in self._postfix if isinstance(each, Region)]

    def holds(self, surprisals: Mapping[str, Mapping[int, float]]) -> bool:
        """`surprisals` are by condition, and then by region."""
        stack: list[float] = []
        for each in self._postfix:
            if isinstance(each, str):
                stack[-2:] = [_OPERATORS[each].apply(*stack[-2:])]
            elif isinstance(each, Region):
                own = surprisals[each.condition]
                stack.append(sum(own.values()) if each.number is None else own[each.number])
            else:
                stack.append(each)
        return bool(stack[0])
