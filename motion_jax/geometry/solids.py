"""Points against a triangle surface, on the host: how far from it they are, and on which side."""

import numpy as np
import scipy

_NEIGHBOURS = 8  # triangles that are tried for each point


def winding_numbers(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """(N,): how often `triangles` (F, 3, 3) wrap each of `points` (N, 3). Inside it is about 1.

    The surface may have holes and cross itself (Jacobson et al. 2013). Each triangle adds its
    solid angle, by Van Oosterom and Strackee's formula.
    """
    a, b, c = (triangles[:, corner].T - points[:, :, None] for corner in range(3))
    la, lb, lc = (np.sqrt((x * x).sum(1)) for x in (a, b, c))
    volume = (a * np.cross(b, c, axis=1)).sum(1)
    spread = la * lb * lc + (a * b).sum(1) * lc + (b * c).sum(1) * la + (c * a).sum(1) * lb
    return np.arctan2(volume, spread).sum(-1) / (2 * np.pi)


def triangle_distances(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """From `points` (..., 3) to `triangles` (..., 3, 3), which broadcast."""
    edges, offsets = np.roll(triangles, -1, -2) - triangles, points[..., None, :] - triangles
    along = np.clip(_dot(offsets, edges) / np.maximum(_dot(edges, edges), 1e-20), 0, 1)
    beside = offsets - along[..., None] * edges
    normals = np.cross(edges[..., 0, :], edges[..., 1, :])
    is_over = (_dot(offsets, np.cross(normals[..., None, :], edges)) > 0).all(-1)
    height = _dot(offsets[..., 0, :], normals) ** 2 / np.maximum(_dot(normals, normals), 1e-30)
    return np.sqrt(np.where(is_over, height, _dot(beside, beside).min(-1)))


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i", a, b)


class Surface:
    """`triangles` (F, 3, 3), wound anticlockwise from outside."""

    def __init__(self, triangles: np.ndarray) -> None:
        self.triangles = triangles
        self._tree = scipy.spatial.KDTree(
            triangles.mean(1), balanced_tree=False, compact_nodes=False
        )

    def nearest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance (N,) of each point and its triangle, of those with the nearest centres."""
        tried = self._tree.query(points, range(1, min(_NEIGHBOURS, len(self.triangles)) + 1))[1]
        distances = triangle_distances(points[:, None], self.triangles[tried])
        return distances.min(-1), tried[np.arange(len(points)), distances.argmin(-1)]

    def depth(self, points: np.ndarray, distances: np.ndarray) -> float:
        """How far inside the deepest of `points` is, or 0, given their `distances` from `nearest`.

        Points are tried from the farthest. One that is outside clears all within its distance,
        since no surface lies between them, so few winding numbers are needed.
        """
        left = distances.copy()
        while left.max(initial=0) > 0:
            best = left.argmax()
            if winding_numbers(points[best, None], self.triangles)[0] > 0.5:
                return float(triangle_distances(points[best], self.triangles).min())
            left[np.linalg.norm(points - points[best], axis=-1) <= distances[best]] = 0
        return 0.0
