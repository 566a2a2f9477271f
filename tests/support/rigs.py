"""Foreign skeletons that perform a known motion, so that a fit can be held to the truth."""

import dataclasses
import itertools

import numpy as np
from scipy.spatial.transform import Rotation

from motion_jax.body.joints import JOINT, JOINT_NAMES, PARENTS, Y_UP_TO_Z_UP
from motion_jax.geometry import kinematics, rotations
from motion_jax.geometry.skeleton import Animation, Skeleton

MIXAMO = {
    "pelvis": "Hips", "spine1": "Spine", "spine2": "Spine1", "spine3": "Spine2", "neck": "Neck",
    "head": "Head", "hip": "UpLeg", "knee": "Leg", "ankle": "Foot", "foot": "ToeBase",
    "collar": "Shoulder", "shoulder": "Arm", "elbow": "ForeArm", "wrist": "Hand",
}  # fmt: skip


def mixamo_name(node):
    side, _, joint = node.partition("_") if node.startswith(("left", "right")) else ("", "", node)
    return f"mixamorig7:{side.title()}{MIXAMO.get(joint, joint.title().replace('_', ''))}"


class Rig:
    """Named nodes with world positions (T, 3) and rotations (T, 3, 3), Y-up in metres."""

    def __init__(self, motion, body):
        self.fps = motion.fps
        self.parent = {
            name: JOINT_NAMES[p] if p >= 0 else None
            for name, p in zip(JOINT_NAMES, PARENTS, strict=True)
        }
        points, world = (
            motion.joints(body) @ Y_UP_TO_Z_UP,
            Y_UP_TO_Z_UP.T @ motion.world_rotations(),
        )
        self.position = {name: points[:, joint] for name, joint in JOINT.items()}
        self.rotation = {name: world[:, joint] for name, joint in JOINT.items()}
        self.add("head_end", "head", [0, 0.16, 0])
        for side, sign in (("left", 1), ("right", -1)):
            self.add(f"{side}_toe_end", f"{side}_foot", [0, 0, 0.06])
            self.add(f"{side}_hand_end", f"{side}_wrist", [0.17 * sign, 0, 0])

    def add(self, name, parent, offset):
        self.parent[name], self.rotation[name] = parent, self.rotation[parent]
        self.position[name] = self.position[parent] + self.rotation[parent] @ np.array(
            offset, float
        )

    def remove(self, *names):
        for name in names:
            above = self.parent.pop(name)
            self.parent = {n: above if p == name else p for n, p in self.parent.items()}

    def insert_above(self, name, child, fraction):
        parent = self.parent[child]
        self.add(name, parent, [0, 0, 0])
        self.position[name] += fraction * (self.position[child] - self.position[parent])
        self.parent[child] = name

    def turn_frames(self, names, turn):
        """Gives joints other local axes, which changes the zero pose and not the motion."""
        for name in names:
            self.rotation[name] = self.rotation[name] @ turn

    def animation(self, rename=mixamo_name, scale=100, to_file=None):
        order, stack = [], [name for name, parent in self.parent.items() if parent is None]
        while stack:
            order.append(stack.pop())
            stack += [name for name, parent in self.parent.items() if parent == order[-1]]
        parents = tuple(order.index(self.parent[n]) if self.parent[n] else -1 for n in order)
        to_file = np.eye(3) if to_file is None else to_file
        world = to_file @ np.stack([self.rotation[name] for name in order], 1)
        points = scale * np.stack([self.position[name] for name in order], 1) @ to_file.T
        above = list(parents)
        translations = rotations.rotate(
            rotations.invert(world[:, above]), points - points[:, above]
        )
        translations[:, 0] = points[:, 0]
        is_end = tuple(name.endswith("_end") for name in order)
        skeleton = Skeleton(tuple(map(rename, order)), parents, translations[0], is_end)
        return Animation(skeleton, kinematics.to_local(world, parents), translations, self.fps)


