"""An empty tiled floor under a plain sky, which stands in where there is no photo."""

import functools

import numpy as np
from PIL import Image

from motion_jax.geometry.camera import Camera, centred_camera
from motion_jax.move_in_2d.floor.ground import Floor
from motion_jax.move_in_2d.scene import pictures
from motion_jax.move_in_2d.scene.pictures import HEIGHT, WIDTH, Scene
from motion_jax.move_in_2d.scene.placing import aimed

FIELD_OF_VIEW = 60.0
# Models have been trained on this very picture, so none of these may change.
PITCH, _EYE_HEIGHT = np.radians(-5), 1.6
_SKY, _FLOOR, _TILE = np.array([205, 222, 240]), np.array([176, 176, 170]), 12
_FADING = 12.0  # m, over which the tiles fade, before they are smaller than a pixel


def usual_camera(degrees: float = FIELD_OF_VIEW) -> Camera:
    """In the canvas's pixels."""
    position, size = np.array([0, 0, _EYE_HEIGHT]), np.array([WIDTH, HEIGHT])
    return centred_camera(aimed(PITCH), position, pictures.focal_length(degrees), size)


def open_floor(size: tuple[int, int] = (WIDTH, HEIGHT)) -> Floor:
    return Floor(np.ones((1, 1), bool), usual_camera().resized(*size))


@functools.cache
def open_map() -> np.ndarray:
    """What a denoiser is shown where the floor is not known."""
    return open_floor().from_above()


def usual_scene() -> Scene:
    return pictures.on_canvas(seen_by(usual_camera()))


def seen_by(camera: Camera) -> Image.Image:
    """The floor at z = 0, in tiles of a metre."""
    columns, rows = (np.arange(round(2 * half)) + 0.5 for half in camera.centre)
    rays = camera.rays(np.stack(np.meshgrid(columns, rows), -1))
    reach = abs(camera.position[2]) / np.maximum(-rays[..., 2:], 1e-6)
    tiles = np.floor(camera.position[:2] + reach * rays[..., :2]).sum(-1, keepdims=True) % 2
    floor = _FLOOR + _TILE * (2 * tiles - 1) * np.exp(-((reach / _FADING) ** 2))
    return Image.fromarray(np.where(rays[..., 2:] < 0, floor, _SKY).round().astype(np.uint8))
