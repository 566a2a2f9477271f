"""Works through files, and goes on past those that fail."""

import collections
import dataclasses
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Generic, TypeVar

from tqdm.auto import tqdm

from motion_jax.clip_files.reading import naming
from motion_jax.files.alongside import finished
from motion_jax.files.errors import InputError
from motion_jax.files.text import printable

Result = TypeVar("Result")
Solved = TypeVar("Solved")
_MOST_AT_ONCE = 4  # files. More would only wait for Python's lock.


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
    begin: Callable[[Path], Future[Solved]],
    finish: Callable[[Path, Solved], Result],
    verb: str,
) -> Outcomes[Result]:
    """`for_each`, where the jobs that `begin` starts run for several files at once.

    `begin` and `finish` stay on this thread and keep the files' order. Only they may warn, since
    Python has one warning filter for all threads.
    """
    waiting = collections.deque(files.values())
    jobs: collections.deque[Future[Solved]] = collections.deque()
    room = 1  # The first file compiles what the others use.

    def work(path: Path) -> Result:
        nonlocal room
        while waiting and len(jobs) < room and not (jobs and jobs[0].done()):
            begun: Future = finished(lambda: begin(waiting.popleft()))
            jobs.append(begun if begun.exception() else begun.result())  # An error awaits its turn.
        solved = jobs.popleft().result()
        if waiting:
            import joblib  # Unlike `os`, it knows a container's share of the cores.

            room = min(joblib.cpu_count(), _MOST_AT_ONCE)
        return finish(path, solved)

    return for_each(given, files, work, verb)
