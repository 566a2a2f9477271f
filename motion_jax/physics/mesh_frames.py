"""A clip's whole mesh frame by frame at 20 fps, with its balance. Nothing is approximated."""

from collections.abc import Iterator
from typing import NamedTuple, get_args

import numpy as np

from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.physics import balance, mass, support
from motion_jax.physics.contact import FPS

_CHUNK = 16  # frames skinned at once


class MeshFrame(NamedTuple):
    vertices: np.ndarray  # (V, 3)
    velocities: np.ndarray  # (V, 3), to the next frame
    centre: np.ndarray  # (3,), of mass
    zmp: dict[balance.ZmpVariant, np.ndarray]  # (2,), which means nothing without a base
    base: np.ndarray | None  # (K, 2), the anticlockwise corners of the base of support


def mesh_frames(motion: Motion, body: BodyModel) -> Iterator[MeshFrame]:
    """The end frames copy their neighbours' rates, and a clip too short to have any is still."""
    motion = motion.resampled(FPS)
    shares = mass.vertex_shares(mass.cut_into_parts(body), motion.shaped(body).vertices)
    shares = shares.astype(np.float64) / shares.sum(dtype=np.float64)
    for start in range(0, len(motion), _CHUNK):
        lead = min(start, 2)  # Neighbours on both sides, so that differences cross the cuts.
        vertices = motion[start - lead : start + _CHUNK + 2].vertices(body).astype(np.float64)
        centres = balance.centre_of_mass(vertices, shares)
        points = _zero_moment_points(vertices, centres, shares)
        for frame in range(lead, min(lead + _CHUNK, len(vertices))):
            later = min(frame + 1, len(vertices) - 1)
            velocities = FPS * (vertices[later] - vertices[max(later - 1, 0)])
            zmp = {variant: path[frame] for variant, path in points.items()}
            base = support.base_of_support(vertices[frame], velocities)
            yield MeshFrame(vertices[frame], velocities, centres[frame], zmp, base)


def _zero_moment_points(
    vertices: np.ndarray, centres: np.ndarray, shares: np.ndarray
) -> dict[balance.ZmpVariant, np.ndarray]:
    variants = get_args(balance.ZmpVariant)
    if len(vertices) < 3:
        return dict.fromkeys(variants, centres[:, :2])
    rates = (
        balance.acceleration(centres, FPS, axis=0),
        balance.angular_momentum_rate(vertices, shares, FPS),
    )
    inner = {name: balance.zero_moment_point(centres[1:-1], *rates, name) for name in variants}
    return {name: np.pad(points, ((1, 1), (0, 0)), mode="edge") for name, points in inner.items()}
