"""The two HUMOS objectives. Body A performed the clip, and body B is the target.

    stage one    x_A ─E→ z_A ─D(A)→ x_AA
    stage two    also    z_A ─D(B)→ x_AB ─E→ z_B ─D(A)→ x_ABA,   with the physics on x_AB

A batch has "poses" (B, T, 22, 3), "translation" (B, T, 3), "valid" (B, T), "betas" (B, 10) and
"gender" (B,), and for body B "target_betas" and "target_gender".
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import struct

from motion_jax.body import layer
from motion_jax.body.layer import BodyModel
from motion_jax.geometry.arrays import Array, Mean
from motion_jax.geometry.rotations import angle_between
from motion_jax.humos import features
from motion_jax.humos.model import Humos
from motion_jax.nn.normalisation import restored, standardised
from motion_jax.nn.precision import at_precision
from motion_jax.nn.variables import Variables
from motion_jax.physics import volume
from motion_jax.physics.balance import ZmpVariant
from motion_jax.physics.mass import Parts
from motion_jax.physics.mesh_loss import clip_physics, map_clips, physics_means
from motion_jax.physics.terms import Term, evaluate_terms
from motion_jax.training.task import Batch, Loss, row_keys


class Objective(struct.PyTreeNode):
    """All that the losses need besides variables, batch and key."""

    body: BodyModel
    parts: Parts
    weights: Mapping[str, Array]  # by term
    network: nn.Module = struct.field(pytree_node=False)
    zmp: ZmpVariant = struct.field(pytree_node=False, default="correct")
    terms: tuple[tuple[str, Term], ...] = struct.field(pytree_node=False, default=())
    full_precision: bool = struct.field(pytree_node=False, default=True)
    has_volume: bool = struct.field(pytree_node=False, default=False)

    def apply(self, training: bool, *arguments: Any, **options: Any) -> Any:
        """The network's `apply`, at the precision of training or of validation."""
        with at_precision(self.network, training, self.full_precision) as network:
            return network.apply(*arguments, **options)

    def volume_terms(self, batch: Batch, source: Array, world: Array) -> dict[str, Mean]:
        """Limbs inside the target body, and the lost touches of the `source` world rotations."""

        def one_clip(
            body: BodyModel, parts: Parts, source: Array, world: Array, *pairs: tuple
        ) -> dict:
            a, b = (volume.fill_with_balls(layer.shape_body(body, *one), parts) for one in pairs)
            return volume.volume_costs(b, world, volume.find_touches(a, source))

        if not self.has_volume:
            return {}
        bodies = ((batch[f"{side}betas"], batch[f"{side}gender"]) for side in ("", "target_"))
        costs = map_clips(one_clip, (self.body, self.parts), (source, world, *bodies))
        counted = batch["valid"] & batch["present"][:, None]
        return {name: Mean.of(cost, counted) for name, cost in costs.items()}

    def own_terms(self, batch: Batch, world: Array, translation: Array) -> dict[str, Mean]:
        """The config's own terms, for a batch's clips as they came out on the target bodies."""
        clips = (batch["target_betas"], batch["target_gender"], world, translation)
        counted = batch["valid"] & batch["present"][:, None]
        return evaluate_terms(dict(self.terms), self.body, clips, counted)


class Latent(NamedTuple):
    sample: Array
    mean: Array
    log_variance: Array

    @classmethod
    def draw(cls, mean: Array, log_variance: Array, keys: Array) -> "Latent":
        """With one of `keys` for each row."""
        noise = jax.vmap(lambda key: jax.random.normal(key, mean.shape[1:]))(keys)
        return cls(mean + jnp.exp(log_variance / 2) * noise, mean, log_variance)

    def divergence(self) -> Array:
        """KL from the unit Gaussian, in each dimension."""
        return (jnp.exp(self.log_variance) + self.mean**2 - 1 - self.log_variance) / 2


def canonical_clips(body: BodyModel, batch: Batch) -> tuple[Array, Array]:
    """The batch's world rotations and translation, each clip starting at the origin facing −y."""
    pelvis = layer.rest_joints(body, batch["betas"], batch["gender"])[..., 0, :]
    return features.canonicalise(
        layer.world_rotations(batch["poses"]), batch["translation"], pelvis
    )


