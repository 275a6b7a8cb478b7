"""Numbers as spreadsheets write them, in any locale."""

import logging
import re

_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")

logger = logging.getLogger(__name__)


def with_decimal_point(text: str) -> str:
    """Anything but a number stays as it is."""
    return text.replace(",", ".") if "," in text and _DECIMAL_COMMA.fullmatch(text) else text


def read_number(text: str) -> float | None:
    try:
        return float(with_decimal_point(text.strip().replace("−", "-")))
    except ValueError:
        return None


class CommaWatch:
    """Warns if none of a file's numbers shows what the comma of `1,234` is."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._first: tuple[int, str] | None = None
        self._is_settled = False

    def see(self, number: str, line: int) -> None:
        if "," in number:
            self._first = self._first or (line, number.strip())
            self._is_settled |= not _MAYBE_THOUSANDS.fullmatch(number.strip())

    def conclude(self) -> None:
        if self._first and not self._is_settled:
            logger.warning(
                "%s:%d: the comma in %s is read as a decimal point. If it marks thousands, "
                "save the numbers without such commas.",
                self._name,
                *self._first,
            )
