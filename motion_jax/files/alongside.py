"""Runs jobs at once, where they mostly wait for compiled code to load or to run."""

import atexit
import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

First = TypeVar("First")
Second = TypeVar("Second")
_running: set[Future] = set()
_JAX_SETTINGS = (  # JAX keeps these for each thread.
    "default_device",
    "default_matmul_precision",
    "debug_nans",
    "disable_jit",
    "enable_x64",
)


def alongside(first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """Both results. `first` stays on this thread, and its error wins. Ctrl-C abandons `second`."""
    later = started(second)
    try:
        result = first()
    except Exception:
        wait([later])
        raise
    return result, later.result()


def started(job: Callable[[], Second]) -> Future[Second]:
    """`job` on a thread of its own, with this thread's JAX settings."""
    import jax  # Not at the top, since the command line imports this module at its start.

    later: Future[Second] = Future()
    settings = [
        getattr(jax, name)(jax.config.values[f"jax_{name}"])
        for name in _JAX_SETTINGS
        if hasattr(jax, name)
    ]

    def work() -> None:
        try:
            with contextlib.ExitStack() as stack:
                for setting in settings:
                    stack.enter_context(setting)
                result = job()
            later.set_result(result)
        except BaseException as error:
            later.set_exception(error)

    _running.add(later)
    later.add_done_callback(_running.discard)
    threading.Thread(target=work, daemon=True).start()
    return later


def finished(job: Callable[[], Second]) -> Future[Second]:
    """`started`, but on this thread, and done by the time that it returns."""
    done: Future[Second] = Future()
    try:
        done.set_result(job())
    except Exception as error:
        done.set_exception(error)
    return done


@atexit.register
def _wait_for_abandoned_jobs() -> None:
    """XLA would crash if Python shut down under it. The command line leaves before this."""
    wait(_running.copy())


def has_abandoned_job() -> bool:
    return not all(job.done() for job in _running.copy())
