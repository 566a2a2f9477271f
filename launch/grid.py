"""The flags that all routes share, and the runs that they stand for."""

import hashlib
import itertools
import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from launch.messages import LaunchError

SAVED = 143  # The trainer's status once it has saved after SIGTERM.
_NAME_LENGTH = 100


class Run(NamedTuple):
    config: str
    workdir: str
    overrides: dict[str, str]
    flags: list[str]

    def command(self, python: str) -> list[str]:
        named = [f"--config={self.config}", f"--workdir={self.workdir}"]
        named += [f"--config.{key}={value}" for key, value in self.overrides.items()]
        return [python, "-m", "motion_jax", "train", *named, *self.flags]


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the runs").add_argument
    add("--config", required=True, metavar="NAME_OR_FILE[:PRESET]", help="such as humos:paper")
    add("--workdir", required=True, metavar="DIR_OR_URL", help="a grid's runs go in sub-folders")
    add("--body", metavar="PATH", help="as for `motion-jax train`")
    add("--grid", action="append", default=[], metavar="KEY=A,B", help="a run per value; repeats")
    add("--seeds", metavar="0,1,2", help="a run per seed")
    add("--dry-run", action="store_true", help="print the commands, and run nothing")


def at_least(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"'{text}' is not a whole number of {least} or more")
        return int(text)

    return parse


def expand(arguments: Namespace, words: list[str], flags: list[str]) -> list[Run]:
    """One run per combination. `words` are the overrides that all of them share."""
    if not arguments.workdir:
        raise LaunchError("--workdir is empty. Give a folder or a gs:// URL.")
    for flag in flags:
        if re.match(r"--(body|config|workdir)\b", flag):
            raise LaunchError(f"The launcher has to know of {flag}. Put it before the --.")
    shared = ({"body": arguments.body} if arguments.body else {}) | _overrides(words)
    seeds = [] if arguments.seeds is None else [f"seed={arguments.seeds}"]
    axes: dict[str, list[str]] = {}
    for key, values in map(_axis, arguments.grid + seeds):
        if key in axes or key in shared:
            raise LaunchError(f"The key '{key}' is set twice. Keep one.")
        axes[key] = values
    runs = []
    for combination in itertools.product(*axes.values()):
        point = dict(zip(axes, combination, strict=True))
        workdir = f"{arguments.workdir.rstrip('/')}/{_folder(point)}" if point else None
        runs.append(Run(arguments.config, workdir or arguments.workdir, shared | point, flags))
    return runs


def absolute(path: str | Path) -> Path:
    """`Path.expanduser` would raise for a file named ~a."""
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:10]


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9_.=,-]+", "_", text.lower())[:_NAME_LENGTH]


def _overrides(words: list[str]) -> dict[str, str]:
    overrides, rest = {}, iter(words)
    for word in rest:
        key, has_value, value = word.partition("=")
        text = value if has_value else next(rest, None)
        if not key.startswith("--config.") or text is None:
            raise LaunchError(f"'{word}' is not understood. Write --config.KEY=VALUE, or see -h.")
        overrides[key.removeprefix("--config.")] = text
    return overrides


def _axis(text: str) -> tuple[str, list[str]]:
    key, _, listed = text.removeprefix("config.").partition("=")
    values = [value.replace("\\,", ",") for value in re.split(r"(?<!\\),", listed)]
    if not re.fullmatch(r"\w[\w.]*", key) or "" in values or len(set(values)) < len(values):
        raise LaunchError(f"'{text}' is not a grid. Write KEY=A,B with values that differ.")
    if key == "seed" and not all(value.isdecimal() for value in values):
        raise LaunchError(f"Seeds are whole numbers such as 0,1,2, not '{listed}'.")
    return key, values


def _folder(point: dict[str, str]) -> str:
    """Depends on the point alone, so a grid can be reordered or given more values."""
    pairs = sorted(point.items())
    name = ",".join(f"{key}={value}" for key, value in pairs)
    if slug(name) == name and not re.search("[=,]", "".join(point.values())):
        return name
    return f"{slug(name)}+{digest(ascii(pairs))}"  # No plain name has a "+".
