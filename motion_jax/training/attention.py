"""Softmax attention with the heads in front, where XLA's products need no copies."""

import jax
import jax.numpy as jnp

from motion_jax.geometry.arrays import Array
from motion_jax.training.dropout import dropout


def attend(
    queries: Array,
    keys: Array,
    values: Array,
    allowed: Array,
    rate: float = 0.0,
    seed: Array | None = None,
) -> Array:
    """(..., N, D) from `queries` (..., N, D), and `keys` and `values` (..., M, D).

    `allowed` broadcasts to (..., N, M). The softmax is in float32, and `rate` of it is dropped.
    """
    scaled = queries * queries.shape[-1] ** -0.5
    scores = jnp.einsum("...nd,...md->...nm", scaled, keys, preferred_element_type=jnp.float32)
    weights = jax.nn.softmax(jnp.where(allowed, scores, -1e30)).astype(values.dtype)
    return dropout(weights, rate, seed) @ values
