"""What an added style needs beside its code: a mean pose, and a height of step, of its own.

A code cannot hold a pose or a movement that no trained style comes near. Fine-tuning also predicts
one frame from a real one, while a rollout drifts and settles somewhere else.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from motion_jax.data.store import Example
from motion_jax.files.errors import InputWarning
from motion_jax.geometry.arrays import length
from motion_jax.lpn.character import Character
from motion_jax.lpn.control.controller import MAX_SPEED, Command
from motion_jax.lpn.evaluation.rollouts import steady_rollouts
from motion_jax.lpn.features import clip_features, poses_through
from motion_jax.lpn.inference import TrainedLpn

_ROUNDS = 10
# For a joint's position, its two axes and its velocity. The axes overshoot at any higher rate.
_SHIFT_RATES = np.array([[0.7], [0.2], [0.2], [0]], np.float32)
_LIFT_RATE, _LIFT_WEIGHT = 0.3, 0.25


class Gait(NamedTuple):
    pose: np.ndarray  # (12 J,), the mean of the joints' features, with no velocities
    step_height: float  # m, of the toes


def without_velocities(joints: np.ndarray) -> np.ndarray:
    """For features (12 J,)."""
    return joints * (np.arange(len(joints)) % 12 < 9)


def gait_of(character: Character, takes: Sequence[Example]) -> Gait:
    """Feet have the height at which they stand, or a style that lifts them high would hover."""
    cuts = ([take[key][slice(*take["cut"])] for key in ("local", "hips")] for take in takes)
    frames = np.concatenate([clip_features(poses_through(character, *cut)) for cut in cuts])
    pose = frames.mean(0)
    ankles, toes = (12 * character.pair(role) + 1 for role in ("ankle", "toe"))
    for heights in (ankles, toes):
        pose[heights] = np.quantile(frames[:, heights], 0.25, axis=0)
    step_height = np.quantile(frames[:, toes] - pose[toes], 0.9)
    return Gait(without_velocities(pose).astype(np.float32), float(step_height))


def settled(
    extended: Callable[[np.ndarray, float], TrainedLpn], shift: np.ndarray, wanted: Gait
) -> TrainedLpn:
    """Of the models for a `shift` and a lift, that whose last style walks nearest to `wanted`."""
    tried, lift = [], 0.0
    for _ in range(_ROUNDS):
        model = extended(shift, lift)
        low, high = np.minimum(model.variables["styles"]["speeds"][-1], MAX_SPEED)
        with warnings.catch_warnings(action="ignore", category=InputWarning):
            commands = Command(np.linspace(low, high, 3))
            gait = gait_of(model.character, steady_rollouts(model, {model.styles[-1]: 1}, commands))
        misses = (wanted.pose - gait.pose).reshape(-1, 4, 3)
        # One leg's miss is that of a rollout that limps, and correcting it alone makes it worse.
        legs = np.stack([model.character.pair(role) for role in ("hip", "knee", "ankle", "toe")])
        evenly = misses.copy()
        evenly[legs] = (misses[legs] + misses[legs[:, ::-1]] * [-1, 1, 1]) / 2
        lack = wanted.step_height - gait.step_height
        tried.append((length(misses[:, 0]).mean() + _LIFT_WEIGHT * abs(lack), model))
        shift, lift = shift + (_SHIFT_RATES * evenly).ravel(), max(lift + _LIFT_RATE * lack, 0)
    return min(tried, key=lambda pair: pair[0])[1]
