"""The part of a clip that repeats, closed so that it can play forever.

A cycle's last frame is its first again, moved along the floor. Everything is in the Z-up world.
"""

import dataclasses

import numpy as np

from motion_jax.body import layer
from motion_jax.body.heading import heading
from motion_jax.body.joints import FOOT_JOINTS, NUM_JOINTS
from motion_jax.body.layer import BodyModel
from motion_jax.body.limbs import LEGS, reach
from motion_jax.body.motion import Motion, turned_at_origin
from motion_jax.files.errors import InputError, warn
from motion_jax.geometry.arrays import length
from motion_jax.geometry.rotations import about_z, from_axis_angle, invert, rotate, to_axis_angle
from motion_jax.skeletons.supports import fade, smooth

MAX_SECONDS = 120.0  # of a clip to search
_SHORTEST, _LONGEST = 0.4, 10.0  # s, of a cycle
_LOOKAHEAD = 0.08  # s. Matching the joints this much later matches their velocities too.
_SEARCH_FPS = 30.0
_TURN_COST = 0.05  # m of mismatch for each radian that has to be straightened out
_POOR = 0.08  # m of mismatch, as a root mean square over the joints
_CLOSED, _EXACT = 0.015, 0.001  # m between a joint's first and last place
_NOTED_TURN = 20  # degrees a second
_PLANTED_SPEED = (0.2, 0.6)  # m/s, where a foot holds fully, and where it is free
_SEAM_SECONDS = 0.2


def is_cycle(motion: Motion, body: BodyModel) -> bool:
    """Whether its maker has closed it."""
    return _has_usable_length(motion) and _gap(motion, body) < _CLOSED


def _has_usable_length(motion: Motion) -> bool:
    return len(motion) >= 4 and _SHORTEST <= (len(motion) - 1) / motion.fps <= MAX_SECONDS


def _gap(motion: Motion, body: BodyModel) -> float:
    first, last = motion[np.array([0, len(motion) - 1])].joints(body)
    return float(length(last - first - (last - first)[0] * [1, 1, 0]).max())


def find_cycle(motion: Motion, body: BodyModel) -> slice:
    """The frames, with both ends, whose ends are most alike for how much happens between them."""
    if not _has_usable_length(motion):
        seconds = (len(motion) - 1) / motion.fps
        cure = "Cut it with --start and --end" if seconds > MAX_SECONDS else "Give a longer one"
        raise InputError(
            f"--loop takes a clip of {_SHORTEST:g} to {MAX_SECONDS:g} s, not {seconds:.3g}. {cure}."
        )
    joints = motion.joints(body)
    poses = joints - joints[:, :1] * [1, 1, 0]
    yaw = np.unwrap(heading(from_axis_angle(motion.poses[:, 0])))
    ahead = poses + _LOOKAHEAD * motion.fps * np.gradient(joints, axis=0)
    state = (np.hstack([poses, ahead]) @ about_z(yaw)).reshape(len(motion), -1)
    state = (state - state.mean(0)) / np.sqrt(2 * NUM_JOINTS)
    sums, squares = (np.insert(x.cumsum(0), 0, 0, axis=0) for x in (state, (state**2).sum(1)))

    every, best = max(round(motion.fps / _SEARCH_FPS), 1), []
    longest = min(round(_LONGEST * motion.fps), len(motion) - 1)
    for size in range(min(max(round(_SHORTEST * motion.fps), 3), longest), longest + 1):
        starts = np.arange(0, len(motion) - size, every)
        stops = starts + size
        mismatch = length(state[stops] - state[starts]) + _TURN_COST * abs(yaw[stops] - yaw[starts])
        means = (sums[stops] - sums[starts]) / size
        variance = (squares[stops] - squares[starts]) / size - (means**2).sum(1)
        # Standing still matches itself best, and of equal cycles the shortest is wanted.
        cost = (mismatch + 0.01) / (variance.clip(0) ** 0.5 + 0.005) * (size / motion.fps) ** 0.2
        best.append((cost.min(), starts[cost.argmin()], size, mismatch[cost.argmin()]))
    _, start, size, mismatch = min(best)
    first, last = (poses[frame] @ about_z(yaw[frame]) for frame in (start, start + size))
    gap = length(last - first).max()
    if min(mismatch, gap) > _POOR:
        warn(
            f"The clip never quite repeats: the ends of its best cycle are {100 * gap:.0f} cm "
            "apart, so the loop departs from it. A longer take may have a better one."
        )
    turn = abs(np.degrees(yaw[start + size] - yaw[start]))
    if turn < 180 and (rate := turn * motion.fps / size) > _NOTED_TURN:
        warn(
            f"The clip turns at {rate:.0f} degrees a second, and a loop ends facing as it "
            "began. Leave out --loop to keep the turn."
        )
    return slice(int(start), int(start) + size + 1)


