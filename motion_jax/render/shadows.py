"""Soft shadows of a body on itself and on the floor at z = 0, from distant lights.

A light is the unit vector that points to it from the body, and is above the horizon.
"""

import functools

import numpy as np
from scipy import ndimage

from motion_jax.geometry.camera import looking_at
from motion_jax.render.raster import depth_map

_FAR = 100.0  # m: from here a pinhole's rays are as good as parallel.
_TEXEL = 0.015  # m
_HEIGHTS = np.array([0.0, 0.12, 0.5, 1.8])  # m: each has a blur, and others blend two of them.
_BORDER = 0.5  # m of floor around a shadow, for its blur to fade in
_TAPS = np.array([[-1.4], [0], [1.4]])  # texels, along each axis


def exposure(
    vertices: np.ndarray, normals: np.ndarray, faces: np.ndarray, light: np.ndarray
) -> np.ndarray:
    """(V,): 1 where `light` reaches a vertex, and 0 where the body is in the way."""
    middle = vertices.mean(0)
    camera = looking_at(middle + _FAR * light, middle, _FAR / _TEXEL).around(vertices, margin=5)
    nearest = depth_map(vertices, faces, camera, cull=True)
    probes = vertices + 1.5 * _TEXEL * normals  # Off the skin, which would shadow itself.
    columns, rows = (camera.project(probes).T[:, None] + _TAPS).astype(int)
    behind = camera.to_camera_space(probes)[:, 2] - nearest[rows[:, None], columns].reshape(9, -1)
    return 1 - np.clip(behind / (3 * _TEXEL) - 0.5, 0, 1).mean(0)


def floor_shadow(
    vertices: np.ndarray,
    faces: np.ndarray,
    light: np.ndarray,
    points: np.ndarray,
    spread: float,
    reach: float,
    is_closed: bool = False,
) -> np.ndarray:
    """(N,): how much of `light` the body keeps from floor `points` (N, 2), from 0 to 1.

    The edge blurs by `spread` metres for each metre of the body's height above the floor, and the
    shadow pales by a factor of e for every `reach` metres. `is_closed` halves the work.
    """
    # Sheared along the light and seen from below, the body shows its lowest part over each point.
    heights = np.maximum(vertices[:, 2:], 0)
    shadow = vertices[:, :2] - heights * light[:2] / light[2]
    sheared = np.hstack([shadow, heights - heights.min()])
    below = np.append(shadow.mean(0), -_FAR)
    camera = looking_at(below, below * [1, 1, 0], _FAR / _TEXEL)
    tight, border = camera.around(sheared), round(_BORDER / _TEXEL)
    lowest = depth_map(sheared, faces, tight, is_closed) - np.float32(_FAR - heights.min())
    camera = tight.cropped(-border, -border, tight.width + 2 * border, tight.height + 2 * border)

    strength = np.exp(-lowest / reach)
    level = np.interp(lowest, _HEIGHTS, np.arange(len(_HEIGHTS))).astype(np.float32)
    blurred, inner = np.zeros((camera.height, camera.width), np.float32), slice(border, -border)
    for index, height in enumerate(_HEIGHTS):
        layer = strength * np.maximum(1 - np.abs(level - index), 0)
        sigma = min(_TEXEL + spread * height, _BORDER / 3) / _TEXEL
        if layer.any():
            blurred += _blur(camera.height, sigma)[:, inner] @ (
                layer @ _blur(camera.width, sigma)[inner]
            )

    # The floor is parallel to this picture, so its points are only scaled and moved.
    corner = camera.project(np.zeros(3)) - 0.5
    columns, rows = (points[:, i] * (camera.rotation[i, i] / _TEXEL) + corner[i] for i in range(2))
    is_on = (columns > 0) & (columns < camera.width - 1) & (rows > 0) & (rows < camera.height - 1)
    shade = np.zeros(len(points), np.float32)
    shade[is_on] = _between_texels(blurred, rows[is_on], columns[is_on])
    return np.minimum(shade, 1)


def _between_texels(texels: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Bilinear, and faster than `ndimage.map_coordinates`."""
    top, left, width = rows.astype(int), columns.astype(int), texels.shape[1]
    down, across = (rows - top).astype(np.float32), (columns - left).astype(np.float32)
    a, b, c, d = (texels.ravel()[n:].take(top * width + left) for n in (0, 1, width, width + 1))
    upper = a + across * (b - a)
    return upper + down * (c + across * (d - c) - upper)


@functools.lru_cache(128)
def _blur(size: int, sigma: float) -> np.ndarray:
    """A Gaussian filter as a matrix, whose product is faster than the filter."""
    impulse = np.eye(1, 2 * size - 1, size - 1, dtype=np.float32)[0]
    kernel = ndimage.gaussian_filter1d(impulse, sigma, mode="constant", truncate=3)
    return np.lib.stride_tricks.sliding_window_view(kernel, size)[::-1].copy()
