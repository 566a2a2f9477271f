"""One implementation for both array libraries.

Geometry, body and physics functions answer JAX arrays with JAX, so they jit and differentiate,
and NumPy arrays with NumPy, so that reading a thousand clips of different lengths compiles nothing.
"""

from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

# A jax.Array or an np.ndarray. Their union would need a cast at nearly every use.
Array: TypeAlias = Any


def namespace(*arrays: Array) -> ModuleType:
    return jnp if any(isinstance(array, jax.Array) for array in arrays) else np


def matmul(a: Array, b: Array) -> Array:
    """`a @ b` in full float32. By default a TPU rounds to bfloat16 and a GPU to TF32."""
    if namespace(a, b) is np:
        return np.matmul(a, b)
    return jnp.matmul(a, b, precision=jax.lax.Precision.HIGHEST)


def length(vectors: Array) -> Array:
    """Euclidean length over the last axis. Its gradient at the zero vector is zero."""
    xp = namespace(vectors)
    squared = (vectors * vectors).sum(-1)
    is_zero = squared == 0
    return xp.where(is_zero, 0.0, xp.sqrt(xp.where(is_zero, 1.0, squared)))


def unit(vectors: Array) -> Array:
    """Vectors scaled to length 1 over the last axis. The zero vector stays zero."""
    return vectors / namespace(vectors).maximum(length(vectors), 1e-8)[..., None]


def least(values: Array) -> Array:
    """`values.min(-1)`, for a loss.

    JAX differentiates `min` by dividing among the entries that equal it. XLA may compute those a
    second time with other rounding. Then none is equal, and the gradient is 0 / 0.
    """
    return namespace(values).take_along_axis(values, values.argmin(-1)[..., None], -1)[..., 0]


class Mean(NamedTuple):
    """A mean that is not yet divided, so that those of a batch's parts add up to the whole's."""

    total: Array
    weight: Array  # how many values were summed

    @classmethod
    def of(cls, values: Array, mask: Array = True) -> "Mean":
        """Of `values` where `mask`, which broadcasts to them, holds."""
        xp = namespace(values, mask)
        mask = xp.broadcast_to(mask, values.shape)
        return cls(xp.where(mask, values, 0.0).sum(), mask.sum())

    @property
    def value(self) -> Array:
        """0 for a mean of nothing."""
        return self.total / namespace(self.weight).maximum(self.weight, 1)
