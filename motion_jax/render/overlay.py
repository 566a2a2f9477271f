"""The body drawn over a photo, with its shadow on the floor at z = 0."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from PIL import Image

from motion_jax.body.joints import JOINT
from motion_jax.body.layer import BodyModel
from motion_jax.body.limbs import ARMS
from motion_jax.body.motion import Motion
from motion_jax.geometry import rotations
from motion_jax.geometry.arrays import length
from motion_jax.geometry.camera import Camera
from motion_jax.render.hands import as_drawn
from motion_jax.render.shading import draw_body, floor_light
from motion_jax.render.staging import COLOURS
from motion_jax.render.threads import in_threads

_NEAREST = 0.1  # m. A body that comes closer to the lens is not drawn.
_SHADOW_REACH = np.array([[x, y, 0] for x in (-1.0, 2.0) for y in (-1.0, 2.0)])  # from the body
_PICTURE_SIDES = (640, 2048)  # the least and most pixels along a picture's longer side
_MOST_POSES, _FAINTEST = 5, 0.6


def fitted(photo: Image.Image, side: int) -> Image.Image:
    """With `side` pixels along its longer side, and both sides even, as H.264 needs."""
    scale = side / max(photo.size) / 2
    size = 2 * max(round(photo.width * scale), 1), 2 * max(round(photo.height * scale), 1)
    return photo.resize(size, Image.Resampling.LANCZOS)


def draw_frames(
    motion: Motion, body: BodyModel, camera: Camera, photo: Image.Image
) -> Iterator[Image.Image]:
    """One picture of the size of `photo` for each frame."""

    def drawn(vertices: np.ndarray) -> Image.Image:
        _paint(frame := photo.copy(), vertices, np.asarray(body.faces), camera, 1.0)
        return frame

    photo.load()  # Threads must not each begin to read it.
    return in_threads(
        drawn, (v for part in motion.chunks(32) for v in part.vertices(as_drawn(body)))
    )


def draw_trail(motion: Motion, body: BodyModel, camera: Camera, photo: Image.Image) -> Image.Image:
    """The most telling pose, and others that do not cover it. Earlier ones are fainter."""
    side = int(np.clip(max(photo.size), *_PICTURE_SIDES))
    picture = photo.copy() if side == max(photo.size) else fitted(photo, side)
    frames = _apart(motion.joints(body), camera)
    for frame, opacity in zip(frames, np.linspace(1, _FAINTEST, len(frames))[::-1], strict=True):
        vertices = motion[frame : frame + 1].vertices(as_drawn(body))[0]
        _paint(picture, vertices, np.asarray(body.faces), camera, opacity)
    return picture


def _apart(joints: np.ndarray, camera: Camera) -> list[int]:
    """Starts from the pose that is least like the clip's usual one, and like standing at ease."""
    poses = joints - joints[:, :1] * [1, 1, 0]
    heights = joints[..., 2]
    head, hand = heights[:, JOINT["head"]], heights[:, ARMS.joints[:, 2]].max(1)
    at_ease = (2 * head - hand - 3 * heights.min(1)).argmax()
    oddness = length(poses - np.median(poses, 0)) + 5 * abs(heights - heights[at_ease])
    chosen = [int(oddness.mean(1).argmax())]
    seen = camera.to_camera_space(joints)
    bearings = np.arctan2(seen[..., 0], seen[..., 2])
    margin = 0.08 / np.maximum(seen[:, 0, 2], _NEAREST)
    left, right = bearings.min(1) - margin, bearings.max(1) + margin
    while len(chosen) < _MOST_POSES:
        gaps = np.maximum(left[:, None] - right[chosen], left[chosen] - right[:, None]).min(1)
        if gaps.max() < 0:
            break
        chosen.append(int(gaps.argmax()))
    return sorted(chosen)


def _paint(
    picture: Image.Image, vertices: np.ndarray, faces: np.ndarray, camera: Camera, opacity: float
) -> None:
    # The lights are set for a camera that faces +y.
    turn = rotations.about_z(np.arctan2(*camera.rotation[2, :2]))
    vertices, camera = vertices @ turn.T, camera.resized(*picture.size)
    camera = dataclasses.replace(
        camera, rotation=camera.rotation @ turn.T, position=turn @ camera.position
    )
    if box := _window(vertices.mean(0) * [1, 1, 0] + _SHADOW_REACH, camera):
        rows, columns = np.mgrid[box[1] : box[3], box[0] : box[2]] + 0.5
        rays = camera.rays(np.stack([columns, rows], -1))
        points = camera.position + rays * camera.position[2] / np.maximum(-rays[..., 2:], 1e-6)
        light = floor_light(vertices, faces, points[..., :2].reshape(-1, 2)).reshape(rows.shape)
        picture.paste("black", box, Image.fromarray(np.uint8(255 * opacity * (1 - light))))
    if box := _window(vertices, camera):
        window = camera.cropped(*box[:2], box[2] - box[0], box[3] - box[1])
        layer = draw_body(vertices, faces, COLOURS[1], window, samples=2)
        picture.paste(layer, box, layer.getchannel("A").point(lambda alpha: opacity * alpha))


def _window(points: np.ndarray, camera: Camera) -> tuple[int, int, int, int] | None:
    """The pixels around `points` that are in the picture: left, top, right and bottom."""
    if camera.to_camera_space(points)[:, 2].min() < _NEAREST:
        return None
    pixels, size = camera.project(points), (camera.width, camera.height)
    left, top = np.clip(pixels.min(0) - 1, 0, size).astype(int).tolist()
    right, bottom = np.clip(pixels.max(0) + 2, 0, size).astype(int).tolist()
    return (left, top, right, bottom) if left < right and top < bottom else None
