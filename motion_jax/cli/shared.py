"""Flags and tables that several commands have in common."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from motion_jax.formats.fitting import FitOptions
    from motion_jax.physics.metrics import Scores


def add_body(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--body",
        metavar="PATH",
        help="an SMPL, SMPL-H or SMPL-X file, folder or archive "
        "(default: $MOTION_JAX_BODY, else the open body, which 'open' also names)",
    )


def add_gender(parser: ArgumentParser, help: str) -> None:
    parser.add_argument(
        "--gender", type=str.lower, choices=("female", "male", "neutral"), help=help
    )


def add_source_fps(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--source-fps", type=float, metavar="N", help="replaces a missing or wrong frame rate"
    )


def add_fit(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("fitting a BVH skeleton (each is worked out unless given)")
    group.add_argument(
        "--mapping", type=Path, metavar="FILE", help='JSON such as {"left_hip": "LeftUpLeg", ...}'
    )
    group.add_argument("--unit", type=float, metavar="M", help="metres in one unit of the file")
    group.add_argument("--up", type=str.lower, metavar="AXIS", help="y, z, or such as --up=-y")


def fit_options(arguments: Namespace, gender: str | None) -> "FitOptions":
    from motion_jax.files.text import read_json
    from motion_jax.formats.fitting import FitOptions

    mapping = read_json(arguments.mapping) if arguments.mapping else None
    return FitOptions(gender, mapping, arguments.unit, arguments.up)


def print_scores(columns: Mapping[str, "Scores"]) -> None:
    """One row per score, and one column per clip."""
    rows = [["", *columns]]
    for key in next(iter(columns.values())):
        values = (scores[key] for scores in columns.values())
        rows.append([key, *("-" if value is None else f"{value:.2f}" for value in values)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *cells in rows:
        print(label.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
