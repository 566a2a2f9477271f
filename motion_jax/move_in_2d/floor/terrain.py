"""The free floor seen from above, in metres: how much room each place has, and routes over it."""

import dataclasses
import itertools

import numpy as np
import scipy.sparse
from scipy import ndimage
from scipy.sparse.csgraph import dijkstra

from motion_jax.geometry.arrays import length
from motion_jax.move_in_2d.floor.ground import Floor

_CELLS = 256  # along each side
_USUAL_REACH, _MOST_REACH = 20.0, 200.0  # m
_ROUTE_STRIDE = 2  # cells
_ELBOW_ROOM, _OFF_FLOOR_COST = 0.5, 40.0  # m, and for each metre with no room


@dataclasses.dataclass(frozen=True, eq=False)
class Terrain:
    """For a camera over the origin that looks along +y."""

    rooms: np.ndarray  # (x, y): the distance to the floor's edge, which is negative off the floor
    cell: float  # m

    @classmethod
    def of(cls, floor: Floor, least_reach: float = 0.0) -> "Terrain":
        """It ends where a person would be too small to see, or at `least_reach` metres."""
        ranges, bearings = np.geomspace(0.3, _MOST_REACH, 100)[:, None], np.linspace(-1.2, 1.2, 64)
        points = ranges[..., None] * np.column_stack(
            [np.sin(bearings), np.cos(bearings), 0 * bearings]
        )
        free = ranges[floor.is_free(points).any(1), 0]
        reach = min(1.1 * free[-1], max(_USUAL_REACH, 3 * free[0])) if len(free) else _USUAL_REACH
        cell = max(reach, least_reach) / _CELLS
        places = cls(np.empty(0), cell).places(np.moveaxis(np.indices((_CELLS, _CELLS)), 0, -1))
        is_free = np.pad(floor.is_free(np.pad(places, ((0, 0), (0, 0), (0, 1))))[1:-1, 1:-1], 1)
        inside, outside = map(ndimage.distance_transform_edt, (is_free, ~is_free))
        return cls(cell * (inside - outside), cell)

    def places(self, cells: np.ndarray) -> np.ndarray:
        return self.cell * (cells - np.array([_CELLS / 2, 0]))

    def _cells(self, places: np.ndarray) -> np.ndarray:
        return (
            (places / self.cell + np.array([_CELLS / 2, 0])).round().clip(0, _CELLS - 1).astype(int)
        )

    def room(self, places: np.ndarray) -> np.ndarray:
        """(...) metres, at `places` (..., 2)."""
        cells = self._cells(places)
        beyond = (abs(places - self.places(cells)) - self.cell).clip(0)
        return self.rooms[cells[..., 0], cells[..., 1]] - beyond[..., 0] - beyond[..., 1]

    def nearest_free(self, place: np.ndarray) -> np.ndarray:
        free = self.places(np.argwhere(self.rooms >= min(_ELBOW_ROOM / 2, self.rooms.max())))
        return free[length(free - place).argmin()]

    def route(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """(N, 2): the shortest way that keeps clear of the floor's edge where it can."""
        straight = np.linspace(start, end, int(length(end - start) / self.cell) + 2)
        rooms = self.room(straight)
        if rooms.min() >= min(_ELBOW_ROOM, rooms[0], rooms[-1]) - self.cell:
            return straight
        rooms = self.rooms[::_ROUTE_STRIDE, ::_ROUTE_STRIDE]
        costs = 1 + _OFF_FLOOR_COST * (1 - rooms / _ELBOW_ROOM).clip(0, 2) ** 2
        numbers, edges = np.arange(costs.size).reshape(costs.shape), []
        for step in itertools.product(range(3), range(-2, 3)):
            if step > (0, 0) and np.gcd(*step) == 1:  # With knight's moves, it has 16 directions.
                here = numbers[: len(numbers) - step[0], 2:-2].ravel()
                there = here + step[0] * len(numbers) + step[1]
                edges.append(
                    (np.hypot(*step) * (costs.flat[here] + costs.flat[there]), here, there)
                )
        weights, *ends = map(np.concatenate, zip(*edges, strict=True))
        graph = scipy.sparse.csr_matrix((weights, tuple(ends)), (costs.size,) * 2)
        first, last = (numbers[tuple(self._cells(p) // _ROUTE_STRIDE)] for p in (start, end))
        before, chain = dijkstra(graph, False, last, return_predecessors=True)[1], [first]
        while before[chain[-1]] >= 0:
            chain.append(before[chain[-1]])
        cells = _ROUTE_STRIDE * np.column_stack(np.unravel_index(chain, costs.shape))
        return np.vstack([start, self.places(cells)[1:-1], end])
