"""Make a motion from a sentence and a photo. Pictures and videos show it in the photo."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from motion_jax.cli import editing, shared
from motion_jax.files.atomic import atomic_file, check_not_input
from motion_jax.files.errors import InputError
from motion_jax.files.locations import expanded
from motion_jax.files.text import printable

if TYPE_CHECKING:
    from motion_jax.move_in_2d.generation import Generated

_BESIDE_OUT = Path()
_PASSED_ON = ("seed", "count", "refine", "then", "at", "via", "to", "seat", "field_of_view")


def add_arguments(parser: ArgumentParser) -> None:
    texts = parser.add_mutually_exclusive_group()
    texts.add_argument("--text", help="such as 'a person walks, then sits down'")
    texts.add_argument("--prompts", type=expanded, metavar="FILE", help="a prompt on each line")
    parser.add_argument(
        "--then", action="append", default=[], metavar="TEXT", help="a further action; repeatable"
    )
    parser.add_argument("--out", type=expanded, help=shared.OUTPUT_FORMATS)
    parser.add_argument(
        "--count", type=int, default=1, metavar="N", help="clips for each prompt, numbered (1)"
    )
    parser.add_argument(
        "--champ", type=expanded, metavar="DIR", help="write Champ's guidance folders"
    )
    parser.add_argument(
        "--seconds",
        type=float,
        metavar="S",
        help="(about 4 for each action, or what the way takes)",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="(0)")
    parser.add_argument("--fps", type=float, metavar="N", help="resample a clip and Champ's maps")
    parser.add_argument("--refine", action="store_true", help="balance it through the physics")
    _add_photo(parser)
    editing.add_arguments(parser)
    sampling = parser.add_argument_group("sampling (default: as in the model's config)")
    sampling.add_argument("--steps", type=int, metavar="N")
    sampling.add_argument("--guidance", type=float, metavar="G", help="1 is none")
    sampling.add_argument("--eta", type=float, metavar="E", help="0 is DDIM, and 1 is DDPM")
    parser.add_argument("--model", default="move_in_2d:small", metavar="BUNDLE", help="or a run")
    shared.add_own_code(parser)
    parser.add_argument(
        "--condition",
        type=condition,
        action="append",
        default=[],
        metavar="NAME=VALUE[,...]",
        help="a value for one of the model's extra_conditions; may be repeated",
    )
    shared.add_encoders(parser)
    shared.add_npy(parser)
    shared.add_rig(parser)
    shared.add_playback(parser)
    shared.add_body(parser)


def _add_photo(parser: ArgumentParser) -> None:
    photo = parser.add_argument_group("the photo (pixels count from its top left)")
    photo.add_argument("--scene", type=expanded, metavar="IMAGE", help="(default: an empty floor)")
    photo.add_argument("--at", type=pixel, metavar="X,Y", help="the floor to start on")
    photo.add_argument(
        "--via", type=pixel, action="append", default=[], metavar="X,Y", help="to pass; repeatable"
    )
    photo.add_argument("--to", type=pixel, metavar="X,Y", help="to end on")
    photo.add_argument("--seat", type=pixel, metavar="X,Y", help="the top of a seat to sit on")
    photo.add_argument(
        "--floor", type=expanded, metavar="IMAGE", help="your own mask, white on the free floor"
    )
    photo.add_argument(
        "--show-floor",
        type=expanded,
        nargs="?",
        const=_BESIDE_OUT,
        metavar="PNG",
        help="draw the floor that was found (default: beside --out)",
    )
    photo.add_argument(
        "--field-of-view", type=float, metavar="DEG", help="across its width (default: from EXIF)"
    )


def pixel(text: str) -> tuple[float, float]:
    x, y = text.split(",")
    return float(x), float(y)


def condition(text: str) -> tuple[str, list[float]]:
    name, values = text.split("=")
    return name.strip(), [float(value) for value in values.split(",")]


def run(arguments: Namespace) -> None:
    from motion_jax.body.loading import load_body
    from motion_jax.move_in_2d.generation import generate_many
    from motion_jax.move_in_2d.inference import load_move_in_2d
    from motion_jax.move_in_2d.prompts import MAX_CLIPS, read_prompts
    from motion_jax.move_in_2d.scene import champ

    texts = read_prompts(arguments.prompts) if arguments.prompts else [arguments.text]
    has_clips, drawing = texts != [None], _floor_drawing(arguments)
    if not has_clips and not (drawing and arguments.out is arguments.champ is None):
        raise InputError("Say what the person does, with --text or --prompts.")
    if has_clips and not (arguments.out or arguments.champ):
        raise InputError("Give --out, --champ, or both.")
    rig = arguments.out and shared.checked_rig(arguments, arguments.out, arguments.scene)
    total = min(len(texts) * arguments.count, MAX_CLIPS)
    is_numbered = bool(arguments.prompts) or total > 1
    outs, folders = (
        [path and (_numbered(path, n, total) if is_numbered else path) for n in range(total)]
        for path in (arguments.out, arguments.champ)
    )
    inputs = arguments.scene, arguments.floor, arguments.rig, *editing.inputs(arguments)
    for path in filter(None, (*outs, drawing)):
        check_not_input(path, *inputs)
    for folder in filter(None, folders):
        champ.check_destination(folder)
    shared.keep_compilations()
    model = load_move_in_2d(
        arguments.model, arguments.text_encoder, arguments.scene_encoder, config=arguments.config
    )
    model = model.with_sampling(
        **{key: getattr(arguments, key) for key in ("steps", "guidance", "eta")}
    )
    if drawing:
        _draw_floor(arguments, model, drawing)
    if not has_clips:
        return
    body = load_body(arguments.body)
    choices = {key: getattr(arguments, key) for key in _PASSED_ON} | editing.choices(
        arguments, body
    )
    choices |= {"floor": arguments.floor, "conditions": dict(arguments.condition)}
    clips = generate_many(texts, arguments.scene, **choices, model=model, body=body)
    for number, (made, out, folder) in enumerate(zip(clips, outs, folders, strict=True)):
        if arguments.fps is not None:
            made = made._replace(motion=made.motion.resampled(arguments.fps))
        if folder:
            champ.write_champ(made, folder)
        if out:
            _write(made, out, rig, arguments)
        text, nth = divmod(number, arguments.count)
        origin = f", seed {arguments.seed + nth}: {printable(texts[text])}" * is_numbered
        for path in filter(None, (out, folder)):
            print(f"{path}: {made.motion.seconds:.1f} s of motion{origin}", flush=True)


def _numbered(path: Path, number: int, total: int) -> Path:
    return path.with_stem(f"{path.stem}_{number:0{len(str(total - 1))}}")


def _floor_drawing(arguments: Namespace) -> Path | None:
    path, beside = arguments.show_floor, arguments.out or arguments.champ
    if path is None:
        return None
    if not arguments.scene:
        raise InputError("--show-floor draws on a photo. Give --scene too.")
    if path is _BESIDE_OUT:
        return beside.with_name(f"{beside.stem}_floor.png") if beside else Path("floor.png")
    if path.suffix.lower() != ".png" or path == arguments.out:
        raise InputError(f"--show-floor is {path}. Give it a name of its own that ends in .png.")
    return path


def _draw_floor(arguments: Namespace, model: Any, path: Path) -> None:
    from motion_jax.move_in_2d.scene.looking import draw_floor, find_floor

    given = {"field_of_view": arguments.field_of_view, "mask": arguments.floor}
    floor = find_floor(arguments.scene, **given, model=model)
    with atomic_file(path) as draft:
        draw_floor(floor, arguments.scene).save(draft, "PNG")
    print(f"{path}: {floor.mask.mean():.0%} of the photo is free floor")


def _write(made: "Generated", out: Path, rig: Any, arguments: Namespace) -> None:
    from motion_jax.outputs import write_generated, write_motion

    if out.suffix.lower() == ".npy":
        layout: dict = shared.npy_layout(arguments) | shared.playback(arguments)
        write_motion(made.motion, out, made.body, **layout, fps=arguments.fps)
    else:
        write_generated(made, out, rig, **shared.playback(arguments))
