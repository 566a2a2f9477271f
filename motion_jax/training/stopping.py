"""Turns SIGTERM and Ctrl-C into a stop between two steps, where the run can be saved."""

import itertools
import signal
import threading
from typing import Any, NoReturn, Self

import jax
from jax.experimental import multihost_utils

_CALLS = itertools.count()  # The processes agree on a stop by this count, which must never repeat.


class Preempted(SystemExit):
    """The run was saved after SIGTERM. The status, 143, tells a launcher to start it again."""

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


class StopSignal:
    """Among several processes JAX catches SIGTERM, and stops them all at the same step."""

    def __enter__(self) -> Self:
        self._caught: int | None = None
        self._before: dict[int, Any] = {}
        if jax.process_count() == 1 and threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._before[number] = signal.signal(number, self._catch)
        return self

    def __exit__(self, *_error: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _catch(self, number: int, _frame: object) -> None:
        if number == self._caught == signal.SIGINT:
            raise KeyboardInterrupt  # A second Ctrl-C does not wait for the save.
        self._caught = number

    def is_due(self) -> bool:
        """Every process must ask after every dispatch."""
        if jax.process_count() > 1:
            return multihost_utils.reached_preemption_sync_point(next(_CALLS))
        return self._caught is not None

    def stop(self) -> NoReturn:
        raise KeyboardInterrupt if self._caught == signal.SIGINT else Preempted()
