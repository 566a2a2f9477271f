"""Holds planted feet, hands and seats still at a clip's own frame rate.

The rest of refinement works at 20 fps. Between those frames the capture's noise comes back, and
resampling adds its own. So each part gets a small offset in every frame, by least squares, that
cancels its slip both from frame to frame and as the clip is seen at 20 fps. The root carries the
seat's offset, and legs and arms carry the others.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse import csr_matrix
from scipy.sparse.linalg import spsolve

from motion_jax.body.layer import BodyModel
from motion_jax.body.limbs import with_ends_moved
from motion_jax.body.motion import Motion
from motion_jax.geometry.resampling import Resampling
from motion_jax.physics.bearers import FEET, LIMBS, SEAT, Tracks, track_bearers
from motion_jax.physics.contact import FPS, PLANTED_HEIGHT, PLANTED_SPEED
from motion_jax.physics.holds import Holds

_ROUNDS = 2
# Beside a slip in m/s, the cost of an offset in metres, of its speed and of its acceleration.
_SIZE, _SPEED, _ACCELERATION = 0.3, 0.1, 0.001


class _View(NamedTuple):
    """The clip as it is seen at one rate, in N frames."""

    fps: float
    steps: csr_matrix  # (N - 1, T): what offsets add to each step
    planted: np.ndarray  # (N - 1, 5)


def pinned(motion: Motion, source: Motion, body: BodyModel, holds: Holds) -> Motion:
    """`source` has the frames of `motion`, and `holds` are those of it at 20 fps."""
    if len(motion) < 3:
        return motion
    views = [_view(motion, motion.fps, track_bearers(source, body), holds)]
    if motion.fps > FPS and len(holds.levels) > 1:
        views.append(_view(motion, FPS, holds.tracks, holds))

    moved = np.zeros((len(motion), SEAT + 1, 3))
    if any(view.planted[:, SEAT].any() for view in views):
        shift = _offsets(motion, body, views, moved)[:, SEAT]
        motion = dataclasses.replace(motion, translation=motion.translation + shift - shift[0])
    for _ in range(_ROUNDS):  # A limb near full stretch goes only a part of the way.
        moves = _offsets(motion, body, views, moved)
        motion, moved = with_ends_moved(motion, body, moves[:, LIMBS]), moved + moves
    return motion


def _view(motion: Motion, fps: float, source: Tracks, holds: Holds) -> _View:
    count = len(source.speeds)
    nearest = np.minimum(np.arange(count) * FPS / fps + 0.5, len(holds.levels) - 1).astype(int)
    is_down = source.bottoms - holds.levels[nearest] < PLANTED_HEIGHT
    planted = (is_down | holds.raised[nearest]) & (source.speeds < PLANTED_SPEED)
    before, after, fraction = Resampling.of(len(motion), motion.fps, fps, count)
    places = np.tile(np.arange(count), 2), np.concatenate([before, after])
    sampling = csr_matrix((np.append(1 - fraction, fraction), places), (count, len(motion)))
    return _View(fps, differences(count) @ sampling, planted[:-1])


def _offsets(motion: Motion, body: BodyModel, views: list[_View], moved: np.ndarray) -> np.ndarray:
    """(T, 5, 3), on top of what has been `moved` already."""
    speed = differences(len(motion)) * motion.fps
    bending = differences(len(motion) - 1) @ speed * motion.fps
    ease = _SIZE**2 * scipy.sparse.identity(len(motion)) + _SPEED**2 * speed.T @ speed
    ease += _ACCELERATION**2 * bending.T @ bending
    seen = [track_bearers(motion.resampled(v.fps, len(v.planted) + 1), body) for v in views]

    offsets = np.zeros_like(moved)
    for part in range(SEAT + 1):
        normal, pull = ease, -ease @ moved[:, part]
        for view, tracks in zip(views, seen, strict=True):
            planted = np.flatnonzero(view.planted[:, part])
            rows = view.steps[planted]
            weighted = view.fps * motion.fps * rows.T  # Each view counts by time, at any rate.
            normal, pull = normal + weighted @ rows, pull - weighted @ tracks.slips[planted, part]
        offsets[:, part] = spsolve(normal.tocsc(), pull)
    offsets[:, FEET, 2] = offsets[:, SEAT, 2] = 0  # The solve has settled their heights.
    return offsets


def differences(count: int) -> csr_matrix:
    return scipy.sparse.diags([-1.0, 1.0], [0, 1], (count - 1, count), format="csr")
