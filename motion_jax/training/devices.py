"""The device mesh, and how state and batches are laid out on it."""

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from motion_jax.training.task import Batch

BATCH_AXIS = "batch"


def make_mesh(devices: int | None = None) -> Mesh:
    """One data-parallel axis over the first `devices`, or over all."""
    chosen = jax.devices()[:devices]
    # Explicit axes, the default in newer JAX, refuse table look-ups and concatenated tokens.
    return jax.make_mesh((len(chosen),), (BATCH_AXIS,), (AxisType.Auto,), devices=chosen)


def replicated(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec())


def shard_batch(batch: Batch, mesh: Mesh, at_least: int = 0) -> Batch:
    """Splits the rows over the devices, after padding them to divide and adding "present".

    Padding repeats the last row, so it cannot make a NaN that masking would fail to hide.
    """
    count = len(jax.tree.leaves(batch)[0])
    rows = np.arange(-(-max(count, at_least) // mesh.size) * mesh.size)
    padded = jax.tree.map(lambda array: np.asarray(array)[np.minimum(rows, count - 1)], batch)
    sharding = NamedSharding(mesh, PartitionSpec(BATCH_AXIS))
    return jax.device_put(padded | {"present": rows < count}, sharding)
