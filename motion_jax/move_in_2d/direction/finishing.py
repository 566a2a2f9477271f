"""From sampled features to a clip that meets its course and its kept frames, on still feet."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import scipy

from motion_jax.body.joints import LEG_JOINTS, NUM_JOINTS
from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.files.errors import warn
from motion_jax.move_in_2d.direction import course as courses
from motion_jax.move_in_2d.direction import keeping
from motion_jax.move_in_2d.direction.course import Course
from motion_jax.move_in_2d.direction.keeping import Kept
from motion_jax.move_in_2d.direction.sampler import Anchor
from motion_jax.move_in_2d.inference import MoveIn2d
from motion_jax.move_in_2d.representations import grounded
from motion_jax.physics.treading import trodden
from motion_jax.skeletons.tracking.mean_body import mean_motion

_STRETCH = 0.8  # m


@dataclasses.dataclass(frozen=True, eq=False)
class Finisher:
    model: MoveIn2d
    body: BodyModel

    def decoded(self, features: np.ndarray, kept: Sequence[Kept] = ()) -> Motion:
        """On the mean body, in the world of what is `kept`."""
        return self._anchored(self.model.smoothed(features), kept, self.model.config.fps)

    def anchor(self, kept: Sequence[Kept], fps: float) -> Anchor:
        for span, own in self._fixed_places(kept, fps)[:1]:
            return Anchor(span.start, *keeping.pose_on_floor(own, 0, self.body))
        return Anchor()

    def through_kept(self, features: np.ndarray, kept: Sequence[Kept]) -> Course | None:
        """A course for a draft, if several kept clips have places of their own."""
        fps = self.model.config.fps
        if len(spans := self._fixed_places(kept, fps)) < 2:
            return None
        own = Course.of(self.decoded(features, kept), self.body)
        path, yaw, is_set = own.path.copy(), own.yaw.copy(), np.zeros(len(features), bool)
        for span, motion in spans:
            span = slice(min(span.start, len(features) - 1), span.stop)
            theirs, count = Course.of(motion, self.body), len(is_set[span])
            path[span], yaw[span], is_set[span] = theirs.path[:count], theirs.yaw[:count], True
        marks = np.flatnonzero(is_set)
        course = courses.through(own, marks, Course(path[marks], yaw[marks]), fps)
        is_new = ~(is_set[1:] & is_set[:-1])
        needed, usual = (np.diff(one.progress(fps))[is_new].sum() for one in (course, own))
        if needed > 2 * usual + _STRETCH:
            warn(
                f"The kept frames are {needed:.1f} m apart, which this action cannot cover in "
                f"{is_new.sum() / fps:g} s, so it glides. Add time, or give Keep stays=False."
            )
        return course

    def on_course(self, features: np.ndarray, course: Course, marks: np.ndarray) -> Motion:
        """It is exactly on its `course` in the frames `marks`."""
        motion = self.decoded(features)
        own = Course.of(motion, self.body)
        misses = courses.spread((course.path - own.path)[marks], marks, own, motion.fps)
        shift = np.pad(courses.as_points(misses), ((0, 0), (0, 1)))
        motion = dataclasses.replace(motion, translation=motion.translation + shift)
        return trodden(motion, self.body, _contacts(features))

    def finished(self, features: np.ndarray, kept: Sequence[Kept]) -> Motion:
        if not kept:
            return trodden(self.decoded(features), self.body, _contacts(features))
        first, count = kept[0].motion, len(features)
        ratio, end = first.fps / self.model.config.fps, max(k.at(first.fps)[0].stop for k in kept)
        frames = end if abs(end - count * ratio) <= max(ratio, 1) else max(round(count * ratio), 2)
        # The features are speeds and poses, so they hold at any rate.
        times = np.minimum(np.arange(frames) / ratio, count - 0.5)
        features = scipy.interpolate.CubicSpline(np.arange(count), self.model.smoothed(features))(
            times
        )
        motion = keeping.on_body_of(self._anchored(features, kept, first.fps), first, self.body)
        motion, is_kept = keeping.with_kept(motion, kept, self.body)
        return trodden(
            motion, self.body, _contacts(features), is_kept[:, LEG_JOINTS.ravel()].any(1)
        )

    def _anchored(self, features: np.ndarray, kept: Sequence[Kept], fps: float) -> Motion:
        motion, (frame, *pose) = (
            grounded.to_motion(features, self.body, fps),
            self.anchor(kept, fps),
        )
        return keeping.moved_to(motion, min(frame, len(motion) - 1), pose[0], pose[1], self.body)

    def _fixed_places(self, kept: Sequence[Kept], fps: float) -> list[tuple[slice, Motion]]:
        """Those with a place of their own, at that rate and on the mean body."""
        mean = mean_motion(np.zeros((1, NUM_JOINTS, 3)), np.zeros((1, 3)), fps, self.body)
        spans = (one.at(fps) for one in kept if one.stays and one.joints[0])
        return [(span, keeping.on_body_of(own, mean, self.body)) for span, own in spans]


def _contacts(features: np.ndarray) -> np.ndarray:
    return features[:, grounded.CONTACTS].reshape(-1, 2, 2).max(-1) > 0.5
