"""A photo's floor as a stage: where a clip fits on it, and routes through the goals."""

import dataclasses
import functools
import itertools
from typing import NamedTuple

import numpy as np

from motion_jax.body.layer import BodyModel
from motion_jax.body.motion import Motion
from motion_jax.files.errors import warn
from motion_jax.geometry.arrays import length
from motion_jax.geometry.camera import Camera
from motion_jax.move_in_2d.direction import course as courses
from motion_jax.move_in_2d.direction.course import Course, as_complex, as_points
from motion_jax.move_in_2d.direction.goals import SEAT_HEIGHT, Goals, seated_frame
from motion_jax.move_in_2d.direction.timeline import Window
from motion_jax.move_in_2d.floor import siting
from motion_jax.move_in_2d.floor.ground import Floor
from motion_jax.move_in_2d.floor.siting import Site
from motion_jax.move_in_2d.floor.terrain import Terrain
from motion_jax.move_in_2d.representations import grounded
from motion_jax.move_in_2d.scene import framing

_LEAD_IN = 1.5  # m before the first goal, where no start is given
_CROWN, _STRIDE = 1.8, 0.2  # m: a body's height, and how far a foot gets from under it
_STEERING_STARTS = 4
_OBLIQUE, _CLOSE = 0.7, 4.0  # radians and m


class Route(NamedTuple):
    """In the photo's world, for a camera of that `height`."""

    points: np.ndarray  # (N,), complex
    stops: np.ndarray  # the distance to each goal, and first a 0
    height: float
    facing: float | None  # of a body on the seat at its end

    @property
    def metres(self) -> float:
        return float(self.stops[-1])

    @property
    def has_seat(self) -> bool:
        return self.facing is not None

    def course(self, draft: Motion, body: BodyModel) -> tuple[Course, np.ndarray]:
        """The draft on this route, and the frames in which it must not stray."""
        own, fps = Course.of(draft, body), draft.fps
        arrival = max(seated_frame(draft.joints(body)), 1) if self.has_seat else len(draft) - 1
        course = courses.along_route(own, self.points, arrival, self.facing, fps)
        done = own.progress(fps)[: arrival + 1]
        marks = np.searchsorted(done / done[-1], self.stops[1:-1] / self.metres)
        return course, np.unique([0, *marks, arrival])


