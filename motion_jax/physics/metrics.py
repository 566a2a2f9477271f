"""Scores of one clip: the HUMOS paper's five, and strict ones that lifting the body cannot game.

docs/physics.md defines each. They are taken at 20 fps from the full mesh, with no approximation.
"""

from typing import NamedTuple

import numpy as np

from motion_jax.body.joints import FOOT_JOINTS, NUM_JOINTS
from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.files.errors import InputError
from motion_jax.geometry import rotations
from motion_jax.physics import balance, contact, mass, support

FPS = 20.0
_SOLE_THICKNESS = 0.02  # m above a foot's lowest vertex
_PLANTED_HEIGHT = 0.03  # m
_PLANTED_SPEED = 0.2  # m/s
_CHUNK = 128  # frames skinned at once

Scores = dict[str, float | None]


class _Frames(NamedTuple):
    """What is kept of each frame's mesh."""

    lowest: np.ndarray  # (T,)
    foot_height: np.ndarray  # (T, 2)
    foot_speed: np.ndarray  # (T, 2)
    zmp_distance: np.ndarray  # (T,), signed, to the base of support; NaN where there is none


def score(
    motion: Motion,
    model: BodyModel,
    source: Motion | None = None,
    zmp: balance.ZmpVariant = "correct",
) -> Scores:
    """The strict scores, then the paper's under `paper_` keys. A mean over no frames is None.

    `source` is the clip that `motion` was made from, and says when a foot should be planted.
    `zmp` affects only the paper's scores.
    """
    motion = motion.resampled(FPS)
    frames = _measure(motion, model, "correct")
    if source is None:
        source, source_frames = motion, frames
    else:
        source = source.resampled(FPS)
        if abs(len(source) - len(motion)) > 1:  # Other rates may round the end by a frame.
            raise InputError(
                f"The clip lasts {motion.seconds:.2f} s and its source {source.seconds:.2f} s. "
                "Give the source that it was made from."
            )
        source = source.resampled(FPS, len(motion))
        source_frames = _measure(source, model, "correct")
    joints = motion.joints(model)
    return (
        _contact_scores(frames, source_frames)
        | _likeness_scores(motion, joints, source, source.joints(model))
        | _paper_scores(frames if zmp == "correct" else _measure(motion, model, zmp), joints)
    )


def _mean(values: np.ndarray, scale: float = 100) -> float | None:
    return scale * float(values.mean()) if values.size else None


def _contact_scores(frames: _Frames, source: _Frames) -> Scores:
    planted = (source.foot_height < _PLANTED_HEIGHT) & (source.foot_speed < _PLANTED_SPEED)
    standing = planted.any(-1)
    return {
        "penetrate_cm": _mean(np.maximum(-frames.lowest, 0)),
        "float_cm": _mean(np.maximum(frames.lowest[standing], 0)),
        "slide_cm_s": _mean(frames.foot_speed[planted]),
        "stable_pct": _mean(frames.zmp_distance[standing] < 0),
    }


def _likeness_scores(
    motion: Motion, joints: np.ndarray, source: Motion, source_joints: np.ndarray
) -> Scores:
    local = (rotations.from_axis_angle(clip.poses[:, :NUM_JOINTS]) for clip in (motion, source))
    ours, theirs = (
        np.linalg.norm(balance.acceleration(points, FPS, axis=0), axis=-1).sum()
        for points in (joints, source_joints)
    )
    return {
        "pose_deg": _mean(rotations.angle_between(*local), scale=180 / np.pi),
        "acceleration_ratio": float(ours / theirs) if theirs > 0 else None,
    }


def _paper_scores(frames: _Frames, joints: np.ndarray) -> Scores:
    steps, touches = contact.foot_steps(joints)
    distance = frames.zmp_distance
    return {
        "paper_penetrate_cm": 100 * float(contact.penetration(frames.lowest)),
        "paper_float_cm": 100 * float(contact.floating(frames.lowest)),
        "paper_skate_pct": _mean(touches & (steps > 0)),
        "paper_stable_pct": _mean(distance < 0),
        "paper_bos_distance_cm": _mean(distance[distance >= 0]),
    }


def _measure(motion: Motion, model: BodyModel, variant: balance.ZmpVariant) -> _Frames:
    body = motion.shaped(model)
    shares = mass.vertex_shares(mass.cut_into_parts(model), body.vertices).astype(np.float64)
    feet = [np.isin(body.weights.argmax(0), joints) for joints in FOOT_JOINTS]
    pieces = []
    for start in range(0, len(motion), _CHUNK):
        lead = min(start, 2)  # Neighbours on both sides, so that differences cross the cuts.
        vertices = motion[start - lead : start + _CHUNK + 2].vertices(model).astype(np.float64)
        measured = _measure_mesh(vertices, shares / shares.sum(), feet, variant)
        pieces.append([column[lead : lead + _CHUNK] for column in measured])
    return _Frames(*map(np.concatenate, zip(*pieces, strict=True)))


def _measure_mesh(
    vertices: np.ndarray, shares: np.ndarray, feet: list[np.ndarray], variant: balance.ZmpVariant
) -> _Frames:
    steps = np.diff(vertices, axis=0) if len(vertices) > 1 else np.zeros_like(vertices)
    velocities = FPS * np.concatenate([steps, steps[-1:]])[: len(vertices)]

    foot_heights, foot_speeds = [], []
    for foot in feet:
        heights = vertices[:, foot, 2]
        bottom = heights.min(-1, initial=np.inf)
        speeds = np.linalg.norm(velocities[:, foot, :2], axis=-1)
        on_sole = heights <= bottom[:, None] + _SOLE_THICKNESS
        foot_heights.append(bottom)
        foot_speeds.append(speeds.min(-1, where=on_sole, initial=np.inf))

    points = _zero_moment_points(vertices, shares, variant)
    bases = map(support.base_of_support, vertices, velocities)
    distances = [
        np.nan if base is None else support.signed_distance(point, base)
        for point, base in zip(points, bases, strict=True)
    ]
    return _Frames(
        vertices[..., 2].min(-1),
        np.stack(foot_heights, -1),
        np.stack(foot_speeds, -1),
        np.array(distances),
    )


def _zero_moment_points(
    vertices: np.ndarray, shares: np.ndarray, variant: balance.ZmpVariant
) -> np.ndarray:
    """(T, 2). The end frames copy their neighbours, and a clip too short to accelerate is still."""
    centre = balance.centre_of_mass(vertices, shares)
    if len(vertices) < 3:
        return centre[:, :2]
    points = balance.zero_moment_point(
        centre[1:-1],
        balance.acceleration(centre, FPS, axis=0),
        balance.angular_momentum_rate(vertices, shares, FPS),
        variant,
    )
    return np.pad(points, ((1, 1), (0, 0)), mode="edge")
