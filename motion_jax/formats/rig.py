"""The user's own character: a BVH skeleton, and a clip put onto it."""

import dataclasses
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from motion_jax.body.joints import JOINT, JOINT_NAMES, NUM_JOINTS
from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.files.errors import InputError, InputWarning, warn
from motion_jax.formats import extra_joints, planting, rest_pose
from motion_jax.formats.binding import (
    STILL,
    Binding,
    aimed_turns,
    bind,
    joint_positions,
    node_turns,
)
from motion_jax.formats.bvh import read_character
from motion_jax.formats.extra_joints import Driver
from motion_jax.formats.footing import find_footing, standing_level
from motion_jax.formats.joint_matching import LEG, REQUIRED
from motion_jax.formats.staging import limb_bones, midpoint, to_z_up
from motion_jax.formats.survey import Survey, survey_animation
from motion_jax.geometry import kinematics
from motion_jax.geometry.arrays import unit
from motion_jax.geometry.rotations import invert, rotate
from motion_jax.geometry.skeleton import Animation, Skeleton

_SURVEYED_FRAMES = 6000
_POSE_SECONDS = 0.25  # A file this short shows a pose, and says nothing of how its feet stand.
_CHUNK = 1024  # frames for which all nodes are posed at once


@dataclasses.dataclass(frozen=True, eq=False)
class Rig:
    """A character to put clips on. `read_rig` makes one."""

    survey: Survey

    @property
    def skeleton(self) -> Skeleton:
        return self.survey.take.skeleton


def read_rig(path: str | Path, mapping: Mapping[str, str] | None = None) -> Rig:
    """The skeleton of a BVH file, which may hold a take, one frame or none.

    `mapping` gives the file's names for some body joints; the rest are worked out.
    """
    animation = read_character(path)
    try:
        survey = survey_animation(animation, mapping, max_frames=_SURVEYED_FRAMES)
    except InputError as error:
        message = str(error).replace("--mapping", "--rig-mapping", 1)
        raise InputError(f"{path}: {message}", error.reason) from None
    if survey.is_captured and np.allclose(survey.take.rotations, np.eye(3)):
        raise InputError(
            f"{path}: with no rotations the skeleton is no standing figure, and no frame shows it "
            "as one. Export it again with a frame in which it stands.",
            "no standing pose",
        )
    return Rig(survey)


def onto_rig(
    motion: Motion, model: BodyModel, rig: Rig, source: Animation | None = None
) -> Animation:
    """The clip on the rig's skeleton, in its units and axes, and with the feet still planted.

    `source` is the BVH that the clip came from, and moves the joints that the body lacks. The clip
    must start where that does after its calibration pose, and may have another frame rate.
    """
    body, survey = motion.shaped(model), rig.survey
    binding = bind(_standing(survey), body.joints)
    is_pose = _is_pose(survey)
    footing = find_footing(binding, body, standing_level(survey, is_pose), is_pose)
    contacts = planting.find_contacts(motion, model)

    chunks = [slice(start, start + _CHUNK) for start in range(0, len(motion), _CHUNK)]
    turns = np.concatenate(
        [aimed_turns(binding, motion[c].world_rotations(), contacts.joints[c]) for c in chunks]
    )
    # The hips are the one landmark that all rigs share; a root may be anywhere.
    hips = midpoint(contacts.joints, JOINT, "hip")
    points = hips[:, None] + np.concatenate([joint_positions(binding, turns[c]) for c in chunks])
    turns, shift = planting.plant(turns, points, footing.sole, contacts)
    path = binding.scale * (hips + shift) @ to_z_up(survey.up) + footing.floor * survey.up

    drivers = _drivers(binding, motion, body.joints, source)
    shape = (len(motion), len(rig.skeleton.names), 3)
    local, translations = np.empty((*shape, 3)), np.empty(shape)
    for chunk in chunks:
        extras = {node: turn for drive in drivers for node, turn in drive(chunk).items()}
        world = _world_rotations(survey, binding, turns[chunk], extras)
        local[chunk] = kinematics.to_local(world, rig.skeleton.parents)
        translations[chunk] = _translations(survey, binding, world, path[chunk])
    return Animation(rig.skeleton, local, translations, motion.fps)


def _is_pose(survey: Survey) -> bool:
    take = survey.take
    return len(take) < _POSE_SECONDS * take.fps or np.allclose(take.rotations, take.rotations[0])


