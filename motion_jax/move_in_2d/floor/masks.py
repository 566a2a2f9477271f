"""Pictures that are white where the floor is free, and black elsewhere."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from motion_jax.files.errors import InputError
from motion_jax.files.folders import find_files
from motion_jax.files.locations import expanded
from motion_jax.files.text import folded
from motion_jax.move_in_2d.scene import pictures

SIZE = (pictures.WIDTH // 2, pictures.HEIGHT // 2)  # of a stored mask, whatever its picture's shape
_ASPECT_LEEWAY = 0.03


def as_mask(picture: Image.Image, size: tuple[float, float], name: object) -> np.ndarray:
    """Booleans (rows, columns). The mask may be larger or smaller than its photo of `size`."""
    if abs(picture.width / picture.height * size[1] / size[0] - 1) > _ASPECT_LEEWAY:
        raise InputError(
            f"The floor mask {name} is {picture.width} × {picture.height}, and its photo is "
            f"{size[0]:g} × {size[1]:g}. Give a mask of the same shape."
        )
    levels = np.asarray(picture.convert("L"))
    return levels > levels.max() / 2  # Labelling tools write 0 and 1.


def read_mask(path: Path, size: tuple[float, float]) -> np.ndarray:
    """What is transparent is not floor, so a layer painted over the photo will do."""
    return as_mask(pictures.read_photo(path, behind="black"), size, path)


def read_outlines(folder: str | Path, panoramas: Iterable[str]) -> dict[str, np.ndarray]:
    """The mask of each panorama, from the picture of the same name in `folder`."""
    if not expanded(folder).is_dir():
        raise InputError(f"{folder} is no folder. Give one with a floor mask for each panorama.")
    files = {folded(path.stem): path for path in find_files(expanded(folder), pictures.SUFFIXES)}
    found = {}
    for name in panoramas:
        if not (path := files.get(folded(own := PurePosixPath(name).name))):
            raise InputError(f"{folder} has no floor mask for the panorama {name}. Add {own}.png.")
        found[name] = read_mask(path, (2, 1))
    return found
