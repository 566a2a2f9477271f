"""The small model's representation: motion relative to its own heading, and where the camera is.

The paper's absolute root needs a long training before feet stop gliding. Here a stride is the same
numbers wherever it happens, and the scene decides only the last seven channels.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from motion_jax.body import layer
from motion_jax.body.heading import heading as heading_of
from motion_jax.body.joints import FOOT_JOINTS, JOINT_NAMES, NUM_JOINTS, PARENTS
from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import MIRRORED, Motion
from motion_jax.geometry import kinematics, rotations
from motion_jax.geometry.arrays import Array, length, namespace, take
from motion_jax.move_in_2d.scene.placing import aimed, angles
from motion_jax.physics.contact import floor_height
from motion_jax.skeletons.tracking.levelling import Levelled, resting_heights
from motion_jax.skeletons.tracking.mean_body import mean_joints, mean_motion

ROTATIONS = slice(0, 132)  # the 22 world rotations in 6D, less the heading
VELOCITY, TURN, HEIGHT = slice(132, 134), 134, 135  # of the pelvis: m/s, rad/s and m
CONTACTS = slice(136, 140)  # ankles and toes: 1 if planted until the next frame
# The same in every frame: the camera's pitch, roll and height; the bearing and log distance of the
# path's middle; and the cosine and sine of the middle frame's heading, as the camera sees it.
PLACEMENT = slice(140, 147)
TRAVEL = np.isin(np.arange(PLACEMENT.stop), np.r_[VELOCITY, TURN])  # a mask of the channels

FEET = FOOT_JOINTS.ravel()
_PLANTED_SPEED, _PLANTED_HEIGHT = 0.3, 0.15
HEADING_SECONDS, _PLANTING_SECONDS = 0.15, 0.05  # deviations of Gaussians


class ClipFeatures(NamedTuple):
    frames: np.ndarray  # (T, 140)
    heading: np.ndarray  # (T,)
    path: np.ndarray  # (T, 2)


def channels_of(joints: Collection[str], is_moving: bool = True) -> np.ndarray:
    """Booleans (147,): what the named joints settle. One still pose has no speeds or contacts."""
    is_named = np.isin(JOINT_NAMES, list(joints))
    channels = TRAVEL & is_named[0] & is_moving
    channels[ROTATIONS], channels[HEIGHT] = is_named.repeat(6), is_named[0]
    channels[CONTACTS] = is_named[FEET] & is_named[0] & is_moving
    return channels


def mirror() -> tuple[np.ndarray, np.ndarray]:
    """`features[..., order] * signs` has left and right swapped, and the same placement."""
    order, signs = np.arange(PLACEMENT.stop), np.ones(PLACEMENT.stop, np.float32)
    order[ROTATIONS] = order[ROTATIONS].reshape(NUM_JOINTS, 6)[MIRRORED[:NUM_JOINTS]].ravel()
    order[CONTACTS] = np.roll(order[CONTACTS], 2)
    signs[ROTATIONS] = np.tile([1, -1, -1, -1, 1, 1], NUM_JOINTS)
    signs[[VELOCITY.start, TURN]] = -1
    return order, signs


def prepare(poses: np.ndarray, pelvis: np.ndarray, rest: np.ndarray, fps: float) -> ClipFeatures:
    """What all shots of a clip share. `rest` (22, 3) is the body's joints."""
    world = layer.world_rotations(poses[:, :NUM_JOINTS])
    twist = np.unwrap(heading_of(world[:, 0].astype(np.float64)))
    heading = ndimage.gaussian_filter1d(twist, HEADING_SECONDS * fps, mode="nearest")
    undo = rotations.about_z(-heading)
    feet = layer.pose_joints(rest, world, pelvis - rest[0])[:, FEET]
    columns = [
        rotations.to_6d(undo[:, None] @ world).reshape(len(poses), -1),
        rotations.rotate(undo, fps * _steps(pelvis))[:, :2],
        fps * _steps(heading),
        pelvis[:, 2],
        (fps * length(_steps(feet)) < _PLANTED_SPEED) & (feet[..., 2] < _PLANTED_HEIGHT),
    ]
    return ClipFeatures(np.column_stack(columns).astype(np.float32), heading, pelvis[:, :2])


def _steps(series: np.ndarray) -> np.ndarray:
    """To the next frame. The last repeats the one before it."""
    steps = np.diff(series, axis=0)
    return np.concatenate([steps, steps[-1:]])


