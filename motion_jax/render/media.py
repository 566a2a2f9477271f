"""Clips to picture and video files, with no display, GPU or system package."""

from collections.abc import Mapping
from pathlib import Path

from tqdm import tqdm

from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.files.atomic import atomic_file
from motion_jax.files.errors import InputError
from motion_jax.render.encoders import encode_gif, encode_mp4
from motion_jax.render.extras import require
from motion_jax.render.figure import draw_figure
from motion_jax.render.film import draw_frames
from motion_jax.render.staging import cast, in_step

# Per suffix: the encoder, frames a second, and a panel's height in pixels.
_VIDEO_FORMATS = {".mp4": (encode_mp4, 30, 540), ".gif": (encode_gif, 20, 360)}


def write_picture(clips: Mapping[str, Motion], model: BodyModel, path: str | Path) -> None:
    """Writes a PNG with a row of poses through time for each titled clip, all to one scale."""
    with atomic_file(Path(path)) as draft:
        draw_figure(cast(clips, model), model).save(draft, format="PNG")


def write_video(clips: Mapping[str, Motion], model: BodyModel, path: str | Path) -> None:
    """Writes `.mp4` or `.gif`, with the titled clips side by side, at one scale and true speed."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in _VIDEO_FORMATS:
        raise InputError(f"{path}: a video's name must end in {' or '.join(_VIDEO_FORMATS)}.")
    if suffix == ".mp4":
        require("av", path)
    encode, fps, height = _VIDEO_FORMATS[suffix]
    actors = in_step(cast(clips, model), fps)
    frames, count = draw_frames(actors, model, height), len(actors[0].motion)
    with atomic_file(path) as draft:
        encode(tqdm(frames, path.name, count, leave=False, unit="frame", disable=None), fps, draft)
