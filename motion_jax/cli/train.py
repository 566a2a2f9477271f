"""Train a model, or resume its run. Set any config key with --config.KEY=VALUE."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from motion_jax.cli import shared
from motion_jax.files.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", required=True, metavar="NAME_OR_FILE[:PRESET]", help="such as humos:debug"
    )
    parser.add_argument("--workdir", type=Path, required=True, metavar="DIR")
    shared.add_body(parser)


def _parse_overrides(words: Sequence[str]) -> dict[str, str]:
    overrides, rest = {}, iter(words)
    for word in rest:
        key, has_value, value = word.partition("=")
        text = value if has_value else next(rest, None)
        if not key.startswith("--config.") or text is None:
            raise InputError(f"'{word}' is not understood. Write --config.KEY=VALUE.")
        overrides[key.removeprefix("--config.")] = text
    return overrides


def run(arguments: Namespace) -> None:
    from motion_jax.models import train
    from motion_jax.training.config import load_config
    from motion_jax.training.metric_log import read_metrics

    body = {"body": arguments.body} if arguments.body else {}
    config = load_config(arguments.config, body | _parse_overrides(arguments.overrides))
    train(config, arguments.workdir)
    for row in read_metrics(arguments.workdir)[-1:]:
        losses = ", ".join(f"{key} {row[key]:.4g}" for key in ("loss", "val_loss") if key in row)
        print(f"{arguments.workdir}: step {row['step']}, {losses}")
