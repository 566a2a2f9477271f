"""Bends a first sample's path: along a route, away from the floor's edge, or through keyframes.

The result is a course. The denoiser is shown its speeds, and is guided by the distance from it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from scipy import ndimage

from motion_jax.body.heading import heading
from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.geometry.arrays import Array
from motion_jax.move_in_2d.representations import grounded
from motion_jax.physics.terms import PosedBody
from motion_jax.skeletons.supports import smooth, smooth_path

_SWAY_SECONDS = 0.3
_CORNER, _SPACING = 0.45, 0.05  # m: the deviation by which a route is smoothed, and its samples
_FACING_METRES, _FACING_SECONDS = 0.9, 1.2  # in which a body turns to its seat
_LONGEST = 4096  # frames. A course is padded to it, so that its length needs no compiling.
# For steering: the added turns in rad/s and the shares of the speed, of which it tries every pair.
_TURNS, _SPEEDS = np.radians([0, -15, 15, -40, 40, -80, 80, -130, 130]), np.array([1, 0.75, 0.5])
_KNOT_SECONDS, _BEAM = 0.4, 150
_TURN_COST, _SLOWING_COST = 0.008, 0.06  # beside a metre with no room


class Course(NamedTuple):
    """Over T frames. Points of the floor are complex numbers, x + iy, so a product turns them."""

    path: np.ndarray  # of the pelvis
    yaw: np.ndarray  # as from `heading`, unwrapped

    @classmethod
    def of(cls, motion: Motion, body: BodyModel) -> "Course":
        yaw = np.unwrap(heading(motion.world_rotations()[:, 0].astype(float)))
        path = as_complex(motion.translation + motion.shaped(body).joints[0])
        return cls(path, smooth(yaw, grounded.HEADING_SECONDS, motion.fps))

    def moved(self, turn: Array, shift: Array) -> "Course":
        return Course(self.path * np.exp(1j * turn) + shift, self.yaw + turn)

    def progress(self, fps: float) -> np.ndarray:
        """(T,): the metres so far, without the sway."""
        return _steady(self, fps)[1]

    def travel(self, fps: float) -> np.ndarray:
        """(T, 3): the values of the channels `grounded.TRAVEL`."""
        velocity = np.diff(self.path) * np.exp(-1j * self.yaw[:-1])
        rates = fps * np.column_stack([velocity.real, velocity.imag, np.diff(self.yaw)])
        return np.vstack([rates, rates[-1:]])

    def cost(self) -> Partial:
        size = max(_LONGEST, 2 * len(self.path))
        weights = (np.arange(size) < len(self.path)) / len(self.path)
        path = np.resize(as_points(self.path), (size, 2))
        return Partial(_off_course, np.float32(path), np.float32(weights))


def _off_course(path: Array, weights: Array, body: PosedBody) -> Array:
    places = (body.translation + body.rest.joints[0])[: len(path), :2]
    return jnp.sum(weights[: len(places)] * ((places - path[: len(places)]) ** 2).sum(-1))


def as_complex(points: np.ndarray) -> np.ndarray:
    return points[..., 0] + 1j * points[..., 1].astype(float)


def as_points(places: np.ndarray) -> np.ndarray:
    return np.stack([places.real, places.imag], -1)


def _distances(path: np.ndarray) -> np.ndarray:
    """To each point, along the path. They rise even where it stands, as `np.interp` needs."""
    return np.append(0, np.cumsum(abs(np.diff(path)) + 1e-6))


def _steady(draft: Course, fps: float) -> tuple[np.ndarray, np.ndarray]:
    """The path without its sway, and the distance (T,) along that."""
    line = as_complex(smooth_path(as_points(draft.path), _SWAY_SECONDS, fps))
    return line, _distances(line)


def rounded(legs: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """One smooth route through the ends of `legs`, each (N, 2), and the distance to each end."""
    points = as_complex(np.vstack(legs))
    along = _distances(points)
    corners = np.append(0, np.cumsum([len(leg) for leg in legs]) - 1)
    even = np.linspace(0, along[-1], int(along[-1] / _SPACING) + 3)
    route = as_points(np.interp(even, along, points))
    route = as_complex(smooth_path(route, _CORNER, 1 / _SPACING))
    # Smoothing cuts corners, so wide bumps take it back out to them.
    marks = np.interp(along[corners], even, np.arange(len(even))).round().astype(int)
    bumps = np.exp(-0.5 * ((even[:, None] - even[marks]) / (2 * _CORNER)) ** 2)
    sizes = np.linalg.lstsq(bumps[marks], points[corners] - route[marks], rcond=1e-6)[0]
    route += bumps @ sizes
    return route, _distances(route)[marks]


def along_route(
    draft: Course, route: np.ndarray, arrival: int, facing: float | None, fps: float
) -> Course:
    """The draft's pace and sway on `route` (N,), whose end it reaches at the frame `arrival`, with
    any heading `facing`. After that it goes on as the draft does."""
    line, done = _steady(draft, fps)
    along = _distances(route)
    wanted = along[-1] * np.minimum(done / done[arrival], 1)
    # The turn from the draft's direction to the route's counts only as far as the body travels.
    turns = np.interp(wanted, along, np.gradient(route)) * np.gradient(line).conj()
    turns[arrival + 1 :] = 0
    forward = np.maximum((np.gradient(line) * 1j * np.exp(-1j * draft.yaw)).real, 0)
    weights = abs(np.gradient(line)) if forward.sum() < done[-1] / 2 else forward
    turns = turns / (abs(turns) + 1e-12) * weights**2
    turns = ndimage.gaussian_filter1d(turns, _SWAY_SECONDS * fps, mode="nearest")
    is_sure = abs(turns) >= 0.1 * abs(turns).max()
    frames = np.arange(len(line))
    turn = np.interp(frames, frames[is_sure], np.unwrap(np.angle(turns[is_sure])))
    if facing is not None:
        extra = np.angle(np.exp(1j * (facing - draft.yaw[arrival] - turn[arrival])))
        share = (1 - (along[-1] - wanted) / min(_FACING_METRES, along[-1])).clip(0, 1)
        share = smooth(share, _FACING_SECONDS / 4, fps)
        turn += extra * np.minimum(share / share[arrival], 1)
    path = np.interp(wanted, along, route) + (draft.path - line) * np.exp(1j * turn)
    path[arrival:] = path[arrival] + (draft.path - draft.path[arrival])[arrival:] * np.exp(
        1j * turn[arrival]
    )
    share = wanted / along[-1]
    path += (1 - share) * (route[0] - path[0]) + share * (route[-1] - path[arrival])
    return Course(path, draft.yaw + turn)


def steered(
    draft: Course, lack: Callable[[np.ndarray], np.ndarray], fps: float
) -> tuple[Course, float]:
    """The draft, turned and slowed as little as keeps it where places `lack` no room, by a beam
    search. `lack` gives metres (...) for places (..., 2). The second result is the cost."""
    knot = max(round(_KNOT_SECONDS * fps), 1)
    steps = np.append(np.diff(draft.path), np.zeros(-(len(draft.path) - 1) % knot))
    rates, shares = (grid.ravel() for grid in np.meshgrid(_TURNS, _SPEEDS))
    efforts = _TURN_COST * rates**2 + _SLOWING_COST * (1 - shares)
    bends = rates[:, None] * np.arange(1, knot + 1) / fps
    places, turns, costs, history = draft.path[:1], np.zeros(1), np.zeros(1), []
    for piece in steps.reshape(-1, knot):
        moves = shares * (piece * np.exp(1j * bends)).sum(1)
        places = (places[:, None] + np.exp(1j * turns)[:, None] * moves).ravel()
        turns = (turns[:, None] + bends[:, -1]).ravel()
        costs = (costs[:, None] + efforts).ravel() + lack(as_points(places))
        # One path for each place and heading, or the beam fills with near copies of the cheapest.
        order, cell = costs.argsort(), max(abs(piece.sum()), 0.1)
        cells = np.column_stack([as_points(places) / cell, turns % (2 * np.pi) / 0.6])[order]
        first = np.unique(cells.round() @ [1e6, 1e3, 1], return_index=True)[1]
        kept = order[np.sort(first)[:_BEAM]]
        places, turns, costs = places[kept], turns[kept], costs[kept]
        history.append(kept)
    row, choices = 0, []
    for kept in reversed(history):
        row, choice = divmod(kept[row], len(rates))
        choices.append(choice)
    rate, share = (
        smooth(values[choices[::-1]].repeat(knot), _KNOT_SECONDS / 3, fps)
        for values in (rates, shares)
    )
    turn = np.cumsum(rate) / fps
    path = draft.path[0] + np.append(0, np.cumsum(share * steps * np.exp(1j * turn)))
    frames = len(draft.path)
    return Course(path[:frames], draft.yaw + np.append(0, turn)[:frames]), float(costs[0])


def through(draft: Course, marks: np.ndarray, wanted: Course, fps: float) -> Course:
    """The draft, bent so that in the frames `marks` (N,) it is as `wanted` (N,) is."""
    done, frames = draft.progress(fps), np.arange(len(draft.path))
    effort = done + 0.1 * frames / fps
    misses = np.angle(np.exp(1j * (wanted.yaw - draft.yaw[marks])))
    turn = np.interp(effort, effort[marks], np.unwrap(misses))
    path = np.append(0, np.cumsum(np.diff(draft.path) * np.exp(1j * turn[1:])))
    return Course(path + spread(wanted.path - path[marks], marks, draft, fps), draft.yaw + turn)


def spread(misses: np.ndarray, marks: np.ndarray, draft: Course, fps: float) -> np.ndarray:
    """(T,), from the `misses` in the frames `marks`. It changes while the body travels."""
    effort = draft.progress(fps) + 0.02 * np.arange(len(draft.path)) / fps
    return np.interp(effort, effort[marks], misses)
