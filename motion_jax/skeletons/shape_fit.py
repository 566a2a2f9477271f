"""Betas that give the body a foreign skeleton's proportions."""

from collections.abc import Callable

import numpy as np
import scipy

from motion_jax.body.joints import JOINT, JOINT_NAMES
from motion_jax.body.layer import BodyModel, rest_joints
from motion_jax.body.limbs import ARM, LEG
from motion_jax.body.size import FITTED_BETAS, height_and_mass
from motion_jax.geometry.arrays import length
from motion_jax.skeletons.joint_matching import Matches
from motion_jax.skeletons.staging import limb_bones, midpoint

# How far, in metres, each of `_proportions` differs between skeletons of one person. The leg
# carries the root's height and stride, so it comes first; rigs place hips and shoulders freely.
_TOLERANCES = np.array([0.004, 0.015, 0.02, 0.03, 0.04, 0.05, 0.04])


def _proportions(points: np.ndarray, matches: Matches) -> np.ndarray:
    """Leg, thigh, arm, upper arm, shoulder width, hip width and trunk, for one pose (N, 3)."""
    leg, arm = (length(limb_bones(points, matches, limb)).mean(0) for limb in (LEG, ARM))
    spans = [
        points[matches[f"left_{j}"]] - points[matches[f"right_{j}"]] for j in ("shoulder", "hip")
    ]
    trunk = midpoint(points, matches, "shoulder") - midpoint(points, matches, "hip")
    return np.array([leg.sum(), leg[0], arm.sum(), arm[0], *length(np.array([*spans, trunk]))])


def _solve(
    body: BodyModel, misfit: Callable[[np.ndarray], np.ndarray]
) -> "scipy.optimize.OptimizeResult":
    """Least squares on `misfit`, in units of tolerance, under the prior betas ~ N(0, 1)."""
    start = np.zeros(min(FITTED_BETAS, body.num_betas))

    def residuals(betas: np.ndarray) -> np.ndarray:
        return np.concatenate([misfit(betas), betas])

    def jacobian(betas: np.ndarray) -> np.ndarray:
        return scipy.optimize.approx_fprime(betas, residuals, 1e-2)  # The body is float32.

    return scipy.optimize.least_squares(residuals, start, jacobian, ftol=1e-4)


def fit_proportions(
    body: BodyModel,
    gender: str,
    points: np.ndarray,
    matches: Matches,
    size: tuple[float, float] | None = None,
) -> np.ndarray:
    """Betas for a standing pose `points` (N, 3) in metres, and for (height, mass) if known."""
    wanted = _proportions(points, matches)

    def misfit(betas: np.ndarray) -> np.ndarray:
        errors = (_proportions(rest_joints(body, betas, gender), JOINT) - wanted) / _TOLERANCES
        # One wrong bone, such as the trunk that cgspeed's CMU files cut short, must not rule.
        errors[1:] = np.arcsinh(errors[1:])
        if size is None:
            return errors
        return np.append(
            errors, np.subtract(height_and_mass(body, betas, gender), size) / [2e-3, 0.2]
        )

    return _solve(body, misfit).x


def fit_joints(
    body: BodyModel, gender: str, points: np.ndarray, matches: Matches
) -> "scipy.optimize.OptimizeResult":
    """Betas `x` and their `cost`, for a zero pose `points` (N, 3) of a body's own joints."""
    wanted = points[[matches[joint] for joint in JOINT_NAMES]]

    def misfit(betas: np.ndarray) -> np.ndarray:
        errors = rest_joints(body, betas, gender) - wanted
        return (errors - errors.mean(0)).ravel() / 1e-4

    return _solve(body, misfit)
