"""Puts a camera where it sees all of a motion, standing on the same ground."""

import numpy as np

from motion_jax.body.joints import JOINT, SIDES
from motion_jax.geometry import rotations
from motion_jax.geometry.camera import Camera, centred_camera
from motion_jax.move_in_2d.floor.ground import Floor

_HEIGHTS = (1.2, 2.0)  # m, of the camera
_DISTANCES = np.geomspace(2.5, 30, 32)  # m, to the middle of the path
_FURTHER = 4  # So many of those distances past the nearest that fits may be chosen.
_FLESH = 0.22  # m by which the crown or a fingertip may reach past a joint
_TRIES = 3
_CANDIDATES, _NEAREST = 256, 1.6  # m
_MOST_FURTHER = 1.5  # times the nearest distance that fits
WATCHED = [JOINT[f"{side}_{joint}"] for joint in ("foot", "wrist") for side in SIDES]
WATCHED += [JOINT["pelvis"], JOINT["head"]]


def aimed(pitch: float, roll: float = 0.0, yaw: float = 0.0) -> np.ndarray:
    """A camera's rotation (3, 3). At zero it looks along +y; it pitches up and yaws left."""
    tilt = rotations.from_axis_angle(np.array([np.pi / 2 - pitch, 0, 0]))
    return rotations.about_z(np.float64(roll)) @ tilt @ rotations.about_z(np.float64(-yaw))


def angles(rotation: np.ndarray) -> tuple[float, float, float]:
    """The inverse of `aimed`."""
    up, forward = rotation[:, 2], rotation[2]
    pitch = np.arcsin(np.clip(up[2], -1, 1))
    return pitch, np.arctan2(up[0], -up[1]), np.arctan2(-forward[0], forward[1])


def in_view(seen: np.ndarray, camera: Camera, margin: float = 0.0) -> np.ndarray:
    """(...): which points (..., 3) of camera space are `margin` metres inside the picture."""
    room = camera.centre / camera.focal * seen[..., 2:]
    return (abs(seen[..., :2]) + margin < room).all(-1)


def place_camera(joints: np.ndarray, lens: Camera, generator: np.random.Generator) -> Camera | None:
    """A camera with the pitch and picture of `lens`, from a random side of `joints` (T, 22, 3).

    It stands about as near as it can. None if the motion does not fit in that picture.
    """
    middle, found = joints[:, 0].mean(0) * [1, 1, 0], []
    points = (joints[np.linspace(0, len(joints) - 1, 16).astype(int)] - middle).reshape(-1, 3)
    for _ in range(_TRIES):
        turn = rotations.about_z(np.float64(generator.uniform(-np.pi, np.pi)))
        bearing = generator.uniform(-0.6, 0.6) * lens.centre[0] / lens.focal
        offsets = _DISTANCES[:, None] * [bearing, 1, 0] - [0, 0, generator.uniform(*_HEIGHTS)]
        seen = (points @ turn + offsets[:, None]) @ lens.rotation.T
        fits = np.flatnonzero(in_view(seen, lens, _FLESH).all(-1))
        if len(fits):
            found.append((generator.choice(fits[:_FURTHER]), turn, offsets))
    if not found:
        return None
    # A run across the picture needs a distant camera, so the nearest of a few tries is kept.
    index, turn, offsets = min(found, key=lambda option: option[0])
    position = middle - turn @ offsets[index]
    return centred_camera(lens.rotation @ turn.T, position, lens.focal, 2 * lens.centre)


def place_on_floor(
    joints: np.ndarray, lens: Camera, mask: np.ndarray, generator: np.random.Generator
) -> Camera | None:
    """The same for a picture whose free floor is `mask`, over which the whole motion stays."""
    middle = joints[:, 0].mean(0) * [1, 1, 0]
    points = (joints[np.linspace(0, len(joints) - 1, 8).astype(int)] - middle)[:, WATCHED]
    floor = Floor(mask, lens.moved(np.array([0, 0, generator.uniform(*_HEIGHTS)])))
    turns = rotations.about_z(generator.uniform(-np.pi, np.pi, _CANDIDATES))
    bearings = generator.uniform(-0.8, 0.8, _CANDIDATES) * lens.centre[0] / lens.focal
    distances = np.geomspace(_NEAREST, _DISTANCES[-1], _CANDIDATES)
    offsets = distances[:, None] * np.column_stack([bearings, np.ones_like(bearings), 0 * bearings])
    fits = np.flatnonzero(floor.is_free(offsets))
    placed = points.reshape(-1, 3) @ turns[fits] + offsets[fits, None]
    is_inside = in_view(floor.camera.to_camera_space(placed), lens, _FLESH).all(-1)
    fits = fits[is_inside][floor.is_free(placed[is_inside]).all(-1)]
    if not len(fits):
        return None
    chosen = generator.choice(fits[distances[fits] < _MOST_FURTHER * distances[fits[0]]])
    position = middle + floor.camera.position - turns[chosen] @ offsets[chosen]
    return centred_camera(lens.rotation @ turns[chosen].T, position, lens.focal, 2 * lens.centre)
