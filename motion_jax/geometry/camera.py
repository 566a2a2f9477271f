"""A pinhole camera on the host.

Camera space is OpenCV's: x right, y down and z forward, in metres. A pixel's coordinates are
(column, row), and the first pixel spans 0 to 1, so its centre is at (0.5, 0.5).
"""

import dataclasses

import numpy as np

from motion_jax.geometry.arrays import Array, matmul, unit, with_shape
from motion_jax.geometry.mesh import cross_first


@dataclasses.dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera in the Z-up world, in metres.

    Camera space is OpenCV's: x is right, y down and z forward. A pixel is (column, row), and the
    centre of the first one is (0.5, 0.5).

    Attributes:
        rotation: (3, 3), from the world to camera space. Its rows are the camera's axes.
        position: (3,), in the world.
        focal: The focal length in pixels.
        centre: (2,), the principal point, which is the pixel that lies straight ahead.
        width: The picture's width in pixels.
        height: The picture's height in pixels.
    """

    rotation: np.ndarray
    position: np.ndarray
    focal: float
    centre: np.ndarray
    width: int
    height: int

    def __post_init__(self) -> None:
        for name, shape in (("rotation", (3, 3)), ("position", (3,)), ("centre", (2,))):
            object.__setattr__(self, name, with_shape(getattr(self, name), name, *shape))

    def to_camera_space(self, points: np.ndarray) -> np.ndarray:
        """World `points` (..., 3) in camera space (..., 3), in metres."""
        return matmul(with_shape(points, "points", ..., 3) - self.position, self.rotation.T)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Pixels (..., 2) as (column, row), for world `points` (..., 3) in front of the camera."""
        seen = self.to_camera_space(points)
        return self.centre + self.focal * seen[..., :2] / seen[..., 2:]

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """World directions (..., 3) through `pixels` (..., 2), each as long as 1 m of depth."""
        return matmul((pixels - self.centre) / self.focal, self.rotation[:2]) + self.rotation[2]

    def moved(self, step: np.ndarray) -> "Camera":
        return dataclasses.replace(self, position=self.position + step)

    def cropped(self, left: int, top: int, width: int, height: int) -> "Camera":
        """The camera whose image is that window, which may reach outside this one's."""
        centre = self.centre - [left, top]
        return dataclasses.replace(self, centre=centre, width=width, height=height)

    def around(self, points: np.ndarray, margin: int = 0) -> "Camera":
        """The crop that just holds world `points` (..., 3), plus a `margin` in pixels."""
        pixels = self.project(points).reshape(-1, 2).T.copy()  # NumPy is slow along a short axis.
        low, high = np.floor(pixels.min(1)) - margin, np.ceil(pixels.max(1)) + margin
        (left, top), (width, height) = low.astype(int).tolist(), (high - low).astype(int).tolist()
        return self.cropped(left, top, width, height)

    def resized(self, width: int, height: int) -> "Camera":
        """The same view on a picture of nearly the same shape."""
        scale = np.array([width / max(self.width, 1), height / max(self.height, 1)])
        focal, centre = self.focal * scale[np.argmax([width, height])], self.centre * scale
        return Camera(self.rotation, self.position, focal, centre, width, height)

    def enlarged(self, factor: int) -> "Camera":
        """The same view with each pixel cut into `factor` × `factor`."""
        return self.resized(factor * self.width, factor * self.height)


def centred_camera(rotation: np.ndarray, position: np.ndarray, focal: float, size: Array) -> Camera:
    """The camera of a picture of `size` (2,), whose middle lies straight ahead."""
    width, height = np.round(size).astype(int).tolist()
    return Camera(rotation, position, focal, np.asarray(size) / 2, width, height)


def looking_at(
    position: np.ndarray, target: np.ndarray, focal: float, width: int = 0, height: int = 0
) -> Camera:
    """A level camera with `target` in the middle. Looking straight up or down, +x is its right."""
    forward = unit(np.subtract(target, position, dtype=np.float64))
    right = np.array([forward[1], -forward[0], 0.0])
    right = unit(right) if np.abs(right).max() > 1e-6 else np.array([1.0, 0.0, 0.0])
    rotation = np.stack([right, cross_first(forward, right), forward])
    centre = np.array([width, height]) / 2
    return Camera(rotation, np.asarray(position, np.float64), focal, centre, width, height)
