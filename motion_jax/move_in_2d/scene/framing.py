"""Moves a generated clip over the ground: to a chosen pixel, or back into the photo.

The clip itself never changes. The camera moves the other way.
"""

import dataclasses

import numpy as np

from motion_jax.files.errors import warn
from motion_jax.geometry import rotations
from motion_jax.geometry.camera import Camera
from motion_jax.move_in_2d.scene.placing import in_view

_FLESH = 0.15  # m around a joint
_FURTHEST = 25.0  # m, for a pixel that is near the horizon or above it
_TURNS = np.radians(sorted(range(-180, 180, 10), key=abs))
_SIDEWAYS = sorted(np.linspace(-8, 8, 33), key=abs)
_STEPS = np.array([[x, y, 0] for y in (0, *np.geomspace(0.2, 100, 28)) for x in _SIDEWAYS])


def share_inside(joints: np.ndarray, camera: Camera, margin: float = 0.0) -> float:
    return float(in_view(camera.to_camera_space(joints), camera, margin).mean())


def kept_inside(joints: np.ndarray, camera: Camera) -> Camera:
    """The shortest step back or aside from which all `joints` (T, 22, 3) are in the picture."""
    joints = joints[np.linspace(0, len(joints) - 1, 80).astype(int)]
    right = camera.rotation[0] * [1, 1, 0]
    axes = np.stack([right, np.cross(right, [0, 0, 1]), np.zeros(3)])
    steps = _STEPS[np.argsort(np.linalg.norm(_STEPS, axis=-1), kind="stable")] @ axes
    options = (camera.moved(step) for step in steps)
    return next((option for option in options if share_inside(joints, option, _FLESH) == 1), camera)


def tilted_to(camera: Camera, pixel: np.ndarray) -> Camera:
    """The camera, tipped down if it must be for `pixel` to show floor that is not too far away."""
    ray, height = camera.rays(pixel), max(camera.position[2], 0.3)
    if -ray[2] * _FURTHEST < height * np.hypot(*ray[:2]):
        warn("That pixel seems to be near the horizon or above it, so the person is far away.")
        lowered = np.append(ray[:2], -height * np.hypot(*ray[:2]) / _FURTHEST)
        camera = dataclasses.replace(
            camera, rotation=camera.rotation @ rotations.swing(lowered, ray)
        )
    return camera


def started_at(joints: np.ndarray, camera: Camera, pixel: np.ndarray) -> Camera:
    """The floor under the first frame's pelvis shows at `pixel`. The clip then turns about that
    point, by the least angle that keeps the most of it in the picture."""
    camera = tilted_to(camera, pixel)
    ray, height = camera.rays(pixel), max(camera.position[2], 0.3)
    start, offset = joints[0, 0] * [1, 1, 0], ray * height / ray[2]
    options = [
        dataclasses.replace(
            camera, rotation=camera.rotation @ turn.T, position=start + turn @ offset
        )
        for turn in rotations.about_z(_TURNS)
    ]
    return max(options, key=lambda option: share_inside(joints, option, _FLESH))
