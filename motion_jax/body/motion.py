"""A clip on the host: one body's poses through time."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from motion_jax.body import layer
from motion_jax.body.joints import GENDERS, JOINT, JOINT_NAMES, NUM_JOINTS
from motion_jax.body.layer import BodyModel, ShapedBody
from motion_jax.body.loading import load_body, share_betas
from motion_jax.files.errors import InputError
from motion_jax.files.limits import check_fps
from motion_jax.geometry import rotations
from motion_jax.geometry.resampling import Resampling

SMPLH_JOINTS = 52  # The 22, then 15 for each hand.

_OTHER_SIDE = {"left": "right", "right": "left"}
_MIRRORED = [
    *(JOINT["_".join(_OTHER_SIDE.get(w, w) for w in name.split("_"))] for name in JOINT_NAMES),
    *range(37, 52),
    *range(22, 37),
]


@dataclasses.dataclass(frozen=True, eq=False)
class Motion:
    """T frames in the Z-up world, in metres, with the floor at z = 0."""

    poses: np.ndarray  # (T, 22, 3) local axis-angle, or (T, 52, 3) to carry fingers along
    translation: np.ndarray  # (T, 3) as in SMPL: the pelvis less its rest position
    fps: float
    betas: np.ndarray  # (S,)
    gender: str
    body: str  # the name of the body model on which the betas mean something

    def __post_init__(self) -> None:
        if self.poses.shape[1:] not in ((NUM_JOINTS, 3), (SMPLH_JOINTS, 3)):
            raise InputError(f"Poses must be (T, 22, 3) or (T, 52, 3), not {self.poses.shape}.")
        if self.translation.shape != (len(self), 3):
            raise InputError(f"Translation must be ({len(self)}, 3), not {self.translation.shape}.")
        if self.gender not in GENDERS:
            raise InputError(f"Gender must be one of {', '.join(GENDERS)}, not '{self.gender}'.")
        check_fps(self.fps, "The motion")

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, frames: slice) -> "Motion":
        return dataclasses.replace(
            self, poses=self.poses[frames], translation=self.translation[frames]
        )

    @property
    def seconds(self) -> float:
        return len(self) / self.fps

    def chunks(self, frames: int = 256) -> Iterator["Motion"]:
        """Consecutive pieces, short enough that their meshes fit in memory."""
        return (self[start : start + frames] for start in range(0, len(self), frames))

    def resampled(self, fps: float, frames: int | None = None) -> "Motion":
        """The same motion at another rate, by time: slerp for rotations, linear for translation.

        Without `frames` it ends at or just before the last frame; with it, the last pose is held.
        """
        if fps == self.fps and frames in (None, len(self)):
            return self
        plan = Resampling.of(len(self), self.fps, fps, frames)
        ends = (rotations.from_axis_angle(self.poses[index]) for index in (plan.before, plan.after))
        poses = rotations.to_axis_angle(plan.rotations(*ends))
        translation = plan.positions(self.translation)
        return dataclasses.replace(self, poses=poses, translation=translation, fps=fps)

    def mirrored(self) -> "Motion":
        """Left and right swapped, by reflection in the plane x = 0."""
        poses = self.poses[:, _MIRRORED[: self.poses.shape[1]]] * [1, -1, -1]
        return dataclasses.replace(self, poses=poses, translation=self.translation * [-1, 1, 1])

    def raised(self, metres: float) -> "Motion":
        return dataclasses.replace(self, translation=self.translation + np.array([0, 0, metres]))

    def world_rotations(self) -> np.ndarray:
        """(T, 22, 3, 3)."""
        return layer.world_rotations(self.poses[:, :NUM_JOINTS].astype(np.float32))

    def shaped(self, body: BodyModel) -> ShapedBody:
        """This clip's body at rest. Refuses a model on which its betas mean something else."""
        if not share_betas(self.body, body.name):
            raise InputError(
                f"This motion is for the {self.body} body, not the {body.name} body. "
                "Load that body, or refit the motion."
            )
        return layer.shape_body(body, self.betas, self.gender)

    def joints(self, body: BodyModel | None = None) -> np.ndarray:
        """(T, 22, 3). `body` defaults to `load_body()`."""
        return layer.pose_joints(
            self.shaped(body or load_body()).joints, self.world_rotations(), self.translation
        )

    def vertices(self, body: BodyModel | None = None) -> np.ndarray:
        """(T, V, 3)."""
        return layer.pose_vertices(
            self.shaped(body or load_body()), self.world_rotations(), self.translation
        )


def turned_root(poses: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """`poses` (T, J, 3) with the whole body turned by `rotation`."""
    root = rotations.to_axis_angle(rotation @ rotations.from_axis_angle(poses[:, :1]))
    return np.hstack([root, poses[:, 1:]])
