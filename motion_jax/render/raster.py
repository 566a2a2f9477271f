"""A software rasteriser: which point of which face each pixel's centre sees.

With a face's corners a, b and c in camera space, a ray r meets it at barycentric coordinates
proportional to r·(b×c), r·(c×a) and r·(a×b). Each is linear in the pixel, so a row of pixels
crosses a face in one span. Nothing is divided by a corner's depth, so a face that reaches behind
the camera needs no clipping, and interpolation is correct under perspective.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from motion_jax.geometry.camera import Camera
from motion_jax.geometry.mesh import cross_first

_BATCH = 1 << 20  # spans or pixels expanded at once
_EMPTY = np.iinfo(np.int64).max  # Its depth is a NaN.
_SAME_SURFACE = 0.003  # m of depth


class Fragments(NamedTuple):
    face: np.ndarray  # (H, W) indices into `faces`, and -1 where there is none
    barycentrics: np.ndarray  # (H, W, 3) weights of that face's corners, or zeros
    depth: np.ndarray  # (H, W) metres along the camera's z, or infinity

    def interpolate(self, values: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """(N, C) from `values` (V, C) at the vertices, for the N pixels where `face` ≥ 0."""
        covered = self.face >= 0
        return (
            Samples(np.flatnonzero(covered), self.face[covered], self.barycentrics[covered].T)
            .interpolate(values, faces)
            .T
        )


class Samples(NamedTuple):
    """The N pixels that see a face."""

    pixels: np.ndarray  # (N,) indices into the flattened picture
    face: np.ndarray  # (N,)
    barycentrics: np.ndarray  # (3, N)

    def interpolate(self, values: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """(C, N) from `values` (V, C) at the vertices."""
        corners = (values.T.take(own, 1).take(self.face, 1) for own in faces.T)
        first, second, third = map(np.multiply, corners, self.barycentrics)
        return first + second + third


class _Faces(NamedTuple):
    """Those that may be seen. All arrays here have their long axis last, where NumPy is fast."""

    numbers: np.ndarray  # (F,) in `faces`
    edges: np.ndarray  # (3, 3, F): the factors of column, row and 1, for each corner
    inverse_depths: np.ndarray  # (3, F): those of 1 / depth
    first_rows: np.ndarray
    row_counts: np.ndarray


def rasterise(
    vertices: np.ndarray, faces: np.ndarray, camera: Camera, cull: bool = False
) -> Fragments:
    """The nearest of `faces` (F, 3) in each pixel, for world `vertices` (V, 3).

    `cull` skips faces that are clockwise on screen, which halves the work for a closed mesh.
    """
    seen, shape = sample(vertices, faces, camera, cull), (camera.height, camera.width)
    face, barycentrics = np.full(shape, -1, np.int32), np.zeros((*shape, 3), np.float32)
    depth = np.full(shape, np.inf, np.float32)
    face.flat[seen.pixels] = seen.face
    barycentrics.reshape(-1, 3)[seen.pixels] = seen.barycentrics.T
    depth.flat[seen.pixels] = seen.interpolate(camera.to_camera_space(vertices)[:, 2:], faces)[0]
    return Fragments(face, barycentrics, depth)


def sample(vertices: np.ndarray, faces: np.ndarray, camera: Camera, cull: bool = False) -> Samples:
    """As `rasterise`, for the pixels that are covered."""
    own = _visible(vertices, faces, camera, cull)
    nearest = _nearest(own, camera)
    return _samples(own, nearest, np.flatnonzero(nearest != _EMPTY), camera.width)


def multisample(
    vertices: np.ndarray, faces: np.ndarray, camera: Camera, side: int
) -> tuple[Samples, np.ndarray, np.ndarray]:
    """`sample` of a closed mesh, for a picture that is to be reduced in blocks of `side`² pixels.

    A pixel that sees the same stretch of surface as its block's middle one needs no shading of its
    own. It is left out of the samples, and comes second, with the pixel to copy from third.
    """
    own = _visible(vertices, faces, camera, cull=True)
    nearest = _nearest(own, camera)
    pixels = np.flatnonzero(nearest != _EMPTY)
    rows, columns = (np.arange(n) // side * side + side // 2 for n in (camera.height, camera.width))
    row = pixels // max(camera.width, 1)
    middles = (rows * camera.width)[row] + columns[pixels - row * camera.width]
    depths = ((nearest[at] >> 32).astype(np.int32).view(np.float32) for at in (pixels, middles))
    is_copy = (np.abs(np.subtract(*depths)) < _SAME_SURFACE) & (pixels != middles)
    copies, shaded = np.flatnonzero(is_copy), np.flatnonzero(~is_copy)
    return _samples(own, nearest, pixels[shaded], camera.width), pixels[copies], middles[copies]


def _nearest(faces: _Faces, camera: Camera) -> np.ndarray:
    """For each pixel, the bits of its float32 depth and then those of its face, or `_EMPTY`."""
    # Positive floats order as their bits do, so one minimum finds the depth and its face.
    nearest = np.full(camera.height * camera.width, _EMPTY)
    for pixels, depths, face in _scanned(faces, camera.width):
        np.minimum.at(nearest, pixels, depths.view(np.int32).astype(np.int64) << 32 | face)
    return nearest


def _samples(own: _Faces, nearest: np.ndarray, pixels: np.ndarray, width: int) -> Samples:
    face, rows = nearest[pixels] & 0xFFFFFFFF, pixels // max(width, 1)
    slope, per_row, weights = (factors.take(face, 1) for factors in own.edges)
    weights += slope * (pixels - rows * width + 0.5) + per_row * (rows + 0.5)
    weights = np.maximum(weights, 1e-300)
    return Samples(pixels, own.numbers[face], (weights / weights.sum(0)).astype(np.float32))


def depth_map(
    vertices: np.ndarray, faces: np.ndarray, camera: Camera, cull: bool = False
) -> np.ndarray:
    """Only the `depth` of `rasterise`."""
    nearest = np.full(camera.height * camera.width, np.inf, np.float32)
    for pixels, depths, _ in _scanned(_visible(vertices, faces, camera, cull), camera.width):
        np.minimum.at(nearest, pixels, depths)
    return nearest.reshape(camera.height, camera.width)


def _visible(vertices: np.ndarray, faces: np.ndarray, camera: Camera, cull: bool) -> _Faces:
    """Two faces get exactly opposite factors for the edge that they share, so no pixel falls
    between them."""
    points = camera.to_camera_space(vertices.astype(np.float64)).T
    corners = points.take(faces.T, 1)  # (xyz, corner, F)
    volumes = (corners[:, 0] * cross_first(corners[:, 1], corners[:, 2])).sum(0)
    index = np.flatnonzero(volumes < 0 if cull else np.abs(volumes) > 0)
    corners, volumes = corners.take(index, 2), volumes[index]
    edges = cross_first(corners[:, [1, 2, 0]], corners[:, [2, 0, 1]]) * np.sign(volumes)
    edges[:2] /= camera.focal
    edges[2] -= edges[0] * camera.centre[0] + edges[1] * camera.centre[1]
    inverse_depths = edges.sum(1) / np.maximum(np.abs(volumes), 1e-30)
    return _Faces(index, edges, inverse_depths, *_rows(corners[1], corners[2], camera))


def _scanned(faces: _Faces, width: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Batches of pixels, each with a depth and the face that has it there."""
    for face, row in _ranges(faces.first_rows, faces.row_counts):
        first_columns, column_counts = _spans(faces.edges.take(face, 2), row + 0.5, width)
        slope, per_row, constant = faces.inverse_depths.take(face, 1)
        intercept, starts = per_row * (row + 0.5) + constant + slope / 2, row * width
        for span, column in _ranges(first_columns, column_counts):
            depths = 1 / np.maximum(slope[span] * column + intercept[span], 1e-30)
            yield starts[span] + column, depths.astype(np.float32), face[span]


