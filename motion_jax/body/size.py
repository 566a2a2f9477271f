"""Height and mass of a body at rest, and the betas that give a requested pair."""

import math
from collections.abc import Callable

import numpy as np
import scipy

from motion_jax.body.layer import BodyModel
from motion_jax.body.loading import BodyLike, as_body
from motion_jax.body.shapes import as_gender, shape_body
from motion_jax.files.arguments import as_number
from motion_jax.files.errors import InputError
from motion_jax.geometry.arrays import Array, namespace

DENSITY = 985.0  # kg/m³
FITTED_BETAS = 10  # Fits leave later coefficients at zero: HUMOS reads only these.
_MAX_NORM = 4.0


def height_and_mass(body: BodyLike, betas: Array, gender: str | Array) -> tuple[Array, Array]:
    """The heights (*B,) in metres and masses (*B,) in kilograms of bodies with `betas` (*B, S).

    The height is the rest mesh's extent, and the mass its volume at 985 kg/m³. The arguments are
    those of `shape_body`.
    """
    body = as_body(body)
    vertices = shape_body(body, betas, gender).vertices
    xp = namespace(vertices)
    a, b, c = (vertices[..., body.faces[:, corner], :] for corner in range(3))
    volume = xp.abs((a * xp.cross(b, c)).sum((-2, -1))) / 6
    return xp.ptp(vertices[..., 1], axis=-1), DENSITY * volume


def checked_betas(body: BodyModel, betas: Array, gender: str) -> np.ndarray:
    """A user's betas as an array, if they and the gender describe a body of this model."""
    body.slot(as_gender(gender, ()))
    try:
        betas = np.asarray(betas, float)
    except (TypeError, ValueError):
        betas = np.empty(0)
    if betas.ndim != 1 or not 0 < len(betas) <= body.num_betas or not (abs(betas) < 10).all():
        raise InputError(f"Give 1 to {body.num_betas} betas, each between -10 and 10.")
    return betas


def betas_for(
    body: BodyLike, gender: str, height: float | None = None, mass: float | None = None
) -> np.ndarray:
    """The betas (10,) of least norm that give a `height` in metres and a `mass` in kilograms.

    `body` is a body model or its path. A size that is left out falls where it may. A body further
    than a norm of 4 from the mean is refused, with the sizes that can be reached.
    """
    body = as_body(body)
    body.slot(as_gender(gender, ()))
    height = None if height is None else as_number(height, "height")
    mass = None if mass is None else as_number(mass, "mass")
    wanted = {axis: size for axis, size in enumerate((height, mass)) if size is not None}
    mean = np.zeros(min(FITTED_BETAS, body.num_betas))
    if not wanted:
        return mean
    if not all(size > 0 for size in wanted.values()):
        raise InputError("Height and mass must be positive, in metres and kilograms.")

    def relative_error(betas: np.ndarray) -> np.ndarray:
        sizes = height_and_mass(body, betas, gender)
        return np.array([float(sizes[axis]) / size - 1 for axis, size in wanted.items()])

    betas = _minimise(lambda betas: betas @ betas, mean, {"type": "eq", "fun": relative_error})
    if np.linalg.norm(betas) > _MAX_NORM or np.abs(relative_error(betas)).max() > 2e-3:
        request = " and ".join(f"{size:g} {('m', 'kg')[axis]}" for axis, size in wanted.items())
        raise InputError(
            f"The {gender} {body.name} body cannot be {request}. "
            + _what_can_be_reached(body, gender, mean, height),
            "out of the body's range",
        )
    return betas


def _minimise(cost: Callable[[np.ndarray], float], start: np.ndarray, *rules: dict) -> np.ndarray:
    return scipy.optimize.minimize(
        cost,
        start,
        method="SLSQP",
        bounds=[(-2 * _MAX_NORM, 2 * _MAX_NORM)] * len(start),
        constraints=rules,
        options={"eps": 1e-3, "ftol": 1e-5},  # The mesh is float32.
    ).x


def _what_can_be_reached(
    body: BodyModel, gender: str, mean: np.ndarray, height: float | None
) -> str:
    """The range of heights and, at `height` if that is among them, of masses. Rounded inward."""

    def size(betas: np.ndarray, axis: int) -> float:
        return float(height_and_mass(body, betas, gender)[axis])

    def extremes(axis: int, scale: float, *rules: dict) -> tuple[int, int]:
        near = {"type": "ineq", "fun": lambda betas: (0.995 * _MAX_NORM) ** 2 - betas @ betas}
        least = _minimise(lambda betas: scale * size(betas, axis), mean, near, *rules)
        most = _minimise(lambda betas: -scale * size(betas, axis), mean, near, *rules)
        return math.ceil(scale * size(least, axis)), math.floor(scale * size(most, axis))

    shortest, tallest = (centimetres / 100 for centimetres in extremes(0, 100))
    heights = f"Its height can be {shortest:.2f} to {tallest:.2f} m"
    if height is None:
        return "{}, and its mass {} to {} kg.".format(heights, *extremes(1, 1))
    if not shortest <= height <= tallest:
        return f"{heights}."
    masses = extremes(1, 1, {"type": "eq", "fun": lambda betas: 100 * (size(betas, 0) - height)})
    return "{}, and at {:g} m its mass {} to {} kg.".format(heights, height, *masses)