def _standing(survey: Survey) -> Survey:
    """The survey, with its standing pose held in place of a take that shows no standing."""
    up = rest_pose.standing_axis(survey.reference, survey.matches)
    if up is None or not _is_pose(survey):
        return survey
    # Soles are level under upright shins, and tilt with legs that are splayed as CMU's are.
    shins = unit(limb_bones(survey.reference.positions[0], survey.matches, LEG))[:, 1]
    frames = 3 if (shins @ -up > np.cos(np.radians(15))).all() else 1
    return dataclasses.replace(survey, take=survey.reference[np.zeros(frames, int)], up=up)


def _drivers(
    binding: Binding, motion: Motion, rest: np.ndarray, source: Animation | None
) -> list[Driver]:
    """What moves the joints that the body lacks. A later driver overrules an earlier one."""
    drivers = []
    if motion.poses[:, NUM_JOINTS:].any():
        drivers.append(extra_joints.from_hand_poses(binding, motion))
    keys = extra_joints.joint_keys(source.skeleton) if source else {}
    if source and keys.keys() & extra_joints.extra_keys(binding).keys():
        survey = _survey_source(source, binding)
        if survey is not None:
            take = source[survey.calibration_frames :]
            theirs = bind(_standing(survey), rest)
            drivers.append(extra_joints.from_source(binding, theirs, take, motion))
    return drivers


def _survey_source(source: Animation, binding: Binding) -> Survey | None:
    """A source that needs a mapping can borrow the rig's, if it names its limbs alike."""
    theirs = extra_joints.joint_keys(source.skeleton)
    ours = {node: key for key, node in extra_joints.joint_keys(binding.skeleton).items()}
    borrowed = {
        joint: source.skeleton.names[theirs[ours[node]]]
        for joint, node in binding.matches.items()
        if joint in REQUIRED and ours.get(node) in theirs
    }
    for mapping in (None, borrowed):
        try:
            with warnings.catch_warnings(action="ignore", category=InputWarning):  # Said before.
                return survey_animation(source, mapping, max_frames=_SURVEYED_FRAMES)
        except InputError:
            continue
    warn("The source's skeleton is ambiguous, so the rig's fingers do not follow it.")
    return None


def _world_rotations(
    survey: Survey, binding: Binding, turns: np.ndarray, extras: dict[int, np.ndarray]
) -> np.ndarray:
    """(T, N, 3, 3) in the file's axes. `extras` are rotations in the frame of a node's leader."""
    skeleton, leaders = binding.skeleton, binding.leaders
    world = to_z_up(survey.up).T @ node_turns(binding, turns) @ binding.at_rest
    world[:, leaders == STILL] = survey.take[:1].world_rotations[:, leaders == STILL]
    for node, parent in enumerate(skeleton.parents):
        if node in extras:
            world[:, node] = world[:, binding.matches[JOINT_NAMES[leaders[node]]]] @ extras[node]
        elif node not in binding.matches.values() and skeleton.lineage[node, list(extras)].any():
            world[:, node] = world[:, parent] @ binding.at_rest[parent].T @ binding.at_rest[node]
    return world


def _translations(
    survey: Survey, binding: Binding, world: np.ndarray, hips: np.ndarray
) -> np.ndarray:
    """(T, N, 3): the rig's own bones, but for the one that carries the hips to `hips` (T, 3)."""
    skeleton = binding.skeleton
    translations = np.tile(survey.take.bones, (len(world), 1, 1))
    translations[:, 0] = skeleton.offsets[0]
    points = kinematics.positions_from_root(world, translations, skeleton.parents)
    move = hips - translations[:, 0] - midpoint(points, binding.matches, "hip")
    carrier = _carrier(binding)
    translations[:, carrier] += (
        rotate(invert(world[:, skeleton.parents[carrier]]), move) if carrier else move
    )
    return translations


def _carrier(binding: Binding) -> int:
    """The node whose position channels move the figure: the hips, else a root above them."""
    skeleton = binding.skeleton
    top = skeleton.fork(binding.matches["pelvis"], binding.matches["left_shoulder"])
    above = [0, *skeleton.path(0, top)]
    if skeleton.channels is not None:
        above = [n for n in above if sum("position" in c for c in skeleton.channels[n]) == 3] or [0]
    return next((node for node in above if binding.leaders[node] != STILL), above[-1])
