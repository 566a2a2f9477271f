"""The frames of a video: a panel for each clip, whose camera follows the body.

The cameras differ only in where they stand, so all panels have one scale.
"""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image

from motion_jax.body.layer import BodyModel
from motion_jax.geometry.camera import Camera, looking_at
from motion_jax.render.captions import caption
from motion_jax.render.hands import as_drawn
from motion_jax.render.shading import draw
from motion_jax.render.staging import Actor, follow
from motion_jax.render.threads import in_threads

_EYE = np.array([0.0, -7.0, 2.6])  # from the point that is followed
_TARGET = np.array([0.0, 0.0, 0.9])
_FLESH = 0.24  # m by which the crown or a fingertip may reach past a joint
_LEAST_VIEW = np.array([[-0.7, -0.7, 0.0], [0.7, 0.0, 1.3]])
_PANELS_IN_ROW = 4
_GUTTER = 4  # pixels


def draw_frames(actors: list[Actor], body: BodyModel, height: int) -> Iterator[Image.Image]:
    """One RGB picture for each frame of `actors`, who are in step. A panel is `height` pixels."""
    joints = [
        np.concatenate([chunk.joints(body) for chunk in actor.motion.chunks()]) for actor in actors
    ]
    paths = [follow(points, actors[0].motion.fps) for points in joints]
    around_paths = [points - path[:, None] for points, path in zip(joints, paths, strict=True)]
    camera = _camera(around_paths, height, least_aspect=4 / 3 if len(actors) == 1 else 3 / 4)

    rows = math.ceil(len(actors) / _PANELS_IN_ROW)
    columns = math.ceil(len(actors) / rows)
    step_x, step_y = camera.width + _GUTTER, camera.height + _GUTTER
    panels = [_panels(a, body, camera, path) for a, path in zip(actors, paths, strict=True)]
    if len(panels) == 1:
        yield from panels[0]
        return
    for pictures in zip(*panels, strict=True):
        frame = Image.new("RGB", (columns * step_x - _GUTTER, rows * step_y - _GUTTER), "white")
        for index, picture in enumerate(pictures):
            frame.paste(picture, (index % columns * step_x, index // columns * step_y))
        yield frame


def _panels(
    actor: Actor, body: BodyModel, camera: Camera, path: np.ndarray
) -> Iterator[Image.Image]:
    meshes = (mesh for chunk in actor.motion.chunks(32) for mesh in chunk.vertices(as_drawn(body)))
    faces, size = np.asarray(body.faces), camera.height // 26

    def panel(frame: tuple[np.ndarray, np.ndarray]) -> Image.Image:
        vertices, point = frame
        picture = draw([vertices], faces, actor.colour, camera.moved(point), focus=point[1])
        caption(picture, actor.title, (size * 0.7, size * 0.5), size)
        return picture

    return in_threads(panel, zip(meshes, path, strict=True))


def _camera(joints: list[np.ndarray], height: int, least_aspect: float) -> Camera:
    """The view that holds all `joints`, each (T, 22, 3). Its width is even, as H.264 needs."""
    lens = looking_at(_EYE, _TARGET, focal=1.0)
    seen = [lens.project(points).reshape(-1, 2) for points in (*joints, _LEAST_VIEW)]
    margin = _FLESH / np.linalg.norm(_EYE - _TARGET)
    half_width = max(np.abs(points[:, 0]).max() for points in seen) + margin
    top = min(points[:, 1].min() for points in seen) - 1.5 * margin  # The title needs room too.
    bottom = max(points[:, 1].max() for points in seen) + margin / 2
    focal = float(height / (bottom - top))
    width = 2 * math.ceil(max(focal * half_width, least_aspect * height / 2))
    centre = np.array([width / 2, -top * focal])
    return Camera(lens.rotation, lens.position, focal, centre, width, height)
