"""The parts of other clips that a generated one keeps: keyframes, spans and single joints."""

import dataclasses
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import spsolve

from motion_jax.body.heading import heading
from motion_jax.body.joints import JOINT_NAMES, NUM_JOINTS
from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion, turned_at_origin
from motion_jax.files.arguments import as_number, shown
from motion_jax.files.errors import InputError
from motion_jax.geometry import rotations
from motion_jax.move_in_2d.config import CHANNELS
from motion_jax.move_in_2d.known import PARTS
from motion_jax.move_in_2d.representations import grounded
from motion_jax.physics.pinning import differences
from motion_jax.skeletons.clips import as_clip
from motion_jax.skeletons.tracking.mean_body import leg_length, mean_joints

_GROUPS = PARTS | {
    "arms": PARTS["left_arm"] + PARTS["right_arm"],
    "legs": PARTS["root"] + PARTS["left_leg"] + PARTS["right_leg"],
}
_GROUPS |= {"upper_body": PARTS["trunk"] + _GROUPS["arms"], "lower_body": _GROUPS["legs"]}
_FADE_SECONDS = 0.15


class Keep(NamedTuple):
    """Frames that `generate` keeps, and makes the rest of its clip around.

    Attributes:
        motion: A clip or its path. One frame, such as `clip[40:41]`, is a keyframe.
        start: The second of the result at which it begins.
        joints: The names of those to keep, by default all. A name may also be "root", "trunk",
            "left_arm", "right_arm", "left_leg", "right_leg", "arms", "upper_body", or "legs" or
            "lower_body", which both include the root and so the path.
        stays: Whether it keeps its place and heading on the floor. If not, it follows on from
            wherever the motion has got to.
    """

    motion: Motion | str | Path
    start: float = 0.0
    joints: Collection[str] | None = None
    stays: bool = True


class Kept(NamedTuple):
    """A checked `Keep`."""

    motion: Motion
    start: float
    joints: np.ndarray  # (22,) booleans
    stays: bool

    def at(self, fps: float) -> tuple[slice, Motion]:
        """Its frames in a clip of that rate, and itself at that rate."""
        motion, first = self.motion.resampled(fps), round(self.start * fps)
        return slice(first, first + len(motion)), motion


def as_kept(keep: Any, body: BodyModel) -> list[Kept]:
    """In the order of time, and all on the body of the first that was given."""
    keeps = [keep] if isinstance(keep, Keep | Motion | str | Path) else keep
    if not isinstance(keeps, Sequence):
        raise InputError(f"keep is {shown(keep)}. Give a list of Keep(clip, start).")
    result: list[Kept] = []
    for one in (one if isinstance(one, Keep) else Keep(one) for one in keeps):
        motion, start = as_clip(one.motion, body, "keep"), as_number(one.start, "start")
        if start < 0:
            raise InputError(f"A kept clip starts at {start:g} s. Give 0 or more.")
        motion = on_body_of(motion, result[0].motion, body) if result else motion
        result.append(Kept(motion, start, _joints(one.joints), bool(one.stays)))
    return sorted(result, key=lambda one: one.start)


def _joints(names: Collection[str] | None) -> np.ndarray:
    names = JOINT_NAMES if names is None else names.split(",") if isinstance(names, str) else names
    names = [re.sub(r"[ -]", "_", str(name).strip().lower()) for name in names] or [""]
    for name in (name for name in names if name not in (*_GROUPS, *JOINT_NAMES)):
        raise InputError(
            f"'{name}' names no joints. Give some of {', '.join(_GROUPS)}, or a joint such as neck."
        )
    return np.isin(JOINT_NAMES, [joint for name in names for joint in _GROUPS.get(name, [name])])


def on_body_of(motion: Motion, other: Motion, body: BodyModel) -> Motion:
    """The same rotations, on a path scaled by the length of the legs."""
    old, new = motion.shaped(body).joints, other.shaped(body).joints
    translation = (motion.translation + old[0]) * leg_length(new) / leg_length(old) - new[0]
    return dataclasses.replace(other, poses=motion.poses, translation=translation, fps=motion.fps)


