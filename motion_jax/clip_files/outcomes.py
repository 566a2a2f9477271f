"""Works through files, and goes on past those that fail."""

import collections
import dataclasses
import itertools
import os
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Generic, TypeVar

from tqdm.auto import tqdm

from motion_jax.clip_files.reading import naming
from motion_jax.files.alongside import started
from motion_jax.files.errors import InputError
from motion_jax.files.text import printable

Result = TypeVar("Result")
Solved = TypeVar("Solved")
_AT_ONCE = min(os.cpu_count() or 1, 4)  # files. More would only wait for Python's lock.


@dataclasses.dataclass(frozen=True)
class Outcomes(Generic[Result]):
    """What became of each file, by its path below the folder, such as "walks/a.bvh".

    Attributes:
        results: What each good file gave.
        failures: For each other file, the message of its error.
    """

    results: dict[str, Result]
    failures: dict[str, str]

    def check(self) -> None:
        """Raises an `InputError` that lists the failures, if there are any."""
        if self.failures:
            total = len(self.failures) + len(self.results)
            lines = (f"\n  {printable(message)}" for message in self.failures.values())
            raise InputError(f"{len(self.failures):,} of {total:,} files failed:{''.join(lines)}")


def for_each(
    given: Path, files: Mapping[str, Path], work: Callable[[Path], Result], verb: str
) -> Outcomes[Result]:
    """`files` were found at `given`. If that is one file and no folder, its error is raised."""
    if not given.is_dir():
        return Outcomes({name: work(path) for name, path in files.items()}, {})
    outcomes: Outcomes[Result] = Outcomes({}, {})
    for name, path in tqdm(files.items(), desc=verb, unit="file"):
        try:
            outcomes.results[name] = work(path)
        except (InputError, OSError) as error:
            outcomes.failures[name] = naming(path, error)
        except MemoryError:
            outcomes.failures[name] = f"{path}: the memory ran out. Split the take."
    return outcomes


def for_each_overlapped(
    given: Path,
    files: Mapping[str, Path],
    begin: Callable[[Path], Callable[[], Solved]],
    finish: Callable[[Path, Solved], Result],
    verb: str,
) -> Outcomes[Result]:
    """`for_each`, where the jobs that `begin` returns run for several files at once.

    `begin` and `finish` stay on this thread and keep the files' order. Only they may warn, since
    Python has one warning filter for all threads.
    """
    if not given.is_dir():
        return for_each(given, files, lambda path: finish(path, begin(path)()), verb)
    waiting = iter(files.values())
    jobs: collections.deque[Future[Solved]] = collections.deque()
    room = 1  # The first file compiles what the others use.

    def start(path: Path) -> Future[Solved]:
        try:
            return started(begin(path))
        except Exception as error:  # It is raised when that file's turn comes.
            failed: Future[Solved] = Future()
            failed.set_exception(error)
            return failed

    def work(path: Path) -> Result:
        nonlocal room
        jobs.extend(map(start, itertools.islice(waiting, room - len(jobs))))
        solved = jobs.popleft().result()
        room = _AT_ONCE
        return finish(path, solved)

    try:
        return for_each(given, files, work, verb)
    except Exception:
        wait(jobs)
        raise
