import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from motion_jax.geometry.ik import two_bone

HINGE, THIGH = np.array([1.0, 0, 0]), np.array([0, -0.45, 0])
SOFT = np.radians(20)


def shin(degrees):
    return Rotation.from_rotvec(np.outer(degrees, HINGE), degrees=True).apply([0, -0.4, 0])


def solved(upper, lower, target, hinge=HINGE, softness=0.0):
    turns = two_bone(upper, lower, target, hinge, softness)
    return [(t @ bone[..., None])[..., 0] for t, bone in zip(turns, (upper, lower), strict=True)]


def test_the_end_reaches_any_target_in_range_even_on_a_skewed_hinge():
    rng, frames = np.random.default_rng(0), Rotation.random(200, rng=0)
    lower = shin(rng.uniform(0, 150, 200)) + 0.04 * HINGE
    target = Rotation.random(200, rng=1).apply([1, 0, 0]) * rng.uniform(0.1, 0.84, (200, 1))
    bones = solved(frames.apply(THIGH), frames.apply(lower), target, frames.apply(HINGE))
    assert_allclose(sum(bones), target, atol=1e-5)


def test_a_straight_leg_bends_the_way_of_its_hinge():
    upper, _ = solved(THIGH, shin(0)[0], np.array([0, -0.7, 0]))
    assert upper[2] > 0.2


def test_a_leg_points_at_a_target_out_of_reach():
    assert_allclose(sum(solved(THIGH, shin(40)[0], np.array([0, 0, 2.0]))), [0, 0, 0.85], atol=1e-4)


@pytest.mark.parametrize("softness", [0, SOFT])
def test_a_limb_on_its_target_does_not_move(softness):
    lower = shin([-5, 0, 1, 10, 90, 170])
    for turn in two_bone(THIGH, lower, THIGH + lower, HINGE, softness):
        assert_allclose(turn, np.tile(np.eye(3), (6, 1, 1)), atol=1e-4)


def test_softness_stops_the_knee_from_snapping_at_full_stretch():
    targets = np.outer(np.linspace(0.8, 0.9, 1001), [0, -1, 0])

    def sharpest_change(softness):
        upper, _ = solved(np.tile(THIGH, (1001, 1)), shin([30]), targets, softness=softness)
        return np.abs(np.diff(upper[:, 2], 2)).max()

    assert sharpest_change(SOFT) < sharpest_change(0) / 100
    assert_allclose(
        sum(solved(THIGH, shin(30)[0], targets[0], softness=SOFT)), targets[0], atol=1e-4
    )


@pytest.mark.parametrize("softness", [0, SOFT])
def test_it_jits_and_has_finite_gradients_on_a_straight_leg(softness):
    lower, targets = shin([0, 0, 0, 50]), np.outer([0.85, 2, 0.6, 0.6], [0, -1, 0])
    arguments = [jnp.asarray(array) for array in (THIGH, lower, targets, HINGE)]
    turns = jax.jit(lambda *arrays: two_bone(*arrays, softness))(*arguments)
    assert_allclose(turns, two_bone(THIGH, lower, targets, HINGE, softness), atol=2e-3)
    gradient = jax.grad(lambda arrays: two_bone(*arrays, softness)[1][:, 1, 2].sum())
    assert all(np.isfinite(part).all() for part in jax.jit(gradient)(arguments))
