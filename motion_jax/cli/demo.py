"""Train a tiny HUMOS on the bundled take and move that take onto two other bodies. Offline."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from motion_jax.cli import shared

_CAVEAT = """\
This shows that the pipeline works: a BVH file becomes a dataset, the full HUMOS loss trains through
the mesh and the ZMP, and the checkpoint moves a motion onto other bodies.
It cannot show how well HUMOS does that. The network is tiny, trained for {steps} steps on one take,
and is scored on that same take, so expect blurred poses and worse physics than the source's.
The paper trains on all of AMASS for days; docs/humos.md says how."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("demo"), metavar="DIR", help="(demo)")
    parser.add_argument("--steps", type=int, default=3000, metavar="N", help="of training (3000)")


def run(arguments: Namespace) -> None:
    from motion_jax.demo import PICTURE, run_demo

    shared.print_scores(run_demo(arguments.out, arguments.steps))
    print(f"\nThe clips are in {arguments.out}, and the picture is {arguments.out / PICTURE}.\n")
    print(_CAVEAT.format(steps=arguments.steps))