@dataclasses.dataclass(frozen=True, eq=False)
class Stage:
    """A floor, with a camera over the origin that looks along +y."""

    floor: Floor
    reach: float = 0.0  # m, out to the furthest goal

    @classmethod
    def of(cls, floor: Floor, goals: Goals) -> "Stage":
        pixels = goals.pixels
        for pixel in pixels:
            floor = Floor(floor.mask, framing.tilted_to(floor.camera, pixel))
        places = [siting.under(floor, pixel, floor.camera.position[2]) for pixel in pixels]
        stage = cls(floor, 2.2 * max((abs(place * [1, 0.6]).max() for place in places), default=0))
        for pixel, place in zip(pixels, places, strict=True):
            if pixel is not goals.seat and stage.terrain.room(place) < -siting.ROOM:
                warn(f"{pixel[0]:g},{pixel[1]:g} seems not to be on free floor. See --show-floor.")
        return stage

    @functools.cached_property
    def terrain(self) -> Terrain:
        return Terrain.of(self.floor, self.reach)

    def proposed(
        self, features: np.ndarray, window: Window, motion: Motion, body: BodyModel
    ) -> Site:
        """Where the denoiser put that `window` of the clip."""
        start, stop = window.start, window.stop
        *_, bearing, distance, cosine, sine = features[start:stop, grounded.PLACEMENT].mean(0)
        rows = (np.arange(start, stop) * len(motion) / len(features)).astype(int)
        own = Course.of(motion[rows], body)
        turn = np.arctan2(sine, cosine) - own.yaw[len(rows) // 2]
        middle = 1j * np.exp(np.clip(distance, -1, 5) - 1j * bearing)
        shift = as_points(middle - own.path.mean() * np.exp(1j * turn))
        return Site(turn, shift, self.floor.camera.position[2])

    def framed(self, motion: Motion, body: BodyModel) -> Camera:
        """Where there is no photo: in the middle, and at first half facing the camera."""
        own = Course.of(motion, body)
        turn = _OBLIQUE - own.yaw[0]
        shift = as_points(1j * _CLOSE - own.path.mean() * np.exp(1j * turn))
        camera = Site(turn, shift, self.floor.camera.position[2]).camera(self.floor)
        return framing.kept_inside(motion.joints(body), camera)

    def site(
        self, motion: Motion, body: BodyModel, goals: Goals, proposed: Site
    ) -> tuple[Site, float]:
        """The best site for a clip as it is, and its misfit."""
        joints, root = motion.joints(body), motion.world_rotations()[:, 0]
        pin = goals.pin(joints)
        site = siting.best_site(joints, root, self.floor, self.terrain, proposed, pin)
        seat = pin.point if pin and goals.seat is not None else None
        return site, float(siting.misfit(joints, site, self.floor, self.terrain, seat))

    def _lack(self, height: float, places: np.ndarray) -> np.ndarray:
        """(...) metres of room that a body lacks at `places` (..., 2)."""
        crowns = np.concatenate([places, np.full_like(places[..., :1], _CROWN)], -1)
        room, outside = siting.trespass(crowns, np.asarray(height), self.floor, self.terrain)
        return (siting.ROOM + _STRIDE - room).clip(0) + outside.clip(0)

    def steered(self, draft: Course, site: Site, goals: Goals, fps: float) -> Course:
        """In the photo's world. It starts as at `site`, or as near to that as there is room. One
        that must end at a goal is steered backward from there."""
        course, height = draft.moved(site.turn, as_complex(site.shift)), float(site.height)
        lack, order = functools.partial(self._lack, height), -1 if goals.ends else 1
        course = Course(course.path[::order], course.yaw[::order])
        start = course.path[0]
        if goals.at is None and not goals.ends:
            cells = np.argwhere(self.terrain.rooms >= min(0, self.terrain.rooms.max()))
            free = self.terrain.places(cells) * height / self.floor.camera.position[2]
            start = as_complex(free[(20 * lack(free) + abs(as_complex(free) - start)).argmin()])
        centred = course.moved(0, -course.path[0])
        turns = np.linspace(0, 2 * np.pi, _STEERING_STARTS if goals.seat is None else 1, False)
        tries = [courses.steered(centred.moved(turn, start), lack, fps) for turn in turns]
        best = min(tries, key=lambda pair: pair[1])[0]
        return Course(best.path[::order], best.yaw[::order])

    def route(self, goals: Goals) -> Route:
        """Through all the goals, for the lowest camera that shows a head at each."""
        usual = self.floor.camera.position[2]
        pixels = goals.pixels

        def places_at(height: float) -> list[np.ndarray]:
            """In the terrain's metres, which are those of the usual height."""
            above = [SEAT_HEIGHT * (pixel is goals.seat) for pixel in pixels]
            rows = zip(pixels, above, strict=True)
            return [siting.under(self.floor, p, height, z) * usual / height for p, z in rows]

        def cut_off(height: float) -> float:
            crowns = np.insert(np.array(places_at(height)) * height / usual, 2, _CROWN, axis=1)
            outside = siting.trespass(crowns, np.asarray(height), self.floor, self.terrain)[1]
            return outside.max().clip(0) + 0.1 * abs(height - usual)

        height = min(np.linspace(usual, siting.HEIGHTS[1], 6), key=cut_off)
        places, facing = places_at(height), None
        if goals.at is None:
            away = (places[0] - places[1]) / max(length(places[0] - places[1]), 1e-6)
            places.insert(0, self.terrain.nearest_free(places[0] + _LEAD_IN * away))
        if goals.seat is not None:
            seat, front = places[-1], self._in_front_of(places[-1])
            facing, places[-1] = float(np.angle(1j * as_complex(front - seat))), front
        legs = [self.terrain.route(*pair) for pair in itertools.pairwise(places)]
        if goals.seat is not None:
            legs[-1] = np.vstack([legs[-1], seat])
        points, stops = courses.rounded([leg * height / usual for leg in legs])
        return Route(points, stops, height, facing)

    def _in_front_of(self, seat: np.ndarray) -> np.ndarray:
        """Where the feet go: toward the free floor, and else toward the camera."""
        ways = as_points(np.exp(1j * np.linspace(0, 2 * np.pi, 36, endpoint=False)))
        rooms = self.terrain.room(seat + ways[:, None] * np.array([[0.5], [0.8], [1.1]]))
        merits = np.minimum(rooms, siting.ROOM).mean(1) - 0.05 * ways @ seat / length(seat)
        return seat + siting.SEAT_REACH * ways[merits.argmax()]
