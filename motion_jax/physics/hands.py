"""Keeps rigid fingers out of the floor by bending the wrist, as a hand that bears weight does."""

import dataclasses

import numpy as np

from motion_jax.body.joints import JOINT, PARENTS, SIDES
from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.geometry import rotations
from motion_jax.geometry.arrays import unit

_FINGER_RADIUS = 0.02  # m


def with_hands_laid(motion: Motion, body: BodyModel) -> Motion:
    """The clip with each hand raised at the wrist until its fingertips reach no lower than z = 0.

    Mocap often has no hand at all, and then a body on all fours would stand on its fingertips.
    """
    shaped, world, joints = motion.shaped(body), motion.world_rotations(), motion.joints(body)
    poses = motion.poses.copy()
    for side, outward in zip(SIDES, (1, -1), strict=True):
        wrist = JOINT[f"{side}_wrist"]
        span = max((outward * (shaped.vertices[:, 0] - shaped.joints[wrist, 0])).max(), 0.01)
        fingers, back = outward * world[:, wrist, :, 0], world[:, wrist, :, 1]
        # A hand lies flat at most. If the wrist itself is too low, that is the arm's fault.
        rise = np.clip((_FINGER_RADIUS - joints[:, wrist, 2:]) / span, -1, 0)
        # Fingers that point straight down give way so that the palm meets the floor.
        excess = np.maximum(rise - fingers[:, 2:], 0)
        ahead = unit((fingers + excess * back) * [1, 1, 0])
        turn = rotations.swing(fingers, np.sqrt(1 - rise**2) * ahead + rise * [0, 0, 1])
        local = rotations.invert(world[:, PARENTS[wrist]]) @ turn @ world[:, wrist]
        sinks = excess[:, 0] > 0
        poses[sinks, wrist] = rotations.to_axis_angle(local[sinks])
    return dataclasses.replace(motion, poses=poses)
