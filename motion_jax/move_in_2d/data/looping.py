"""Lengthens a short take: a walk by repeating a stride, and others by standing still."""

import dataclasses

import numpy as np

from motion_jax.body.joints import FOOT_JOINTS
from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.geometry import rotations
from motion_jax.geometry.arrays import length

_STRIDE_SECONDS = (0.55, 1.7)
_LEAST_SPEED, _LEAST_SWING = 0.5, 0.25  # m/s of the pelvis, and m of one foot past the other
_MOST_MISMATCH = 0.06  # m, as a root mean square over the joints. It grows above a brisk walk.
_BRISK = 1.5  # m/s
_LOOKAHEAD = 0.08  # s. Matching the joints this much later matches their velocities too.
_STILL = 0.15  # m/s, as a mean over the joints


def held(motion: Motion, body: BodyModel, seconds: float) -> Motion:
    """With each end that is at rest held, so that any window of `seconds` has the whole action.

    Else a model that is asked for a full window has never seen that action fill one.
    """
    missing = round(seconds * motion.fps) - len(motion)
    if missing <= 0:
        return motion
    step = max(round(_LOOKAHEAD * motion.fps), 1)
    ends = motion[np.array([0, step, -1, -1 - step])].joints(body)
    is_still = length(ends[::2] - ends[1::2]).mean(-1) * motion.fps / step < _STILL
    before, after = np.ceil(is_still * missing * (0.75 if is_still.all() else 1)).astype(int)
    return motion[np.arange(-before, len(motion) + after).clip(0, len(motion) - 1)]


def looped(motion: Motion, body: BodyModel, seconds: float) -> Motion:
    """At least `seconds` long if it has a straight stride that ends as it began. Else as it is."""
    stride = _best_stride(motion, body) if motion.seconds < seconds else None
    if stride is None:
        return motion
    start, stop = stride
    repeats = int(np.ceil((seconds * motion.fps - len(motion)) / (stop - start)))
    local, translation = rotations.from_axis_angle(motion.poses), motion.translation
    # Each copy is bent a little more in every frame, so that it ends as the stride begins.
    share = np.linspace(0, 1, stop - start, endpoint=False)[:, None]
    gap = rotations.to_axis_angle(local[start] @ rotations.invert(local[stop]))
    cycle = rotations.from_axis_angle(share[..., None] * gap) @ local[start:stop]
    step = translation[stop] - translation[start]
    path, travel = translation[start:stop] - share * step * [0, 0, 1], step * [1, 1, 0]
    poses = [
        motion.poses[:start],
        *[rotations.to_axis_angle(cycle)] * repeats,
        motion.poses[start:],
    ]
    paths = [path + count * travel for count in range(repeats)]
    moved = [translation[:start], *paths, translation[start:] + repeats * travel]
    return dataclasses.replace(motion, poses=np.vstack(poses), translation=np.vstack(moved))


def _best_stride(motion: Motion, body: BodyModel) -> tuple[int, int] | None:
    joints = motion.joints(body)
    ahead = joints + _LOOKAHEAD * motion.fps * np.gradient(joints, axis=0)
    path = joints[:, :1] * [1, 1, 0]
    state = np.hstack([joints - path, ahead - path])
    apart = np.diff(joints[:, FOOT_JOINTS[:, 0], :2], axis=1)[:, 0]
    best, least = None, _MOST_MISMATCH
    shortest, longest = (round(limit * motion.fps) for limit in _STRIDE_SECONDS)
    for size in range(max(shortest, 1), min(longest, len(motion) - 1) + 1):
        mismatch = np.sqrt(((state[size:] - state[:-size]) ** 2).sum(-1).mean(-1))
        speed = length(path[size:, 0] - path[:-size, 0]) * motion.fps / size
        mismatch /= np.maximum(speed / _BRISK, 1)
        swing = length(apart[size // 2 :][: len(speed)] - apart[:-size])
        mismatch[(speed < _LEAST_SPEED) | (swing < _LEAST_SWING)] = np.inf
        if mismatch.min() < least:
            best, least = (int(mismatch.argmin()), int(mismatch.argmin()) + size), mismatch.min()
    return best
