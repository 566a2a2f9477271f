"""Draws lit bodies on a tiled floor that fades to white. The lights suit a camera that faces +y."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from motion_jax.geometry.arrays import unit
from motion_jax.geometry.camera import Camera
from motion_jax.geometry.mesh import vertex_normals
from motion_jax.render.raster import multisample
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
_SHADOW_STEP = 3  # columns of pixels to a sample of the shadows, which are softer than that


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
        layer = draw_body(vertices, faces, colour, window, samples)
        picture.paste(layer, (left, top), layer)
    return picture


def draw_body(
    vertices: np.ndarray, faces: np.ndarray, colour: Colour, camera: Camera, samples: int
) -> Image.Image:
    """The body alone, in RGBA. Its outlines get `samples`² samples in a pixel."""
    camera = camera.enlarged(samples)
    normals = vertex_normals(vertices, faces)
    exposures = [exposure(vertices, normals, faces, light) for light in (KEY_LIGHT, _SKY)]
    seen, copies, originals = multisample(vertices, faces, camera, samples)
    values = np.column_stack([normals, *exposures, vertices[:, 2]]).astype(np.float32)
    surface = seen.interpolate(values, faces)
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

    red, green, blue, alpha = (255 * np.vstack([rgb, opacity]) + 0.5).astype("<u4")
    rgba = np.zeros((camera.height, camera.width, 4), np.uint8)
    pixels = rgba.view("<u4").ravel()
    pixels[seen.pixels] = red | green << 8 | blue << 16 | alpha << 24
    pixels[copies] = pixels[originals]
    return Image.fromarray(rgba).reduce(samples)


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

    pixels = np.full((3, camera.height, camera.width), 255, np.uint8)
    if not len(rows):
        return Image.fromarray(pixels[0]).convert("RGB")

    def across(count: int) -> np.ndarray:
        """(rows, count + 1): x from the camera, at the edges of so many columns."""
        slopes = (np.linspace(0, camera.width, count + 1) - camera.centre[0]) / camera.focal
        return np.outer(depths[rows].astype("f4"), slopes.astype("f4"))

    stripes = _stripes(np.stack([y_edges[rows], y_edges[rows + 1]], -1)).astype(np.float32)
    edges = across(camera.width) + np.float32(camera.position[0] % (2 * TILE))
    is_dark = (1 + _stripes(edges) * stripes) / 2
    clarity = (0.5 + 0.5 * np.cos(np.pi * fade[rows, None])).astype(np.float32)

    edges = camera.position[0] + across(-(-camera.width // _SHADOW_STEP))
    points = np.stack(np.broadcast_arrays((edges[:, 1:] + edges[:, :-1]) / 2, y[rows, None]))
    light = np.ones(points.shape[1:], np.float32)
    for vertices in meshes:
        light *= floor_light(vertices, faces, points.reshape(2, -1).T).reshape(light.shape)
    coarse = Image.fromarray(1 - light)
    shade = np.asarray(coarse.resize((camera.width, len(rows)), Image.Resampling.BILINEAR))

    for plane, pale, dark, tint in zip(pixels, *_TILE_COLOURS, _SHADOW_TINT, strict=True):
        colour = is_dark * ((dark - pale) * clarity) + (255 + (pale - 255) * clarity)
        plane[rows[0] : rows[-1] + 1] = colour * (1 - shade * tint) + 0.5
    return Image.merge("RGB", list(map(Image.fromarray, pixels)))


def floor_light(vertices: np.ndarray, faces: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N,): the share of the light that the body leaves to `points` (N, 2) of the floor."""
    cast = floor_shadow(vertices, faces, KEY_LIGHT, points, spread=0.035, reach=3.0, is_closed=True)
    contact = floor_shadow(vertices, faces, _SKY, points, spread=0.3, reach=0.6, is_closed=True)
    return (1 - 0.27 * cast) * (1 - 0.3 * contact)


def _stripes(edges: np.ndarray) -> np.ndarray:
    """(..., N): the mean between `edges` (..., N + 1) of a wave that is ±1 on alternate tiles.

    It is the difference of the wave's integral, so distant tiles blur and do not shimmer.
    """
    integral = np.abs(edges - 2 * TILE * np.round(edges / (2 * TILE)))
    return np.diff(integral) / np.diff(edges)