def _rows(heights: np.ndarray, depths: np.ndarray, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """The first row (F,) that each face may touch, and how many it may. Corners are (3, F)."""
    ahead = depths > 0
    rows = camera.centre[1] + camera.focal * heights / np.where(ahead, depths, 1)
    is_bounded = ahead.all(0)
    low = np.where(is_bounded, rows.min(0) - 1e-6, -np.inf)
    high = np.where(is_bounded, rows.max(0) + 1e-6, np.inf)
    first, counts = _centres_between(low, high, camera.height)
    return first, counts * ahead.any(0)


def _spans(edges: np.ndarray, rows: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The first column (N,) where all three `edges` (3, 3, N) are ≥ 0, and how many there are."""
    slope, per_row, constant = edges
    # A level edge passes the whole row or none of it.
    crossings = (per_row * rows + constant) / -(slope + 1e-100)
    aside = 1e300 * (slope < 0)  # Arithmetic is faster than `where` on such a random mask.
    return _centres_between((crossings - aside).max(0), (crossings + (1e300 - aside)).min(0), width)


def _centres_between(low: np.ndarray, high: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    # Unlike clip, fmax and fmin turn a NaN into a bound.
    first = np.fmin(np.fmax(np.ceil(low - 0.5), 0), size).astype(np.int64)
    end = np.fmin(np.fmax(np.floor(high + 0.5), 0), size).astype(np.int64)
    return first, np.maximum(end - first, 0)


def _ranges(firsts: np.ndarray, counts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Every member of every range, with the index of its range, in batches of bounded size."""
    before = np.cumsum(counts) - counts
    cuts = np.searchsorted(before, range(0, counts.sum(), _BATCH))
    for start, stop in itertools.pairwise([*cuts, len(counts)]):
        owners = np.repeat(np.arange(start, stop), counts[start:stop])
        done = before[start] if start < stop else 0
        yield owners, (firsts - before)[owners] + np.arange(done, done + len(owners))
