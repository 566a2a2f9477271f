"""Which of a window's numbers are known beforehand: the masks that training draws.

As in CondMDI, the denoiser is shown some clean values and learns to fit the rest to them.
"""

import jax
import jax.numpy as jnp
import numpy as np

from motion_jax.body.joints import JOINT_NAMES
from motion_jax.geometry.arrays import Array
from motion_jax.move_in_2d.representations import grounded

_LONGEST_END = 30  # frames
_MOST_KEYFRAMES = 6  # on average
_LIMBS = {"leg": ("hip", "knee", "ankle", "foot"), "arm": ("collar", "shoulder", "elbow", "wrist")}
PARTS = {
    "root": ("pelvis",),
    "trunk": ("spine1", "spine2", "spine3", "neck", "head"),
    **{
        f"{side}_{limb}": tuple(f"{side}_{joint}" for joint in joints)
        for limb, joints in _LIMBS.items()
        for side in ("left", "right")
    },
}


def draw_mask(key: Array, valid: Array, share: float) -> Array:
    """Booleans (T, 147) for a window that is `valid` (T,). Only a `share` of them has any set."""
    for_kind, for_ends, for_frames, for_parts = jax.random.split(key, 4)
    frames, count = np.arange(len(valid))[:, None], valid.sum()
    head, tail, density, is_tied = jax.random.uniform(for_ends, (4,))
    longest = jnp.minimum(_LONGEST_END, count / 2.5)
    first, last = frames < head * longest, frames >= count - 1 - tail * longest
    is_key = jax.random.uniform(for_frames, frames.shape) * count < 1 + density * _MOST_KEYFRAMES
    parts = jax.random.bernoulli(for_parts, 0.5, (len(PARTS),))
    # Most edits keep the root with both legs, or none of them.
    is_lower = np.array([name == "root" or name.endswith("leg") for name in PARTS])
    parts = jnp.where(is_lower & (is_tied < 0.7), parts[0], parts)
    of_parts = np.stack([grounded.channels_of(joints) for joints in PARTS.values()])
    whole = grounded.channels_of(JOINT_NAMES)
    kinds = [
        first & whole,
        (first | last) & whole,
        is_key & grounded.channels_of(JOINT_NAMES, is_moving=False),
        (parts[:, None] & of_parts).any(0),
        grounded.TRAVEL,
        False,
    ]
    kind = jnp.minimum(jax.random.uniform(for_kind) / share * (len(kinds) - 1), len(kinds) - 1)
    masks = jnp.stack([jnp.broadcast_to(mask, (len(valid), len(whole))) for mask in kinds])
    return masks[kind.astype(int)] & valid[:, None]