def degrees_between(a, b):
    cosine = (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)
    return np.degrees(np.arccos(np.clip(cosine, -1, 1)))


# Offsets in centimetres for the middle and the left side of a T-posed adult, after Mixamo's layout.
_FINGERS = {
    "Thumb": [(2.7, -1.6, 2.6), (3.3, -1.9, 2.1), (2.7, -1.5, 1.7), (2.1, -1.2, 1.4)],
    "Index": [(9.1, -0.5, 2.6), (3.7, 0, 0), (2.9, 0, 0), (2.7, 0, 0)],
    "Middle": [(9.5, -0.3, 0.3), (3.7, 0, 0), (3.0, 0, 0), (2.9, 0, 0)],
    "Ring": [(9.1, -0.1, -1.9), (3.4, 0, 0), (2.9, 0, 0), (2.6, 0, 0)],
    "Pinky": [(8.1, -0.5, -3.8), (3.6, 0, 0), (2.1, 0, 0), (2.1, 0, 0)],
}
_CHAINS = [
    ("Hips", {"Spine": (0, 10.2, 0.1), "Spine1": (0, 10.0, -1.0), "Spine2": (0, 9.2, -1.4)}),
    ("Spine2", {"Neck": (0, 16.7, -2.5), "Head": (0, 9.6, 1.7), "HeadTop_End": (0, 21.0, 3.0)}),
    ("Spine2", {"*Shoulder": (4.6, 11.2, -0.8), "*Arm": (10.6, -0.5, -2.2)}),
    ("*Arm", {"*ForeArm": (27.8, 0, 0), "*Hand": (28.3, 0, 0)}),
    *(
        ("*Hand", {f"*Hand{finger}{k}": bone for k, bone in enumerate(bones, 1)})
        for finger, bones in _FINGERS.items()
    ),
    ("Hips", {"*UpLeg": (8.2, -6.8, -1.6), "*Leg": (0, -44.4, 0.3), "*Foot": (0, -44.5, -3.0)}),
    ("*Foot", {"*ToeBase": (0, -8.6, 10.7), "*Toe_End": (0, 0, 9.3)}),
]


def mixamo_character():
    """65 `mixamorig:` joints in one T-posed frame, Y-up in centimetres, with the toes on y = 0."""
    nodes = {"Hips": (None, (0, 104.3, 1.6))}
    for (parent, chain), (side, sign) in itertools.product(_CHAINS, (("Left", 1), ("Right", -1))):
        for above, name in itertools.pairwise([parent, *chain]):
            offset = np.multiply(chain[name], (sign, 1, 1))
            nodes[name.replace("*", side)] = above.replace("*", side), offset
    leaves = [name for name in nodes if name not in {above for above, _ in nodes.values()}]
    nodes |= {f"{name}_end": (name, (0, 0, 0)) for name in leaves}
    names = list(nodes)
    skeleton = Skeleton(
        tuple(f"mixamorig:{name}" for name in names),
        tuple(names.index(above) if above else -1 for above, _ in nodes.values()),
        np.array([offset for _, offset in nodes.values()], float),
        tuple(name.endswith("_end") for name in names),
    )
    return Animation(
        skeleton, np.tile(np.eye(3), (1, len(names), 1, 1)), skeleton.offsets[None], 30
    )


def with_other_axes(animation):
    """The same performance, with each joint's local axes turned at random."""
    skeleton = animation.skeleton
    axes = Rotation.random(len(skeleton.names), rng=0).as_matrix()
    above = rotations.invert(np.concatenate([[np.eye(3)], axes[list(skeleton.parents[1:])]]))
    return Animation(
        dataclasses.replace(skeleton, offsets=rotations.rotate(above, skeleton.offsets)),
        above @ animation.rotations @ axes,
        rotations.rotate(above, animation.translations),
        animation.fps,
    )
