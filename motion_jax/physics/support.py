"""The base of support: the convex hull of the still vertices near the floor."""

import numpy as np
from scipy.spatial import ConvexHull, QhullError

SUPPORT_HEIGHT = 0.05  # m
SUPPORT_SPEED = 0.4  # m/s


def base_of_support(vertices: np.ndarray, velocities: np.ndarray) -> np.ndarray | None:
    """The anticlockwise corners (K, 2) for one frame's `vertices` and `velocities`, both (V, 3).

    None where fewer than three vertices support the body, or they lie on one line.
    """
    low = vertices[:, 2] < SUPPORT_HEIGHT
    points = vertices[low][np.linalg.norm(velocities[low], axis=-1) < SUPPORT_SPEED, :2]
    if len(points) < 3:
        return None
    try:
        return points[ConvexHull(points).vertices]
    except QhullError:
        return None


def signed_distance(point: np.ndarray, corners: np.ndarray) -> float:
    """From `point` (2,) to the edge of an anticlockwise convex polygon; negative inside."""
    edges, to_point = np.roll(corners, -1, axis=0) - corners, point - corners
    along = np.clip((to_point * edges).sum(-1) / (edges * edges).sum(-1), 0, 1)
    distance = float(np.linalg.norm(to_point - along[:, None] * edges, axis=-1).min())
    is_inside = (edges[:, 0] * to_point[:, 1] > edges[:, 1] * to_point[:, 0]).all()
    return -distance if is_inside else distance
