"""What glTF and FBX have in common, in metres and with Y up."""

import dataclasses
import difflib
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from motion_jax.files.errors import InputError
from motion_jax.files.text import folded, printable

_LISTED = 80


class Transforms(NamedTuple):
    """Of N nodes, each in its parent's frame. They are applied from the last to the first."""

    translation: np.ndarray  # (..., N, 3)
    rotation: np.ndarray  # (..., N, 4), quaternions as x, y, z, w
    scale: np.ndarray  # (..., N, 3)

    def matrices(self) -> np.ndarray:
        """(..., N, 4, 4)"""
        shape = self.scale.shape[:-1]
        matrices = np.tile(np.eye(4), (*shape, 1, 1))
        turns = Rotation.from_quat(self.rotation.reshape(-1, 4)).as_matrix().reshape(*shape, 3, 3)
        matrices[..., :3, :3] = turns * self.scale[..., None, :]
        matrices[..., :3, 3] = self.translation
        return matrices


class Clip(NamedTuple):
    """One animation. `at` takes T frame numbers and N nodes, and gives their `Transforms`."""

    length: int
    fps: float
    at: Callable[[np.ndarray, Sequence[int]], Transforms]


@dataclasses.dataclass(frozen=True, eq=False)
class Scene:
    """Nodes keep their file's numbers, so a parent may come after its child."""

    path: Path
    names: tuple[str, ...]
    parents: tuple[int, ...]  # -1 for a root
    pose: Transforms  # with no animation playing
    skins: Sequence[Mapping[int, np.ndarray]]  # Each joint's (4, 4) when the mesh was bound to it.
    animations: Mapping[str, Callable[[], Clip]]
    roles: Mapping[str, int] = dataclasses.field(default_factory=dict)  # nodes, by body joint
    is_ours: bool = False  # We wrote the file.
    is_all_ours: bool = False  # Its figure is ours too, and not a user's character.

    @cached_property
    def order(self) -> list[int]:
        """The nodes, each before all that hang from it."""
        children: dict[int, list[int]] = {}
        for node, parent in enumerate(self.parents):
            children.setdefault(parent, []).append(node)
        order, waiting = [], children.get(-1, [])[::-1]
        while waiting:
            order.append(waiting.pop())
            waiting += children.get(order[-1], [])[::-1]
        if len(order) < len(self.parents):
            raise InputError(f"{self.path} has a node that hangs from itself. Export it again.")
        return order

    def with_ancestors(self, nodes: Sequence[int]) -> list[int]:
        """In `order`."""
        found = set(nodes)
        for node in reversed(self.order):
            if node in found:
                found.add(self.parents[node])
        return [node for node in self.order if node in found]

    def to_world(self, local: np.ndarray, nodes: Sequence[int]) -> np.ndarray:
        """`local` is (..., N, 4, 4), for `nodes` that come from `with_ancestors`."""
        world, places = local.copy(), {node: place for place, node in enumerate(nodes)}
        for place, node in enumerate(nodes):
            if (parent := self.parents[node]) >= 0:
                world[..., place, :, :] = world[..., places[parent], :, :] @ local[..., place, :, :]
        return world

    def clip(self, name: str | None) -> Clip:
        return self.animations[choose_animation(list(self.animations), name, self.path)]()


def choose_animation(names: Sequence[str], wanted: str | None, path: Path) -> str:
    """Letter case does not matter, nor does a prefix such as Blender's `Armature|`."""
    if not names:
        raise InputError(
            f"{path} has no animation. To put a clip on this character, give it as --rig.",
            "no animation",
        )
    if wanted is None and len(names) == 1:
        return names[0]
    if wanted is not None:
        for key in (str, folded, lambda name: folded(name.rpartition("|")[2])):
            if len(found := [name for name in names if key(name) == key(wanted.strip())]) == 1:
                return found[0]
        names = difflib.get_close_matches(wanted, names, len(names), 0)
    fault = f"{len(names)} animations" if wanted is None else f"no single animation '{wanted}'"
    listed = ", ".join(names[:_LISTED]) + ", …" * (len(names) > _LISTED)
    raise InputError(
        printable(f"{path} has {fault}. Give --animation one of: {listed}."), "animation not chosen"
    )


def distinct(names: Sequence[str], blank: str) -> tuple[str, ...]:
    """Both formats allow names that are missing, repeated, or unfit for a BVH file or a message."""
    taken: dict[str, None] = {}
    for number, given in enumerate(names):
        name = printable(given).replace("{", "(").strip() or f"{blank} {number}"
        while name in taken:
            name = f"{name} {number}"
        taken[name] = None
    return tuple(taken)
