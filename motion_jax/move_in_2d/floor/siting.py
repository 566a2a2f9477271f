"""Chooses a clip's place, heading and size, so that it stays on the floor and in the picture.

A photo does not say how high its camera was. The higher it is taken to be, the further away the
same pixel of floor is, and the smaller a person there looks.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from motion_jax.body.heading import heading
from motion_jax.geometry import rotations
from motion_jax.geometry.arrays import Array, length
from motion_jax.geometry.camera import Camera
from motion_jax.move_in_2d.floor.ground import Floor
from motion_jax.move_in_2d.floor.terrain import Terrain
from motion_jax.move_in_2d.scene.placing import WATCHED

HEIGHTS = (1.15, 1.9)  # m, of the camera
ROOM = 0.25  # m that is wanted between a foot and the edge of the floor
_ROOMS = np.array([ROOM, ROOM, 0, 0, ROOM, 0])  # for each of the `WATCHED` joints
_FLESH = np.array([0.1, 0.1, 0.15, 0.15, 0.15, 0.24])  # m, by which the skin may pass each
_FRAMES, _TRIES = 10, (3000, 400, 400)
# What a choice costs beside a metre off the floor: an unusual height, a far place, a back that is
# turned to the camera, and a change from what the denoiser chose.
_ODD_HEIGHT, _FAR, _TURNED_AWAY, _CHANGE = 0.5, 0.03, 0.01, 0.01
SEAT_REACH = 0.55  # m around a seat, which is not free floor


class Site(NamedTuple):
    """Turns and moves a clip into the photo's world, whose camera is `height` over the origin.

    For many sites at once, each field has a leading axis.
    """

    turn: Array
    shift: np.ndarray  # (2,)
    height: Array

    def into_photo(self, points: np.ndarray) -> np.ndarray:
        """(..., N, 3), from the clip's `points` (N, 3)."""
        turned = points @ rotations.about_z(-np.asarray(self.turn, float))
        turned[..., :2] += self.shift[..., None, :]
        return turned

    def camera(self, floor: Floor) -> Camera:
        """The photo's camera, in the clip's world."""
        turn = rotations.about_z(np.float64(self.turn))
        position = np.append(-self.shift, self.height) @ turn
        return dataclasses.replace(
            floor.camera, rotation=floor.camera.rotation @ turn, position=position
        )


class Pin(NamedTuple):
    """A point of the clip that must show at a pixel."""

    point: np.ndarray  # (3,)
    pixel: np.ndarray


def under(floor: Floor, pixel: np.ndarray, height: Array, above: float = 0.0) -> np.ndarray:
    """(..., 2): what shows at `pixel` and is so far `above` the floor, for a camera's `height`."""
    ray = floor.camera.rays(np.asarray(pixel))
    return (np.asarray(height)[..., None] - above) * ray[:2] / -ray[2]


def pinned(site: Site, pin: Pin, floor: Floor) -> Site:
    place = under(floor, pin.pixel, site.height, pin.point[2])
    return site._replace(shift=place - (rotations.about_z(site.turn) @ pin.point)[..., :2])


def trespass(
    points: np.ndarray, height: np.ndarray, floor: Floor, terrain: Terrain
) -> tuple[np.ndarray, np.ndarray]:
    """For `points` (..., 3) of the photo's world, in metres: their room on the floor, and how far
    they are outside the picture. The camera's `height` broadcasts to (...)."""
    camera, scale = floor.camera, height / floor.camera.position[2]
    seen = points @ camera.rotation.T - height[..., None] * camera.rotation[:, 2]
    beyond = abs(seen[..., :2]) - camera.centre / camera.focal * seen[..., 2:]
    room = scale * terrain.room(points[..., :2] / scale[..., None])
    return room, np.maximum(beyond[..., 0], beyond[..., 1])


def misfit(
    joints: np.ndarray, site: Site, floor: Floor, terrain: Terrain, seat: np.ndarray | None = None
) -> np.ndarray:
    """(...) metres, and 0 if the clip has all the room that it wants. `seat` is in its world."""
    count = max(_FRAMES, min(len(joints) // 8, 4 * _FRAMES))
    points = joints[np.linspace(0, len(joints) - 1, count).astype(int)][:, WATCHED]
    placed = site.into_photo(points.reshape(-1, 3)).reshape(*np.shape(site.turn), *points.shape)
    room, outside = trespass(placed, np.asarray(site.height)[..., None, None], floor, terrain)
    lack = (_ROOMS - room).clip(0) * (_ROOMS > 0)
    if seat is not None:  # The feet must still be on the floor, if only just.
        lack = np.where(length((points - seat)[..., :2]) < SEAT_REACH, 0, lack)
        lack[..., :2] = np.maximum(lack[..., :2], -room[..., :2])
    worst = (lack + (outside + _FLESH).clip(0)).max(-1)
    return worst.mean(-1) + 0.3 * worst.max(-1)


def best_site(
    joints: np.ndarray,
    root: np.ndarray,
    floor: Floor,
    terrain: Terrain,
    proposed: Site,
    pin: Pin | None = None,
) -> Site:
    """Near the `proposed` site if that fits. `root` (T, 3, 3) is the pelvis's rotation."""
    generator, usual = np.random.default_rng(0), floor.camera.position[2]
    middle, facing = joints[:, 0].mean(0), heading(root.mean(0))
    free = terrain.places(np.argwhere(terrain.rooms >= min(0, terrain.rooms.max())))
    chances = np.maximum(length(free), terrain.cell) ** -2
    wanted = proposed.into_photo(middle[None])[0, :2]
    seat = pin.point if pin and pin.point[2] else None

    def site_at(turn: np.ndarray, place: np.ndarray, height: np.ndarray) -> Site:
        site = Site(turn, place - (rotations.about_z(turn) @ middle)[:, :2], height)
        return pinned(site, pin, floor) if pin else site

    count = _TRIES[0]
    height = generator.uniform(*HEIGHTS, count)
    turn = generator.uniform(-np.pi, np.pi, count)
    place = generator.choice(free, count, p=chances / chances.sum()) * height[:, None] / usual
    turn[0], place[0], height[0] = proposed.turn, wanted, proposed.height
    for spread, count in zip((0.3, 0.1, 0), (*_TRIES[1:], 0), strict=True):
        sites = site_at(turn, place, height)
        place = sites.into_photo(middle[None])[:, 0, :2]
        costs = misfit(joints, sites, floor, terrain, seat)
        costs += _ODD_HEIGHT * np.log(height / usual) ** 2 + _FAR * np.log(length(place) + 1)
        costs -= _TURNED_AWAY * np.cos(turn + facing + np.arctan2(*place.T))
        costs += _CHANGE * (length(place - wanted) / length(wanted) - np.cos(turn - proposed.turn))
        best = costs.argmin()
        if count:
            steps = spread * generator.normal(size=(count, 4)) * (np.arange(count) > 0)[:, None]
            turn, place = turn[best] + steps[:, 0], place[best] + steps[:, 1:3]
            height = (height[best] + steps[:, 3] / 3).clip(*HEIGHTS)
    return Site(*(field[best] for field in sites))
