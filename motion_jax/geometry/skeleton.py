"""An animated skeleton of any shape, in its own units and axes."""

import dataclasses
from functools import cached_property

import numpy as np

from motion_jax.geometry import kinematics
from motion_jax.geometry.resampling import Resampling


@dataclasses.dataclass(frozen=True, eq=False)
class Skeleton:
    """N nodes, parents first. An end site is a node that only marks the tip of its parent."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    offsets: np.ndarray  # (N, 3), in the parent's frame
    is_end_site: tuple[bool, ...]
    # How a file stored it: per node its channels in order, such as "Zrotation", and the nodes
    # whose position channels hold the change from the offset.
    channels: tuple[tuple[str, ...], ...] | None = None
    relative_positions: frozenset[int] = frozenset()

    @cached_property
    def lineage(self) -> np.ndarray:
        return kinematics.lineage(self.parents)

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.parents]
        for node in range(1, len(self.parents)):
            children[self.parents[node]].append(node)
        return children

    @property
    def joints(self) -> list[int]:
        """The nodes that are no end sites."""
        return [node for node, is_end in enumerate(self.is_end_site) if not is_end]

    def path(self, ancestor: int, node: int) -> list[int]:
        """The nodes below `ancestor`, down to and including `node`."""
        return np.flatnonzero(self.lineage[node] & ~self.lineage[ancestor]).tolist()

    def fork(self, a: int, b: int) -> int:
        """The last common ancestor of two nodes."""
        return int(np.flatnonzero(self.lineage[a] & self.lineage[b])[-1])


@dataclasses.dataclass(frozen=True, eq=False)
class Animation:
    """T frames of a skeleton. Both arrays are relative to the parent, the root's to the world."""

    skeleton: Skeleton
    rotations: np.ndarray  # (T, N, 3, 3)
    translations: np.ndarray  # (T, N, 3); the offsets, where a node has no position channels
    fps: float

    def __len__(self) -> int:
        return len(self.rotations)

    def __getitem__(self, frames: slice | np.ndarray) -> "Animation":
        return dataclasses.replace(
            self, rotations=self.rotations[frames], translations=self.translations[frames]
        )

    @cached_property
    def world_rotations(self) -> np.ndarray:
        """(T, N, 3, 3)."""
        return kinematics.to_world(self.rotations, self.skeleton.parents)

    @cached_property
    def positions(self) -> np.ndarray:
        """(T, N, 3), in the world."""
        return self.translations[:, :1] + kinematics.positions_from_root(
            self.world_rotations, self.translations, self.skeleton.parents
        )

    @cached_property
    def bones(self) -> np.ndarray:
        """(N, 3): each node's usual offset, which position channels may set apart from OFFSET."""
        return np.median(self.translations, axis=0)

    def resampled(self, fps: float) -> "Animation":
        if fps == self.fps:
            return self
        plan = Resampling.of(len(self), self.fps, fps)
        local = plan.rotations(self.rotations[plan.before], self.rotations[plan.after])
        return Animation(self.skeleton, local, plan.positions(self.translations), fps)

    def zero_pose(self) -> "Animation":
        """One frame with no rotation at any joint."""
        identity = np.broadcast_to(np.eye(3), (1, *self.rotations.shape[1:]))
        return dataclasses.replace(self, rotations=identity, translations=self.bones[None])
