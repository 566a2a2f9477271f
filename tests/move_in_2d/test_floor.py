"""The floor: its masks, its geometry, finding it, and choosing a place on it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import ExifTags, Image

from benchmarks.directing.photos import FLOORS, photos_of
from motion_jax import InputError, InputWarning
from motion_jax.geometry.camera import centred_camera
from motion_jax.move_in_2d import Floor, draw_floor, find_floor
from motion_jax.move_in_2d.floor import siting
from motion_jax.move_in_2d.floor.ground import MAP_SHAPE
from motion_jax.move_in_2d.floor.masks import read_mask, read_outlines
from motion_jax.move_in_2d.floor.terrain import Terrain
from motion_jax.move_in_2d.scene import looking, pictures
from motion_jax.move_in_2d.scene.lens import focal_of
from motion_jax.move_in_2d.scene.panoramas import cut_mask, cut_view, read_panorama
from motion_jax.move_in_2d.scene.placing import aimed, angles, place_on_floor
from tests.support.rooms import CAMERA, room


def test_a_place_is_free_where_the_room_has_floor():
    points = np.random.default_rng(0).uniform([-4, -2, 0], [4, 10, 2], (2000, 3))
    x, y = points[:, :2].T
    in_room = (abs(x) < 2) & (y < 7) & ~((abs(x) < 0.6) & (abs(y - 4.5) < 0.4))
    column, row = CAMERA.project(points * [1, 1, 0]).T
    shows = (y > 0) & (abs(column - 200) < 200) & (abs(row - 150) < 150)
    assert (room().is_free(points) == (in_room & shows)).mean() > 0.99


def test_the_denoisers_map_has_near_rows_first_and_left_columns_first():
    mask = np.zeros((2, 2), bool)
    mask[1, 0] = True  # the lower left quarter of the picture
    seen = Floor(mask, CAMERA).from_above()
    assert seen.shape == MAP_SHAPE and seen.max() == 1
    assert not seen[:, 8:].any() and not seen[7:].any()
    turned = centred_camera(
        aimed(-0.25, yaw=2.0), np.array([5, 3, 1.45]), 280, np.array([400, 300])
    )
    assert_allclose(Floor(mask, turned).from_above(), seen)


def test_room_is_the_distance_to_the_nearest_wall():
    rooms = Terrain.of(room()).room(np.array([[0, 6.0], [1.7, 6], [3, 6], [0, 4.5], [0, 50]]))
    assert_allclose(rooms, [1, 0.3, -1, -0.4, -43], atol=0.12)


def test_a_route_goes_round_a_table():
    terrain = Terrain.of(room())
    route = terrain.route(np.array([0, 3.2]), np.array([0, 6.0]))
    assert_allclose(route[[0, -1]], [[0, 3.2], [0, 6]])
    assert terrain.room(route).min() > 0.25
    assert np.linalg.norm(np.diff(route, axis=0), axis=1).sum() < 4.6


def test_a_clip_that_is_proposed_in_a_wall_is_moved_onto_the_floor(clip, body):
    floor, joints = room(), clip[:30].joints(body)
    wall = siting.Site(0.0, np.array([3.0, 8]), 1.45)
    site = siting.best_site(joints, clip.world_rotations()[:30, 0], floor, Terrain.of(floor), wall)
    assert not Floor(floor.mask, wall.camera(floor)).is_free(joints).any()
    assert Floor(floor.mask, site.camera(floor)).is_free(joints[:, [0, 10, 11]]).all()
    pixels = site.camera(floor).project(joints)
    assert (pixels > 0).all() and (pixels < (400, 300)).all()


def test_takes_are_staged_on_free_floor_only(clip, body):
    generator, floor, joints = np.random.default_rng(0), room(), clip[:30].joints(body)
    lens = CAMERA.moved(-CAMERA.position)
    for _ in range(20):
        camera = place_on_floor(joints, lens, floor.mask, generator)
        columns, rows = camera.project(joints[:, [10, 11]] * [1, 1, 0]).astype(int).T
        assert floor.mask[rows, columns].mean() > 0.95
    assert place_on_floor(joints, lens, ~np.ones((3, 3), bool), generator) is None


def test_a_mask_is_cut_as_its_panorama_is():
    mask = np.random.default_rng(0).random((8, 16)).repeat(32, 0).repeat(32, 1) > 0.5
    picture = np.asarray(cut_view(np.uint8(255 * np.stack([mask] * 3, -1)), CAMERA, 2.0))
    assert (cut_mask(mask, CAMERA, 2.0, (200, 150)) == (picture[::2, ::2, 0] > 127)).mean() > 0.97


@pytest.mark.parametrize("kind", ["1", "L", "labels", "RGB", "layer", "I;16"])
def test_a_mask_as_any_tool_saves_it(kind, tmp_path):
    mask = room().mask
    picture = Image.fromarray(mask)
    if kind == "layer":
        picture = Image.fromarray(np.uint8(np.where(mask[..., None], [255, 0, 0, 128], 0)))
    elif kind in ("labels", "I;16"):
        picture = Image.fromarray(np.uint8(mask) if kind == "labels" else np.uint16(mask) * 65535)
    else:
        picture = picture.convert(kind)
    picture.save(tmp_path / "mask.png")
    assert (read_mask(tmp_path / "mask.png", (800, 600)) == mask).all()
    with pytest.raises(InputError, match="same shape"):
        read_mask(tmp_path / "mask.png", (600, 800))


def test_a_panorama_with_no_outline_is_named():
    assert read_outlines(FLOORS, ["inside/Lobby"])["inside/Lobby"].shape == (512, 1024)
    with pytest.raises(InputError, match=r"Add attic\.png"):
        read_outlines(FLOORS, ["lobby", "attic"])


TAG = ExifTags.Base


@pytest.mark.parametrize(
    ("tags", "degrees"),
    [
        ({TAG.FocalLengthIn35mmFilm: 50}, 39.6),  # as lens makers state it, along the longer side
        ({TAG.FocalLengthIn35mmFilm: 0}, 65),
        ({}, 65),
        (
            {  # 18 mm on a sensor of 22.3 mm, in a photo that was scaled down since
                TAG.FocalLength: 18.0,
                TAG.FocalPlaneXResolution: 6000 / 22.3 * 25.4,
                TAG.FocalPlaneResolutionUnit: 2,
                TAG.ExifImageWidth: 6000,
            },
            63.6,
        ),
    ],
)
@pytest.mark.parametrize(("orientation", "suffix"), [(1, "jpg"), (6, "jpg"), (6, "png")])
def test_the_lens_comes_from_exif(tags, degrees, orientation, suffix, tmp_path):
    exif = Image.Exif()
    exif[TAG.Orientation] = orientation
    exif[ExifTags.IFD.Exif] = tags
    mode = "RGBA" if suffix == "png" else "RGB"
    Image.new(mode, (300, 200)).save(tmp_path / f"photo.{suffix}", exif=exif)
    photo = pictures.read_photo(tmp_path / f"photo.{suffix}")
    assert 2 * np.degrees(np.arctan(150 / focal_of(photo))) == pytest.approx(degrees, abs=0.1)
    assert focal_of(photo, 90) == pytest.approx(photo.width / 2)


def test_the_finder_agrees_with_the_outlines_of_unseen_places(generator, real_data, tmp_path):
    for folder in ("panoramas", "more-panoramas"):
        for path in real_data(f"{folder}").iterdir():
            (tmp_path / path.name).symlink_to(path)
    shared, either, tilts = 0, 0, []
    for photo in photos_of(tmp_path, "val", 3):
        found = find_floor(photo.picture, field_of_view=photo.degrees, model=generator)
        mask = np.asarray(Image.fromarray(found.mask).resize(photo.picture.size))
        shared += (mask & photo.floor.mask).sum()
        either += (mask | photo.floor.mask).sum()
        tilts.append(angles(found.camera.rotation)[0] - angles(photo.floor.camera.rotation)[0])
    assert shared / either > 0.75 and np.degrees(np.abs(tilts).mean()) < 5


def test_a_photo_with_no_floor_gets_a_warning(generator, real_data):
    upward = centred_camera(aimed(0.7), np.zeros(3), 300, np.array([400, 300]))
    for name in ("park", "workshop"):
        photo = cut_view(read_panorama(real_data(f"panoramas/{name}.jpg"), 60), upward, 0.5)
        with pytest.warns(InputWarning, match="No floor was found"):
            find_floor(photo, model=generator)


def test_a_users_mask_is_taken_and_drawn():
    photo = Image.new("RGB", (400, 300), "white")
    floor = looking.floor_in(photo, None, 70, np.float32(room().mask))
    red = np.asarray(draw_floor(floor, photo))[..., 0]
    assert ((red < 200) == room().mask).mean() > 0.99
    with pytest.raises(InputError, match="all black"):
        looking.floor_in(photo, None, None, np.zeros((3, 4)))
