"""How an engine will play a clip: in a loop, on the spot, or carried by a root bone."""

import dataclasses

import numpy as np

from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.files.errors import InputError
from motion_jax.geometry.arrays import length
from motion_jax.geometry.skeleton import Animation, Skeleton
from motion_jax.geometry.takes import LazyAnimation, Take
from motion_jax.skeletons.supports import smooth_path

_SWAY_SECONDS = 0.4  # The hips keep whatever is quicker than this.
_STEADY = 0.15  # m from a straight line at a constant speed


@dataclasses.dataclass(frozen=True)
class Playback:
    loop: bool = False
    in_place: bool = False
    root_motion: bool = False

    def __post_init__(self) -> None:
        if self.in_place and self.root_motion:
            raise InputError("--in-place drops the travel that --root-motion keeps. Give one.")

    def __bool__(self) -> bool:
        return bool(self.loop or self.in_place or self.root_motion)

    def on_the_spot(self, motion: Motion, body: BodyModel) -> Motion:
        """The clip less its `travel`."""
        if not (self.in_place or self.root_motion):
            return motion
        return dataclasses.replace(
            motion, translation=motion.translation - self.travel(motion, body)
        )

    def travel(self, motion: Motion, body: BodyModel) -> np.ndarray:
        """(T, 3): the path on the floor that is taken from the hips, or zeros if none is.

        A cycle's is straight and steady, so that a game can move the character at one speed.
        """
        if not (self.in_place or self.root_motion):
            return np.zeros((len(motion), 3))
        path = (motion.translation + motion.shaped(body).joints[0]).astype(float) * [1, 1, 0]
        if self.loop:
            line = np.linspace(path[0], path[-1], len(path))
            return line + (path - line)[:-1].mean(0)
        return smooth_path(path, _SWAY_SECONDS, motion.fps)


class AuthoredLoop(Playback):
    """For a clip that ends as it began, where no loop was asked for. It may as well be a lunge."""

    def travel(self, motion: Motion, body: BodyModel) -> np.ndarray:
        line = super().travel(motion, body)
        own = Playback(False, self.in_place, self.root_motion).travel(motion, body)
        return line if length(own - line).max() < _STEADY else own


def carried(take: Take, travel: np.ndarray, has_root_bone: bool) -> LazyAnimation:
    """An in-place take whose root bone follows `travel` (T, 3). It gets one if it has none."""
    skeleton = take.skeleton
    if not has_root_bone:
        name = next(n for n in ("root", "root_motion") if n not in skeleton.names)
        channels = tuple(a + kind for kind in ("position", "rotation") for a in "XYZ")
        skeleton = Skeleton(
            (name, *skeleton.names),
            (-1, *(parent + 1 for parent in skeleton.parents)),
            np.vstack([np.zeros(3), skeleton.offsets]),
            (False, *skeleton.is_end_site),
            skeleton.channels and (channels, *skeleton.channels),
            frozenset(node + 1 for node in skeleton.relative_positions),
        )

    def posed(frames: slice | np.ndarray) -> Animation:
        piece = take[frames]
        rotations, translations = piece.rotations, piece.translations.copy()
        if not has_root_bone:
            rotations = np.insert(rotations, 0, np.eye(3), axis=1)
            translations = np.insert(translations, 0, 0, axis=1)
        translations[:, 0] += travel[frames]
        return Animation(skeleton, rotations, translations, piece.fps)

    return LazyAnimation(skeleton, len(take), take.fps, posed)
