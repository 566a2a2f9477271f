"""A quick clean-up for a clip whose contacts are known: on the floor, and with still feet.

`refinement` also balances and untangles a clip, and takes some ten times as long.
"""

import dataclasses

import numpy as np
import scipy.ndimage
import scipy.sparse
from scipy.sparse.linalg import spsolve

from motion_jax.body.layer import BodyModel
from motion_jax.body.limbs import with_ends_moved
from motion_jax.body.motion import Motion
from motion_jax.geometry.arrays import Array
from motion_jax.physics.bearers import FEET, track_bearers
from motion_jax.physics.contact import PLANTED_HEIGHT, PLANTED_SPEED, lowest_heights
from motion_jax.physics.hands import with_hands_laid
from motion_jax.physics.pinning import differences

_ROUNDS = 3
# Beside a slip in m/s, the cost of a foot's offset in metres, of its speed, and of one when fixed.
_SIZE, _SPEED, _FIXED = 0.3, 0.1, 1e3
_EASE_SECONDS, _FREED_SECONDS = 0.06, 0.2
_BEARING = 0.08  # m. A foot that is any higher bears nothing, whatever the contacts say.


def trodden(
    motion: Motion, body: BodyModel, contacts: np.ndarray, is_fixed: Array = False
) -> Motion:
    """`contacts` (T, 2) says which feet are planted until the next frame. The frames that are
    `is_fixed` (T,) keep their root and legs."""
    if len(motion) < 3:
        return motion
    is_fixed = np.broadcast_to(is_fixed, len(motion))
    ease, freedom = _EASE_SECONDS * motion.fps, np.ones(len(motion))
    if is_fixed.any():
        seconds = scipy.ndimage.distance_transform_edt(~is_fixed) / motion.fps
        freedom = np.sin(np.pi / 2 * np.minimum(seconds / _FREED_SECONDS, 1)) ** 2

    def smooth(values: np.ndarray, frames: float = ease) -> np.ndarray:
        return scipy.ndimage.gaussian_filter1d(values.astype(float), frames, 0, mode="nearest")

    def at_least(needs: np.ndarray) -> np.ndarray:
        peaks = scipy.ndimage.maximum_filter1d(needs.clip(0), 2 * round(ease) + 1, 0)
        return np.maximum(smooth(peaks), needs)

    tracks = track_bearers(motion, body)
    bottoms = tracks.bottoms[:, FEET]
    planted = contacts & (bottoms < _BEARING)
    planted |= (bottoms < PLANTED_HEIGHT) & (tracks.speeds[:, FEET] < 1.5 * PLANTED_SPEED)
    # The hips come down to the lower planted foot, since a straight leg can reach no further.
    lower = np.where(planted, bottoms, np.inf).min(1)
    stands = planted.any(1)
    drop = smooth(np.where(stands, lower, 0), 2 * ease) / (smooth(stands, 2 * ease) + 0.05)
    motion = _lifted(motion, -drop * freedom)

    moved = np.zeros((len(motion), 2, 2))
    for _ in range(_ROUNDS):
        tracks, moves = track_bearers(motion, body), np.zeros((len(motion), 4, 3))
        bottoms = tracks.bottoms[:, FEET]
        planted |= (bottoms < PLANTED_HEIGHT) & (tracks.speeds[:, FEET] < PLANTED_SPEED)
        for side in range(2):
            given = tracks.slips[:-1, side, :2], planted[:-1, side], moved[:, side], is_fixed
            moves[:, side, :2] = _against_slips(*given, motion.fps)
        down = smooth(planted * bottoms)
        moves[:, FEET, 2] = (at_least(down - bottoms) - down) * freedom[:, None]
        moves[is_fixed] = 0
        motion, moved = with_ends_moved(motion, body, moves), moved + moves[:, FEET, :2]
    if not is_fixed.any():
        motion = with_hands_laid(motion, body)
    return _lifted(motion, at_least(-lowest_heights(motion, body)) * freedom)


def _lifted(motion: Motion, metres: np.ndarray) -> Motion:
    return dataclasses.replace(motion, translation=motion.translation + np.outer(metres, [0, 0, 1]))


def _against_slips(
    slips: np.ndarray, planted: np.ndarray, moved: np.ndarray, is_fixed: np.ndarray, fps: float
) -> np.ndarray:
    """A foot's offsets (T, 2) that cancel its `slips` while `planted`, beyond those `moved`."""
    speed = fps * differences(len(moved))
    ease = scipy.sparse.diags(np.where(is_fixed, _FIXED, _SIZE) ** 2) + _SPEED**2 * speed.T @ speed
    rows = speed[np.flatnonzero(planted)]
    return spsolve((ease + rows.T @ rows).tocsc(), -ease @ moved - fps * rows.T @ slips[planted])
