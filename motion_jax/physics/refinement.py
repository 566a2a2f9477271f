"""Optimises a clip through the differentiable body until it stands on the floor, in balance.

The unknowns are a small turn per joint and frame and a shift of the root per frame. A clip is
solved in windows of one size, so any length compiles once. Each keeps its first frames as the one
before left them, and looks ahead past the frames that it keeps, so there are no seams.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.interpolate import CubicSpline

from motion_jax.body import layer
from motion_jax.body.joints import NUM_JOINTS
from motion_jax.body.layer import BodyModel, ShapedBody
from motion_jax.body.motion import Motion
from motion_jax.geometry import rotations
from motion_jax.geometry.arrays import Array, matmul
from motion_jax.physics import footing
from motion_jax.physics.contact import FPS
from motion_jax.physics.hands import with_hands_laid
from motion_jax.physics.mass import Parts, cut_into_parts

_WINDOW, _HELD, _LOOKAHEAD = 64, 2, 10  # frames
_PROBE_SIZE = 128
_STEPS, _RATE, _STIFFNESS = 250, 3e-3, 2.0
# For `footing.correction_costs`, whose units are metres, radians and frames.
_WEIGHTS = {
    "penetrate": 1.0,
    "float": 0.5,
    "slide": 1.0,
    "dynamics": 0.01,
    "turn": 1.0,
    "shift": 0.1,
    "turn_jitter": 0.1,
    "shift_jitter": 0.03,
    "joint_jitter": 0.1,
}


class _Window(NamedTuple):
    body: ShapedBody
    world: Array
    translation: Array


def refine(motion: Motion, body: BodyModel, source: Motion | None = None) -> Motion:
    """The clip with its feet planted, out of the floor, and its ZMP over its support.

    `source` is the clip that it was made from, with its floor at z = 0. It says when the body
    touches the floor, and is the clip itself by default.
    """
    coarse = with_hands_laid(motion.resampled(FPS), body)
    clips = (coarse, with_hands_laid((source or motion).resampled(FPS, len(coarse)), body))
    bodies = jax.device_put([clip.shaped(body) for clip in clips])
    parts = jax.device_put(cut_into_parts(body))
    changes = np.zeros((len(coarse) + _WINDOW, NUM_JOINTS + 1, 3), np.float32)
    stride = _WINDOW - _HELD - _LOOKAHEAD
    for start in range(0, max(len(coarse) - _WINDOW, 0) + stride, stride):
        frames = start + np.arange(_WINDOW)
        windows = (_window(*pair, start) for pair in zip(bodies, clips, strict=True))
        is_free = frames >= (start + _HELD if start else 0)
        changes[frames] = _solve(*windows, parts, frames < len(coarse), is_free, changes[frames])

    turns, shift = np.split(changes[: len(coarse)], [NUM_JOINTS], axis=1)
    shift -= shift[0] * [1, 1, 0]  # The clip starts where it did.
    poses = layer.local_poses(footing.corrected(coarse.world_rotations(), turns))
    return carry_change(motion, poses, coarse.translation + shift[:, 0])


def _window(shaped: ShapedBody, clip: Motion, start: int) -> _Window:
    """Padded with its last frame, and moved to the origin, where float32 is finest."""
    piece = clip[start : start + _WINDOW].resampled(FPS, _WINDOW)
    translation = piece.translation - piece.translation[0] * [1, 1, 0]
    return _Window(shaped, piece.world_rotations(), translation.astype(np.float32))


@jax.jit
def _solve(
    clip: _Window, source: _Window, parts: Parts, valid: Array, is_free: Array, start: Array
) -> Array:
    """(T, 23, 3): the turns, then the shift. Frames that are not free stay as in `start`."""
    probe, source_probe = (
        footing.make_probe(window.body, parts, window.world, _PROBE_SIZE)
        for window in (clip, source)
    )
    contacts = footing.find_contacts(footing.measure(source_probe, *source[1:]), valid)

    def change(unknowns: Array) -> Array:
        smooth = matmul(_smoothing(), unknowns.reshape(_WINDOW, -1)).reshape(start.shape)
        return start + jnp.where(is_free[:, None, None], smooth, 0)

    def cost(unknowns: Array) -> Array:
        turns, shift = jnp.split(change(unknowns), [NUM_JOINTS], axis=1)
        costs = footing.correction_costs(probe, *clip[1:], contacts, valid, turns, shift[:, 0])
        return sum(weight * costs[name].sum() for name, weight in _WEIGHTS.items())

    optimizer = optax.adam(optax.cosine_decay_schedule(_RATE, _STEPS))

    def step(state: tuple, _: None) -> tuple[tuple, None]:
        unknowns, moments = state
        update, moments = optimizer.update(jax.grad(cost)(unknowns), moments)
        return (unknowns + update, moments), None

    zero = jnp.zeros_like(start)
    return change(jax.lax.scan(step, (zero, optimizer.init(zero)), length=_STEPS)[0][0])


def _smoothing() -> np.ndarray:
    """(T, T): an invertible low-pass filter, through which Adam moves the clip.

    Any change can still be reached, and the noise of Adam's steps does not become jitter.
    """
    differences = np.diff(np.eye(_WINDOW, dtype=np.float32), axis=0)
    return np.linalg.inv(
        np.eye(_WINDOW, dtype=np.float32) + _STIFFNESS * differences.T @ differences
    )


def carry_change(motion: Motion, poses: np.ndarray, translation: np.ndarray) -> Motion:
    """`motion`, changed so that at 20 fps it has these `poses` (T, 22, 3) and `translation`.

    Only the change is interpolated, so the clip keeps its own frames and their detail.
    """
    coarse = motion.resampled(FPS)
    before, after = map(rotations.from_axis_angle, (coarse.poses[:, :NUM_JOINTS], poses))
    turns = rotations.to_axis_angle(rotations.compose(rotations.invert(before), after))
    change = np.hstack([turns, (translation - coarse.translation)[:, None]])
    if len(change) > 1:
        times = np.minimum(np.arange(len(motion)) * FPS / motion.fps, len(change) - 1)
        change = CubicSpline(np.arange(len(change)), change)(times)
    change = np.broadcast_to(change, (len(motion), *change.shape[1:]))

    result = motion.poses.copy()
    for start in range(0, len(motion), 4096):  # In pieces, since matrices take much memory.
        own, turn = (x[start : start + 4096, :NUM_JOINTS] for x in (result, change))
        own[:] = rotations.to_axis_angle(
            rotations.compose(*map(rotations.from_axis_angle, (own, turn)))
        )
    return dataclasses.replace(motion, poses=result, translation=motion.translation + change[:, -1])
