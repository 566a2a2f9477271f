"""Build a training dataset from folders or archives of motion files."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from motion_jax.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True, metavar="KIND")
    bvh = kinds.add_parser("bvh", help="BVH takes of any skeleton, for HUMOS", allow_abbrev=False)
    amass = kinds.add_parser("amass", help="AMASS .npz takes, for HUMOS", allow_abbrev=False)
    styles = kinds.add_parser("100style", help="BVH takes by style, for LPN", allow_abbrev=False)
    for kind in (bvh, amass, styles):
        kind.add_argument("sources", nargs="+", metavar="SOURCE", help="a folder or an archive")
        kind.add_argument("--out", type=Path, required=True, metavar="DIR")
    styles.add_argument(
        "--config",
        default="lpn:small",
        metavar="NAME_OR_FILE[:PRESET]",
        help="gives the joints' roles and what a contact is; --config.KEY=VALUE works (lpn:small)",
    )
    styles.set_defaults(takes_overrides=True)
    for kind in (bvh, amass):
        kind.add_argument(
            "--min-seconds", type=float, default=2.0, metavar="S", help="skip shorter takes (2)"
        )
        kind.add_argument(
            "--source-fps",
            type=rate,
            action="append",
            default=[],
            metavar="[FOLDER=]N",
            help="replaces the frame rate of all takes, or of one subset; may be repeated",
        )
        for split in ("val", "test"):
            kind.add_argument(
                f"--{split}-subjects",
                type=lambda names: [name.strip() for name in names.split(",") if name.strip()],
                metavar="A,B",
                help="hold out these subjects (default: a tenth of them)",
            )
        shared.add_body(kind)
    shared.add_gender(bvh, "the body that takes are fitted to (default: neutral)")
    shared.add_fit(bvh)
    amass.add_argument(
        "--humanml3d", type=Path, metavar="DIR", help="use HumanML3D's segments and splits"
    )


def rate(text: str) -> tuple[str, float]:
    folder, _, fps = text.rpartition("=")
    return folder, float(fps)


def run(arguments: Namespace) -> None:
    (_prepare_styles if arguments.kind == "100style" else _prepare_clips)(arguments)


def _prepare_styles(arguments: Namespace) -> None:
    from motion_jax.lpn.dataset import prepare_100style
    from motion_jax.training.config import load_config

    config = load_config(arguments.config, shared.parse_overrides(arguments.overrides))
    dataset, skipped = prepare_100style(arguments.sources, arguments.out, config)
    print(f"Wrote {dataset.path}")
    for style, frames in dataset.manifest["frames"].items():
        print(f"  {style:20} {frames / dataset.manifest['fps'] / 60:6.1f} minutes")
    print(skipped.summary() or "Skipped nothing")


def _prepare_clips(arguments: Namespace) -> None:
    from motion_jax.body.loading import load_body
    from motion_jax.humos.dataset import PrepareOptions, prepare_amass, prepare_bvh

    options = PrepareOptions(
        arguments.min_seconds,
        dict(arguments.source_fps),
        arguments.val_subjects,
        arguments.test_subjects,
    )
    common = (arguments.sources, arguments.out, load_body(arguments.body), options)
    if arguments.kind == "bvh":
        dataset, skipped = prepare_bvh(*common, shared.fit_options(arguments, arguments.gender))
    else:
        dataset, skipped = prepare_amass(*common, arguments.humanml3d)

    manifest = dataset.manifest
    print(f"Wrote {dataset.path} on the {manifest['body']['name']} body")
    for split, count in manifest["examples"].items():
        minutes = manifest["frames"][split] / manifest["fps"] / 60
        names = manifest["subjects"][split]
        subjects = f"{len(names):4} subjects: {', '.join(names[:6])}{', …' * (len(names) > 6)}"
        print(f"  {split:5} {count:6} clips {minutes:8.1f} minutes {subjects.rstrip(': ')}")
    print(skipped.summary() or "Skipped nothing")
