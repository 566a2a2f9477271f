"""Text files: whole, as tables, and as versioned JSON manifests."""

import csv
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from motion_jax.files.errors import InputError
from motion_jax.files.limits import MAX_TEXT_BYTES, check_file


def read_text(path: Path) -> str:
    """The file as UTF-8, with every kind of line end turned into a newline."""
    check_file(path, MAX_TEXT_BYTES)
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is binary or UTF-16. Save it as UTF-8 text.")
    return text


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Mend or restore it.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold one JSON object, in braces.")
    return content


def check_format_version(found: object, newest: int, path: Path) -> None:
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{path} has {found!r} as its format version. Give a whole number.")
    if found > newest:
        raise InputError(
            f"{path} has format version {found}, and this motion-jax reads up to {newest}. "
            "Upgrade motion-jax.",
            "newer format",
        )


def read_table(
    path: Path, columns: Sequence[str], optional: Sequence[str] = ()
) -> list[tuple[int, dict[str, str]]]:
    """The named `columns` of a delimited table, as (line number, row).

    The header is the first line that has all the columns, in any case and order, and it settles
    the separator. Empty rows and repeats of the header are passed over. An `optional` column may be
    empty or absent.
    """
    lines = read_text(path).split("\n")
    start, separator, header = _find_header(path, lines, columns)
    places = {
        name: header.index(_key(name)) for name in (*columns, *optional) if _key(name) in header
    }
    reader = csv.reader(
        (f"{line}\n" for line in lines[start:]), delimiter=separator, skipinitialspace=True
    )
    rows = []
    try:
        for cells in reader:
            line = start + reader.line_num
            row = {name: "".join(cells[at : at + 1]).strip() for name, at in places.items()}
            if not any(row.values()) or list(map(_key, row.values())) == list(map(_key, row)):
                continue
            if "".join(cells[len(header) :]).strip():
                raise InputError(
                    f"{path}, line {line}: more cells than the header has. "
                    f"Put quotes around a value that holds {separator!r}."
                )
            for column in (column for column in columns if not row[column]):
                raise InputError(f"{path}, line {line}: no {column}. Fill or delete the row.")
            rows.append((line, dict.fromkeys(optional, "") | row))
    except csv.Error as error:
        raise InputError(f"{path}, line {start + reader.line_num}: {error}.") from None
    return rows


def _find_header(
    path: Path, lines: Sequence[str], columns: Sequence[str]
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines):
        for separator in ",;\t|":
            keys = [_key(cell) for cell in line.split(separator)]
            if all(_key(column) in keys for column in columns):
                return number, separator, keys
    raise InputError(f"{path} has no header with the columns {', '.join(columns)}. Add one.")


def _key(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).casefold()
