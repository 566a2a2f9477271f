"""The post-norm transformer of HUMOS, equal in function to PyTorch's stock encoder and decoder.

Modules take any leading axes. `valid` (..., T) is False on padding, which nothing attends to.
"""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from motion_jax.geometry.arrays import Array
from motion_jax.nn import dense
from motion_jax.nn.attention import attend
from motion_jax.nn.dropout import dropout

# PyTorch's default, U(±1/√inputs). Flax's is √3 wider, and then a post-norm stack trains badly.
Dense = functools.partial(
    dense.Dense, kernel_init=nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")
)
_DROPOUTS_PER_LAYER = 6


def position_code(length: int, width: int) -> np.ndarray:
    """(length, width): sines in the even columns and cosines in the odd ones."""
    angles = np.arange(length)[:, None] / 10_000 ** (np.arange(width) // 2 * 2 / width)
    return np.where(np.arange(width) % 2, np.cos(angles), np.sin(angles)).astype(np.float32)


def _gelu(x: Array) -> Array:
    """The exact GELU. JAX's own goes through `erfc`, which costs several times as much as `erf`."""
    wide = x.astype(jnp.float32)
    return (wide * (1 + jax.lax.erf(wide * 0.5**0.5)) / 2).astype(x.dtype)


class SelfAttention(nn.Module):
    heads: int
    rate: float
    dtype: Any

    @nn.compact
    def __call__(self, x: Array, valid: Array, seed: Array, kept: int | None) -> Array:
        width, xavier = x.shape[-1], nn.initializers.xavier_uniform()
        projected = Dense(3 * width, kernel_init=xavier, dtype=self.dtype, name="qkv")(x)
        heads = projected.reshape(*x.shape[:-1], 3 * self.heads, -1).swapaxes(-2, -3)
        queries, keys, values = jnp.split(heads, 3, axis=-3)
        allowed = valid[..., None, None, :]
        mixed = attend(queries[..., :kept, :], keys, values, allowed, self.rate, seed)
        mixed = mixed.swapaxes(-2, -3).reshape(*x.shape[:-2], -1, width)
        return Dense(width, dtype=self.dtype, name="out")(mixed)


class SingleTokenAttention(nn.Module):
    """Cross-attention to a memory of one token, whose weight is always 1.

    Queries and keys cannot matter, so they are left out. Attention dropout drops whole heads.
    """

    heads: int
    rate: float

    @nn.compact
    def __call__(self, memory: Array, frames: int, seed: Array) -> Array:
        width = memory.shape[-1]
        in_head = np.eye(self.heads, dtype=np.float32).repeat(width // self.heads, axis=1)
        values = Dense(width, name="value")(memory)[..., None, :] * in_head
        outputs = Dense(width, use_bias=False, name="out")(values)
        weights = dropout(jnp.ones((*memory.shape[:-1], frames, self.heads)), self.rate, seed)
        return weights @ outputs + self.param("out_bias", nn.initializers.zeros, (width,))


class Layer(nn.Module):
    """An encoder layer or, with a `memory` (..., width), a decoder layer."""

    heads: int
    hidden: int
    rate: float
    dtype: Any  # of the large products. The path between the layers stays in float32.
    kept: int | None = None  # All tokens are read, but only this many in front have an output.

    @nn.compact
    def __call__(
        self, x: Array, seeds: Array, valid: Array, memory: Array | None
    ) -> tuple[Array, None]:
        def add_and_norm(x: Array, update: Array, seed: Array, name: str) -> Array:
            return nn.LayerNorm(epsilon=1e-5, name=name)(x + dropout(update, self.rate, seed))

        attention = SelfAttention(self.heads, self.rate, self.dtype, name="attention")
        update = attention(x, valid, seeds[0], self.kept)
        x = add_and_norm(x[..., : self.kept, :], update, seeds[1], "attention_norm")
        if memory is not None:
            recall = SingleTokenAttention(self.heads, self.rate, name="memory")
            x = add_and_norm(x, recall(memory, x.shape[-2], seeds[2]), seeds[3], "memory_norm")
        large = functools.partial(Dense, dtype=self.dtype)
        hidden = _gelu(large(self.hidden, name="expand")(x))
        update = large(x.shape[-1], name="contract")(dropout(hidden, self.rate, seeds[4]))
        return add_and_norm(x, update, seeds[5], "feed_forward_norm"), None


class Transformer(nn.Module):
    """Adds the position code, then scans the layers, whose parameters are stacked."""

    layers: int
    heads: int
    hidden: int
    dropout: float
    remat: bool
    dtype: Any

    def draw_seeds(self, training: bool) -> Array:
        """One for each dropout."""
        shape = (1 + self.layers, _DROPOUTS_PER_LAYER)
        if training and self.dropout:
            return jax.random.bits(self.make_rng("dropout"), shape)
        return np.zeros(shape)

    @nn.compact
    def __call__(
        self,
        x: Array,
        valid: Array,
        memory: Array | None,
        training: bool,
        kept: int | None = None,
        seeds: Array | None = None,
    ) -> Array:
        """With `kept`, only that many tokens in front come out, and the last layer does less.

        `seeds` are those of `draw_seeds`, and may have a last axis to give each clip its own.
        """
        rate = self.dropout if training else 0.0
        seeds = self.draw_seeds(training) if seeds is None else seeds
        x = dropout(x + position_code(*x.shape[-2:]), rate, seeds[0, 0])
        sizes = self.heads, self.hidden, rate, self.dtype
        if self.is_initializing():
            axes: Any = {"variable_axes": {"params": 0}, "in_axes": (0, nn.broadcast, nn.broadcast)}
            stack = nn.scan(Layer, split_rngs={"params": True}, **axes)(*sizes, name="layers")
            return stack(x, seeds[1:], valid, memory)[0][..., :kept, :]

        def through(kept: int | None, x: Array, own: tuple) -> Any:
            layer = Layer(*sizes, kept, parent=None)
            return layer.apply({"params": own[0]}, x, own[1], valid, memory)

        whole, stacked = (
            functools.partial(through, None),
            (self.variables["params"]["layers"], seeds[1:]),
        )
        count = self.layers - bool(kept)
        x, _ = jax.lax.scan(
            jax.checkpoint(whole, prevent_cse=False) if self.remat else whole,
            x,
            jax.tree.map(lambda array: array[:count], stacked),
            # A real loop copies every activation into a stack, which costs a fifth of a step.
            unroll=training and not self.remat,
        )
        return through(kept, x, jax.tree.map(lambda array: array[-1], stacked))[0] if kept else x
