import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import ConvexHull

from motion_jax import body as smpl
from motion_jax import physics
from motion_jax.physics import balance, contact, mass, support

FPS = 1000
TIMES = np.arange(-2, 3)[:, None, None] / FPS


def zmp_of(points, shares, variant="correct"):
    """At time 0, for point masses that move as `points` (5, V, 3)."""
    shares = np.array(shares)
    centre = physics.centre_of_mass(points, shares)
    rate = physics.angular_momentum_rate(points, shares, FPS)
    acceleration = balance.acceleration(centre, FPS, axis=0)
    return physics.zero_moment_point(centre[1:-1], acceleration, rate, variant)[1]


@pytest.mark.parametrize(
    ("acceleration", "variant", "shift"),
    [
        ([0, 0, 0], "correct", [0, 0]),
        ([1, 0, 0], "correct", [-0.1020, 0]),
        ([0, -1, 0], "correct", [0, 0.1020]),
        ([1, 0, 3], "correct", [-0.0781, 0]),
        ([1, 0, 0], "authors", [-0.1020, 0]),
        ([1, 0, 3], "authors", [-0.1471, 0]),
    ],
)
def test_zmp_of_a_rigid_translation(acceleration, variant, shift):
    points = np.array([[2, 3, 0.5], [2, 3, 1.5]]) + TIMES**2 / 2 * acceleration
    assert_allclose(zmp_of(points, [0.5, 0.5], variant) - [2, 3], shift, atol=1e-4)


@pytest.mark.parametrize("heading", [0, 1, 2.5])
def test_zmp_of_a_toppling_rod_is_its_pivot(heading):
    """A hinge passes no moment. This fixes the sign of the angular momentum term on both axes."""
    radii, tilt = np.array([0.4, 1.6]), 0.3
    angle = tilt + TIMES**2 / 2 * 9.8 * np.sin(tilt) * radii.sum() / (radii**2).sum()
    along = np.sin(angle) * [np.cos(heading), np.sin(heading), 0] + np.cos(angle) * [0, 0, 1]
    assert_allclose(zmp_of(radii[:, None] * along + [1, 2, 0], [0.5, 0.5]), [1, 2], atol=1e-5)


def test_free_fall_has_a_finite_zmp_and_gradient():
    def total(acceleration):
        return physics.zero_moment_point(jnp.ones(3), acceleration, jnp.ones(3)).sum()

    value, gradient = jax.value_and_grad(total)(jnp.array([1, 0, -9.8]))
    assert np.isfinite([value, *gradient]).all()


def test_centre_of_pressure_weighs_by_depth_and_area_and_lets_go_in_flight():
    points, areas = np.array([[[0, 0, -0.01], [1, 0, 0.02]]]), np.array([1.0, 3.0])
    centre, lifted = np.array([[5.0, 6, 1]]), 3 * np.exp(-0.6)
    assert_allclose(physics.centre_of_pressure(points, areas, centre), [[lifted / (2 + lifted), 0]])
    assert_allclose(
        physics.centre_of_pressure(points + np.array([0, 0, 0.3]), areas, centre), [[5, 6]]
    )
    assert np.isfinite(jax.grad(balance.pressure)(-50.0))


def test_contact_terms_average_only_the_offending_valid_frames():
    lowest, valid = np.array([-0.03, -0.01, -0.004, 0.004, 0.02, 0.5]), np.arange(6) < 5
    assert contact.penetration(lowest, valid).value == pytest.approx(0.02)
    assert contact.floating(lowest, valid).value == pytest.approx(0.02)
    assert contact.penetration(np.zeros(3)).value == 0


def test_sliding_counts_a_joint_that_is_low_in_both_frames():
    joints = np.ones((3, 22, 3))
    joints[:, 10] = [[0, 0, 0.01], [0.03, 0.04, 0.01], [1, 1, 0.02]]
    assert contact.sliding(joints).value == pytest.approx(0.05 / 8)
    assert not np.any(jax.grad(lambda joints: contact.sliding(joints).value)(jnp.zeros((3, 22, 3))))


def test_base_of_support_takes_low_still_vertices():
    square = [[0, 0, 0], [1, 0, 0], [1, 1, 0.04], [0, 1, -0.1]]
    points, velocities = np.array([*square, [5, 5, 0.06], [9, 9, 0]]), np.zeros((6, 3))
    velocities[5, 2] = 0.5
    base = physics.base_of_support(points, velocities)
    distances = [support.signed_distance(np.array(p), base) for p in ([0.5, 0.3], [2, 0.5], [4, 5])]
    assert_allclose(distances, [-0.3, 1, 5])
    assert (
        physics.base_of_support(np.array([[0.0, 0, 0], [1, 1, 0], [2, 2, 0]]), velocities[:3])
        is None
    )


def test_part_masses_add_up_and_are_anatomical(body):
    betas = np.linspace(-1, 1, 10)
    parts, rest = physics.cut_into_parts(body), smpl.shape_body(body, betas, "male").vertices
    masses = dict(zip(mass.PART_NAMES, mass.part_masses(parts, rest), strict=True))
    total = smpl.height_and_mass(body, betas, "male")[1]
    assert sum(masses.values()) == pytest.approx(total, rel=1e-4)
    assert masses["left_thigh"] == pytest.approx(masses["right_thigh"], rel=0.01)
    # The shares of Winter's anthropometric table, which cuts the limbs a little differently.
    for part, share in {"left_thigh": 0.1, "left_lower_leg": 0.061, "left_forearm": 0.022}.items():
        assert masses[part] / total == pytest.approx(share, rel=0.35)
    assert masses["head"] < 985 * ConvexHull(rest[parts.part_vertices[1] > 0]).volume
    assert_allclose(mass.part_masses(parts, rest + 1), list(masses.values()), rtol=1e-3)


def test_the_lumped_centre_of_mass_is_near_the_solid_one(body):
    parts, rest = (
        physics.cut_into_parts(body),
        smpl.shape_body(body, np.zeros(1), "neutral").vertices,
    )
    corners = rest[body.faces]
    solid = np.average(corners.sum(1) / 4, axis=0, weights=np.linalg.det(corners))
    shares = physics.vertex_shares(parts, rest)
    assert np.linalg.norm(shares @ rest - solid) < 0.025
    assert_allclose(jax.jit(physics.vertex_shares)(parts, rest), shares, rtol=1e-3, atol=1e-9)


def test_the_floor_is_found_despite_flight_and_glitches(sample, body):
    motion = sample[:200].raised(0.4)
    motion.translation[50, 2] -= 1
    assert contact.floor_height(motion, body) == pytest.approx(0.4, abs=0.01)
