import numpy as np
import pytest

from motion_jax.geometry.camera import looking_at
from motion_jax.render import raster
from motion_jax.render.raster import rasterise
from motion_jax.render.shadows import exposure, floor_shadow

SQUARE = np.array([[0, 1, 2], [0, 2, 3]])


def level_square(half, height):
    return np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * half + [0, 0, height]


def pixel_centres(camera):
    return np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), -1) + 0.5


def cast_rays(vertices, faces, camera):
    """Depth (F, H, W) of every face along every ray, by solving for the crossing."""
    rays = camera.rays(pixel_centres(camera))
    depths = []
    for a, b, c in vertices[faces]:
        system = np.stack(np.broadcast_arrays(rays, a - b, a - c), -1)
        depth, u, v = np.moveaxis(np.linalg.solve(system, a - camera.position), -1, 0)
        depths.append(np.where((depth > 0) & (u >= 0) & (v >= 0) & (u + v <= 1), depth, np.inf))
    return np.array(depths)


def test_the_camera_has_x_to_the_right_and_z_up():
    camera = looking_at([0, -4, 1], [0, 0, 1], focal=100, width=80, height=60)
    np.testing.assert_allclose(camera.project(np.array([1.0, 0, 1.4])), [65, 20])
    np.testing.assert_allclose(camera.enlarged(2).project(np.array([1.0, 0, 1.4])), [130, 40])


@pytest.mark.parametrize("batch", [7, 1 << 20])
def test_random_faces_around_the_camera_match_ray_casting(batch, monkeypatch):
    monkeypatch.setattr(raster, "_BATCH", batch)
    vertices = np.random.default_rng(0).normal(size=(36, 3))
    faces = np.arange(36).reshape(12, 3)
    camera = looking_at([0.3, -1.2, 0.2], [0, 0, 0], focal=14, width=40, height=30)
    assert (camera.to_camera_space(vertices)[:, 2] < 0).any()
    depths, fragments = cast_rays(vertices, faces, camera), rasterise(vertices, faces, camera)
    covered = np.isfinite(depths.min(0))
    assert 0.2 < covered.mean() < 1
    np.testing.assert_array_equal(fragments.face, np.where(covered, depths.argmin(0), -1))
    np.testing.assert_allclose(fragments.depth, depths.min(0), rtol=1e-6)
    hits = camera.rays(pixel_centres(camera))[covered] * depths.min(0)[covered, None]
    points = fragments.interpolate(vertices, faces)
    np.testing.assert_allclose(points, camera.position + hits, atol=1e-5)


def test_a_square_covers_its_pixels_with_no_crack_on_a_diagonal_through_their_centres():
    camera = looking_at([0, 0, 2], [0, 0, 0], focal=16, width=32, height=32)
    expected = np.full((32, 32), np.inf)
    expected[8:24, 8:24] = 2
    for faces, cull in [(SQUARE, True), (SQUARE[:, ::-1], False)]:
        np.testing.assert_allclose(
            rasterise(level_square(1, 0), faces, camera, cull).depth, expected
        )
    assert (rasterise(level_square(1, 0), SQUARE[:, ::-1], camera, cull=True).face == -1).all()


def test_faces_without_area_or_out_of_view_draw_nothing():
    camera = looking_at([0, 0, 2], [0, 0, 0], focal=16, width=8, height=8)
    for vertices in (np.zeros((4, 3)), level_square(1, 5), level_square(1, 0) + 50 * np.eye(3)[0]):
        assert (rasterise(vertices, SQUARE, camera).face == -1).all()


def test_a_shadow_falls_along_the_light_and_is_half_dark_at_its_edge():
    light = np.array([0.6, 0, 0.8])
    points = np.array([[-0.6, 0], [-0.9, 0], [-0.6, 0.3], [0, 0], [9, 9]])
    shadow = floor_shadow(level_square(0.3, 0.8), SQUARE, light, points, spread=0.05, reach=1e3)
    np.testing.assert_allclose(shadow, [1, 0.5, 0.5, 0, 0], atol=0.06)


def test_a_roof_shades_only_what_is_under_it():
    vertices = np.vstack([level_square(0.3, 1), level_square(0.1, 0), level_square(0.6, -1)])
    faces, up = np.vstack([SQUARE, SQUARE + 4, SQUARE + 8]), np.array([0.0, 0, 1])
    lit = exposure(vertices, np.tile(up, (12, 1)), faces, up)
    np.testing.assert_allclose(lit, np.repeat([1, 0, 1], 4))


@pytest.mark.parametrize("side", [2, 3])
def test_multisampling_shades_a_flat_block_once_and_keeps_every_outline(side):
    vertices = np.vstack([level_square(0.83, 0), level_square(0.31, 0.02)])
    faces = np.vstack([SQUARE, SQUARE + 4])
    camera = looking_at([0, 0, 2], [0, 0, 0], focal=23, width=24, height=24).enlarged(side)
    seen, copies, originals = raster.multisample(vertices, faces, camera, side)
    squares = np.full(camera.height * camera.width, -1)
    squares[seen.pixels] = seen.face // 2
    squares[copies] = squares[originals]
    np.testing.assert_equal(squares, rasterise(vertices, faces, camera).face.ravel() // 2)
    assert len(seen.pixels) < (squares >= 0).sum() / 2
