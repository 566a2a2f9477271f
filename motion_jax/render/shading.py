"""Draws lit bodies on a tiled floor that fades to white. The lights suit a camera that faces +y."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from motion_jax.geometry.arrays import unit
from motion_jax.geometry.camera import Camera
from motion_jax.geometry.mesh import vertex_normals
from motion_jax.render.raster import rasterise
from motion_jax.render.shadows import exposure, floor_shadow

Colour = tuple[int, int, int]  # sRGB

TILE = 0.5  # m
KEY_LIGHT = unit(np.array([-0.42, -0.5, 0.85]))
_FILL_LIGHT = unit(np.array([0.8, -0.5, 0.1]))
_SKY = np.array([0.0, 0.0, 1.0])
_TILE_COLOURS = np.array([[240, 239, 236], [227, 226, 223]], np.float32)
_SHADOW_TINT = np.array([1.0, 0.97, 0.88], np.float32)  # Blue is kept most, as under a sky.
_FADE = (1.2, 4.5)  # m in front of or behind the bodies, where the floor starts to fade and ends
_SUNKEN_OPACITY = 0.25  # What is under the floor shows faintly, and is not just missing.
_GAMMA = 2.2


def draw(
    meshes: Sequence[np.ndarray],
    faces: np.ndarray,
    colour: Colour,
    camera: Camera,
    focus: float = 0.0,
    samples: int = 2,
) -> Image.Image:
    """The RGB picture of `meshes`, each (V, 3) in the world, which must not overlap on screen.

    The floor is clearest along the line y = `focus`. A body gets `samples`² samples in a pixel.
    """
    picture = _floor(meshes, faces, camera, focus)
    for vertices in meshes:
        window = camera.around(vertices, margin=1)
        left, top = np.round(camera.centre - window.centre).astype(int).tolist()
        layer = draw_body(vertices, faces, colour, window.enlarged(samples)).reduce(samples)
        picture.paste(layer, (left, top), layer)
    return picture


def draw_body(
    vertices: np.ndarray, faces: np.ndarray, colour: Colour, camera: Camera
) -> Image.Image:
    """The body alone, in RGBA."""
    normals = vertex_normals(vertices, faces)
    exposures = [exposure(vertices, normals, faces, light) for light in (KEY_LIGHT, _SKY)]
    fragments = rasterise(vertices, faces, camera, cull=True)
    values = np.column_stack([normals, *exposures, vertices[:, 2]]).astype(np.float32)
    surface = np.ascontiguousarray(fragments.interpolate(values, faces).T)
    normal, (in_key, in_sky, height) = surface[:3], surface[3:]
    normal /= np.maximum(np.sqrt((normal * normal).sum(0)), 1e-6)

    def facing(direction: np.ndarray) -> np.ndarray:
        return np.maximum(direction.astype(np.float32) @ normal, 0)

    to_eye = unit(camera.position - vertices.mean(0))
    ambient = 0.17 + 0.15 * (0.5 + 0.5 * normal[2]) * (0.4 + 0.6 * in_sky)
    diffuse = ambient + 0.78 * in_key * facing(KEY_LIGHT) + 0.2 * facing(_FILL_LIGHT)
    # The floor of 0.3 keeps the power out of the slow subnormal range.
    gloss = 0.11 * in_key * np.maximum(facing(unit(KEY_LIGHT + to_eye)), 0.3) ** 24
    rim = 0.07 * (1 - facing(to_eye)) ** 2
    albedo = (np.array(colour, np.float32)[:, None] / 255) ** _GAMMA
    rgb = np.minimum(albedo * diffuse + gloss + rim, 1) ** (1 / _GAMMA)
    opacity = np.where(height < 0, np.float32(_SUNKEN_OPACITY), np.float32(1))

    rgba = np.zeros((camera.height, camera.width, 4), np.uint8)
    rgba[fragments.face >= 0] = (255 * np.vstack([rgb, opacity]) + 0.5).astype(np.uint8).T
    return Image.fromarray(rgba)


def _floor(
    meshes: Sequence[np.ndarray], faces: np.ndarray, camera: Camera, focus: float
) -> Image.Image:
    """A level camera that faces +y sees one line of constant y in each row of pixels."""
    row_edges = np.stack(np.broadcast_arrays(0.0, np.arange(camera.height + 1)), -1)
    rays = camera.rays(row_edges)
    depth_edges = camera.position[2] / np.maximum(-rays[:, 2], 1e-6)
    y_edges = camera.position[1] + depth_edges * rays[:, 1]
    depths, y = ((edges[1:] + edges[:-1]) / 2 for edges in (depth_edges, y_edges))
    fade = np.clip((np.abs(y - focus) - _FADE[0]) / (_FADE[1] - _FADE[0]), 0, 1)
    rows = np.flatnonzero(fade < 1)

    across = (np.arange(camera.width + 1) - camera.centre[0]) / camera.focal
    x_edges = camera.position[0] + depths[rows, None] * across
    x = (x_edges[:, 1:] + x_edges[:, :-1]) / 2
    stripes = _stripes(np.stack([y_edges[rows], y_edges[rows + 1]], -1))
    is_dark = ((1 + _stripes(x_edges) * stripes) / 2).astype(np.float32)
    colours = _TILE_COLOURS[0] + is_dark[..., None] * (_TILE_COLOURS[1] - _TILE_COLOURS[0])
    clarity = (0.5 + 0.5 * np.cos(np.pi * fade[rows])).astype(np.float32)
    colours = 255 + (colours - 255) * clarity[:, None, None]

    points = np.stack(np.broadcast_arrays(x, y[rows, None]), -1)
    light = np.ones(x.shape, np.float32)
    for vertices in meshes:
        reach = np.ptp(vertices, axis=0).max() + max(vertices[:, 2].min(), 0) + 0.5
        near = np.abs(x - vertices[:, 0].mean()) < reach
        light[near] *= floor_light(vertices, faces, points[near])

    pixels = np.full((camera.height, camera.width, 3), 255, np.uint8)
    pixels[rows] = colours * (1 - (1 - light[..., None]) * _SHADOW_TINT) + 0.5
    return Image.fromarray(pixels)


def floor_light(vertices: np.ndarray, faces: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N,): the share of the light that the body leaves to `points` (N, 2) of the floor."""
    cast = floor_shadow(vertices, faces, KEY_LIGHT, points, spread=0.035, reach=3.0)
    contact = floor_shadow(vertices, faces, _SKY, points, spread=0.3, reach=0.6)
    return (1 - 0.27 * cast) * (1 - 0.3 * contact)


def _stripes(edges: np.ndarray) -> np.ndarray:
    """(..., N): the mean between `edges` (..., N + 1) of a wave that is ±1 on alternate tiles.

    It is the difference of the wave's integral, so distant tiles blur and do not shimmer.
    """
    integral = np.abs(edges - 2 * TILE * np.round(edges / (2 * TILE)))
    return np.diff(integral) / np.diff(edges)
