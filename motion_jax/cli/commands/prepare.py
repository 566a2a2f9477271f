"""Build a training dataset from folders or archives of motion files or videos."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from motion_jax.cli import shared
from motion_jax.files.locations import expanded
from motion_jax.files.text import printable

_NOT_OPTIONS = ("command", "overrides", "takes_overrides")
_KINDS = {
    "bvh": "BVH takes of any skeleton, for HUMOS",
    "amass": "AMASS .npz takes, for HUMOS",
    "100style": "BVH takes by style, for LPN",
    "videos": "videos with their 4D-Humans tracks, for Move-in-2D",
    "staged": "captioned takes, placed in views of panoramas, for Move-in-2D",
    "motions": "takes in any formats: for HUMOS or, with captions and no scenes, for Move-in-2D",
    "humanml3d": "a HumanML3D folder with its texts and splits, for Move-in-2D or HUMOS",
}


def add_arguments(parser: ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True, metavar="KIND")
    bvh, amass, styles, videos, staged, motions, humanml3d = parsers = [
        kinds.add_parser(name, help=text, description=text, allow_abbrev=False)
        for name, text in _KINDS.items()
    ]
    for kind in parsers:
        kind.add_argument("sources", nargs="+", metavar="SOURCE", help="a folder or an archive")
        kind.add_argument("--out", type=expanded, required=True, metavar="DIR")
        kind.add_argument(
            "--shard",
            metavar="I/N",
            help="do the I-th of N shares, from 0; the last to end joins them",
        )
        kind.add_argument("--workers", type=int, metavar="N", help="processes (one for each core)")
    _add_config(styles, "lpn:small", "the joints' roles and what a contact is")
    for kind in (bvh, amass):
        kind.add_argument(
            "--min-seconds", type=float, default=2.0, metavar="S", help="skip shorter takes (2)"
        )
        _add_source_fps(kind)
    for kind in (bvh, amass, videos, staged):
        _add_held_out(kind, "subjects")
        shared.add_body(kind)
    shared.add_gender(bvh, "the body that takes are fitted to (default: neutral)")
    shared.add_fit(bvh)
    amass.add_argument(
        "--humanml3d", type=expanded, metavar="DIR", help="use HumanML3D's segments and splits"
    )
    amass.add_argument("--up", type=str.lower, metavar="AXIS", help="(worked out for each take)")
    _add_scene_arguments(videos, staged)
    _add_source_fps(staged)
    shared.add_fit(staged)
    _add_either_models_arguments(motions, humanml3d)


def _add_source_fps(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--source-fps",
        type=rate,
        action="append",
        default=[],
        metavar="[FOLDER=]N",
        help="replaces the frame rate of all takes, or of one subset; may be repeated",
    )


def _add_captions(parser: ArgumentParser, required: bool) -> None:
    parser.add_argument(
        "--captions",
        type=expanded,
        required=required,
        metavar="FILE",
        help="a table of clip, caption; or a folder with a .txt for each clip",
    )


def _add_no_mirror(parser: ArgumentParser, default: bool | None) -> None:
    parser.add_argument(
        "--no-mirror",
        dest="mirror",
        action="store_false",
        default=default,
        help="for captions not in English",
    )


def _add_either_models_arguments(motions: ArgumentParser, humanml3d: ArgumentParser) -> None:
    _add_captions(motions, required=False)
    _add_held_out(motions, "subjects")
    _add_no_mirror(motions, None)
    for kind, default in (
        (motions, "move_in_2d:small with --captions, else humos:paper"),
        (humanml3d, "move_in_2d:small"),
    ):
        _add_config(kind, default, "the model that the dataset is for")
        kind.set_defaults(config=None)
        kind.add_argument(
            "--min-seconds", type=float, metavar="S", help="skip shorter clips (HUMOS 2, else 1)"
        )
        _add_source_fps(kind)
        shared.add_body(kind)
        shared.add_gender(kind, "the body that takes are fitted to (default: neutral)")
        shared.add_encoders(kind)
    shared.add_fit(motions)


def _add_scene_arguments(videos: ArgumentParser, staged: ArgumentParser) -> None:
    for kind, degrees in (
        (videos, "the tracker's 2.9, or 60 for a grounded model"),
        (staged, "60"),
    ):
        _add_captions(kind, required=True)
        _add_config(kind, "move_in_2d:small", "the encoders, the frame rate and the window")
        shared.add_encoders(kind)
        kind.add_argument("--field-of-view", type=float, metavar="DEG", help=f"({degrees})")
    videos.add_argument(
        "--tracks", metavar="DIR", help="the .pkl files (default: among the videos)"
    )
    videos.add_argument(
        "--min-seconds", type=float, metavar="S", help="skip shorter tracks (the config's window)"
    )
    videos.add_argument("--variants", type=int, metavar="N", help="pictures for each clip (4)")
    staged.add_argument("--panoramas", metavar="DIR", help="level 360° photos (default: no scenes)")
    staged.add_argument(
        "--floors", metavar="DIR", help="a mask for each panorama, white where the floor is free"
    )
    staged.add_argument("--views", type=int, metavar="N", help="pictures for training (1,500)")
    staged.add_argument("--shots", type=int, metavar="N", help="placed windows for it (20,000)")
    _add_no_mirror(staged, True)
    _add_held_out(staged, "panoramas")


def _add_config(parser: ArgumentParser, default: str, gives: str) -> None:
    parser.add_argument(
        "--config",
        default=default,
        metavar="NAME_OR_FILE[:PRESET]",
        help=f"gives {gives}; --config.KEY=VALUE works ({default})",
    )
    parser.set_defaults(takes_overrides=True)


def _add_held_out(parser: ArgumentParser, things: str) -> None:
    for split in ("val", "test"):
        parser.add_argument(
            f"--{split}-{things}",
            type=lambda names: [name.strip() for name in names.split(",") if name.strip()],
            metavar="A,B",
            help=f"hold out these {things} (default: a tenth of them)",
        )


def rate(text: str) -> tuple[str, float]:
    folder, _, fps = text.rpartition("=")
    return folder, float(fps)


def run(arguments: Namespace) -> None:
    from motion_jax.experiments import load_config
    from motion_jax.files.manifests import read_json
    from motion_jax.models import default_config
    from motion_jax.preparing import prepare

    options = {name: value for name, value in vars(arguments).items() if name not in _NOT_OPTIONS}
    if "config" in options:
        spec = arguments.config or default_config(arguments.kind, bool(options.get("captions")))
        options["config"] = load_config(str(spec), shared.parse_overrides(arguments.overrides))
    if options.get("mapping"):
        options["mapping"] = read_json(arguments.mapping)
    dataset, skipped = prepare(**options)
    if dataset is None:
        print(skipped.summary() or "Skipped nothing")
        return
    body = dataset.manifest.get("body")
    is_either = default_config(arguments.kind, False)
    model = f" for {options['config']['model']}" if is_either else ""
    print(f"Wrote {dataset.path}{model}" + (f" on the {body['name']} body" if body else ""))
    print(*_contents(dataset.manifest), skipped.summary() or "Skipped nothing", sep="\n")


def _contents(manifest: Mapping[str, Any]) -> Iterator[str]:
    """A line for each group of frames, which is a split or a style, and one for any actions."""
    for group, frames in manifest["frames"].items():
        minutes = frames / manifest["fps"] / 60
        if "subjects" not in manifest:
            yield f"  {printable(group):20} {minutes:6.1f} minutes"
            continue
        count, names = manifest["examples"][group], manifest["subjects"][group]
        subjects = f"{len(names):4} subjects: {_some(names, 6)}".rstrip(": ")
        yield f"  {group:5} {count:6} clips {minutes:8.1f} minutes {subjects}"
    if actions := manifest.get("actions"):
        yield f"  {len(actions)} actions: {_some(actions, 20)}"


def _some(names: Sequence[str], most: int) -> str:
    return printable(", ".join(names[:most])) + ", …" * (len(names) > most)
