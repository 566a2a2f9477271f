"""The skeleton that a model animates, and which of its joints play which role."""

import dataclasses
import difflib
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from motion_jax.body.joints import SIDES
from motion_jax.files.errors import InputError, blaming
from motion_jax.files.limits import MAX_JOINTS
from motion_jax.files.manifests import check_layout
from motion_jax.geometry import kinematics, rotations
from motion_jax.geometry.arrays import Array, namespace
from motion_jax.geometry.skeleton import Animation, Skeleton

ROLES = ("hip", "knee", "ankle", "toe", "hand")
SKELETON_KEYS = ("unit", "mirror", *(f"{side}_{role}" for side in SIDES for role in ROLES))
_LAYOUT = {
    "names": [str],
    "parents": [int],
    "is_end_site": [bool],
    "settings": dict.fromkeys(SKELETON_KEYS[1:], str),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Character:
    """A Y-up skeleton whose root is its hips, and which faces +Z at its zero pose.

    The model sees J joints: those of the skeleton, and the end sites that are its hands.
    """

    skeleton: Skeleton
    settings: Mapping[str, Any]  # a config's `skeleton`

    def __post_init__(self) -> None:
        for side in SIDES:
            leg = [self._node(f"{side}_{role}") for role in ROLES[:4]]
            if [self.skeleton.parents[node] for node in leg[1:]] != leg[:-1]:
                raise InputError(
                    f"The {side} hip, knee, ankle and toe must each be the parent of the next. "
                    "Mend the config's skeleton."
                )
        parents, twins = np.array(self.parents[1:]), self.twins
        is_symmetric = (twins[parents] == parents[twins[1:] - 1]).all()
        if not is_symmetric or any(twins[self.pair(r)[0]] != self.pair(r)[1] for r in ROLES):
            raise InputError(
                f"skeleton.mirror is '{self.settings['mirror']}', which does not pair the left "
                "joints with the right ones. Give the words that differ, as in 'Left:Right,L:R'."
            )

    def _node(self, key: str) -> int:
        names, name = self.skeleton.names, self.settings[key]
        if name not in names:
            nearest = difflib.get_close_matches(name, names, n=80, cutoff=0)
            raise InputError(
                f"The skeleton has no joint '{name}'. "
                f"Set --config.skeleton.{key} to one of {', '.join(nearest)}.",
                "missing joint",
            )
        return names.index(name)

    @cached_property
    def nodes(self) -> list[int]:
        """The skeleton's node for each of the J joints."""
        return sorted({*self.skeleton.joints, *(self._node(f"{side}_hand") for side in SIDES)})

    @cached_property
    def parents(self) -> tuple[int, ...]:
        return (-1, *(self.nodes.index(self.skeleton.parents[node]) for node in self.nodes[1:]))

    @cached_property
    def offsets(self) -> np.ndarray:
        """(J, 3), in metres."""
        return np.float32(self.settings["unit"]) * self.skeleton.offsets[self.nodes].astype("f4")

    def pair(self, role: str) -> np.ndarray:
        """The left and the right joint that play one of `ROLES`."""
        return np.array([self.nodes.index(self._node(f"{side}_{role}")) for side in SIDES])

    @property
    def roles(self) -> dict[str, str]:
        """The legs, as a mapping for the skeleton fit."""
        return {f"{s}_{role}": self.settings[f"{s}_{role}"] for s in SIDES for role in ROLES[:3]}

    @cached_property
    def toe_tips(self) -> np.ndarray:
        """(2, 3): from each toe to its end site, in metres. Contacts are judged there."""
        ends = (self.skeleton.children[self.nodes[toe]][:1] for toe in self.pair("toe"))
        tips = [self.skeleton.offsets[end].sum(0) for end in ends]
        return np.array(tips, np.float32) * np.float32(self.settings["unit"])

    @cached_property
    def twins(self) -> np.ndarray:
        """(J,): each joint's mirror image, which for the spine is itself."""
        names = [self.skeleton.names[node] for node in self.nodes]
        words = [pair.strip().partition(":")[::2] for pair in self.settings["mirror"].split(",")]
        swaps = [swap for pair in words for swap in (pair, pair[::-1])]

        def twin(name: str) -> str:
            others = (name.replace(ours, theirs, 1) for ours, theirs in swaps if ours in name)
            return next((other for other in others if other in names), name)

        return np.array([names.index(twin(name)) for name in names])

    def pose(self, local: Array, hips: Array) -> tuple[Array, Array]:
        """World rotations (..., J, 3, 3) and positions (..., J, 3), from local axis-angle
        (..., J, 3) and the position of the hips (..., 3)."""
        world = kinematics.to_world(rotations.from_axis_angle(local), self.parents)
        return world, self.positions(world, hips)

    def positions(self, world: Array, hips: Array) -> Array:
        offsets = namespace(world).asarray(self.offsets)
        return hips[..., None, :] + kinematics.positions_from_root(world, offsets, self.parents)

    def animation(self, world: np.ndarray, hips: np.ndarray, fps: float) -> Animation:
        """`world` (T, J, 3, 3) and `hips` (T, 3), on the whole skeleton and in its own unit."""
        local = np.tile(np.eye(3), (len(world), len(self.skeleton.names), 1, 1))
        local[:, self.nodes] = kinematics.to_local(world.astype(np.float64), self.parents)
        translations = np.tile(self.skeleton.offsets, (len(world), 1, 1))
        translations[:, 0] = hips / self.settings["unit"]
        return Animation(self.skeleton, local, translations, fps)

    def to_json(self) -> dict[str, Any]:
        fields = ("names", "parents", "offsets", "is_end_site")
        skeleton = {key: np.asarray(getattr(self.skeleton, key)).tolist() for key in fields}
        return skeleton | {"settings": dict(self.settings)}

    @classmethod
    def from_json(cls, record: Any, owner: object) -> "Character":
        check_layout(record, _LAYOUT, owner, "character")
        with blaming(f"{owner} has no usable 'character'", "Restore it, or make it again."):
            names, parents, ends = (tuple(record[k]) for k in ("names", "parents", "is_end_site"))
            offsets = np.array(record["offsets"], float).reshape(len(names), 3)
            settings = record["settings"] | {"unit": float(record["settings"]["unit"])}
            rules = (
                len(names) == len(parents) == len(ends) <= MAX_JOINTS,
                parents[0] == -1 and all(0 <= p <= n for n, p in enumerate(parents[1:])),
                not any(ends[parent] for parent in parents[1:]),
                not any(set(name) & set("{\r\n") for name in names),  # They would be BVH syntax.
                0 < settings["unit"] < 1e3 and abs(offsets).max() * settings["unit"] < 1e3,
            )
            if not all(rules):
                raise ValueError("it is no skeleton")
            return cls(Skeleton(names, parents, offsets, ends), settings)
