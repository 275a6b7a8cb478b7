"""Numbers as spreadsheets write them, in any locale."""

import re

from slm.io.errors import warn

_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[,.]\d{3}")


def with_decimal_point(text: str) -> str:
    """Anything but a number stays as it is."""
    return text.replace(",", ".") if "," in text and _DECIMAL_COMMA.fullmatch(text) else text


def read_number(text: str) -> float | None:
    try:
        return float(with_decimal_point(text.strip().replace("−", "-")))
    except ValueError:
        return None


def has_decimal_comma(text: str) -> bool:
    return "," in text and read_number(text) is not None


class CommaWatch:
    """Warns of a `1,234` or `1.234` that may be in thousands, as the file's other numbers go."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._doubtful: dict[str, tuple[int, str]] = {}  # by mark, the first such number
        self._decimal_marks: set[str] = set()

    def see(self, number: str, line: int) -> None:
        mark = "," if "," in number else "."
        if mark in number and mark not in self._decimal_marks:
            if _MAYBE_THOUSANDS.fullmatch(number.strip()):
                self._doubtful.setdefault(mark, (line, number.strip()))
            else:
                self._decimal_marks.add(mark)

    def conclude(self) -> None:
        for mark, (line, number) in self._doubtful.items():
            if mark not in self._decimal_marks and (mark == "," or self._decimal_marks):
                warn(
                    f"the {'comma' if mark == ',' else 'dot'} in {number} is read as a decimal "
                    "point. If it marks thousands, save the numbers without such marks.",
                    self._name,
                    line,
                )
