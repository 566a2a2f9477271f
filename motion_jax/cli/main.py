"""Parses the command line, and turns bad input into one message."""

import argparse
import atexit
import contextlib
import gc
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from motion_jax.cli.commands import (
    add_style,
    check,
    convert,
    demo,
    evaluate,
    export,
    generate,
    plan,
    prepare,
    retarget,
    score,
    train,
    view,
    walk,
)
from motion_jax.files import caches
from motion_jax.files.alongside import has_abandoned_job
from motion_jax.files.errors import InputError, InputWarning
from motion_jax.files.locations import cache_folder, expanded
from motion_jax.files.memory import keep_small_blocks
from motion_jax.files.text import printable
from motion_jax.version import __version__

_COMMANDS = {
    "demo": demo,
    "retarget": retarget,
    "generate": generate,
    "walk": walk,
    "add-style": add_style,
    "convert": convert,
    "view": view,
    "score": score,
    "prepare": prepare,
    "check": check,
    "plan": plan,
    "train": train,
    "evaluate": evaluate,
    "export": export,
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="motion-jax", description="Human-motion models in JAX.")
    parser.add_argument("--version", action="version", version=f"motion-jax {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        # Flags are promised for good, and a new one could make an abbreviation ambiguous.
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if argv is not None:
        return _run(argv)
    _own_the_process()
    status = 128 + signal.SIGTERM  # Ctrl-C has its own.
    try:
        status = _run(None)
        return status
    except Exception:
        if has_abandoned_job():
            traceback.print_exc()
            status = 1
        raise
    finally:
        if has_abandoned_job():  # XLA would crash if Python shut down while it compiles.
            sys.stdout.flush()
            os._exit(status)


def _run(argv: Sequence[str] | None) -> int:
    parser = build_parser()
    arguments, rest = parser.parse_known_args(argv)
    arguments.overrides = rest
    if arguments.overrides and "takes_overrides" not in arguments:
        parser.error(f"unrecognized arguments: {' '.join(arguments.overrides)}")
    try:
        with warnings.catch_warnings(), _unwinding_on_sigterm(), _telling_guesses(arguments):
            warnings.simplefilter("always", InputWarning)
            warnings.showwarning = _WarnOnce()
            _COMMANDS[arguments.command].run(arguments)
    except (InputError, OSError) as error:
        _say(f"error: {error}")
        return 1
    except MemoryError:
        _say("error: the memory ran out. Give a shorter or smaller input.")
        return 1
    except KeyboardInterrupt:
        _say("interrupted")
        return 130
    return 0


def _own_the_process() -> None:
    """Settings that a program which only calls `main` would not expect."""
    # Importing and tracing make millions of objects, and few of them are garbage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # NumPy's products are small, and its idle threads would spin on the cores that draw or solve.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    keep_small_blocks()
    caches.keep_in(cache_folder())


@contextlib.contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """So that drafts and unpacked archives are removed, as they are after Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextlib.contextmanager
def _telling_guesses(arguments: argparse.Namespace) -> Iterator[None]:
    """Ends a command with the units that it guessed. A lone file that fails gets its error."""
    from motion_jax.assets import SAMPLE_CLIP
    from motion_jax.files.notices import collecting_guesses, summarise_guesses

    with collecting_guesses() as guesses:
        try:
            yield
        except (InputError, OSError):
            if len({guess.name for guess in guesses}) == 1:
                guesses.clear()
            raise
        finally:
            own = None if "unit" in arguments else str(SAMPLE_CLIP)  # as in `demo` and `check`
            for line in summarise_guesses([guess for guess in guesses if guess.name != own]):
                _say(f"note: {line}")


def _say(message: str) -> None:
    from tqdm import tqdm

    lines = map(printable, message.split("\n"))  # Messages quote users' files.
    tqdm.write("motion-jax: " + "\n".join(lines), file=sys.stderr)


class _WarnOnce:
    """Prints a warning as one line, and once, however many files of a dataset raise it."""

    def __init__(self) -> None:
        self.seen: set[str] = set()

    def __call__(self, message: Warning | str, *_origin: Any, **_stream: Any) -> None:
        compiled = expanded(os.environ.get("JAX_COMPILATION_CACHE_DIR") or cache_folder())
        if not caches.mends(str(message), compiled) and str(message) not in self.seen:
            self.seen.add(str(message))
            _say(f"warning: {message}")