class _Passes:
    """The networks bound to one batch. Every pass and every row draws its own noise."""

    def __init__(
        self, objective: Objective, variables: Variables, batch: Batch, key: Array, training: bool
    ) -> None:
        self.objective, self.batch, self.training = objective, batch, training
        self.params, self.statistics = {"params": variables["params"]}, variables["statistics"]
        self.keys = iter(jax.random.split(key, 8))
        self.valid, self.present = batch["valid"], batch["present"]
        self.counted = self.valid & self.present[:, None]
        self.world, self.translation = canonical_clips(objective.body, batch)
        motion = features.to_features(self.world, self.translation)
        self.motion = standardised(motion, self.statistics, "motion")
        self.source = self.identity(batch["betas"], batch["gender"])
        self.apply = jax.jit(self._apply, static_argnums=0)  # Each network is traced only once.

    def identity(self, betas: Array, gender: Array) -> Array:
        return standardised(features.to_identity(betas, gender), self.statistics, "identity")

    def _apply(
        self, method: str, inputs: Array, identity: Array, key: Array
    ) -> tuple[Array, Array]:
        def one_clip(key: Array, *clip: Array) -> tuple[Array, Array]:
            inputs, rngs = (self.params, *clip, self.training), {"dropout": key}
            return self.objective.apply(self.training, *inputs, method=method, rngs=rngs)

        clips = row_keys(key, self.batch), inputs, identity, self.valid
        if type(self.objective.network) is not Humos:  # A subclass may count on a single clip.
            return jax.vmap(one_clip)(*clips)
        arguments = self.params, method, *clips, self.training
        return self.objective.apply(self.training, *arguments, method="_for_clips")

    def encode(self, motion: Array, identity: Array) -> Latent:
        mean, log_variance = self.apply("encode", motion, identity, next(self.keys))
        return Latent.draw(mean, log_variance, row_keys(next(self.keys), self.batch))

    def pose(self, motion: Array) -> tuple[Array, Array]:
        return features.from_features(restored(motion, self.statistics, "motion"))

    def reconstructions(self, *latents: Latent) -> list[Mean]:
        """Decodes each onto body A, and compares radians, metres and the guess of A's identity."""

        @jax.jit
        def error(latent: Array, key: Array) -> Array:
            motion, guess = self.apply("decode", latent, self.source, key)
            world, translation = self.pose(motion)
            guess_error = optax.huber_loss(guess - self.source[:, None])
            errors = (
                angle_between(world, self.world),
                optax.huber_loss(translation - self.translation),
                guess_error[..., :-1],
                guess_error[..., -1:],
            )
            return sum(error.mean(-1) for error in errors)

        keys = jax.random.split(next(self.keys), len(latents))
        pairs = zip(latents, keys, strict=True)
        return [Mean.of(error(latent.sample, key), self.counted) for latent, key in pairs]

    def row_mean(self, values: Array) -> Mean:
        return Mean.of(values, self.present[:, None])


def autoencoder_loss(
    objective: Objective, variables: Variables, batch: Batch, key: Array, training: bool
) -> Loss:
    """Stage one: each clip back onto its own body."""
    passes = _Passes(objective, variables, batch, key, training)
    latent = passes.encode(passes.motion, passes.source)
    (reconstruction,) = passes.reconstructions(latent)
    kl = passes.row_mean(latent.divergence())
    return Loss({"reconstruction": reconstruction, "kl": kl}, objective.weights)


def cycle_loss(
    objective: Objective, variables: Variables, batch: Batch, key: Array, training: bool
) -> Loss:
    """Stage two: onto body B, where the physics judges it, and back to A."""
    passes = _Passes(objective, variables, batch, key, training)
    betas, gender = batch["target_betas"], batch["target_gender"]
    target = passes.identity(betas, gender)

    latent_a = passes.encode(passes.motion, passes.source)
    motion_ab, _ = passes.apply("decode", latent_a.sample, target, next(passes.keys))
    latent_b = passes.encode(motion_ab, target)
    posed = passes.pose(motion_ab)
    physics = clip_physics(objective.body, objective.parts, betas, gender, *posed, features.FPS)
    reconstruction, cycle = passes.reconstructions(latent_a, latent_b)
    means = {
        "reconstruction": reconstruction,
        "cycle": cycle,
        **physics_means(physics, passes.counted, objective.zmp),
        "kl": passes.row_mean(latent_a.divergence() + latent_b.divergence()),
        "embedding": passes.row_mean(optax.huber_loss(latent_a.sample - latent_b.sample)),
        **objective.volume_terms(batch, passes.world, posed[0]),
        **objective.own_terms(batch, *posed),
    }
    return Loss(means, objective.weights)
