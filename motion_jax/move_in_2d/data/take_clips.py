"""From one motion file and its labels to clips, which have no shots yet."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from motion_jax.body.joints import JOINT, NUM_JOINTS
from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.data.takes import Skipped, Take
from motion_jax.files.errors import InputError
from motion_jax.move_in_2d.data import captions
from motion_jax.move_in_2d.data.captions import Label
from motion_jax.move_in_2d.data.dataset import SMPL_JOINTS, Clip
from motion_jax.move_in_2d.data.looping import held, looped
from motion_jax.physics.contact import spans_off_floor
from motion_jax.physics.glitches import without_glitches
from motion_jax.skeletons.clips import read_motion
from motion_jax.skeletons.fitting import FitOptions
from motion_jax.skeletons.tracking.mean_body import mean_joints, on_mean_body

LEAST_SECONDS = 1.0


@dataclasses.dataclass(frozen=True)
class TakeReader:
    body: BodyModel
    fps: float
    frames: int
    fit: FitOptions | None = None
    min_seconds: float = LEAST_SECONDS
    augments: bool = True  # by lengthening a short take, and by naming other people in training
    mirrors: bool = True
    needs_floor: bool = True  # A photo of open ground has nothing else to stand or sit on.

    def motion(self, take: Take, source_fps: float | None) -> Motion:
        motion = read_motion(take.path, self.body, take.fit(self.fit), source_fps)
        return on_mean_body(without_glitches(motion), self.body)

    def clips(
        self, motion: Motion, name: str, labels: Sequence[Label], skipped: Skipped
    ) -> list[tuple[str, Clip]]:
        """Each with its split."""
        found = []
        for label in labels:
            try:
                found += [(label.split, clip) for clip in self._sides(motion, name, label)]
            except InputError as error:
                skipped.add(error.reason, f"{name}: {error}")
        return found

    def _sides(self, motion: Motion, name: str, label: Label) -> list[Clip]:
        """Only training gets the mirrored copy and the other people."""
        if label.span:
            motion = motion[slice(*(round(seconds * motion.fps) for seconds in label.span))]
        if motion.seconds < max(self.min_seconds, 3 / min(motion.fps, self.fps)):
            raise InputError(f"it lasts {motion.seconds:.2f} s.", "too short")
        if self.needs_floor and spans_off_floor(motion, self.body):
            raise InputError("something other than the floor holds the body up.", "off the floor")
        wordings = list(label.captions)
        if self.augments:
            motion = looped(motion, self.body, (self.frames + 1) / self.fps)
        if self.augments and label.split == "train":
            motion = held(motion, self.body, (self.frames + 1) / self.fps)
            wordings = captions.with_other_people(wordings)
        sides = [(motion := motion.resampled(self.fps), wordings)]
        if self.mirrors and label.split == "train":
            sides.append((motion.mirrored(), list(map(captions.mirrored, wordings))))
        hands = ((0, 0), (0, SMPL_JOINTS - NUM_JOINTS), (0, 0))
        return [
            Clip(
                *(name, label.subject, label.action, wordings),
                poses=np.pad(side.poses[:, :NUM_JOINTS], hands),
                pelvis=side.translation + mean_joints(self.body)[JOINT["pelvis"]],
                emphasis=label.emphasis,
            )
            for side, wordings in sides
        ]
