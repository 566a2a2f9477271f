"""Moves a motion onto another body with a trained HUMOS."""

import dataclasses
import functools
from pathlib import Path

import jax
import numpy as np

from motion_jax.body import layer
from motion_jax.body.joints import GENDERS, NUM_JOINTS
from motion_jax.body.layer import BodyModel
from motion_jax.body.loading import check_same_body, load_body
from motion_jax.body.motion import Motion
from motion_jax.files.errors import InputError
from motion_jax.geometry.arrays import Array
from motion_jax.humos import clips, features
from motion_jax.humos.model import Humos
from motion_jax.physics.contact import lowest_heights
from motion_jax.training.checkpoints import Which, load_variables
from motion_jax.training.run import read_run
from motion_jax.training.task import Variables


@dataclasses.dataclass(frozen=True)
class TrainedHumos:
    network: Humos
    variables: Variables
    frames: int  # the window that it was trained on
    body: BodyModel


def load_humos(
    run: str | Path, body: BodyModel | None = None, checkpoint: Which = "best"
) -> TrainedHumos:
    """The model of a training run. `body` must be the one that it was trained on."""
    run, body = Path(run), body or load_body()
    config, record = read_run(run)
    if config.get("model") != "humos":
        raise InputError(f"{run} trained {config.get('model')}. Give a HUMOS run.")
    check_same_body(body, record["body"], f"The run {run}")
    return TrainedHumos(
        Humos(**config["network"]), load_variables(run, checkpoint), config["frames"], body
    )


def retarget(motion: Motion, model: TrainedHumos, betas: np.ndarray, gender: str) -> Motion:
    """The motion on the body (`betas`, `gender`), with its timing, heading and starting point.

    A clip longer than the model's window is done in overlapping windows, which are cross-faded.
    """
    betas = np.asarray(betas, np.float32)
    if betas.ndim != 1 or len(betas) > features.NUM_BETAS or not (np.abs(betas) < 10).all():
        raise InputError(f"Give up to {features.NUM_BETAS} betas, each between -10 and 10.")
    source = clips.at_model_rate(motion)
    source = source.raised(clips.LOWEST_POINT - lowest_heights(source, model.body).min())
    betas = np.pad(betas, (0, features.NUM_BETAS - len(betas)))
    target = dataclasses.replace(source, betas=betas, gender=gender)

    total, weights = np.zeros((len(source), features.MOTION_SIZE)), np.zeros((len(source), 1))
    slack = max(len(source) - model.frames, 0)
    for start in np.linspace(0, slack, 1 + -(-2 * slack // model.frames)).round().astype(int):
        window = slice(start, start + model.frames)
        moved = _move_window(source[window], target, model)
        fade = np.minimum(np.arange(len(moved)) + 1, np.arange(len(moved), 0, -1))[:, None]
        total[window] += fade * moved
        weights[window] += fade
    world, translation = features.from_features(total / weights)

    result = dataclasses.replace(target, poses=layer.local_poses(world), translation=translation)
    result = result.resampled(motion.fps, len(motion))
    return dataclasses.replace(
        result, poses=np.hstack([result.poses, motion.poses[:, NUM_JOINTS:]])
    )


def _move_window(source: Motion, target: Motion, model: TrainedHumos) -> np.ndarray:
    """Features (T, 135) of `source` on the body of `target`, back in the source's own place."""
    pelvis, target_pelvis = (clip.shaped(model.body).joints[0] for clip in (source, target))
    world = source.world_rotations()
    canonical = features.to_features(*features.canonicalise(world, source.translation, pelvis))
    identities = (
        features.to_identity(clip.betas, np.array(GENDERS.index(clip.gender)))
        for clip in (source, target)
    )
    padded = np.pad(canonical, ((0, model.frames - len(source)), (0, 0)), mode="edge")
    valid = np.arange(model.frames) < len(source)
    moved = np.asarray(_apply(model.network, model.variables, padded, *identities, valid))

    heading = features.heading(world[0, 0])
    world, translation = features.turn(
        *features.from_features(moved[valid]), target_pelvis, heading
    )
    offset = (source.translation[0] + pelvis) - (translation[0] + target_pelvis)
    return features.to_features(world, translation + offset * [1, 1, 0])


@functools.partial(jax.jit, static_argnums=0)
def _apply(
    network: Humos, variables: Variables, motion: Array, source: Array, target: Array, valid: Array
) -> Array:
    statistics = variables["statistics"]
    identities = (features.standardise(body, statistics, "identity") for body in (source, target))
    motion = features.standardise(motion, statistics, "motion")
    moved = network.apply({"params": variables["params"]}, motion, *identities, valid)
    return features.restore_motion(moved, statistics)
