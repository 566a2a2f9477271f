"""The flags with which `generate` keeps parts of other clips."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from motion_jax.files.errors import InputError
from motion_jax.files.locations import expanded

if TYPE_CHECKING:
    from motion_jax.body.layer import BodyModel
    from motion_jax.body.motion import Motion

_GAP_SECONDS = 2.0


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("editing (--seconds is then the length of what is added)")
    group.add_argument("--after", type=expanded, metavar="CLIP", help="continue this clip")
    group.add_argument("--before", type=expanded, metavar="CLIP", help="lead into this clip")
    group.add_argument(
        "--edit", type=expanded, metavar="CLIP", help="make this clip anew, but for what is kept"
    )
    group.add_argument("--keep-joints", metavar="A,B", help="such as legs, or left_arm,head")
    group.add_argument(
        "--keep-times", metavar="S,S-S", help="keyframes and spans in seconds, such as 0-1.5,2.2,3-"
    )


def inputs(arguments: Namespace) -> tuple[Path | None, ...]:
    return arguments.after, arguments.before, arguments.edit


def choices(arguments: Namespace, body: "BodyModel") -> dict[str, Any]:
    """The arguments `keep` and `seconds`."""
    from motion_jax.move_in_2d.direction.keeping import Keep
    from motion_jax.skeletons.clips import read_motion

    seconds, is_kept = arguments.seconds, arguments.keep_joints or arguments.keep_times
    if bool(arguments.edit) != bool(is_kept):
        raise InputError("--edit goes with --keep-joints, --keep-times or both.")
    if arguments.edit and (arguments.after or arguments.before or seconds is not None):
        raise InputError(
            "--edit keeps the clip's length. Leave out --after, --before and --seconds."
        )
    after, before, edited = (path and read_motion(path, body) for path in inputs(arguments))
    if edited:
        spans = _spans(arguments.keep_times or "0-", edited)
        keep = [Keep(edited[s], s.start / edited.fps, arguments.keep_joints) for s in spans]
        return {"keep": keep, "seconds": edited.seconds}
    keep, start = ([Keep(after)], after.seconds) if after else ([], 0.0)
    if keep or before:
        if seconds is not None and not seconds >= 0.5:
            raise InputError(f"{seconds:g} seconds were asked for. Give at least 0.5.")
        seconds = seconds and start + seconds
    if before:
        keep.append(Keep(before, seconds or start + _GAP_SECONDS, stays=not after))
        seconds = None
    return {"keep": keep, "seconds": seconds}


def _spans(text: str, clip: "Motion") -> list[slice]:
    spans, number = [], r"(\d+\.?\d*|\.\d+)"
    for part in re.split(r"[,; ]+", re.sub(r"\s*[-–]\s*", "-", text).strip(",; ")):
        if not (found := re.fullmatch(rf"{number}(-{number}?)?", part)):
            raise InputError(f"--keep-times has '{part}'. Give seconds, such as 0-1.5,2.2,3-.")
        start, stop = float(found[1]), float(found[3] or clip.seconds)
        if start > clip.seconds + 0.05 or (found[3] and stop <= start):
            raise InputError(f"--keep-times has {part}, and the clip is 0-{clip.seconds:.2f} s.")
        first = min(round(start * clip.fps), len(clip) - 1)
        spans.append(slice(first, round(stop * clip.fps) + 1 if found[2] else first + 1))
    return spans
