"""From predicted joints to a pose with rigid bones and planted feet. Each function is one frame."""

import jax.numpy as jnp
import numpy as np

from motion_jax.geometry import ik, kinematics
from motion_jax.geometry.arrays import Array, length, unit
from motion_jax.geometry.rotations import compose, rotate, swing
from motion_jax.lpn.character import Character
from motion_jax.lpn.features import Pose

_SHORTEST_AIMED = 0.05  # m. A shorter bone's direction is mostly noise.
_MAX_DRAG = 0.15  # m
TOE_HEIGHT = 0.03  # m. A toe that is any higher does not stand.
_RELEASE = 0.8  # of a foot's offset remains after each frame in the air
_KNEE_SOFTNESS = np.radians(15)


def from_axes(forward: Array, up: Array) -> Array:
    """Rotations whose third column is `forward`, and whose second is nearest to `up`."""
    forward = unit(forward)
    left = unit(jnp.cross(up, forward))
    return jnp.stack([left, jnp.cross(forward, left), forward], -1)


def aimed(character: Character, world: Array, positions: Array) -> Array:
    """`world` (J, 3, 3), with each bone of the limbs turned to point at its predicted child."""
    ends = [character.pair(role) for role in ("hand", "toe")]
    lineage = kinematics.lineage(character.parents)
    in_limb = np.any([lineage[left] ^ lineage[right] for left, right in ends], axis=0)
    parents = np.array(character.parents)
    children = np.flatnonzero(
        in_limb & in_limb[parents] & (length(character.offsets) > _SHORTEST_AIMED)
    )
    bones = parents[children]
    turns = swing(
        rotate(world[bones], character.offsets[children]), positions[children] - positions[bones]
    )
    world = world.at[bones].set(compose(turns, world[bones]))
    end_sites = np.flatnonzero(np.take(character.skeleton.is_end_site, character.nodes))
    return world.at[end_sites].set(world[parents[end_sites]])


def planted(
    character: Character,
    world: Array,
    hips: Array,
    before: Pose,
    offsets: Array,
    contacts: Array,
    rises: Array,
    fall: Array = 0.0,
) -> tuple[Array, Array]:
    """`world` with the legs bent so that a toe in contact stays where it was, and none is under the
    floor. Also the toes' new `offsets` (2, 3), which fade once a foot lifts. A free foot goes
    higher by its one of `rises` (2,). A toe that is held in the air comes down by `fall` m."""
    eased = jnp.clip((contacts - 0.2) / 0.3, 0, 1)  # A faint contact must not drag a swing.
    hold = jnp.where(eased < 0.5, 2 * eased**2, 1 - 2 * (1 - eased) ** 2)[:, None]
    positions = character.positions(world, hips)
    toes = character.pair("toe")
    held = before.positions[toes]
    held = held.at[:, 1].add(-jnp.clip(held[:, 1] - TOE_HEIGHT, 0, fall))
    offsets = hold * (held - positions[toes]) + (1 - hold) * _RELEASE * offsets
    offsets *= jnp.minimum(1, _MAX_DRAG / jnp.maximum(length(offsets), 1e-6))[:, None]
    moves = offsets.at[:, 1].max(-positions[toes, 1])
    moves = moves.at[:, 1].add((1 - hold[:, 0]) * rises)

    hip, knee, ankle = (character.pair(role) for role in ("hip", "knee", "ankle"))
    thigh, shin = positions[knee] - positions[hip], positions[ankle] - positions[knee]
    # A knee's hinge is level at the zero pose only if the leg hangs straight there.
    hinges = rotate(world[hip], np.cross(character.offsets[knee], np.array([0, 0, -1], np.float32)))
    upper, lower = ik.two_bone(thigh, shin, thigh + shin + moves, hinges, _KNEE_SOFTNESS)
    world = world.at[hip].set(compose(upper, world[hip]))
    return world.at[knee].set(compose(lower, world[knee])), offsets
