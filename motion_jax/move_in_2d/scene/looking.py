"""What a model makes of a photo: its features, its free floor and its camera."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from motion_jax.files.arguments import as_path, shown
from motion_jax.files.errors import InputError, warn
from motion_jax.geometry.camera import centred_camera
from motion_jax.move_in_2d.floor import finder, masks
from motion_jax.move_in_2d.floor.ground import Floor
from motion_jax.move_in_2d.inference import SHIPPED, MoveIn2d, as_model
from motion_jax.move_in_2d.scene import backdrop, lens, pictures
from motion_jax.move_in_2d.scene.placing import aimed

SceneLike = str | Path | Image.Image
MaskLike = str | Path | Image.Image | np.ndarray

CAMERA_HEIGHT = 1.45  # m, of a camera that is held before the face, or on a tripod
_LEAST_FLOOR = 0.02  # of the photo
_MASK_SIDE = 640  # pixels. A larger mask is scaled down.
_TINT, _DRAWN_SIDE = (40, 220, 120), 2048


def as_photo(scene: Any) -> Image.Image:
    if isinstance(scene, Image.Image):
        return pictures.as_rgb(scene)
    if isinstance(scene, str | os.PathLike):
        return pictures.read_photo(as_path(scene, "scene"))
    raise InputError(f"scene is {shown(scene)}. Give a photo's path, or a PIL image.")


def patches_of(canvas: Image.Image, model: MoveIn2d) -> np.ndarray:
    """(12, 20, width). A model that has seen only soft views, cut from small panoramas, is shown a
    soft one."""
    detail = model.manifest["encoders"]["detail"]
    size = detail, round(detail * canvas.height / canvas.width)
    soft = canvas.resize(size, Image.Resampling.BOX).resize(canvas.size, Image.Resampling.BILINEAR)
    patches = model.encoders.patches([soft])[0]
    model.check_width("scene", patches)
    return patches


def can_find_floor(model: MoveIn2d) -> bool:
    return model.config.encoders.scene.partition("@")[0] == finder.ENCODER


def find_floor(
    scene: SceneLike,
    *,
    field_of_view: float | None = None,
    mask: MaskLike | None = None,
    model: MoveIn2d | str | Path = SHIPPED,
) -> Floor:
    """The free floor of a photo, and its camera, which `generate` also takes as `floor`.

    `field_of_view` is in degrees across the photo's width, and by default comes from its EXIF. A
    `mask` that is white on the free floor replaces the one that would be found.
    """
    photo, model = as_photo(scene), as_model(model)
    if mask is None and not can_find_floor(model):
        raise InputError(
            f"The floor is found from {finder.ENCODER}'s features, and this model has "
            f"{model.config.encoders.scene}'s. Give a mask as --floor."
        )
    patches = patches_of(pictures.on_canvas(photo).canvas, model)
    return floor_in(photo, patches if can_find_floor(model) else None, field_of_view, mask)


def floor_in(
    photo: Image.Image, patches: np.ndarray | None, field_of_view: float | None, mask: Any
) -> Floor:
    """Without `patches` for the finder, the camera is taken to be nearly level."""
    focal, scale = lens.focal_of(photo, field_of_view), pictures.canvas_scale(*photo.size)
    found, pitch = np.ones((1, 1), bool), backdrop.PITCH
    if patches is not None:
        found, horizon = finder.floor_and_horizon(patches, pictures.on_canvas(photo).size)
        pitch = np.arctan2(horizon / scale, focal)
    if mask is not None:
        found = _own_mask(mask, photo.size)
    elif found.mean() < _LEAST_FLOOR:
        warn(
            "No floor was found in the photo, so the person may stand on anything. If it shows "
            "one, give a mask as --floor."
        )
    # However far up the camera looks, the lowest floor in the picture must be below its horizon.
    rows = np.flatnonzero(found.any(1))
    lowest = photo.height * ((rows[-1] + 1) / len(found) - 0.5 if len(rows) else 0.5)
    pitch = min(pitch, np.arctan2(lowest, focal) - np.radians(5))
    position = np.array([0, 0, CAMERA_HEIGHT])
    return Floor(found, centred_camera(aimed(pitch), position, focal, np.array(photo.size)))


def usable(floor: Floor) -> Floor:
    """With next to no floor, all that is below the horizon has to do."""
    return (
        floor
        if floor.mask.mean() >= _LEAST_FLOOR / 10
        else Floor(np.ones((1, 1), bool), floor.camera)
    )


def _own_mask(mask: Any, size: tuple[int, int]) -> np.ndarray:
    if isinstance(mask, str | os.PathLike):
        found = masks.read_mask(as_path(mask, "floor"), size)
    elif isinstance(mask, Image.Image):
        found = masks.as_mask(pictures.as_rgb(mask, "black"), size, "given")
    elif getattr(mask, "ndim", 0) == 2 and mask.size:
        levels = np.asarray(mask, np.float32)
        found = masks.as_mask(Image.fromarray(levels > levels.max() / 2), size, "given")
    else:
        raise InputError(f"floor is {shown(mask)}. Give a mask: a path, a PIL image or a 2D array.")
    if not found.any():
        raise InputError("The floor mask is all black. Paint the free floor white.")
    step = -(-max(found.shape) // _MASK_SIDE)
    return found[step // 2 :: step, step // 2 :: step]


def draw_floor(floor: Floor, scene: SceneLike) -> Image.Image:
    """The photo with its free floor in green, and a line for the horizon."""
    picture = as_photo(scene).copy()
    picture.thumbnail((_DRAWN_SIDE, _DRAWN_SIDE))
    cover = Image.fromarray(np.uint8(110 * floor.mask)).resize(picture.size)
    picture.paste(_TINT, mask=cover)
    camera = floor.camera.resized(*picture.size)
    row = camera.project(camera.position + camera.rotation[2] * [1, 1, 0])[1]
    width = max(picture.width // 400, 1)
    ImageDraw.Draw(picture).line([(0, row), (picture.width, row)], _TINT, width)
    return picture
