"""Dropout that is cheap, and the same on any number of devices."""

import jax.numpy as jnp
import numpy as np

from motion_jax.geometry.arrays import Array


def dropout(x: Array, rate: float, seed: Array) -> Array:
    """Dropout whose mask is a hash (MurmurHash3's finaliser) of each place and a uint32 `seed`.

    The hash fuses into its neighbours. Threefry would cost more than the layer that it serves.
    """
    if rate == 0:
        return x
    bits = jnp.arange(x.size, dtype=jnp.uint32).reshape(x.shape) * np.uint32(0x9E3779B1) + seed
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = (bits ^ (bits >> shift)) * np.uint32(factor)
    return jnp.where(bits >= np.uint32(rate * 2**32), x / (1 - rate), 0)
