"""Clips to picture and video files, with no display, GPU or system package."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from PIL import Image
from tqdm import tqdm

from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.files.atomic import atomic_file
from motion_jax.files.errors import InputError
from motion_jax.files.extras import require
from motion_jax.files.locations import expanded
from motion_jax.geometry.camera import Camera
from motion_jax.render import overlay
from motion_jax.render.encoders import encode_gif, encode_mp4
from motion_jax.render.figure import draw_figure
from motion_jax.render.film import draw_frames
from motion_jax.render.staging import cast, in_step

# Per suffix: the encoder, frames a second, and a panel's height in pixels.
_VIDEO_FORMATS = {".mp4": (encode_mp4, 30, 540), ".gif": (encode_gif, 20, 360)}


def write_picture(clips: Mapping[str, Motion], body: BodyModel, path: str | Path) -> None:
    """Writes a PNG with a row of poses through time for each titled clip, all to one scale."""
    with atomic_file(path) as draft:
        draw_figure(cast(clips, body), body).save(draft, format="PNG")


def write_video(clips: Mapping[str, Motion], body: BodyModel, path: str | Path) -> None:
    """Writes `.mp4` or `.gif`, with the titled clips side by side, at one scale and true speed."""
    _, fps, height = _video_format(expanded(path))
    actors = in_step(cast(clips, body), fps)
    encode(draw_frames(actors, body, height), len(actors[0].motion), expanded(path))


def write_over_photo(
    motion: Motion, body: BodyModel, camera: Camera, photo: Image.Image, path: Path
) -> None:
    """Writes `.png`, `.mp4` or `.gif` of the body as the `photo`'s `camera` sees it."""
    if path.suffix.lower() == ".png":
        with atomic_file(path) as draft:
            overlay.draw_trail(motion, body, camera, photo).save(draft, format="PNG")
        return
    _, fps, height = _video_format(path)
    motion, photo = motion.resampled(fps), overlay.fitted(photo, 16 * height // 9)
    encode(overlay.draw_frames(motion, body, camera, photo), len(motion), path)


def _video_format(path: Path) -> tuple[Callable[..., None], int, int]:
    suffix = path.suffix.lower()
    if suffix not in _VIDEO_FORMATS:
        raise InputError(f"{path}: a video's name must end in {' or '.join(_VIDEO_FORMATS)}.")
    if suffix == ".mp4":
        require("av", path)
    return _VIDEO_FORMATS[suffix]


def video_rate(path: Path) -> int:
    return _video_format(path)[1]


def encode(frames: Iterable[Image.Image], count: int, path: Path) -> None:
    """`count` frames, at the `video_rate`."""
    encoder, fps, _ = _video_format(path)
    with atomic_file(path) as draft:
        encoder(tqdm(frames, path.name, count, leave=False, unit="frame", disable=None), fps, draft)
