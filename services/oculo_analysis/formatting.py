"""Numbers, lists and test results as a journal prints them."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

Row = Mapping[Hashable, Any] | Mapping[str, Any]
"""One row of a table of tests."""

NO_VALUE = "–"


def number(value: float, decimals: int = 2) -> str:
    return NO_VALUE if math.isnan(value) else f"{value:z,.{decimals}f}".replace("-", "−")


def fraction(value: float, decimals: int = 2) -> str:
    """For what cannot pass 1, such as r and p, which go without their leading zero."""
    return number(value, decimals).replace("0.", ".")


def p_value(p: float) -> str:
    return "< .001" if p < 0.001 else fraction(p, 3)


def stars(p: float) -> str:
    return "**" if p < 0.01 else "*" if p < 0.05 else ""


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(names: Iterable[object], most: int = 12) -> str:
    texts = list(map(str, names))
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def t_test_in_words(test: Row) -> str:
    return f"t({round(test['df'], 1):g}) = {number(test['t'])}, {_p_in_words(test['p'])}"


def correlation_in_words(test: Row, *, p: bool = True) -> str:
    return f"r = {fraction(test['r'])}" + (f", {_p_in_words(test['p'])}, n = {test['n']}" if p else "")


def _p_in_words(p: float) -> str:
    return f"p {'' if p < 0.001 else '= '}{p_value(p)}"
