"""Delimited tables, as people and spreadsheets save them."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from motion_jax.files.errors import InputError
from motion_jax.files.limits import MAX_TABLE_BYTES, MAX_TABLE_LINES
from motion_jax.files.text import read_text

_LINE = re.compile(r".*\n|.+")
_HEADER_LINES, _HEADER_LETTERS = 1000, 4000  # how far down and across a header is sought


def read_table(
    path: Path, columns: Sequence[str], optional: Sequence[str] = ()
) -> list[tuple[int, dict[str, str]]]:
    """The named `columns` of a delimited table, as (line number, row).

    The header is the first line that has all the columns, in any case and order, and it settles
    the separator. Empty rows and repeats of the header are passed over. An `optional` column may be
    empty or absent.
    """
    lines = (line[0] for line in _LINE.finditer(table_text(path)))
    start, separator, header = _find_header(path, lines, columns)
    places = {
        name: header.index(_key(name)) for name in (*columns, *optional) if _key(name) in header
    }
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            if not cells:
                continue
            line = start + reader.line_num
            row = {name: "".join(cells[at : at + 1]).strip() for name, at in places.items()}
            if not any(row.values()) or list(map(_key, row.values())) == list(map(_key, row)):
                continue
            if "".join(cells[len(header) :]).strip():
                raise InputError(
                    f"{path}, line {line}: more cells than the header has. "
                    f"Put quotes around a value that holds {separator!r}."
                )
            if "\ufffd" in "".join(row.values()):
                raise InputError(f"{path}, line {line}: not UTF-8. Save the table as CSV UTF-8.")
            for column in (column for column in columns if not row[column]):
                raise InputError(f"{path}, line {line}: no {column}. Fill or delete the row.")
            rows.append((line, dict.fromkeys(optional, "") | row))
    except csv.Error as error:
        raise InputError(f"{path}, line {start + reader.line_num}: {error}.") from None
    return rows


def table_text(path: Path) -> str:
    text = read_text(path, MAX_TABLE_BYTES)
    if text.count("\n") > MAX_TABLE_LINES:
        raise InputError(f"{path} has over {MAX_TABLE_LINES:,} lines. Split it.", "too large")
    return text


def _find_header(
    path: Path, lines: Iterator[str], columns: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The header's line number, separator and keys. `lines` is left just past it."""
    for number, line in enumerate(itertools.islice(lines, _HEADER_LINES), 1):
        for separator in ",;\t|":
            keys = [_key(cell) for cell in line[:_HEADER_LETTERS].split(separator)]
            if all(_key(column) in keys for column in columns):
                return number, separator, keys
    raise InputError(f"{path} has no header with the columns {', '.join(columns)}. Add one.")


def _key(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).casefold()
