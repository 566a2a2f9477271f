"""Reads folders and archives of motion files, and counts what it has to skip."""

import collections
import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence, Sized
from pathlib import Path
from typing import NamedTuple, TypeVar

from tqdm.auto import tqdm

from motion_jax.data.store import Dataset
from motion_jax.files.errors import InputError
from motion_jax.files.folders import find_files, unpacked
from motion_jax.files.locations import expanded
from motion_jax.files.text import printable

Result = TypeVar("Result")
Sources = str | Path | Sequence[str | Path]  # files, folders or archives


@dataclasses.dataclass(frozen=True)
class Take:
    path: Path
    name: str  # the path below the folder or archive that it was found in
    collection: str = ""  # that folder's name, where it is one of several

    @property
    def bare_name(self) -> str:
        return Path(self.name).with_suffix("").as_posix()

    @property
    def subject(self) -> str:
        """`cmu/02/02_01.bvh` and a loose `02_01.bvh` both give 02."""
        name = Path(self.name)
        return name.parent.name or self.collection or re.split(r"[_\s-]", name.stem)[0]


class Skipped:
    """Files or segments that were left out, by reason."""

    def __init__(self) -> None:
        self.messages: dict[str, list[str]] = collections.defaultdict(list)

    def add(self, reason: str, message: str) -> None:
        self.messages[reason].append(message)

    def counts(self) -> dict[str, int]:
        return {reason: len(messages) for reason, messages in sorted(self.messages.items())}

    def summary(self) -> str:
        return "\n".join(
            f"Skipped {len(messages)} ({reason}), such as {printable(messages[0])}"
            for reason, messages in sorted(self.messages.items())
        )

    def check_some_left(self, training: Sized, kind: str) -> None:
        if not training:
            raise InputError(f"No {kind} is left for training.\n{self.summary()}".strip())


class Prepared(NamedTuple):
    dataset: Dataset
    skipped: Skipped


def listed(sources: Sources) -> list[str | Path]:
    return [sources] if isinstance(sources, str | Path) else list(sources)


@contextlib.contextmanager
def found_takes(sources: Sources, suffixes: Sequence[str]) -> Iterator[list[Take]]:
    """Yields each such file in `sources`, once. Archives stay unpacked for the block."""
    with contextlib.ExitStack() as stack:
        takes: dict[Path, Take] = {}
        distinct = dict.fromkeys(expanded(source).absolute() for source in listed(sources))
        for source in distinct:
            root = stack.enter_context(unpacked(source))
            paths = find_files(root, suffixes)
            if not paths:
                kinds = " or ".join(suffixes[:3])
                raise InputError(f"{source} holds no {kinds} file. Check the path and the kind.")
            collection = _bare_name(source) if len(distinct) > 1 and root.is_dir() else ""
            for path in paths:
                name = path.relative_to(root).as_posix() if root.is_dir() else path.name
                takes.setdefault(path.resolve(), Take(path, name, collection))
        yield list(takes.values())


def _bare_name(source: Path) -> str:
    return source.resolve().name if source.is_dir() else source.stem.removesuffix(".tar")


def read_each(
    takes: Sequence[Take],
    read: Callable[[Take], Result],
    skipped: Skipped,
    shows_progress: bool = True,
) -> Iterator[tuple[Take, Result]]:
    """Applies `read` under a progress bar. A take that it refuses is counted, not fatal."""
    for take in tqdm(takes, desc="Reading", unit="file", disable=not shows_progress):
        try:
            result = read(take)
        except MemoryError:
            skipped.add("too large", f"{take.name}: the memory ran out.")
        except (InputError, OSError) as error:
            message = str(error).replace(str(take.path), take.name)
            named = message if take.name in message else f"{take.name}: {message}"
            skipped.add(getattr(error, "reason", "unreadable"), named)
        else:
            yield take, result
