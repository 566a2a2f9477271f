"""Limits on input, far above real use, and checked before the work that they guard."""

from pathlib import Path

from motion_jax.files.errors import InputError

MAX_TEXT_BYTES = 512 << 20
MAX_ARRAY_BYTES = 2 << 30
MAX_ARCHIVE_BYTES = 64 << 30
MAX_IMAGE_BYTES = 512 << 20
MAX_PIXELS = 120_000_000
MAX_FRAMES = 1_000_000
MAX_JOINTS = 1_000
MIN_FPS, MAX_FPS = 0.5, 2_000.0


def check_file(path: Path, max_bytes: int) -> None:
    """Refuses a path that is missing, is no file, or is too large."""
    if not path.is_file():
        fault = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {fault}. Check the path.")
    check_size(path, path.stat().st_size, max_bytes)


def check_size(path: Path, size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise InputError(
            f"{path} holds {size >> 20:,} MB, and the limit is {max_bytes >> 20:,} MB. Split it.",
            "too large",
        )


def check_frames(frames: int, where: object) -> None:
    if frames > MAX_FRAMES:
        raise InputError(
            f"{where}: {frames:,} frames, and the limit is {MAX_FRAMES:,}. Split the take.",
            "too large",
        )


def check_fps(fps: float, where: object) -> None:
    if not MIN_FPS <= fps <= MAX_FPS:
        raise InputError(
            f"{where}: {fps:g} is no usable frame rate. "
            f"Give one from {MIN_FPS:g} to {MAX_FPS:g} frames a second.",
            "bad frame rate",
        )
