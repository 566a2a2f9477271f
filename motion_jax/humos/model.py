"""The HUMOS networks: a transformer encoder to one latent per clip, and a decoder back.

Both take standardised features with any leading axes. `valid` (..., T) is False on padding.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from motion_jax.files.schema import Depth, Rate, Size
from motion_jax.geometry.arrays import Array
from motion_jax.humos.features import IDENTITY_SIZE, MOTION_SIZE
from motion_jax.humos.transformer import Dense, Transformer


class Encoder(nn.Module):
    latent: int
    identity: int
    transformer: Transformer

    @nn.compact
    def __call__(
        self,
        motion: Array,
        identity: Array,
        valid: Array,
        training: bool,
        seeds: Array | None = None,
    ) -> tuple[Array, Array]:
        frames = Dense(self.latent - self.identity, name="motion")(motion)
        body = Dense(self.identity, name="identity")(identity)[..., None, :]
        x = jnp.concatenate([frames, body.repeat(motion.shape[-2], axis=-2)], -1)
        tokens = self.param("tokens", nn.initializers.normal(1.0), (2, self.latent))
        x = jnp.concatenate([jnp.broadcast_to(tokens, (*x.shape[:-2], *tokens.shape)), x], -2)
        valid = jnp.concatenate([jnp.ones((*valid.shape[:-1], 2), bool), valid], -1)
        x = self.transformer(x, valid, None, training, kept=2, seeds=seeds)
        return x[..., 0, :], x[..., 1, :]


class Decoder(nn.Module):
    identity: int
    transformer: Transformer

    @nn.compact
    def __call__(
        self,
        latent: Array,
        identity: Array,
        valid: Array,
        training: bool,
        seeds: Array | None = None,
    ) -> tuple[Array, Array]:
        memory = jnp.concatenate([latent, Dense(self.identity, name="identity")(identity)], -1)
        queries = jnp.zeros((*valid.shape, memory.shape[-1]))
        x = self.transformer(queries, valid, memory, training, seeds=seeds)
        x = Dense(MOTION_SIZE + IDENTITY_SIZE, name="head")(x) * valid[..., None]
        return x[..., :MOTION_SIZE], x[..., MOTION_SIZE:]


class Humos(nn.Module):
    """The paper's c-VAE, with its sizes as defaults.

    A motion is (..., T, 135) at 20 fps: 22 world rotations in 6D, then the translation, in the Z-up
    world. A body's identity is (..., 11): ten betas and the gender. Both are standardised. `valid`
    (..., T) is False on padding.

    Attributes:
        latent: The latent's size, and the encoder's width. The decoder's is `latent + identity`.
        identity: The width to which a body is projected.
        layers, heads, hidden, dropout: Those of both transformers.
        remat, dtype: Training sets these from the config's `remat` and `bfloat16`.
    """

    latent: Size = 320
    identity: Size = 64
    layers: Depth = 6
    heads: Size = 4
    hidden: Size = 1024
    dropout: Rate = 0.1
    remat: bool = False
    dtype: Any = jnp.float32

    def setup(self) -> None:
        sizes = (self.layers, self.heads, self.hidden, self.dropout, self.remat, self.dtype)
        self.encoder = Encoder(self.latent, self.identity, Transformer(*sizes, parent=None))
        self.decoder = Decoder(self.identity, Transformer(*sizes, parent=None))

    def encode(
        self, motion: Array, identity: Array, valid: Array, training: bool = False
    ) -> tuple[Array, Array]:
        """The latent's mean and log variance, for `motion` (..., T, 135) of a body (..., 11)."""
        return self.encoder(motion, identity, valid, training)

    def decode(
        self, latent: Array, identity: Array, valid: Array, training: bool = False
    ) -> tuple[Array, Array]:
        """The motion (..., T, 135) for that body, and each frame's guess (..., T, 11) of it."""
        return self.decoder(latent, identity, valid, training)

    def _for_clips(
        self, method: str, keys: Array, inputs: Array, identity: Array, valid: Array, training: bool
    ) -> tuple[Array, Array]:
        """What `vmap` makes of "encode" or "decode", with one of the dropout `keys` for each clip.

        Here the products stay two-dimensional, which spares their gradients a transposed copy.
        """

        def half(network: Humos) -> Encoder | Decoder:
            return network.encoder if method == "encode" else network.decoder

        def seeds_of(key: Array) -> Array:
            return self.clone().apply(
                {},
                rngs={"dropout": key},
                method=lambda own: half(own).transformer.draw_seeds(training),
            )

        return half(self)(inputs, identity, valid, training, jax.vmap(seeds_of, out_axes=-1)(keys))

    def __call__(self, motion: Array, source: Array, target: Array, valid: Array) -> Array:
        """The motion of body `source` on body `target`, through the latent's mean."""
        return self.decode(self.encode(motion, source, valid)[0], target, valid)[0]

    @nn.nowrap
    def initial_variables(self, key: Array) -> dict[str, Any]:
        """Fresh parameters, and statistics that leave the features as they are."""
        motion, identity = jnp.zeros((1, MOTION_SIZE)), jnp.zeros(IDENTITY_SIZE)
        statistics = {"motion_mean": motion[0], "motion_std": motion[0] + 1}
        statistics |= {"identity_mean": identity, "identity_std": identity + 1}
        return {**self.init(key, motion, identity, identity, jnp.ones(1, bool))} | {
            "statistics": statistics
        }
