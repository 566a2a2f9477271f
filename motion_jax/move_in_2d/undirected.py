"""Generating as the paper does: one prompt, and the place in the picture that the model gives."""

from collections.abc import Callable, Mapping

import jax
import numpy as np

from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion, turned_root
from motion_jax.geometry.camera import Camera, centred_camera
from motion_jax.move_in_2d.inference import MoveIn2d
from motion_jax.move_in_2d.scene import framing, pictures
from motion_jax.skeletons.tracking.levelling import Levelled, Seen, levelled
from motion_jax.skeletons.tracking.mean_body import mean_joints

_NARROWEST = 15.0  # degrees. Under a longer lens, a depth is a code for the size and no distance.
_AT_ONCE = 16


def sample_clips(
    model: MoveIn2d,
    texts: np.ndarray,
    seeds: list[int],
    shared: Mapping[str, np.ndarray],
    frames: int,
) -> list[np.ndarray]:
    """Features (frames, 147) for each of the encoded `texts`, from its own seed."""
    clips = []
    for first in range(0, len(texts), _AT_ONCE):
        own = texts[first : first + _AT_ONCE]
        keys = jax.vmap(jax.random.key)(np.array(seeds[first : first + _AT_ONCE], np.uint32))
        others = {k: np.broadcast_to(v, (len(own), *v.shape)) for k, v in shared.items()}
        clips += model.sample(keys, own, others.pop("scene"), np.full(len(own), frames), others)
    return clips


def placed(
    features: np.ndarray,
    size: tuple[int, int],
    at: np.ndarray | None,
    has_photo: bool,
    model: MoveIn2d,
    body: BodyModel,
    refine: Callable[[Motion], Motion],
) -> tuple[Motion, Camera]:
    """The clip, and the camera of a photo of that `size`."""
    motion, camera = _in_photo(model.decode(features, body), size, model, body)
    motion = refine(motion)
    if at is not None:
        camera = framing.started_at(motion.joints(body), camera, at)
    elif model.config.representation == "grounded" or not has_photo:
        # Only then is the floor known well enough, or is there no picture to agree with.
        camera = framing.kept_inside(motion.joints(body), camera)
    return motion, camera


def _in_photo(
    clip: Levelled, size: tuple[int, int], model: MoveIn2d, body: BodyModel
) -> tuple[Motion, Camera]:
    degrees = model.manifest["encoders"]["field_of_view"]
    focal = pictures.focal_length(degrees) / pictures.canvas_scale(*size)
    if degrees < _NARROWEST:
        motion, rotation, position = clip
        pelvis = (motion.translation + mean_joints(body)[0] - position) @ rotation.T
        seen = Seen(turned_root(motion.poses, rotation), pelvis, motion.fps)
        usual = np.hypot(*size)
        clip, focal = levelled(seen.refocused(usual / focal), body), usual
    return clip.motion, centred_camera(clip.rotation, clip.position, focal, np.array(size))
