"""Outputs appear whole or not at all."""

import json
import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from motion_jax.files.errors import InputError


@contextmanager
def _beside(path: Path) -> Iterator[Path]:
    """A scratch folder on the file system of `path`, so that a rename out of it is atomic."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
        yield Path(scratch)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a draft to write, which replaces `path` if the block succeeds."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file name.")
    with _beside(path) as scratch:
        draft = scratch / path.name
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yields a name at which to make a folder, which replaces `path` if the block succeeds."""
    path = path.resolve()
    with _beside(path) as scratch:
        draft, previous = scratch / "draft", scratch / "previous"
        yield draft
        try:
            if path.exists():
                path.rename(previous)
            draft.rename(path)
        finally:
            if previous.exists() and not path.exists():
                previous.rename(path)


def check_replaceable(path: Path, manifest: str, others: Collection[str], kind: str) -> None:
    """Refuses to replace a folder unless it is empty, or holds a `manifest` and only files that
    match the patterns `others`."""
    if path.exists() and not (
        path.is_dir()
        and all(
            (path / manifest).exists() and any(map(file.match, (manifest, *others)))
            for file in path.iterdir()
        )
    ):
        raise InputError(f"{path} holds something other than {kind}. Choose another folder.")


def write_json(path: Path, content: Any) -> None:
    with atomic_file(path) as draft:
        draft.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
