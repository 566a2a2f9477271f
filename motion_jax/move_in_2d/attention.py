"""Multi-head attention, for the encoders and the denoiser."""

from typing import Any

import flax.linen as nn
import jax

from motion_jax.geometry.arrays import Array

XAVIER = nn.initializers.xavier_uniform()


class Attention(nn.Module):
    heads: int
    is_causal: bool = False
    output_init: nn.initializers.Initializer = XAVIER
    dtype: Any = None

    @nn.compact
    def __call__(self, x: Array, memory: Array, valid: Array | None = None) -> Array:
        """`x` (B, N, W) reads those tokens of `memory` (B, M, W) that are `valid` (B, M)."""

        def project(name: str, tokens: Array) -> Array:
            dense = nn.Dense(x.shape[-1], kernel_init=XAVIER, dtype=self.dtype, name=name)
            return dense(tokens).reshape(*tokens.shape[:2], self.heads, -1)

        mixed = jax.nn.dot_product_attention(
            project("query", x),
            project("key", memory),
            project("value", memory),
            mask=None if valid is None else valid[:, None, None],
            is_causal=self.is_causal,
        )
        output = nn.Dense(
            x.shape[-1], kernel_init=self.output_init, dtype=self.dtype, name="output"
        )
        return output(mixed.reshape(x.shape))
