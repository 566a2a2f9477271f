"""Centre of mass, angular momentum, zero-moment point and centre of pressure.

The world is Z-up with the floor at z = 0, in metres and seconds. Points on the floor are (x, y).
`shares` (..., V) are the vertices' fractions of the mass, whose total cancels from every result.
Accelerations are second differences, so they exist for frames 1 to T - 2.
"""

from typing import Literal, get_args

from motion_jax.geometry.arrays import Array, matmul, namespace

GRAVITY = 9.8

# "authors" reproduces the HUMOS release, in which gravity points up. It divides by g − a_z where
# physics divides by g + a_z, and exists only for comparing with the paper's tables.
ZmpVariant = Literal["correct", "authors"]

_MAX_PRESSING_HEIGHT = 0.253  # Above this every pressure is under 5e-4.


def acceleration(series: Array, fps: float, axis: int) -> Array:
    return namespace(series).diff(series, n=2, axis=axis) * fps**2


def centre_of_mass(vertices: Array, shares: Array) -> Array:
    """(..., T, 3) from `vertices` (..., T, V, 3)."""
    return matmul(shares[..., None, None, :], vertices)[..., 0, :]


def angular_momentum_rate(vertices: Array, shares: Array, fps: float) -> Array:
    """(..., T - 2, 3): the rate of change about the centre of mass, per unit mass, in m²/s²."""
    arms = vertices - centre_of_mass(vertices, shares)[..., None, :]
    weighted = (arms[..., 1:-1, :, :] * shares[..., None, :, None]).swapaxes(-1, -2)
    outer = matmul(weighted, acceleration(arms, fps, axis=-3))  # Σ w r aᵀ, whose skew part is r × a
    return outer[..., [1, 2, 0], [2, 0, 1]] - outer[..., [2, 0, 1], [1, 2, 0]]


def floor_load(centre_acceleration: Array, variant: ZmpVariant = "correct") -> Array:
    """The floor's upward push per unit mass (...), in m/s². It is 0 in free fall."""
    if variant not in get_args(ZmpVariant):
        raise ValueError(f"The ZMP variant is one of {get_args(ZmpVariant)}, not {variant!r}.")
    return GRAVITY + centre_acceleration[..., 2] * (1 if variant == "correct" else -1)


def zero_moment_point(
    centre: Array,
    centre_acceleration: Array,
    momentum_rate: Array,
    variant: ZmpVariant = "correct",
) -> Array:
    """(..., 2) from three (..., 3): where the floor must push to produce this motion.

        Z_x = G_x − (G_z a_x + k_y) / (g + a_z)        Z_y = G_y − (G_z a_y − k_x) / (g + a_z)

    In free fall no such point exists. The result stays finite; mask it by `floor_load`.
    """
    xp = namespace(centre, centre_acceleration, momentum_rate)
    load = floor_load(centre_acceleration, variant)[..., None]
    turning = xp.stack([momentum_rate[..., 1], -momentum_rate[..., 0]], -1)
    moment = centre[..., 2:] * centre_acceleration[..., :2] + turning
    return centre[..., :2] - moment / xp.where(abs(load) < 1e-3, 1e-3, load)


def pressure(heights: Array) -> Array:
    """HUMOS's heuristic: 1 at the floor, linear in depth below it and decaying above."""
    xp = namespace(heights)
    # The clamp keeps the unused branch finite, and the far body out of the slow subnormal range.
    decay = xp.exp(-30 * xp.clip(heights, 0, 1.5))
    return xp.where(heights < 0, 1 - 100 * heights, decay)


def pressed_point(moment: Array, total: Array, lowest: Array, centre: Array) -> Array:
    """(..., 2): pressure's `moment` (..., 2) over its `total` (...), or in flight the point under
    the `centre` of mass."""
    xp = namespace(moment, total, lowest, centre)
    presses = (lowest <= _MAX_PRESSING_HEIGHT)[..., None]
    return xp.where(presses, moment / xp.where(presses, total[..., None], 1), centre[..., :2])


def centre_of_pressure(vertices: Array, areas: Array, centre: Array) -> Array:
    """(..., T, 2) from `vertices` (..., T, V, 3), their `areas` (..., V) and centre of mass."""
    forces = pressure(vertices[..., 2]) * areas[..., None, :]
    moment = matmul(forces[..., None, :], vertices[..., :2])[..., 0, :]
    return pressed_point(moment, forces.sum(-1), vertices[..., 2].min(-1), centre)
