"""Resampling by time, which keeps a take's speed whatever its rates are."""

from typing import NamedTuple

import numpy as np

from motion_jax.files.limits import check_fps, check_frames
from motion_jax.geometry.rotations import slerp


class Resampling(NamedTuple):
    """For each new frame, the old frames around it and how far it lies between them."""

    before: np.ndarray
    after: np.ndarray
    fraction: np.ndarray

    @classmethod
    def of(cls, length: int, old_fps: float, fps: float, frames: int | None = None) -> "Resampling":
        """Without `frames` it ends at or just before the last frame; with it, that one is held."""
        check_fps(fps, "Resampling")
        if frames is None:
            frames = int((length - 1) * fps / old_fps + 1e-2) + 1  # 120.00005 fps means 120.
        check_frames(frames, f"Resampling to {fps:g} fps")
        position = np.minimum(np.arange(frames) * (old_fps / fps), length - 1)
        before = position.astype(int)
        return cls(before, np.minimum(before + 1, length - 1), position - before)

    def positions(self, points: np.ndarray) -> np.ndarray:
        """Of (T, ..., 3)."""
        step = points[self.after] - points[self.before]
        return points[self.before] + (self.fraction * step.T).T

    def rotations(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Between the rotations (N, J, 3, 3) at `before` and those at `after`."""
        return slerp(start, end, self.fraction[:, None])
