"""Inverse kinematics of a limb with two bones, in closed form."""

from motion_jax.geometry.arrays import Array, namespace, unit
from motion_jax.geometry.rotations import compose, from_axis_angle, rotate, swing

_TINY = 1e-10


def two_bone(
    upper: Array, lower: Array, target: Array, hinge: Array, softness: float = 0.0
) -> tuple[Array, Array]:
    """The turns (..., 3, 3) of the two bones that bring the limb's end to `target`.

    `upper` and `lower` are the bones as they are, and `target` is measured from the limb's root.
    A positive turn of `lower` about `hinge` bends the limb. All are (..., 3) in one frame, and each
    turn goes in front of that bone's rotation in it. A limb points at a target out of its reach.

    Near full stretch a millimetre is worth degrees, so an exact knee snaps. Within about
    `softness` radians of straight, the joint eases instead and the end misses a little. A limb
    that is already on its target never moves.
    """
    xp = namespace(upper, lower, target, hinge)
    hinge = unit(hinge)
    along = _dot(upper, hinge) * _dot(lower, hinge)
    sine, cosine = _dot(xp.cross(upper, lower), hinge), _dot(upper, lower) - along
    span = xp.sqrt(sine**2 + cosine**2 + _TINY**2)
    bend = xp.abs(xp.arctan2(sine, cosine + _TINY))

    # By the law of cosines, the squared reach is linear in the slack, sin²(bend / 2).
    slack = xp.sin(bend / 2) ** 2
    wanted = slack + (_dot(upper + lower, upper + lower) - _dot(target, target)) / (4 * span)
    edge = xp.minimum(slack, xp.sin(softness / 2) ** 2) + _TINY
    eased = edge * xp.exp(xp.clip(wanted - edge, -30 * edge, 0) / edge)
    wanted = xp.clip(xp.where(wanted < edge, eased, wanted), _TINY, 1 - 1e-6)

    def damped(angle: Array) -> Array:
        """The angle, but flat at zero, where the bend grows as the root of the slack."""
        width = softness / 4 + 1e-6
        return angle + width * xp.exp(-angle / width)

    change = damped(2 * xp.arcsin(xp.sqrt(wanted))) - damped(bend)
    flex = from_axis_angle(hinge * change[..., None])
    aim = swing(upper + rotate(flex, lower), target)
    return aim, compose(aim, flex)


def _dot(a: Array, b: Array) -> Array:
    return (a * b).sum(-1)
