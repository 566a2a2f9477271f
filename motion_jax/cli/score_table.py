"""Scores as a table on standard output."""

from collections.abc import Mapping
from typing import Any

from motion_jax.files.text import printable

_FINE = ("mse", "bone")  # Two decimals would round these away.


def print_scores(columns: Mapping[str, Mapping[str, Any]]) -> None:
    """One row per score, and one column per clip."""
    rows = [["", *map(printable, columns)]]
    for key in next(iter(columns.values())):
        values = (scores[key] for scores in columns.values())
        rows.append(
            [printable(key), *(_figure(value, 4 if key in _FINE else 2) for value in values)]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *cells in rows:
        print(label.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")


def _figure(value: Any, decimals: int) -> str:
    if value is None:
        return "-"
    if isinstance(value, Mapping):  # a mean and its interval
        return " ± ".join(f"{x:.{decimals}f}" for x in value.values() if x is not None)
    return f"{value:,}" if isinstance(value, int) else f"{value:.{decimals}f}"