def encode(
    clip: ClipFeatures, span: slice, rotation: np.ndarray, position: np.ndarray
) -> np.ndarray:
    """(frames, 147) for a camera's `rotation` and `position`."""
    frames, (pitch, roll, yaw) = clip.frames[span], angles(rotation)
    x, y = clip.path[span].mean(0) - position[:2]
    bearing = (np.arctan2(x, y) + yaw + np.pi) % (2 * np.pi) - np.pi
    facing = clip.heading[span][len(frames) // 2] - yaw
    place = [bearing, np.log(np.hypot(x, y) + 1e-3), np.cos(facing), np.sin(facing)]
    placement = np.array([pitch, roll, position[2], *place], np.float32)
    return np.hstack([frames, np.broadcast_to(placement, (len(frames), len(placement)))])


def joints_and_velocities(features: Array, rest: Array, fps: float) -> tuple[Array, Array]:
    """(..., T, 22, 3) about the heading, and (..., T - 1, 22, 3) over the floor, in m/s."""
    xp = namespace(features)
    offsets = kinematics.rest_offsets(rest, PARENTS)
    x, y, z = xp.moveaxis(kinematics.positions_from_root(_world(features), offsets, PARENTS), -1, 0)
    z = z + features[..., HEIGHT, None]
    turn = features[..., :-1, TURN, None] / fps
    forward = features[..., :-1, None, VELOCITY] / fps
    next_x, next_y = x[..., 1:, :], y[..., 1:, :]
    following = [
        xp.cos(turn) * next_x - xp.sin(turn) * next_y + forward[..., 0],
        xp.sin(turn) * next_x + xp.cos(turn) * next_y + forward[..., 1],
        z[..., 1:, :],
    ]
    joints = xp.stack([x, y, z], -1)
    return joints, fps * (xp.stack(following, -1) - joints[..., :-1, :, :])


def _world(features: Array) -> Array:
    rows = features[..., ROTATIONS].reshape(*features.shape[:-1], NUM_JOINTS, 6)
    return rotations.from_6d(rows)


def decode(features: np.ndarray, body: BodyModel, fps: float) -> Levelled:
    """The root follows the feet that `features` (T, 147) say are planted."""
    pitch, roll, height, bearing, distance, cosine, sine = features[:, PLACEMENT].mean(0, float)
    motion = to_motion(features, body, fps, np.arctan2(sine, cosine))
    middle = (motion.translation + mean_joints(body)[0])[:, :2].mean(0)
    away = np.exp(distance) * np.array([np.sin(bearing), np.cos(bearing)])
    position = np.append(middle - away, height)
    return Levelled(motion.raised(-floor_height(motion, body)), aimed(pitch, roll), position)


def to_motion(features: np.ndarray, body: BodyModel, fps: float, facing: float = 0.0) -> Motion:
    """From the origin, with the heading `facing` in its middle frame."""
    heading = _summed(features[:-1, TURN] / fps)
    heading += facing - heading[len(heading) // 2]
    turns = rotations.about_z(heading)
    slip, gap = _foot_errors(features, mean_joints(body), fps)
    velocity = features[:-1, VELOCITY] - slip
    path = _summed((turns[:-1, :2, :2] @ velocity[..., None])[..., 0] / fps)
    poses = layer.local_poses(turns[:, None] @ _world(features))
    return mean_motion(poses, np.column_stack([path, features[:, HEIGHT] - gap]), fps, body)


def _summed(steps: np.ndarray) -> np.ndarray:
    return np.insert(np.cumsum(steps, 0, float), 0, 0, axis=0)


def _foot_errors(
    features: np.ndarray, rest: np.ndarray, fps: float
) -> tuple[np.ndarray, np.ndarray]:
    """The planted feet's velocity (T - 1, 2), and the body's height (T,) over the floor while any
    is planted. Both fade out in flight."""
    joints, velocities = joints_and_velocities(features, rest, fps)
    weights = np.clip(2 * features[:, CONTACTS] - 1, 0, 1) ** 2

    def average(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        total, weight = (
            ndimage.gaussian_filter1d(series.sum(1), _PLANTING_SECONDS * fps, 0, mode="nearest")
            for series in (weights * values, weights)
        )
        return total / (weight + 0.05)

    lowest = (joints[..., 2] - resting_heights(rest)).min(1, keepdims=True)
    lowest -= np.median(lowest[weights.any(1)]) if weights.any() else 0
    return average(velocities[:, FEET, :2], weights[:-1, :, None]), average(lowest, weights)


def without_slip(features: Array, rest: Array, fps: float) -> Array:
    """The features (T, 147) with a root that follows the planted feet, differentiably."""
    xp = namespace(features)
    weights = xp.clip(2 * features[:-1, CONTACTS, None] - 1, 0, 1) ** 2
    slips = take(joints_and_velocities(features, rest, fps)[1], FEET, -2)[..., :2]
    slip = (weights * slips).sum(1) / (weights.sum(1) + 0.05)
    return features - xp.pad(slip, ((0, 1), (VELOCITY.start, PLACEMENT.stop - VELOCITY.stop)))


def posed(
    features: Array, rest: Array, fps: float, rotation: Array = None, position: Array = None
) -> tuple[Array, Array]:
    """World rotations (T, 22, 3, 3) and translation (T, 3), from the origin and facing −y.

    Unlike `decode` it is differentiable, and corrects nothing. It needs no camera.
    """
    xp = namespace(features)

    def summed(rates: Array) -> Array:
        return (rates.cumsum(0) - rates) / fps

    turns = rotations.about_z(summed(features[:, TURN]))
    path = summed(rotations.rotate(turns, xp.pad(features[:, VELOCITY], ((0, 0), (0, 1)))))
    pelvis = path + features[:, HEIGHT, None] * np.array([0, 0, 1], np.float32)
    return rotations.compose(turns[:, None], _world(features)), pelvis - rest[0]
