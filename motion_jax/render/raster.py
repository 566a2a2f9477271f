"""A software rasteriser: which point of which face each pixel's centre sees.

With a face's corners a, b and c in camera space, a ray r meets it at barycentric coordinates
proportional to r·(b×c), r·(c×a) and r·(a×b). Each is linear in the pixel, so a row of pixels
crosses a face in one span. Nothing is divided by a corner's depth, so a face that reaches behind
the camera needs no clipping, and interpolation is correct under perspective.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from motion_jax.geometry.camera import Camera

_BATCH = 1 << 20  # spans or pixels expanded at once
_EMPTY = np.iinfo(np.int64).max


class Fragments(NamedTuple):
    face: np.ndarray  # (H, W) indices into `faces`, and -1 where there is none
    barycentrics: np.ndarray  # (H, W, 3) weights of that face's corners, or zeros
    depth: np.ndarray  # (H, W) metres along the camera's z, or infinity

    def interpolate(self, values: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """(N, C) from `values` (V, C) at the vertices, for the N pixels where `face` ≥ 0."""
        covered = self.face >= 0
        corners = np.take(values[faces], self.face[covered], axis=0)
        return (self.barycentrics[covered][:, None] @ corners)[:, 0]


def rasterise(
    vertices: np.ndarray, faces: np.ndarray, camera: Camera, cull: bool = False
) -> Fragments:
    """The nearest of `faces` (F, 3) in each pixel, for world `vertices` (V, 3).

    `cull` skips faces that are clockwise on screen, which halves the work for a closed mesh.
    """
    corners = camera.to_camera_space(vertices.astype(np.float64))[faces]
    edges, volumes = _edge_functions(corners, camera)
    first_rows, row_counts = _rows(corners, camera)
    row_counts[~(volumes < 0 if cull else np.abs(volumes) > 0)] = 0
    edges *= np.sign(volumes)[:, None, None]
    inverse_depths = edges.sum(1) / np.maximum(np.abs(volumes), 1e-30)[:, None]

    # Positive floats order as their bits do, so one minimum finds the depth and its face.
    nearest = np.full(camera.height * camera.width, _EMPTY)
    for face, row in _ranges(first_rows, row_counts):
        first_columns, column_counts = _spans(edges[face], row + 0.5, camera.width)
        slope, per_row, constant = inverse_depths[face].T
        intercept = per_row * (row + 0.5) + constant + slope / 2
        for span, column in _ranges(first_columns, column_counts):
            depth = 1 / np.maximum(slope[span] * column + intercept[span], 1e-30)
            keys = depth.astype(np.float32).view(np.int32).astype(np.int64) << 32 | face[span]
            np.minimum.at(nearest, row[span] * camera.width + column, keys)
    return _fragments(nearest, edges, camera)


def _edge_functions(corners: np.ndarray, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """Per face and corner (F, 3, 3), the factors of (column, row, 1); and a·(b×c), (F,).

    Two faces get exactly opposite factors for the edge that they share, so no pixel falls between.
    """
    normals = np.cross(corners[:, [1, 2, 0]], corners[:, [2, 0, 1]])
    x, y = normals[..., 0] / camera.focal, normals[..., 1] / camera.focal
    constant = normals[..., 2] - x * camera.centre[0] - y * camera.centre[1]
    return np.stack([x, y, constant], -1), np.einsum("fk,fk->f", corners[:, 0], normals[:, 0])


def _rows(corners: np.ndarray, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """The first row (F,) that each face may touch, and how many it may."""
    heights, depths = corners[..., 1].T.copy(), corners[..., 2].T.copy()
    ahead = depths > 0
    rows = camera.centre[1] + camera.focal * heights / np.where(ahead, depths, 1)
    is_bounded = ahead.all(0)
    low = np.where(is_bounded, rows.min(0) - 1e-6, -np.inf)
    high = np.where(is_bounded, rows.max(0) + 1e-6, np.inf)
    first, counts = _centres_between(low, high, camera.height)
    return first, counts * ahead.any(0)


def _spans(edges: np.ndarray, rows: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The first column (N,) where all three `edges` (N, 3, 3) are ≥ 0, and how many there are."""
    low, high = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
    for slope, per_row, constant in edges.transpose(1, 2, 0):
        intercept = per_row * rows + constant
        # A level edge passes the whole row or none of it.
        crossing = -intercept / np.where(slope == 0, 1e-100, slope)
        low = np.where(slope >= 0, np.maximum(low, crossing), low)
        high = np.where(slope < 0, np.minimum(high, crossing), high)
    return _centres_between(low, high, width)


def _centres_between(low: np.ndarray, high: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    # Unlike clip, fmax and fmin turn a NaN into a bound.
    first = np.fmin(np.fmax(np.ceil(low - 0.5), 0), size).astype(np.int64)
    end = np.fmin(np.fmax(np.floor(high + 0.5), 0), size).astype(np.int64)
    return first, np.maximum(end - first, 0)


def _ranges(firsts: np.ndarray, counts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Every member of every range, with the index of its range, in batches of bounded size."""
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _BATCH)) + 1
    for batch in np.split(np.arange(len(counts)), cuts):
        sizes = counts[batch]
        offsets = np.repeat(firsts[batch] - (np.cumsum(sizes) - sizes), sizes)
        yield np.repeat(batch, sizes), offsets + np.arange(len(offsets))


def _fragments(nearest: np.ndarray, edges: np.ndarray, camera: Camera) -> Fragments:
    pixels = np.flatnonzero(nearest != _EMPTY)
    keys = nearest[pixels]
    rows, columns = np.divmod(pixels, max(camera.width, 1))
    own = np.take(edges, keys & 0xFFFFFFFF, axis=0)
    centres = np.stack([columns + 0.5, rows + 0.5, np.ones(len(pixels))], -1)
    weights = np.maximum(np.einsum("nck,nk->nc", own, centres), 1e-300)

    face = np.full(len(nearest), -1, np.int32)
    barycentrics = np.zeros((len(nearest), 3), np.float32)
    depth = np.full(len(nearest), np.inf, np.float32)
    face[pixels] = keys & 0xFFFFFFFF
    barycentrics[pixels] = weights / (weights @ np.ones(3))[:, None]
    depth[pixels] = (keys >> 32).astype(np.int32).view(np.float32)
    shape = (camera.height, camera.width)
    return Fragments(face.reshape(shape), barycentrics.reshape(*shape, 3), depth.reshape(shape))
