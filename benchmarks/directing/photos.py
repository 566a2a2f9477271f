"""Photos of places that the model has not seen, each with its outlined floor."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from motion_jax.geometry.camera import centred_camera
from motion_jax.move_in_2d import Floor
from motion_jax.move_in_2d.floor.masks import read_outlines
from motion_jax.move_in_2d.scene.panoramas import cut_mask, cut_view, read_panorama
from motion_jax.move_in_2d.scene.placing import aimed

FLOORS = Path(__file__).parents[2] / "configs" / "floors"
# Whether each is indoors.
PLACES = {
    "val": {
        **dict.fromkeys(("peppermint_powerplant", "blocky_photo_studio"), True),
        **dict.fromkeys(("sunset", "rainforest_trail"), False),
    },
    "test": {
        **dict.fromkeys(("esplanade", "brown_photostudio_01"), True),
        **dict.fromkeys(("workshop", "brown_photostudio_02"), True),
        **dict.fromkeys(("park", "modern_buildings_2", "narrow_moonlit_road"), False),
    },
}
SIZES = ((640, 480), (640, 360), (640, 427), (480, 640))
LEAST_FLOOR = 0.1  # of a photo. Nobody would choose one with less.


class Photo(NamedTuple):
    picture: Image.Image
    degrees: float  # across its width
    floor: Floor
    is_indoors: bool


def photos_of(folder, split, each):
    """The first of every place, then the second, and so on."""
    generator, places, found = np.random.default_rng(0), PLACES[split], []
    for name, outline in read_outlines(FLOORS, places).items():
        panorama, own = read_panorama(folder / f"{name}.jpg", 60), []
        while len(own) < each:
            size, yaw = SIZES[generator.integers(len(SIZES))], generator.uniform(-np.pi, np.pi)
            focal = max(size) / 2 / np.tan(np.radians(generator.uniform(60, 80)) / 2)
            rotation = aimed(np.radians(generator.uniform(-20, 2)))
            camera = centred_camera(rotation, np.array([0, 0, 1.4]), focal, np.array(size))
            floor = Floor(cut_mask(outline, camera, yaw, size), camera)
            degrees = 2 * np.degrees(np.arctan(size[0] / 2 / focal))
            if floor.mask.mean() >= LEAST_FLOOR:
                own.append(Photo(cut_view(panorama, camera, yaw), degrees, floor, places[name]))
        found.append(own)
    return [photo for row in zip(*found, strict=True) for photo in row]
