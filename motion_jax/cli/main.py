"""Parses the command line, and turns bad input into one message."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from motion_jax.cli import (
    add_style,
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
from motion_jax.files.errors import InputError, InputWarning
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
    parser = build_parser()
    arguments, rest = parser.parse_known_args(argv)
    arguments.overrides = rest
    if arguments.overrides and "takes_overrides" not in arguments:
        parser.error(f"unrecognized arguments: {' '.join(arguments.overrides)}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", InputWarning)
            warnings.showwarning = _WarnOnce()
            _COMMANDS[arguments.command].run(arguments)
    except (InputError, OSError) as error:
        print(f"motion-jax: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("motion-jax: interrupted", file=sys.stderr)
        return 130
    return 0


class _WarnOnce:
    """Prints a warning as one line, and once, however many files of a dataset raise it."""

    def __init__(self) -> None:
        self.seen: set[str] = set()

    def __call__(self, message: Warning | str, *_origin: Any, **_stream: Any) -> None:
        from tqdm import tqdm

        if str(message) not in self.seen:
            self.seen.add(str(message))
            tqdm.write(f"motion-jax: warning: {message}", file=sys.stderr)
