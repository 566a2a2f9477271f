"""Height and mass of a body at rest, and the betas that give a requested pair."""

import numpy as np
import scipy.optimize

from motion_jax.body.layer import BodyModel, shape_body
from motion_jax.files.errors import InputError
from motion_jax.geometry.arrays import Array, namespace

DENSITY = 985.0  # kg/m³
FITTED_BETAS = 10  # Fits leave later coefficients at zero: HUMOS reads only these.
_MAX_NORM = 4.0


def height_and_mass(model: BodyModel, betas: Array, gender: str | Array) -> tuple[Array, Array]:
    """The rest mesh's extent in metres, and its volume times `DENSITY` in kilograms."""
    vertices = shape_body(model, betas, gender).vertices
    xp = namespace(vertices)
    a, b, c = (vertices[..., model.faces[:, corner], :] for corner in range(3))
    volume = xp.abs((a * xp.cross(b, c)).sum((-2, -1))) / 6
    return xp.ptp(vertices[..., 1], axis=-1), DENSITY * volume


def betas_for(
    model: BodyModel, gender: str, height: float | None = None, mass: float | None = None
) -> np.ndarray:
    """The betas of least norm with that height in metres and mass in kilograms.

    A size left out falls where it may. A body further than a norm of 4 from the mean is refused.
    """
    wanted = {axis: size for axis, size in enumerate((height, mass)) if size is not None}
    mean = np.zeros(min(FITTED_BETAS, model.num_betas))
    if not wanted:
        return mean
    if not all(0 < size < np.inf for size in wanted.values()):
        raise InputError("Height and mass must be positive, in metres and kilograms.")

    def relative_error(betas: np.ndarray) -> np.ndarray:
        sizes = height_and_mass(model, betas, gender)
        return np.array([float(sizes[axis]) / size - 1 for axis, size in wanted.items()])

    betas = scipy.optimize.minimize(
        lambda betas: (betas @ betas, 2 * betas),
        mean,
        jac=True,
        method="SLSQP",
        bounds=[(-2 * _MAX_NORM, 2 * _MAX_NORM)] * len(mean),
        constraints={"type": "eq", "fun": relative_error},
        options={"eps": 1e-2, "ftol": 1e-5},  # The mesh is float32.
    ).x
    if np.linalg.norm(betas) > _MAX_NORM or np.abs(relative_error(betas)).max() > 2e-3:
        request = " and ".join(f"{size:g} {('m', 'kg')[axis]}" for axis, size in wanted.items())
        mean_height, mean_mass = height_and_mass(model, mean, gender)
        raise InputError(
            f"The {gender} {model.name} body cannot be {request}. "
            f"Ask for a size nearer its mean of {mean_height:.2f} m and {mean_mass:.0f} kg."
        )
    return betas