def closed(cycle: Motion, body: BodyModel) -> Motion:
    """The gap between its ends is spread over it, and each foot takes its share in the air."""
    if _gap(cycle, body) < _EXACT:
        return cycle
    world, joints = cycle.world_rotations().astype(float), cycle.joints(body).astype(float)
    even, fps = np.linspace(0, 1, len(cycle)), cycle.fps
    yaw = np.unwrap(heading(world[:, 0]))
    turn = yaw[-1] - yaw[0]
    turn = 0.0 if abs(turn) > np.pi else turn  # A spin goes on round.
    path = _straightened(joints[:, 0], turn, even)
    path[:, 2] -= even * (path[-1, 2] - path[0, 2])
    path = path + _seam_bend(np.diff(path, axis=0), fps)
    local = from_axis_angle(cycle.poses.astype(float))
    local[:, 0] = about_z(-turn * even) @ local[:, 0]
    poses = to_axis_angle(rejoined(local, even[:, None], fps))
    result = dataclasses.replace(
        cycle, poses=poses, translation=cycle.translation + path - joints[:, 0]
    )

    ours, points = result.world_rotations().astype(float), result.joints(body)
    moves = np.zeros((len(cycle), 2, 3))
    for side, foot in enumerate(FOOT_JOINTS):
        speeds = length(np.diff(joints[:, foot], axis=0)).min(-1) * fps
        freedom = smooth(1.001 - fade(speeds, _PLANTED_SPEED), 0.02, fps) ** 2
        share = np.append(0, freedom.cumsum() / freedom.sum())
        ankle = _straightened(joints[:, foot[0]], turn, share)
        ankle += share[:, None] * (path[-1] - path[0] - ankle[-1] + ankle[0])
        ankle += _seam_bend(np.diff(ankle, axis=0), fps)
        moves[:, side] = ankle - points[:, foot[0]]
        moves[:, side, :2] -= moves[:, side, :2].mean(0)
        unturned = about_z(-turn * share)[:, None] @ world[:, foot]
        ours[:, foot] = rejoined(unturned, share[:, None], fps)
    reach(ours, points, LEGS, moves)
    poses[:, :NUM_JOINTS] = layer.local_poses(ours)
    return dataclasses.replace(result, poses=poses)


def at_origin(cycle: Motion, body: BodyModel) -> Motion:
    """It starts over the origin and faces −y. Travel that is nearly along an axis becomes so."""
    yaw = np.unwrap(heading(from_axis_angle(cycle.poses[:, 0]))).mean()
    x, y, _ = travel = cycle.translation[-1] - cycle.translation[0]
    drift = (np.arctan2(x, -y) - yaw + np.pi / 4) % (np.pi / 2) - np.pi / 4
    turn = about_z(np.array(-yaw - drift * (length(travel) > 0.1 and abs(drift) < np.radians(25))))
    return turned_at_origin(cycle, body, turn)


def rejoined(rotations: np.ndarray, share: np.ndarray, fps: float) -> np.ndarray:
    """`rotations` (T, J, 3, 3) that end as they begin, and as fast. `share` (T, 1) rises to 1."""
    gap = to_axis_angle(rotations[0] @ invert(rotations[-1]))
    rotations = from_axis_angle(share[..., None] * gap) @ rotations
    steps = to_axis_angle(rotations[1:] @ invert(rotations[:-1]))
    return from_axis_angle(_seam_bend(steps, fps)) @ rotations


def _straightened(path: np.ndarray, turn: float, share: np.ndarray) -> np.ndarray:
    steps = rotate(about_z(-turn * share[1:]), np.diff(path, axis=0))
    return np.vstack([path[0], path[0] + steps.cumsum(0)])


def _seam_bend(steps: np.ndarray, fps: float) -> np.ndarray:
    """(T, ...): a change near both ends, and zero at them, that takes the kink out of the seam of
    a curve with these `steps` (T - 1, ...)."""
    if len(steps) < 3:
        return np.zeros((len(steps) + 1, *steps.shape[1:]))
    usual = (steps[1] - steps[0] + steps[-1] - steps[-2]) / 2
    kink, frames = steps[0] - steps[-1] - usual, np.arange(len(steps) + 1)
    width, apart = min(_SEAM_SECONDS * fps, len(steps) / 2), np.minimum(frames, frames[::-1])
    return np.multiply.outer(-apart / 2 * np.maximum(1 - apart / width, 0) ** 2, kink)


def repeated(cycle: Motion, count: int) -> Motion:
    """`count` cycles, and the frame that closes the last."""
    size = len(cycle) - 1
    laps, frames = np.divmod(np.arange(count * size + 1), size)
    travel = np.outer(laps, cycle.translation[-1] - cycle.translation[0])
    moved = {"poses": cycle.poses[frames], "translation": cycle.translation[frames] + travel}
    return dataclasses.replace(cycle, **moved)
