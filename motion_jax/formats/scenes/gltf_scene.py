"""The nodes, skins, animations and mesh of a glTF document."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from motion_jax.body.joints import SIDES
from motion_jax.files.errors import InputError
from motion_jax.files.limits import MAX_FPS, MAX_NODES, MAX_VERTICES, check_frames
from motion_jax.formats.scenes.gltf_file import MAKER, Gltf, Json, reading
from motion_jax.formats.scenes.scene import Clip, Scene, Transforms, distinct
from motion_jax.geometry.arrays import length

_IDENTITY = Transforms(np.zeros(3), np.array([0.0, 0, 0, 1]), np.ones(3))
_USUAL_FPS, _LEAST_BAKED_FPS = 30.0, 10.0
_VRM_LIMBS = {"hip": "UpperLeg", "knee": "LowerLeg", "ankle": "Foot", "foot": "Toes"}
_VRM_LIMBS |= {"collar": "Shoulder", "shoulder": "UpperArm", "elbow": "LowerArm", "wrist": "Hand"}
_VRM_BONES = {"neck": "neck", "head": "head"} | {
    side + bone: f"{side}_{joint}" for side in SIDES for joint, bone in _VRM_LIMBS.items()
}


class Mesh(NamedTuple):
    """V vertices, each of which follows K nodes."""

    points: np.ndarray  # (V, 3), in the world
    nodes: np.ndarray  # (V, K)
    weights: np.ndarray  # (V, K)


def to_scene(gltf: Gltf) -> Scene:
    document = gltf.document
    with reading(gltf.path):
        nodes = document.get("nodes", [])
        if len(nodes) > MAX_NODES:
            raise InputError(
                f"{gltf.path} has {len(nodes):,} nodes, and the limit is {MAX_NODES:,}. "
                "Export the character alone.",
                "too large",
            )
        if not nodes:
            raise InputError(f"{gltf.path} has no skeleton. Export it with its armature.")
        parents = [-1] * len(nodes)
        for number, node in enumerate(nodes):
            for child in node.get("children", ()):
                if parents[gltf.index("nodes", child)] >= 0:
                    raise ValueError("a node has two parents")
                parents[child] = number
        animations = document.get("animations", [])
        names = distinct([one.get("name") or "" for one in animations], "Animation")
        skins = [_bound(gltf, skin) for skin in document.get("skins", ())]
        shown = _in_default_scene(gltf)
        is_all_ours = str(document["asset"].get("generator")).startswith(MAKER)
        return Scene(
            gltf.path,
            distinct([node.get("name") or "" for node in nodes], "node"),
            tuple(parents),
            Transforms(*map(np.array, zip(*map(node_transform, nodes), strict=True))),
            [skin for skin in skins if skin.keys() & shown] or skins,
            {
                name: functools.partial(_clip, gltf, animation)
                for name, animation in zip(names, animations, strict=True)
                if _moving(animation)
            },
            _vrm_roles(gltf),
            is_all_ours
            or any(one.get("extras") == {"generator": MAKER} for one in animations[-1:]),
            is_all_ours,
        )


def _in_default_scene(gltf: Gltf) -> set[int]:
    scenes = gltf.document.get("scenes")
    waiting = (
        [*gltf.item("scenes", gltf.document.get("scene", 0)).get("nodes", ())] if scenes else []
    )
    found = set()
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += gltf.item("nodes", node).get("children", ())
    return found


def node_transform(node: Json) -> Transforms:
    if "matrix" in node:
        columns = np.array(node["matrix"], float).reshape(4, 4)[:, :3]
        scale = length(columns[:3]) * [-1 if np.linalg.det(columns[:3]) < 0 else 1, 1, 1]
        turn = Rotation.from_matrix(columns[:3].T / scale) if scale.all() else Rotation.identity()
        return Transforms(columns[3], turn.as_quat(), scale)
    own = Transforms(
        *(
            np.array(node.get(key, usual), float).reshape(usual.shape)
            for key, usual in _IDENTITY._asdict().items()
        )
    )
    if not (np.isfinite(np.concatenate(own)).all() and 0.1 < length(own.rotation) < 10):
        raise ValueError("a node has no usable transform")
    return own


def inverse_binds(gltf: Gltf, skin: Json) -> np.ndarray:
    count = len(skin["joints"])
    if "inverseBindMatrices" not in skin:
        return np.tile(np.eye(4), (count, 1, 1))
    matrices = gltf.array(skin["inverseBindMatrices"])[:count].reshape(count, 4, 4)
    return matrices.swapaxes(1, 2).astype(float)


def _bound(gltf: Gltf, skin: Json) -> dict[int, np.ndarray]:
    joints = [gltf.index("nodes", joint) for joint in skin["joints"]]
    return dict(zip(joints, np.linalg.pinv(inverse_binds(gltf, skin)), strict=True))


def _vrm_roles(gltf: Gltf) -> dict[str, int]:
    """VRM 1 and its animations keep their bones in an object, and VRM 0 in a list."""
    extensions = gltf.document.get("extensions", {})
    own: Json = next((extensions[k] for k in ("VRMC_vrm", "VRM") if k in extensions), {})
    bones = own.get("humanoid", {}).get("humanBones", {})
    pairs = bones.items() if isinstance(bones, dict) else [(one["bone"], one) for one in bones]
    return {
        _VRM_BONES[name]: gltf.index("nodes", bone["node"])
        for name, bone in pairs
        if name in _VRM_BONES and bone.get("node", -1) != -1
    }


def _moving(animation: Json) -> list[Json]:
    """The channels that move nodes, and not morphs or materials."""
    return [
        channel
        for channel in animation["channels"]
        if "node" in channel["target"] and channel["target"]["path"] in Transforms._fields
    ]


class _Keys(NamedTuple):
    times: np.ndarray  # (K,), in seconds
    values: np.ndarray  # (K, 1, D), or for a cubic spline (K, 3, D), with a slope on each side
    interpolation: str

    def at(self, times: np.ndarray) -> np.ndarray:
        # A frame's time may fall short of its key's, which has single precision.
        before = (np.searchsorted(self.times, times * (1 + 1e-6) + 1e-6, "right") - 1).clip(0)
        after = np.minimum(before + 1, len(self.times) - 1)
        span = (self.times[after] - self.times[before])[:, None]
        t = np.clip((times - self.times[before])[:, None] / np.maximum(span, 1e-9), 0, 1)
        a, b = self.values[before], self.values[after]
        if self.interpolation == "CUBICSPLINE":
            slopes = span * t * (1 - t) * ((1 - t) * a[:, 2] - t * b[:, 0])
            return a[:, 1] + t * t * (3 - 2 * t) * (b - a)[:, 1] + slopes
        if self.interpolation == "STEP":
            return a[:, 0]
        if a.shape[-1] == 3:
            return a[:, 0] + t * (b - a)[:, 0]
        start, end = Rotation.from_quat(a[:, 0]), Rotation.from_quat(b[:, 0])
        return (start * Rotation.from_rotvec(t * (start.inv() * end).as_rotvec())).as_quat()


def _clip(gltf: Gltf, animation: Json) -> Clip:
    keys, room = {}, sum(map(len, gltf.buffers))
    array = functools.cache(lambda index: gltf.array(index).astype(float))
    with reading(gltf.path):
        for channel in _moving(animation):
            node, kind = gltf.index("nodes", channel["target"]["node"]), channel["target"]["path"]
            sampler = animation["samplers"][channel["sampler"]]
            interpolation, times = sampler.get("interpolation", "LINEAR"), array(sampler["input"])
            if times.ndim != 1 or not 0 < len(times) <= room or (np.diff(times) < 0).any():
                raise ValueError("an animation's times do not rise")
            shape = 3 if interpolation == "CUBICSPLINE" else 1, 4 if kind == "rotation" else 3
            values = array(sampler["output"]).reshape(len(times), *shape)
            keys[node, kind] = _Keys(times, values, interpolation)
    every = [own.times for own in keys.values()]
    start, end = min(times[0] for times in every), max(times[-1] for times in every)
    fps = _rate(max(every, key=len))
    check_frames(frames := round((end - start) * fps) + 1, gltf.path)

    def at(numbers: np.ndarray, nodes: Sequence[int]) -> Transforms:
        with reading(gltf.path):
            still = zip(*(node_transform(gltf.item("nodes", node)) for node in nodes), strict=True)
            pose = Transforms(*(np.tile(part, (len(numbers), 1, 1)) for part in still))
            for place, node in enumerate(nodes):
                for kind in (kind for kind in pose._fields if (node, kind) in keys):
                    getattr(pose, kind)[:, place] = keys[node, kind].at(start + numbers / fps)
            if (length(pose.rotation) < 1e-6).any():
                raise ValueError("an animation has a quaternion of length zero")
            return pose

    return Clip(frames, fps, at)


def _rate(times: np.ndarray) -> float:
    """glTF has no frames. Evenly spaced keys are taken for them."""
    fps = (len(times) - 1) / max(times[-1] - times[0], 1e-9)
    if not 0.999 * _LEAST_BAKED_FPS <= fps <= MAX_FPS:
        return _USUAL_FPS
    is_even = abs(np.diff(times) * fps - 1).max() < 0.25
    return float(f"{fps:.5g}") if is_even else _USUAL_FPS


def read_mesh(gltf: Gltf, world: np.ndarray) -> Mesh | None:
    """The skinned meshes as the nodes' `world` (N, 4, 4) poses them, or failing those, the rigid
    ones. None if there are none, or if they are compressed."""
    with reading(gltf.path):
        nodes = {n: node for n, node in enumerate(gltf.document["nodes"]) if "mesh" in node}
        nodes = {n: node for n, node in nodes.items() if "skin" in node} or nodes
        # The primitives of one mesh often share their vertices.
        parts = {
            (number, primitive["attributes"].get("POSITION")): primitive
            for number, node in nodes.items()
            for primitive in gltf.item("meshes", node["mesh"])["primitives"]
        }
        parts = {key: primitive for key, primitive in parts.items() if key[1] is not None}
        if not parts or any("draco" in str(one.get("extensions")) for one in parts.values()):
            return None
        if (count := sum(gltf.item("accessors", key[1])["count"] for key in parts)) > MAX_VERTICES:
            raise InputError(
                f"{gltf.path} has {count:,} vertices, and the limit is {MAX_VERTICES:,}. "
                "Simplify its meshes.",
                "too large",
            )
        meshes = [_posed(gltf, key[0], one["attributes"], world) for key, one in parts.items()]
        return Mesh(*map(np.concatenate, zip(*meshes, strict=True)))


def _posed(gltf: Gltf, number: int, attributes: Json, world: np.ndarray) -> Mesh:
    """With each vertex's four heaviest joints."""
    points, node = gltf.array(attributes["POSITION"]).astype(float), gltf.item("nodes", number)
    if "skin" in node and "JOINTS_0" in attributes:
        skin = gltf.item("skins", node["skin"])
        joints = np.array(skin["joints"])
        matrices = world[joints] @ inverse_binds(gltf, skin)
        sets = [n for n in range(8) if f"JOINTS_{n}" in attributes]
        slots, weights = (
            np.hstack([gltf.array(attributes[f"{key}_{n}"]) for n in sets])
            for key in ("JOINTS", "WEIGHTS")
        )
        heaviest = np.argsort(-weights.astype(float), 1)[:, :4]
        slots, weights = (np.take_along_axis(one, heaviest, 1) for one in (slots, weights))
        slots = np.where(weights > 0, slots, 0)
        weights = weights / np.maximum(weights.sum(1, keepdims=True, dtype=float), 1e-9)
    else:
        joints, matrices = np.array([number]), world[number, None]
        slots, weights = np.zeros((len(points), 4), int), np.tile([1.0, 0, 0, 0], (len(points), 1))
    points = np.insert(points, 3, 1, axis=1)
    moved = [np.einsum("vij,vj->vi", matrices[slots[:, k], :3], points) for k in range(4)]
    return Mesh(np.einsum("vk,kvi->vi", weights, moved), joints[slots], weights)
