"""A photo's focal length, from a stated field of view or from its EXIF."""

from typing import Any

import numpy as np
from PIL import ExifTags, Image

from motion_jax.files.arguments import as_number
from motion_jax.files.errors import InputError

USUAL_DEGREES = 65.0  # along the longer side, as a phone's main camera has
_DEGREES = (10.0, 130.0)
_FILM_DIAGONAL = np.hypot(36, 24)  # mm
_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0}  # by EXIF's number for a unit
_TAG = ExifTags.Base


def focal_of(photo: Image.Image, field_of_view: float | None = None) -> float:
    """In the photo's pixels. `field_of_view` is in degrees across its width."""
    if field_of_view is not None:
        degrees = as_number(field_of_view, "field_of_view")
        if not _DEGREES[0] <= degrees <= _DEGREES[1]:
            raise InputError(
                f"The field of view is {degrees:g}°. Give {_DEGREES[0]:g} to {_DEGREES[1]:g}."
            )
        return _focal(photo.width, degrees)
    side, stated = max(photo.size), _from_exif(photo)
    is_sound = _focal(side, _DEGREES[1]) <= stated <= _focal(side, 1)
    return stated if is_sound else _focal(side, USUAL_DEGREES)


def _focal(pixels: float, degrees: float) -> float:
    return float(pixels / 2 / np.tan(np.radians(degrees) / 2))


def _from_exif(photo: Image.Image) -> float:
    """Or 0. It holds for a photo that has been scaled since, but not for one that was cropped."""
    tags = photo.info.get("lens", {})

    def number(tag: int) -> float:
        value: Any = tags.get(tag)
        return float(np.nan_to_num(float(value))) if hasattr(value, "__float__") else 0.0

    if equivalent := number(_TAG.FocalLengthIn35mmFilm):
        return equivalent * np.hypot(*photo.size) / _FILM_DIAGONAL
    # System cameras state the lens, and the sensor's pixels to a unit of length.
    unit = _MILLIMETRES.get(int(number(_TAG.FocalPlaneResolutionUnit)), _MILLIMETRES[2])
    taken = max(number(_TAG.ExifImageWidth), number(_TAG.ExifImageHeight)) or max(photo.size)
    density = number(_TAG.FocalPlaneXResolution) / unit
    return number(_TAG.FocalLength) * density * max(photo.size) / taken