def known_features(
    kept: Sequence[Kept], frames: int, fps: float, body: BodyModel
) -> tuple[np.ndarray, np.ndarray]:
    """The values (frames, 147) that the denoiser is shown, and their mask."""
    known, is_known = np.zeros((frames, CHANNELS), np.float32), np.zeros((frames, CHANNELS), bool)
    rest = mean_joints(body)
    for one in kept:
        span, motion = one.at(fps)
        own = motion.shaped(body).joints
        pelvis = (motion.translation + own[0]) * leg_length(rest) / leg_length(own)
        rows = np.arange(max(len(motion), 2)).clip(0, len(motion) - 1)
        values = grounded.prepare(motion.poses[rows], pelvis[rows], rest, fps).frames
        values = np.pad(values, ((0, 0), (0, CHANNELS - values.shape[1])))
        channels = grounded.channels_of(np.array(JOINT_NAMES)[one.joints], len(motion) > 1)
        span = slice(min(span.start, frames - 1), span.stop)
        known[span, channels] = values[: len(known[span]), channels]
        is_known[span] |= channels
    return known, is_known


def moved_to(motion: Motion, frame: int, place: np.ndarray, yaw: float, body: BodyModel) -> Motion:
    """Turned and moved over the floor, so that the frame is at `place` (2,), facing `yaw`."""
    turn = rotations.about_z(np.float64(yaw - pose_on_floor(motion, frame, body)[1]))
    motion = turned_at_origin(motion, body, turn)
    shift = np.append(place - pose_on_floor(motion, frame, body)[0], 0)
    return dataclasses.replace(motion, translation=motion.translation + shift)


def pose_on_floor(motion: Motion, frame: int, body: BodyModel) -> tuple[np.ndarray, float]:
    """The place of the pelvis (2,), and the heading."""
    pelvis = motion.translation[frame] + motion.shaped(body).joints[0]
    return pelvis[:2], float(heading(rotations.from_axis_angle(motion.poses[frame, 0])))


def with_kept(motion: Motion, kept: Sequence[Kept], body: BodyModel) -> tuple[Motion, np.ndarray]:
    """The clip with exactly the kept values, into which the frames beside them ease. Also which
    joints are kept in which frames (T, 22). Both have one body and one rate."""
    count = max(one.motion.poses.shape[1] for one in kept)
    made = np.pad(motion.poses, ((0, 0), (0, count - motion.poses.shape[1]), (0, 0)))
    poses, path, is_kept = made.copy(), motion.translation.copy(), np.zeros(made.shape[:2], bool)
    for one in kept:
        span, own = one.at(motion.fps)
        span = slice(min(span.start, len(motion) - 1), span.stop)
        own = own[: len(made[span])]
        if not one.stays:
            own = moved_to(own, 0, *pose_on_floor(motion, span.start, body), body)
        # Fingers go with their wrists.
        joints = np.append(one.joints, one.joints[-2:].repeat(15))[: own.poses.shape[1]]
        poses[span, np.flatnonzero(joints)] = own.poses[:, joints]
        is_kept[span, np.flatnonzero(joints)] = True
        if joints[0]:
            path[span] = own.translation
    local = rotations.from_axis_angle(made)
    turns = rotations.to_axis_angle(rotations.from_axis_angle(poses) @ rotations.invert(local))
    fade = _FADE_SECONDS * motion.fps
    for joint in np.flatnonzero(is_kept.any(0)):
        turns[:, joint] = eased(turns[:, joint], is_kept[:, joint], fade * (1 if joint else 3))
    eased_poses = rotations.to_axis_angle(rotations.from_axis_angle(turns) @ local)
    poses = np.where(is_kept[..., None], poses, eased_poses)
    misses = path - motion.translation
    misses = np.hstack(
        [
            eased(misses[:, :2], is_kept[:, 0], fade, fades=False),
            eased(misses[:, 2:], is_kept[:, 0], fade),
        ]
    )
    result = dataclasses.replace(motion, poses=poses, translation=motion.translation + misses)
    return result, is_kept[:, :NUM_JOINTS]


def eased(values: np.ndarray, is_set: np.ndarray, frames: float, fades: bool = True) -> np.ndarray:
    """`values` (T, K) where they are set (T,), joined by smooth curves. Away from them, the curves
    fade to zero within a few times `frames`, or else run straight from one to the next."""
    if is_set.all() or not is_set.any():
        return values * is_set[:, None]
    count, free = len(values), np.flatnonzero(~is_set)
    slope = differences(count)
    stiffness = frames**2 * slope.T @ slope
    system = stiffness @ stiffness + 2 * stiffness + fades * scipy.sparse.identity(count)
    system, result = system.tocsr()[free], values * is_set[:, None].astype(float)
    result[free] = spsolve(system[:, free].tocsc(), -(system @ result)).reshape(len(free), -1)
    return result
