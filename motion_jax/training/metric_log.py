"""`metrics.jsonl`: one JSON object per logged step."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from motion_jax.files.atomic import atomic_file

FILE = "metrics.jsonl"


def read_metrics(workdir: str | Path) -> list[dict[str, Any]]:
    """The whole rows of a run's log. One that a kill tore is passed over."""
    path, rows = Path(workdir) / FILE, []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        try:
            row = json.loads(line)
        except ValueError:
            continue
        if isinstance(row, dict) and "step" in row:
            rows.append(row)
    return rows


def rewind(workdir: Path, step: int) -> None:
    """Drops the rows after `step`, which a resumed run is about to log again."""
    rows = [json.dumps(row) + "\n" for row in read_metrics(workdir) if row["step"] <= step]
    with atomic_file(workdir / FILE) as draft:
        draft.write_text("".join(rows), encoding="utf-8")


def append(workdir: Path, row: Mapping[str, Any]) -> None:
    with (workdir / FILE).open("a", encoding="utf-8") as stream:
        stream.write(json.dumps(row) + "\n")
