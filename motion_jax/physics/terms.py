"""Users' own loss terms: pure functions of a posed body."""

from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
from flax import struct

from motion_jax.body import layer
from motion_jax.body.layer import BodyModel, ShapedBody
from motion_jax.files.errors import InputError
from motion_jax.geometry.arrays import Array, Mean
from motion_jax.physics.mesh_loss import map_clips


class PosedBody(struct.PyTreeNode):
    """One clip of T frames at 20 fps, in the Z-up world. What is left unread costs nothing."""

    rest: ShapedBody  # the body in its T-pose: `vertices`, `joints` and skinning `weights`
    world: Array  # (T, 22, 3, 3), the joints' world rotations
    translation: Array  # (T, 3), as in SMPL

    @property
    def joints(self) -> Array:
        """(T, 22, 3)."""
        return layer.pose_joints(self.rest.joints, self.world, self.translation)

    @property
    def vertices(self) -> Array:
        """(T, V, 3)."""
        return layer.pose_vertices(self.rest, self.world, self.translation)


# Returns a cost for each frame (T,), so that padding can be left out, or one for the whole clip.
Term = Callable[[PosedBody], Array]


def evaluate_terms(
    terms: Mapping[str, Term], body: BodyModel, clips: tuple[Array, ...], counted: Array
) -> dict[str, Mean]:
    """Each term's mean over the `counted` (B, T) frames of `clips`, which holds the batch's betas,
    genders, world rotations and translation."""

    @jax.checkpoint  # A term may skin the whole mesh, which is too large to keep for every clip.
    def one_clip(
        body: BodyModel, betas: Array, gender: Array, world: Array, translation: Array
    ) -> dict[str, Array]:
        posed = PosedBody(layer.shape_body(body, betas, gender), world, translation)
        costs = {name: jnp.asarray(term(posed)) for name, term in terms.items()}
        for name, cost in costs.items():
            if cost.shape not in ((), (len(world),)):
                raise InputError(
                    f"The term '{name}' returns the shape {cost.shape}. "
                    f"Return one cost per frame, ({len(world)},), or a scalar."
                )
        return {name: jnp.broadcast_to(cost, len(world)) for name, cost in costs.items()}

    costs = map_clips(one_clip, (body,), clips) if terms else {}
    return {name: Mean.of(cost, counted) for name, cost in costs.items()}
