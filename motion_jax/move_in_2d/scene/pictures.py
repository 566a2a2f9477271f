"""Photos, the 5:3 canvas on which the model sees them, and the paper's augmentation."""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageEnhance, ImageOps, ImageStat

from motion_jax.files.errors import InputError
from motion_jax.files.extras import require
from motion_jax.files.limits import MAX_IMAGE_BYTES, MAX_PIXELS, check_file

WIDTH, HEIGHT = 280, 168
SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".heic", ".heif", ".avif")
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF")  # EPS would run a program.


class Scene(NamedTuple):
    canvas: Image.Image  # WIDTH × HEIGHT, with the picture in the middle
    size: np.ndarray  # (2,), the picture's width and height there


def read_photo(path: Path, behind: str = "white") -> Image.Image:
    """Upright and in RGB, with that colour `behind` whatever is transparent."""
    check_file(path, MAX_IMAGE_BYTES)
    with path.open("rb") as file:
        if file.read(12)[4:] in (b"ftypheic", b"ftypheix", b"ftypmif1"):
            require("pillow_heif", path).register_heif_opener()
    too_large = f"{path} has over {MAX_PIXELS // 10**6} million pixels. Scale it down."
    Image.init()
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN])
        with image:
            if image.width * image.height <= MAX_PIXELS:
                return as_rgb(image, behind)
    except Image.DecompressionBombError:
        pass
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
        raise InputError(f"{path} is no whole picture. Give a JPEG, PNG, WebP or HEIC.") from None
    raise InputError(too_large, "too large")


def as_rgb(image: Image.Image, behind: str = "white") -> Image.Image:
    """Its `info["lens"]` has the camera's EXIF tags, which converting would else lose."""
    lens = image.info.get("lens") or image.getexif().get_ifd(ExifTags.IFD.Exif)
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these greys to black or white.
        levels = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
        full = next((top for top in (1, 255, 65535) if levels.max() <= top), levels.max())
        image = Image.fromarray(np.rint(levels / full * 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, behind), image.convert("RGBA"))
    image = image.convert("RGB")
    image.info["lens"] = lens
    return image


def canvas_scale(width: int, height: int) -> float:
    """The canvas's pixels to one pixel of a picture."""
    return min(WIDTH / width, HEIGHT / height)


def on_canvas(picture: Image.Image) -> Scene:
    """Nothing is cropped: what the picture leaves free is filled with its mean colour."""
    size = np.maximum(np.array(picture.size) * canvas_scale(*picture.size), 1)
    small = picture.resize(tuple(size.round().astype(int)), Image.Resampling.BICUBIC)
    canvas = Image.new("RGB", (WIDTH, HEIGHT), _mean_colour(small))
    canvas.paste(small, ((WIDTH - small.width) // 2, (HEIGHT - small.height) // 2))
    return Scene(canvas, size)


def focal_length(field_of_view: float) -> float:
    """In the canvas's pixels, from the degrees across it."""
    return WIDTH / 2 / np.tan(np.radians(field_of_view) / 2)


def augmented(picture: Image.Image, generator: np.random.Generator) -> Image.Image:
    """Colour changes and a cutout, each for half of the pictures."""
    if generator.random() < 0.5:
        for change in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
            picture = change(picture).enhance(generator.uniform(0.7, 1.3))
        turn = round(256 * generator.uniform(-0.05, 0.05))
        hue, *others = picture.convert("HSV").split()
        picture = Image.merge("HSV", (hue.point(lambda h: (h + turn) % 256), *others))
    picture = picture.convert("RGB")
    if generator.random() < 0.5:
        sides = generator.uniform(0.1, 0.4, 2) * picture.size
        corner = generator.uniform(0, picture.size - sides)
        box = np.hstack([corner, corner + sides]).round().astype(int)
        picture.paste(_mean_colour(picture), tuple(box.tolist()))
    return picture


def _mean_colour(picture: Image.Image) -> tuple[int, ...]:
    return tuple(round(value) for value in ImageStat.Stat(picture).mean)
