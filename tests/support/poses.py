"""Clips whose right answer is plain."""

import numpy as np

from motion_jax import Motion
from motion_jax.physics.contact import lowest_heights

UPRIGHT, PRONE = [np.pi / 2, 0, 0], [np.pi - 1e-3, 0, 0]


def held_pose(body, frames, root=UPRIGHT, fps=20.0, gender="neutral"):
    """A T-pose that just touches the floor, and stays."""
    poses = np.zeros((frames, 22, 3))
    poses[:, 0] = root
    clip = Motion(poses, np.zeros((frames, 3)), fps, np.zeros(10), gender, body.name)
    return clip.raised(-lowest_heights(clip[:1], body)[0])
