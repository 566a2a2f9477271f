"""A photo's free floor, as the level ground that its camera looks at."""

import dataclasses

import numpy as np

from motion_jax.body.joints import FOOT_JOINTS
from motion_jax.geometry.arrays import length, unit
from motion_jax.geometry.camera import Camera

# The denoiser's map has a row for each distance from the camera, and a column for each bearing.
MAP_SHAPE = (12, 16)
_FINER = 2  # samples along each side of a cell
_DISTANCES = np.geomspace(1.5, 30, _FINER * MAP_SHAPE[0])[:, None, None]  # m
_BEARINGS = np.radians(np.linspace(-48, 48, _FINER * MAP_SHAPE[1]))[:, None]
_CROWN = np.array([0, 0, 1.75])  # m
_PLANTED_HEIGHT, _PLANTED_SPEED = 0.08, 0.5  # m and m/s, of a toe


@dataclasses.dataclass(frozen=True, eq=False)
class Floor:
    """Where a person can stand in a photo, from `find_floor`.

    Attributes:
        mask: Booleans (rows, columns) that span the whole photo, True where the floor is free.
        camera: The photo's camera, in its pixels, above a level floor at z = 0.
    """

    mask: np.ndarray
    camera: Camera

    def places(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where world `points` (..., 3) show, from 0 to 1 (..., 2), and whether they do (...)."""
        seen = self.camera.to_camera_space(points)
        slopes = seen[..., :2] / np.maximum(seen[..., 2:], 1e-6)
        places = 0.5 + slopes * (self.camera.focal / (2 * self.camera.centre))
        return places, (abs(places - 0.5) < 0.5).all(-1) & (seen[..., 2] > 0)

    def is_free(self, points: np.ndarray) -> np.ndarray:
        """(...): whether the floor under `points` (..., 3) is free, and in the picture."""
        places, shows = self.places(points * np.array([1, 1, 0], points.dtype))
        cells = (np.where(shows[..., None], places, 0) * self.mask.shape[::-1]).astype(int)
        return shows & self.mask[cells[..., 1], cells[..., 0]]

    def from_above(self) -> np.ndarray:
        """(12, 16): 1 where a person can stand, a half if their head would be cut off, else 0.

        It is in the terms of the placement channels, and so is the same for any lens.
        """
        ahead = unit(self.camera.rotation[2] * [1, 1, 0])
        sides = np.cos(_BEARINGS) * ahead + np.sin(_BEARINGS) * [ahead[1], -ahead[0], 0]
        points = self.camera.position * [1, 1, 0] + _DISTANCES * sides
        room = self.is_free(points) * (1.0 + self.places(points + _CROWN)[1]) / 2
        return room.reshape(MAP_SHAPE[0], _FINER, -1, _FINER).mean((1, 3), np.float32)


def steps_on_floor(joints: np.ndarray, floor: Floor, fps: float) -> np.ndarray:
    """For each planted toe of `joints` (T, 22, 3), whether it shows on the floor's mask. In a clip
    that plants none, every toe counts."""
    toes = joints[:, FOOT_JOINTS[:, 1]]
    is_still = fps * length(np.gradient(toes, axis=0)) < _PLANTED_SPEED
    is_planted = is_still & (toes[..., 2] < _PLANTED_HEIGHT)
    return floor.is_free(toes[is_planted | ~is_planted.any()])
