"""A clip to a file, in the format that the suffix names."""

from collections.abc import Callable
from pathlib import Path

from motion_jax.body.layer import BodyModel
from motion_jax.body.loading import load_body
from motion_jax.body.motion import Motion
from motion_jax.files.errors import InputError
from motion_jax.formats.amass import write_amass
from motion_jax.formats.body_skeleton import to_animation
from motion_jax.formats.bvh import write_bvh
from motion_jax.render.strip import write_strip

_WRITERS: dict[str, Callable[[Motion, BodyModel, Path], None]] = {
    ".npz": lambda motion, _, path: write_amass(motion, path),
    ".bvh": lambda motion, model, path: write_bvh(to_animation(motion, model), path),
    ".png": lambda motion, model, path: write_strip({path.stem: motion}, model, path),
}


def check_output(path: Path) -> None:
    """Refuses an unknown format, so that a command can do so before it does any work."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: the name must end in one of {', '.join(_WRITERS)}.")


def write_motion(motion: Motion, path: str | Path, model: BodyModel | None = None) -> None:
    """Writes `.npz`, `.bvh` or `.png`, whole or not at all. `model` defaults to `load_body()`."""
    path = Path(path)
    check_output(path)
    _WRITERS[path.suffix.lower()](motion, model or load_body(), path)
