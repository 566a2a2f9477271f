"""Move a clip onto another body with a trained HUMOS."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from motion_jax.cli import shared
from motion_jax.files.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="IN", help=".bvh or .npz")
    parser.add_argument("--out", type=Path, required=True, help=".npz, .bvh or .png")
    parser.add_argument("--model", type=Path, required=True, metavar="RUN", help="a HUMOS run")
    parser.add_argument("--height", type=float, metavar="M", help="of the target body")
    parser.add_argument("--mass", type=float, metavar="KG", help="of the target body")
    parser.add_argument("--betas", type=float, nargs="+", help="in place of height and mass")
    shared.add_gender(parser, "of the target body (default: the clip's)")
    shared.add_body(parser)
    shared.add_source_fps(parser)
    shared.add_fit(parser)


def run(arguments: Namespace) -> None:
    from motion_jax.body.loading import load_body
    from motion_jax.body.size import betas_for
    from motion_jax.formats.clips import read_motion
    from motion_jax.humos.inference import load_humos, retarget
    from motion_jax.outputs import check_output, write_motion
    from motion_jax.physics.metrics import score

    check_output(arguments.out)
    size = (arguments.height, arguments.mass)
    if arguments.betas and size != (None, None):
        raise InputError("Give either --betas, or --height and --mass.")
    body = load_body(arguments.body)
    options = shared.fit_options(arguments, None if "neutral" in body.genders else arguments.gender)
    source = read_motion(arguments.input, body, options, arguments.source_fps)
    gender = arguments.gender or source.gender
    betas = arguments.betas or betas_for(body, gender, *size)
    motion = retarget(source, load_humos(arguments.model, body), betas, gender)
    write_motion(motion, arguments.out, body)
    shared.print_scores({"source": score(source, body), "result": score(motion, body, source)})
