import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation, Slerp

from motion_jax.geometry import kinematics, rotations

AXES = Rotation.random(60, rng=0).apply([1, 0, 0])
ANGLES = np.concatenate([[0, 1e-7, 1e-4, 2e-3, np.pi - 1e-3], np.linspace(0.01, 3.1, 55)])
VECTORS = AXES * ANGLES[:, None]
MATRICES = Rotation.from_rotvec(VECTORS).as_matrix()


@pytest.fixture(params=[np, jnp], ids=["numpy", "jax"])
def xp(request):
    return request.param


def test_axis_angle_matches_scipy_with_any_leading_axes(xp):
    matrices = rotations.from_axis_angle(xp.asarray(VECTORS.reshape(4, 15, 3)))
    assert isinstance(matrices, xp.ndarray)
    assert_allclose(matrices.reshape(-1, 3, 3), MATRICES, atol=1e-6)
    assert_allclose(rotations.to_axis_angle(xp.asarray(MATRICES)), VECTORS, atol=2e-6)


def test_a_half_turn_survives_the_round_trip(xp):
    half_turns = Rotation.from_rotvec(np.pi * np.vstack([np.eye(3), AXES])).as_matrix()
    again = rotations.from_axis_angle(rotations.to_axis_angle(xp.asarray(half_turns)))
    assert_allclose(again, half_turns, atol=2e-6)


def test_6d_is_the_first_two_rows_and_ignores_their_scale_and_shear(xp):
    rows = np.asarray(rotations.to_6d(xp.asarray(MATRICES)))
    assert_allclose(rows[:, 3:], MATRICES[:, 1], atol=1e-7)
    skewed = np.hstack([3 * rows[:, :3], 0.5 * rows[:, 3:] + rows[:, :3]])
    assert_allclose(rotations.from_6d(xp.asarray(skewed)), MATRICES, atol=1e-6)


def test_angle_between_is_accurate_from_zero_to_a_half_turn(xp):
    start = Rotation.random(60, rng=1).as_matrix()
    angles = rotations.angle_between(xp.asarray(start), xp.asarray(start @ MATRICES))
    assert_allclose(angles, ANGLES, atol=1e-6)


def test_slerp_matches_scipy():
    ends, times = Rotation.random(2, rng=2), np.linspace(0, 1, 7)
    assert_allclose(
        rotations.slerp(*ends.as_matrix(), times), Slerp([0, 1], ends)(times).as_matrix(), atol=1e-9
    )


@pytest.mark.parametrize("target", [AXES[::-1], AXES, -AXES], ids=["any", "same", "opposite"])
def test_swing_is_the_smallest_turn_onto_the_target(xp, target):
    turn = rotations.swing(xp.asarray(2 * AXES), xp.asarray(target))
    assert_allclose(rotations.rotate(turn, AXES), target, atol=1e-5)
    assert_allclose(
        np.cos(rotations.angle_between(turn, np.eye(3))), (AXES * target).sum(-1), atol=1e-5
    )


@pytest.mark.slow
def test_jacobians_at_the_identity_are_the_analytic_ones():
    zero, generators = jnp.zeros(3), np.cross(np.eye(3)[:, None], np.eye(3)).transpose(2, 1, 0)
    assert_allclose(jax.jacrev(rotations.from_axis_angle)(zero), generators)
    round_trip = jax.jacrev(lambda v: rotations.to_axis_angle(rotations.from_axis_angle(v)))
    assert_allclose(round_trip(zero), np.eye(3), atol=1e-6)
    assert np.isfinite(jax.grad(rotations.angle_between)(jnp.eye(3), jnp.eye(3))).all()
    assert np.isfinite(jax.jacrev(rotations.swing)(jnp.ones(3), jnp.ones(3))).all()


def test_a_planar_arm_reaches_where_trigonometry_says(xp):
    parents, angles = (-1, 0, 1), np.array([0.3, 0.9, -0.4])
    local = rotations.about_z(xp.asarray(angles))
    world = kinematics.to_world(local, parents)
    offsets = np.array([[9.0, 9, 9], [2, 0, 0], [1, 0, 0]])
    hand = kinematics.positions_from_root(world, offsets, parents)[2]
    expected = [2 * np.cos(0.3) + np.cos(1.2), 2 * np.sin(0.3) + np.sin(1.2), 0]
    assert_allclose(hand, expected, atol=1e-6)
    assert_allclose(kinematics.to_local(world, parents), local, atol=1e-6)
