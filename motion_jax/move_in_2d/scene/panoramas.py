"""Pinhole views of level equirectangular panoramas, whose horizon is the middle row."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from motion_jax.files.errors import InputError
from motion_jax.geometry.camera import Camera
from motion_jax.move_in_2d.scene.pictures import WIDTH, read_photo


def read_panorama(path: Path, field_of_view: float) -> np.ndarray:
    """(H, 2 H, 3), with no more detail than a view can show, so that views do not alias."""
    picture = read_photo(path)
    if abs(picture.width / picture.height - 2) > 0.02:
        raise InputError(
            f"{path} is {picture.width} × {picture.height}, and a 360° panorama is twice as wide "
            "as it is high.",
            "no panorama",
        )
    enough = round(WIDTH * 360 / field_of_view)
    picture.thumbnail((enough, enough))
    return np.asarray(picture)


def cut_view(panorama: np.ndarray, camera: Camera, yaw: float) -> Image.Image:
    """What `camera` sees when +y points `yaw` radians to the right of the panorama's middle."""
    places = _places(panorama, camera, yaw, (camera.width, camera.height))
    channels = [
        ndimage.map_coordinates(channel, places, order=1, mode="grid-wrap")
        for channel in np.moveaxis(panorama, -1, 0)
    ]
    return Image.fromarray(np.stack(channels, -1))


def cut_mask(mask: np.ndarray, camera: Camera, yaw: float, size: tuple[int, int]) -> np.ndarray:
    """The same view of a panorama's booleans, stretched to `size`, its width and height."""
    places = _places(mask, camera, yaw, size)
    return ndimage.map_coordinates(mask, places, order=0, mode="grid-wrap")


def _places(panorama: np.ndarray, camera: Camera, yaw: float, size: tuple[int, int]) -> list:
    pixels = np.stack(np.meshgrid(*map(np.arange, size)), -1) + 0.5
    x, y, z = np.moveaxis(
        camera.rays(pixels * np.divide([camera.width, camera.height], size)), -1, 0
    )
    rows = (0.5 - np.arctan2(z, np.hypot(x, y)) / np.pi) * panorama.shape[0] - 0.5
    columns = (0.5 + (yaw + np.arctan2(x, y)) / (2 * np.pi)) * panorama.shape[1] - 0.5
    return [rows, columns]
