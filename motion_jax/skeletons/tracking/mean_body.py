"""Clips on the mean neutral body, for sources and models that know no shape."""

import numpy as np

from motion_jax.body import layer
from motion_jax.body.joints import LEG_JOINTS, NUM_JOINTS
from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.body.size import FITTED_BETAS
from motion_jax.geometry.arrays import length
from motion_jax.physics.contact import grounded


def mean_joints(body: BodyModel) -> np.ndarray:
    """(22, 3), at rest."""
    return np.asarray(layer.rest_joints(body, np.zeros(1, np.float32), "neutral"))


def mean_motion(poses: np.ndarray, pelvis: np.ndarray, fps: float, body: BodyModel) -> Motion:
    """From local `poses` (T, 22 or more, 3) and the positions (T, 3) of the pelvis."""
    betas = np.zeros(min(FITTED_BETAS, body.num_betas))
    translation = pelvis - mean_joints(body)[0]
    return Motion(poses[:, :NUM_JOINTS], translation, fps, betas, "neutral", body.name)


def leg_length(rest: np.ndarray) -> float:
    """From hip to ankle, for the joints (22, 3) of a body at rest."""
    return float(length(np.diff(rest[LEG_JOINTS[0]], axis=0)).sum())


def on_mean_body(motion: Motion, body: BodyModel) -> Motion:
    """The same rotations, on a path scaled by the length of the legs, so that feet do not slide."""
    own = motion.shaped(body).joints
    pelvis = (motion.translation + own[0]) * leg_length(mean_joints(body)) / leg_length(own)
    return grounded(mean_motion(motion.poses, pelvis, motion.fps, body), body)
