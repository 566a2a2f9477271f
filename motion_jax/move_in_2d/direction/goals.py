"""The pixels that a user points at, and the points of a clip that must show there."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from motion_jax.body.joints import JOINT
from motion_jax.files.arguments import as_number, shown
from motion_jax.files.errors import InputError
from motion_jax.move_in_2d.direction.script import posture_of
from motion_jax.move_in_2d.floor.siting import Pin
from motion_jax.physics.holds import runs

MAX_VIAS = 50
SEAT_HEIGHT = 0.42  # m, of the stool that the performer sat on


class Goals(NamedTuple):
    """Pixels (2,) of the photo."""

    at: np.ndarray | None = None
    via: Sequence[np.ndarray] = ()
    to: np.ndarray | None = None
    seat: np.ndarray | None = None

    @classmethod
    def of(cls, at: Any, via: Any, to: Any, seat: Any) -> "Goals":
        """From a user's arguments."""
        via = () if via is None else via
        is_one = isinstance(via, str) or not np.iterable(via) or any(map(_is_number, via))
        via = [via] if is_one else list(via)
        if len(via) > MAX_VIAS:
            raise InputError(f"There are {len(via)} places to pass. Give at most {MAX_VIAS}.")
        if to is not None and seat is not None:
            raise InputError("--to and --seat both say where to end. Give one.")
        at, to, seat = (
            None if value is None else _as_pixel(value, name)
            for name, value in (("at", at), ("to", to), ("seat", seat))
        )
        return cls(at, [_as_pixel(one, "via") for one in via], to, seat)

    def check_inside(self, size: tuple[int, int] | None) -> None:
        """Of a photo of that `size`, if there is one."""
        named = [("at", self.at), *(("via", one) for one in self.via), ("to", self.to)]
        for name, pixel in (*named, ("seat", self.seat)):
            if pixel is None:
                continue
            if size is None:
                raise InputError(f"--{name} is a pixel of the photo. Give --scene too.")
            if (pixel < 0).any() or (pixel > size).any():
                raise InputError(
                    f"{pixel[0]:g},{pixel[1]:g} is outside the photo, which is "
                    f"{size[0]} × {size[1]}."
                )

    @property
    def ends(self) -> list[np.ndarray]:
        """All but the start, in order."""
        return [pixel for pixel in (*self.via, self.to, self.seat) if pixel is not None]

    @property
    def pixels(self) -> list[np.ndarray]:
        return self.ends if self.at is None else [self.at, *self.ends]

    @property
    def needs_route(self) -> bool:
        """One pixel can be met by moving the whole clip."""
        return len(self.pixels) > 1

    def pin(self, joints: np.ndarray) -> Pin | None:
        """For a single pixel, and a clip's `joints` (T, 22, 3)."""
        places = joints[:, JOINT["pelvis"]] * [1, 1, 0]
        if self.seat is not None:
            return Pin(places[seated_frame(joints)] + [0, 0, SEAT_HEIGHT], self.seat)
        pixels = self.at, self.to, *self.via
        rows = zip(pixels, (0, -1, len(joints) // 2), strict=False)
        return next((Pin(places[frame], pixel) for pixel, frame in rows if pixel is not None), None)


def _is_number(value: Any) -> bool:
    return not isinstance(value, str) and np.ndim(value) == 0


def _as_pixel(value: Any, name: str) -> np.ndarray:
    parts = value.split(",") if isinstance(value, str) else value
    if np.shape(parts) != (2,):
        raise InputError(f"{name} is {shown(value)}. Give a pixel as (column, row).")
    return np.array([as_number(parts[0], name), as_number(parts[1], name)])


def seated_frame(joints: np.ndarray) -> int:
    """The middle of the first time that the body sits. If it never does, where it is lowest."""
    is_seated = np.array([posture_of(pose) == "sitting" for pose in joints])
    if not is_seated.any():
        return int(joints[:, JOINT["pelvis"], 2].argmin())
    first = runs(is_seated)[0]
    return (first.start + first.stop) // 2
