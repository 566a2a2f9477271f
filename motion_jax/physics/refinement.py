"""Refines a clip through the differentiable body, until it is sound on that body.

In turn, at 20 fps: `placing` puts it on its source's holds, `untangling` takes its limbs out of its
body, `planting` plants and balances it, and `flight` restores gravity. The change is
carried to the clip's own rate, where `pinning` removes the last slip.
"""

import dataclasses

import numpy as np
import scipy

from motion_jax.body.joints import NUM_JOINTS
from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.body.stature import measure_stature
from motion_jax.geometry import rotations
from motion_jax.geometry.resampling import Resampling
from motion_jax.physics.bearers import FEET
from motion_jax.physics.contact import FPS
from motion_jax.physics.flight import with_free_fall
from motion_jax.physics.hands import with_hands_laid
from motion_jax.physics.holds import Holds, find_holds
from motion_jax.physics.mass import cut_into_parts
from motion_jax.physics.pinning import pinned
from motion_jax.physics.placing import placed
from motion_jax.physics.planting import planted
from motion_jax.physics.untangling import untangled

_CARRY_ROUNDS = 6
_prepared: set[str] = set()  # bodies, by name


def prepare(body: BodyModel) -> None:
    """Compiles or loads the solvers, which a clip of any length shares, by refining one frame."""
    if body.name not in _prepared:
        _prepared.add(body.name)
        still = np.zeros((1, NUM_JOINTS, 3)), np.zeros((1, 3))
        refine(Motion(*still, FPS, np.zeros(body.num_betas), body.genders[0], body.name), body)


def refine(
    motion: Motion,
    body: BodyModel,
    source: Motion | None = None,
    keep_scene: bool = False,
    holds: Holds | None = None,
) -> Motion:
    """The clip with its limbs out of its body, its holds kept, and its ZMP over its support.

    `source` is the clip that it was made from, with its floor at z = 0. It says what the body
    touches and when, and is the clip itself by default. Its surroundings scale with the legs,
    unless `keep_scene` leaves them in place. `holds` are the source's, if they are known already.
    """
    source = source or motion
    clip = motion.resampled(FPS)
    model, parts = source.resampled(FPS, len(clip)), cut_into_parts(body)
    holds = holds or find_holds(model, body, keep_scene)
    legs = [float(measure_stature(one.shaped(body)).leg) for one in (clip, model)]
    scale = 1.0 if keep_scene else legs[0] / legs[1]
    has_floor = holds.ground == 0

    clip = placed(clip, model, body, holds, scale, keep_scene)
    clip = untangled(clip, model, body, parts, holds.bears[:, FEET])
    clip, laid = (with_hands_laid(one, body, has_floor) for one in (clip, model))
    clip = planted(clip, laid, body, parts, holds, scale)
    clip = with_free_fall(clip, model, body, parts, holds)
    translation = clip.translation
    if not keep_scene:  # The clip starts where it did.
        translation = translation + (motion.translation[0] - translation[0]) * [1, 1, 0]
    motion = carry_change(motion, clip.poses[:, :NUM_JOINTS], translation, _CARRY_ROUNDS)
    return pinned(motion, source.resampled(motion.fps, len(motion)), body, holds)


def carry_change(
    motion: Motion, poses: np.ndarray, translation: np.ndarray, rounds: int = 0
) -> Motion:
    """`motion`, changed so that at 20 fps it has these `poses` (T, 22, 3) and `translation`.

    Only the change is interpolated, so the clip keeps its own frames and their detail. At a rate
    such as 24, resampling interpolates it again and blurs it, which is enough to upset the ZMP.
    Each of `rounds` adds back what would be lost.
    """
    coarse = motion.resampled(FPS)
    before, after = map(rotations.from_axis_angle, (coarse.poses[:, :NUM_JOINTS], poses))
    turns = rotations.to_axis_angle(rotations.compose(rotations.invert(before), after))
    change = np.hstack([turns, (translation - coarse.translation)[:, None]])
    if len(change) > 1:
        times = np.minimum(np.arange(len(motion)) * FPS / motion.fps, len(change) - 1)
        knots, wanted = np.arange(len(change)), change
        back = Resampling.of(len(motion), motion.fps, FPS)
        spline = scipy.interpolate.CubicSpline
        change = spline(knots, wanted)(times)
        for _ in range(rounds if motion.fps > FPS and motion.fps % FPS else 0):
            change += spline(knots, wanted - back.positions(change))(times)
    change = np.broadcast_to(change, (len(motion), *change.shape[1:]))

    result = motion.poses.copy()
    for start in range(0, len(motion), 4096):  # In pieces, since matrices take much memory.
        own, turn = (x[start : start + 4096, :NUM_JOINTS] for x in (result, change))
        own[:] = rotations.to_axis_angle(
            rotations.compose(*map(rotations.from_axis_angle, (own, turn)))
        )
    return dataclasses.replace(motion, poses=result, translation=motion.translation + change[:, -1])
