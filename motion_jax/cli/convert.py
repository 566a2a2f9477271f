"""Convert a clip to another format, frame rate, skeleton or body model, or render it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from motion_jax.cli import shared
from motion_jax.files.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="IN", help=".bvh, .npz, or 4D-Humans' .pkl")
    parser.add_argument("output", type=Path, metavar="OUT", help=shared.OUTPUT_FORMATS)
    parser.add_argument(
        "--fps", type=float, metavar="N", help="resample to this rate; for a .pkl, its video's rate"
    )
    parser.add_argument("--track", type=int, metavar="ID", help="of a .pkl (default: the longest)")
    parser.add_argument("--to-body", metavar="PATH", help="refit the clip onto this body model")
    shared.add_rig(parser)
    shared.add_body(parser)
    shared.add_gender(parser, "the body that a BVH is fitted to (default: neutral), or --to-body's")
    shared.add_source_fps(parser)
    shared.add_fit(parser)


def run(arguments: Namespace) -> None:
    from motion_jax.body.loading import load_body
    from motion_jax.formats.clips import read_motion
    from motion_jax.formats.fitting import refit
    from motion_jax.formats.tracks import read_tracked_motion

    write = shared.writer(arguments, arguments.output, arguments.input)
    body, options = load_body(arguments.body), shared.fit_options(arguments, arguments.gender)
    if arguments.input.suffix.lower() == ".pkl":
        fps = arguments.fps if arguments.source_fps is None else arguments.source_fps
        motion = read_tracked_motion(arguments.input, body, fps, arguments.track)
    elif arguments.track is None:
        motion = read_motion(arguments.input, body, options, arguments.source_fps)
    else:
        raise InputError("--track picks a person in a .pkl of 4D-Humans. Leave it out.")
    if arguments.fps is not None:
        motion = motion.resampled(arguments.fps)
    if arguments.to_body:
        source, body = body, load_body(arguments.to_body)
        motion = refit(motion, source, body, arguments.gender)
    elif arguments.gender not in (None, motion.gender):
        raise InputError(
            f"{arguments.input} is for a {motion.gender} body. Add --to-body to refit it."
        )
    write(motion, body)
    print(
        f"{arguments.output}: {len(motion)} frames at {motion.fps:g} fps "
        f"on the {motion.gender} {motion.body} body"
    )
