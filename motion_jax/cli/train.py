"""Train a model, or resume its run. Set any config key with --config.KEY=VALUE."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from motion_jax.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", required=True, metavar="NAME_OR_FILE[:PRESET]", help="such as humos:debug"
    )
    parser.add_argument("--workdir", type=Path, required=True, metavar="DIR")
    shared.add_body(parser)
    parser.set_defaults(takes_overrides=True)


def run(arguments: Namespace) -> None:
    from motion_jax.models import train
    from motion_jax.training.config import load_config
    from motion_jax.training.metric_log import read_metrics

    body = {"body": arguments.body} if arguments.body else {}
    config = load_config(arguments.config, body | shared.parse_overrides(arguments.overrides))
    train(config, arguments.workdir)
    for row in read_metrics(arguments.workdir)[-1:]:
        losses = ", ".join(f"{key} {row[key]:.4g}" for key in ("loss", "val_loss") if key in row)
        print(f"{arguments.workdir}: step {row['step']}, {losses}")
