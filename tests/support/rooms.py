"""A room whose floor is known in metres: 4 m wide and 7 m deep, with a table in the middle."""

import numpy as np
from PIL import Image

from motion_jax.geometry.camera import centred_camera
from motion_jax.move_in_2d import Floor
from motion_jax.move_in_2d.scene.placing import aimed

CAMERA = centred_camera(aimed(-0.25), np.array([0, 0, 1.45]), 280, np.array([400, 300]))
PHOTO = Image.new("RGB", (400, 300), "grey")


def on_floor(camera, pixels, height=0.0):
    rays = camera.rays(np.asarray(pixels, float))
    return camera.position + rays * (height - camera.position[2]) / np.minimum(rays[..., 2:], -1e-9)


def room():
    pixels = np.stack(np.meshgrid(np.arange(400), np.arange(300)), -1) + 0.5
    x, y, _ = np.moveaxis(on_floor(CAMERA, pixels), -1, 0)
    return Floor((abs(x) < 2) & (y < 7) & ~((abs(x) < 0.6) & (abs(y - 4.5) < 0.4)), CAMERA)


def pixel(x, y, z=0.0):
    return tuple(CAMERA.project(np.array([x, y, z])))
