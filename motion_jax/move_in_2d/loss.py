"""The denoising loss. The paper has only `mse`, on the standardised clean clip.

The grounded model adds `placement`, the same error on those channels alone; `position` and
`velocity` of the joints, in m² and m²/s²; and `foot`, on planted feet's velocity and the contacts.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import struct

from motion_jax.body.layer import ShapedBody
from motion_jax.geometry.arrays import Array, Mean, take
from motion_jax.move_in_2d import diffusion
from motion_jax.move_in_2d.conditions import (
    EXTRA,
    directions_of,
    drop_conditions,
    drop_extras,
    standard_conditions,
)
from motion_jax.move_in_2d.config import BODY_TERMS, Conditioning
from motion_jax.move_in_2d.known import draw_mask
from motion_jax.move_in_2d.model import Denoiser, denoise, takes
from motion_jax.move_in_2d.representations import grounded
from motion_jax.nn.normalisation import restored, standardised
from motion_jax.nn.precision import at_precision
from motion_jax.nn.variables import Variables
from motion_jax.physics.mesh_loss import map_clips
from motion_jax.physics.terms import PosedBody, frame_costs
from motion_jax.training.task import Batch, Loss, row_keys


class Objective(struct.PyTreeNode):
    """All that the loss needs besides variables, batch and key."""

    shaped: ShapedBody  # the mean neutral body
    levels: Array  # (steps,), from `diffusion.alphas_cumprod`
    network: Denoiser = struct.field(pytree_node=False)
    posed: Callable[..., tuple[Array, Array]] = struct.field(pytree_node=False)  # of the features
    fps: float = struct.field(pytree_node=False)
    conditions: Conditioning = struct.field(pytree_node=False)
    weights: tuple[tuple[str, float], ...] = struct.field(pytree_node=False)
    terms: tuple[tuple[str, Callable[..., Array]], ...] = struct.field(pytree_node=False)
    full_precision: bool = struct.field(pytree_node=False, default=False)


def denoising_loss(
    objective: Objective, variables: Variables, batch: Batch, key: Array, training: bool
) -> Loss:
    statistics, valid = variables["statistics"], batch["valid"] & batch["present"][:, None]
    clean = standardised(batch["motion"], statistics, "motion")

    def corrupt(key: Array, clean: Array, valid: Array, given: Batch) -> tuple:
        for_step, for_noise, for_conditions = jax.random.split(key, 3)
        step = jax.random.randint(for_step, (), 0, len(objective.levels))
        noise = jax.random.normal(for_noise, clean.shape)
        if training:
            given = drop_extras(given, objective.conditions.drop_extra, jax.random.fold_in(key, 3))
        conditions = standard_conditions(given, statistics)
        if training:
            conditions = drop_conditions(conditions, objective.conditions, for_conditions)
        share = training * objective.conditions.known_share
        is_known = draw_mask(jax.random.fold_in(key, 4), valid, share) if share else False
        directions = directions_of(objective.conditions, given.get("floor"), clean, is_known)
        noisy = diffusion.noised(clean, noise, jnp.take(objective.levels, step))
        return noisy, step, conditions, directions

    given = {
        k: v for k, v in batch.items() if k in ("text", "scene", "floor") or k.startswith(EXTRA)
    }
    noisy, steps, conditions, directions = jax.vmap(corrupt)(
        row_keys(key, batch), clean, batch["valid"], given
    )
    inputs = noisy, steps, batch["valid"], conditions
    wants_keys = training and takes(type(objective.network), "training")
    keys = row_keys(jax.random.fold_in(key, 2**31 - 1), batch) if wants_keys else None
    with at_precision(objective.network, training, objective.full_precision) as network:
        predicted = denoise(network, variables["params"], inputs, keys, directions)
    errors = (predicted - clean) ** 2
    means = {"mse": Mean.of(errors.mean(-1), valid)}
    motion, weights = restored(predicted, statistics, "motion"), dict(objective.weights)
    if any(weights[name] for name in BODY_TERMS):
        means["placement"] = Mean.of(errors[..., grounded.PLACEMENT].mean(-1), valid)
        means |= _body_terms(motion, batch["motion"], valid, objective)
    return Loss(means | _own_terms(motion, batch, valid, objective), weights)


def _own_terms(
    predicted: Array, batch: Batch, valid: Array, objective: Objective
) -> dict[str, Mean]:
    @jax.checkpoint  # A term may skin the whole mesh, which is too large to keep for every clip.
    def one_clip(
        shaped: ShapedBody, predicted: Array, real: Array, *camera: Array
    ) -> dict[str, Array]:
        bodies = (
            PosedBody(shaped, *objective.posed(features, shaped.joints, objective.fps, *camera))
            for features in (predicted, real)
        )
        return frame_costs(dict(objective.terms), len(real), *bodies)

    clips = predicted, batch["motion"], batch["camera_rotation"], batch["camera_position"]
    costs = map_clips(one_clip, (objective.shaped,), clips, at_once=1) if objective.terms else {}
    return {name: Mean.of(cost, valid) for name, cost in costs.items()}


def _body_terms(
    predicted: Array, real: Array, valid: Array, objective: Objective
) -> dict[str, Mean]:
    (joints, velocities), (real_joints, real_velocities) = (
        grounded.joints_and_velocities(features, objective.shaped.joints, objective.fps)
        for features in (predicted, real)
    )
    speed_errors = ((velocities - real_velocities) ** 2).sum(-1)
    contacts = real[:, :-1, grounded.CONTACTS]
    contact_errors = (predicted[:, :-1, grounded.CONTACTS] - contacts) ** 2
    foot_errors = contacts * take(speed_errors, grounded.FEET, -1) + contact_errors
    return {
        "position": Mean.of(((joints - real_joints) ** 2).sum(-1).mean(-1), valid),
        "velocity": Mean.of(speed_errors.mean(-1), valid[:, 1:]),
        "foot": Mean.of(foot_errors.mean(-1), valid[:, 1:]),
    }
