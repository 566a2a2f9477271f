"""A clip's balance frame by frame, for showing: the quantities that `metrics.score` sums up."""

from typing import NamedTuple

import numpy as np

from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.physics.contact import CONTACT_HEIGHT
from motion_jax.physics.mesh_frames import mesh_frames


class Moment(NamedTuple):
    """One frame, in the world. Points on the floor are (x, y)."""

    centre: np.ndarray  # (3,), the centre of mass
    zmp: np.ndarray  # (2,), which means nothing without a base of support
    contacts: np.ndarray  # (N, 2), under the vertices that touch the floor or sink into it
    base: np.ndarray | None  # (K, 2), the anticlockwise corners of the base of support


def trace(motion: Motion, body: BodyModel) -> list[Moment]:
    """One moment every 1 / `FPS` seconds, whatever the clip's rate, as in the scores."""
    return [
        Moment(
            centre, zmp["correct"], mesh[mesh[:, 2] < CONTACT_HEIGHT, :2].astype(np.float32), base
        )
        for mesh, _, centre, zmp, base in mesh_frames(motion, body)
    ]
