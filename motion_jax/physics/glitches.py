"""Frames in which a capture loses its performer. Refinement would lift their neighbours too."""

import dataclasses

import scipy.ndimage

from motion_jax.body.motion import Motion
from motion_jax.files.errors import warn

_SECONDS, _METRES = 0.15, 0.3  # No real body leaves its level by so much, and is back so soon.
_LEAST_FPS = 15  # Below this, a jump looks the same.


def without_glitches(motion: Motion) -> Motion:
    """Each frame whose root is far above or below those around it repeats the nearest sound one."""
    if motion.fps < _LEAST_FPS or len(motion) < 3:
        return motion
    heights, size = motion.translation[:, 2], 2 * int(_SECONDS * motion.fps / 2) + 1
    is_glitch = abs(heights - scipy.ndimage.median_filter(heights, size, mode="mirror")) > _METRES
    if not is_glitch.any() or is_glitch.all():
        return motion
    warn(
        f"The body leaps over {_METRES} m and back in {is_glitch.sum()} of the frames, first at "
        f"{is_glitch.argmax() / motion.fps:.2f} s. Each is replaced by its neighbour."
    )
    (nearest,) = scipy.ndimage.distance_transform_edt(is_glitch, None, False, True)
    return dataclasses.replace(
        motion, poses=motion.poses[nearest], translation=motion.translation[nearest]
    )
