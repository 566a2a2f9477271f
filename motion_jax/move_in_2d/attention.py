"""Multi-head attention, for the encoders and the denoiser."""

from typing import Any

import flax.linen as nn
import numpy as np

from motion_jax.geometry.arrays import Array
from motion_jax.training.attention import attend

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
            return dense(tokens).reshape(*tokens.shape[:2], self.heads, -1).swapaxes(1, 2)

        allowed = np.tri(x.shape[1], memory.shape[1], dtype=bool) if self.is_causal else True
        if valid is not None:
            allowed = allowed & valid[:, None, None]
        mixed = attend(
            project("query", x), project("key", memory), project("value", memory), allowed
        )
        output = nn.Dense(
            x.shape[-1], kernel_init=self.output_init, dtype=self.dtype, name="output"
        )
        return output(mixed.swapaxes(1, 2).reshape(x.shape))
