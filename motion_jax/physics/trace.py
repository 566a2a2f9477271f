"""A clip's balance frame by frame, for showing: the quantities that `metrics.score` sums up."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.physics import balance, mass, support
from motion_jax.physics.contact import CONTACT_HEIGHT
from motion_jax.physics.metrics import FPS

_CHUNK = 64  # frames skinned at once


class Moment(NamedTuple):
    """One frame, in the world. Points on the floor are (x, y)."""

    centre: np.ndarray  # (3,), the centre of mass
    zmp: np.ndarray  # (2,), which means nothing without a base of support
    contacts: np.ndarray  # (N, 2), under the vertices that touch the floor or sink into it
    base: np.ndarray | None  # (K, 2), the anticlockwise corners of the base of support


def trace(motion: Motion, model: BodyModel) -> list[Moment]:
    """One moment every 1 / `FPS` seconds, whatever the clip's rate, as in the scores."""
    motion = motion.resampled(FPS)
    shares = mass.vertex_shares(mass.cut_into_parts(model), motion.shaped(model).vertices)
    shares = shares.astype(np.float64) / shares.sum(dtype=np.float64)
    moments: list[Moment] = []
    for start in range(0, len(motion), _CHUNK):
        lead = min(start, 2)  # Neighbours on both sides, so that differences cross the cuts.
        vertices = motion[start - lead : start + _CHUNK + 2].vertices(model).astype(np.float64)
        moments += list(_moments(vertices, shares))[lead : lead + _CHUNK]
    return moments


def _moments(vertices: np.ndarray, shares: np.ndarray) -> Iterator[Moment]:
    """The end frames copy their neighbours' rates, and a clip too short to have any is still."""
    centres = balance.centre_of_mass(vertices, shares)
    points = centres[:, :2]
    if len(vertices) >= 3:
        inner = balance.zero_moment_point(
            centres[1:-1],
            balance.acceleration(centres, FPS, axis=0),
            balance.angular_momentum_rate(vertices, shares, FPS),
        )
        points = np.pad(inner, ((1, 1), (0, 0)), mode="edge")
    for frame, mesh in enumerate(vertices):
        later = min(frame + 1, len(vertices) - 1)
        velocities = FPS * (vertices[later] - vertices[max(later - 1, 0)])
        contacts = mesh[mesh[:, 2] < CONTACT_HEIGHT, :2].astype(np.float32)
        base = support.base_of_support(mesh, velocities)
        yield Moment(centres[frame], points[frame], contacts, base)
