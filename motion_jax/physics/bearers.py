"""The parts that can bear a body, and how they move in a clip of any rate and length."""

from typing import NamedTuple

import numpy as np

from motion_jax.body import layer
from motion_jax.body.joints import FOOT_JOINTS, JOINT, LEG_JOINTS
from motion_jax.body.layer import BodyModel, ShapedBody
from motion_jax.body.limbs import ARMS
from motion_jax.body.motion import Motion
from motion_jax.geometry.arrays import length
from motion_jax.physics.contact import SOLE_THICKNESS

# The bearers are the left and right foot, the left and right hand, and the seat.
FEET, HANDS, LIMBS, SEAT = slice(0, 2), slice(2, 4), slice(0, 4), 4
_MOST_VERTICES = 256  # of a bearer
_SEAT_REACH = 0.22  # m from the hips' line
_PATCH_HEIGHT, _PATCH_SPEED = 0.005, 0.01  # As in `footing`, these trade height for stillness.
_PIECE = 192  # frames


class Tracks(NamedTuple):
    """Five bearers over T frames, in metres and seconds. The last frame repeats the last step."""

    middles: np.ndarray  # (T, 5, 3)
    bottoms: np.ndarray  # (T, 5), the height of the lowest vertex
    speeds: np.ndarray  # (T, 5), the least over the floor among the lowest vertices
    slips: np.ndarray  # (T, 5, 3), the step to the next frame of the lowest, stillest vertex


def track_bearers(motion: Motion, body: BodyModel) -> Tracks:
    shaped = motion.shaped(body)
    groups = _vertices(shaped)
    chosen, ends = np.concatenate(groups), np.cumsum([len(group) for group in groups])
    few = shaped.replace(vertices=shaped.vertices[chosen], weights=shaped.weights[:, chosen])
    if shaped.pose_directions is not None:
        few = few.replace(pose_directions=shaped.pose_directions[..., chosen])
    pieces = []
    for start in range(0, len(motion), _PIECE):
        frames = np.arange(start, min(start + _PIECE, len(motion)) + 1)
        piece = motion[np.where(frames < len(motion), frames, max(len(motion) - 2, 0))]
        world, origin = piece.world_rotations(), piece.translation[0] * [1, 1, 0]
        points = layer.skin(few, layer.joint_transforms(few, world), layer.pose_offsets(few, world))
        points += (piece.translation - origin + few.joints[0]).astype(np.float32)[..., None]
        steps = np.diff(points, axis=0)
        steps[frames[1:] == len(motion)] *= -1
        own = zip(*(np.split(x, ends[:-1], -1) for x in (points[:-1], steps)), strict=True)
        columns = zip(*(_track(places, moves, motion.fps) for places, moves in own), strict=True)
        middles, *others = (np.stack(column, 1) for column in columns)
        pieces.append((middles + origin, *others))
    return Tracks(*map(np.concatenate, zip(*pieces, strict=True)))


def _vertices(shaped: ShapedBody) -> list[np.ndarray]:
    owners, hips = shaped.weights.argmax(0), shaped.joints[LEG_JOINTS[:, 0]].mean(0)
    is_seat = np.isin(owners, [JOINT["pelvis"], *LEG_JOINTS[:, 0]])
    is_seat &= length((shaped.vertices - hips)[:, 1:]) < _SEAT_REACH
    masks = [*(np.isin(owners, own) for own in (*FOOT_JOINTS, *ARMS.joints[:, 2])), is_seat]
    groups = [np.flatnonzero(mask) if mask.any() else np.zeros(1, int) for mask in masks]
    return [group[:: -(-len(group) // _MOST_VERTICES)] for group in groups]


def _track(points: np.ndarray, steps: np.ndarray, fps: float) -> tuple[np.ndarray, ...]:
    """Of one bearer's vertices (T, 3, N) and their steps."""
    bottoms, speeds = points[:, 2].min(-1), fps * np.hypot(steps[:, 0], steps[:, 1])
    speeds[points[:, 2] > bottoms[:, None] + SOLE_THICKNESS] = np.inf
    patch = (points[:, 2] / _PATCH_HEIGHT + speeds / _PATCH_SPEED).argmin(-1)
    return points.mean(-1), bottoms, speeds.min(-1), steps[np.arange(len(steps)), :, patch]
