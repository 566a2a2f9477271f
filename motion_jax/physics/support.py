"""The base of support: the convex hull of the still vertices near the floor."""

import numpy as np
import scipy

from motion_jax.geometry.arrays import with_shape

SUPPORT_HEIGHT = 0.05  # m
SUPPORT_SPEED = 0.4  # m/s


def base_of_support(vertices: np.ndarray, velocities: np.ndarray) -> np.ndarray | None:
    """The anticlockwise corners (K, 2) of one frame's base of support on the floor, in metres.

    It is the convex hull of the `vertices` (V, 3) that lie under z = 0.05 m and whose `velocities`
    (V, 3) are under 0.4 m/s. It is None if there are fewer than three, or they lie on one line.
    """
    vertices = np.asarray(with_shape(vertices, "vertices", "V", 3))
    velocities = np.asarray(with_shape(velocities, "velocities", *vertices.shape))
    low = vertices[:, 2] < SUPPORT_HEIGHT
    points = vertices[low][np.linalg.norm(velocities[low], axis=-1) < SUPPORT_SPEED, :2]
    if len(points) < 3:
        return None
    try:
        return points[scipy.spatial.ConvexHull(points).vertices]
    except scipy.spatial.QhullError:
        return None


def signed_distance(point: np.ndarray, corners: np.ndarray) -> float:
    """From `point` (2,) to the edge of an anticlockwise convex polygon; negative inside."""
    edges, to_point = np.roll(corners, -1, axis=0) - corners, point - corners
    along = np.clip((to_point * edges).sum(-1) / (edges * edges).sum(-1), 0, 1)
    distance = float(np.linalg.norm(to_point - along[:, None] * edges, axis=-1).min())
    is_inside = (edges[:, 0] * to_point[:, 1] > edges[:, 1] * to_point[:, 0]).all()
    return -distance if is_inside else distance
