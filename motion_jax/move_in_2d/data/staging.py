"""Cuts views from panoramas, and places windows of clips in them.

Each split has one stream of random numbers, which serves its views first and its shots after.
"""

import collections
import copy
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from motion_jax.body import layer
from motion_jax.body.joints import NUM_JOINTS
from motion_jax.body.layer import BodyModel
from motion_jax.geometry.camera import Camera, centred_camera
from motion_jax.move_in_2d.data import dataset
from motion_jax.move_in_2d.data.dataset import Clip, Shot
from motion_jax.move_in_2d.floor import masks
from motion_jax.move_in_2d.scene import pictures
from motion_jax.move_in_2d.scene.panoramas import cut_mask, cut_view
from motion_jax.move_in_2d.scene.pictures import HEIGHT, WIDTH, Scene
from motion_jax.move_in_2d.scene.placing import aimed, place_camera, place_on_floor
from motion_jax.skeletons.tracking.mean_body import mean_joints

_PITCHES = (-0.28, 0.14)  # of the field of view: −17° to 8° at 60°
_ASPECTS = (5 / 3, 5 / 3, 16 / 9, 3 / 2, 4 / 3, 4 / 3, 1, 3 / 4, 5 / 2)  # as photos come
_HELD_OUT_SHARE = 0.02  # as many shots for validation and for test; five times that of the views
_TRIES = 20
# With floors, a view's field is this many times the usual one: 54° to 99° in place of 60°. A phone
# held upright is at the wide end.
LENSES = (0.9, 1.65)
_WIDEST = 130.0  # degrees


class View(NamedTuple):
    panorama: int  # among those of its split
    lens: Camera
    yaw: float
    augmentation: np.random.Generator | None  # a copy of the stream, for this view alone

    def cut(self, panorama: np.ndarray) -> Scene:
        picture = cut_view(panorama, self.lens, self.yaw)
        if self.augmentation:
            picture = _augmented(picture, copy.deepcopy(self.augmentation))
        return pictures.on_canvas(picture)

    def cut_floor(self, floor: np.ndarray) -> np.ndarray:
        """The mask of this view, from that of its panorama."""
        mask = cut_mask(floor, self.lens, self.yaw, masks.SIZE)
        is_flipped = self.augmentation and _flips(copy.deepcopy(self.augmentation))
        return mask[:, ::-1] if is_flipped else mask


def share_of(split: str) -> float:
    """Of the shots that training has."""
    return 1 if split == "train" else _HELD_OUT_SHARE


def draw_views(
    split: str,
    views: int,
    panoramas: int,
    usual_degrees: float,
    generator: np.random.Generator,
    varies_lens: bool = False,
) -> list[View]:
    """`views` is the number for training. None is cut yet, so that any process can do that."""
    drawn, speck = [], Image.new("RGB", (1, 1))
    for _ in range(int(np.ceil(min(5 * share_of(split), 1) * views))):
        degrees = min(usual_degrees * (generator.uniform(*LENSES) if varies_lens else 1), _WIDEST)
        aspect = generator.choice(_ASPECTS)
        size = np.round([min(WIDTH, HEIGHT * aspect), min(HEIGHT, WIDTH / aspect)])
        pitch = np.radians(degrees) * generator.uniform(*_PITCHES)
        lens = centred_camera(aimed(pitch), np.zeros(3), pictures.focal_length(degrees), size)
        view = View(
            int(generator.integers(panoramas)), lens, generator.uniform(-np.pi, np.pi), None
        )
        if split == "train":
            view = view._replace(augmentation=copy.deepcopy(generator))
            _augmented(speck, generator)  # It draws as many numbers for a picture of any size.
        drawn.append(view)
    return drawn


def _flips(generator: np.random.Generator) -> bool:
    return generator.random() < 0.5


def _augmented(picture: Image.Image, generator: np.random.Generator) -> Image.Image:
    if _flips(generator):  # No motion is placed yet, so none has to be flipped.
        picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return pictures.augmented(picture, generator)


def shot_counts(clips: Sequence[Clip], total: float) -> np.ndarray:
    """Clips with the same captions share shots in proportion to the cube root of their length.

    Else a rare action would hardly be seen.
    """
    frames: collections.Counter = collections.Counter()
    for clip in clips:
        frames[tuple(clip.captions)] += len(clip.poses)
    weights = np.array([len(c.poses) / frames[tuple(c.captions)] ** (2 / 3) for c in clips])
    weights *= [clip.emphasis for clip in clips]
    return np.ceil(total * weights / weights.sum()).astype(int)


def place_shots(
    clip: Clip,
    count: int,
    lenses: Mapping[int, Camera],
    body: BodyModel,
    frames: int,
    generator: np.random.Generator,
    floors: Mapping[int, np.ndarray] | None = None,
) -> list[Shot]:
    """`lenses`, and any masks in `floors`, are by the number of their scene."""
    rest, scenes, shots = mean_joints(body), list(lenses), []
    world = layer.world_rotations(clip.poses[:, :NUM_JOINTS])
    joints = layer.pose_joints(rest, world, clip.pelvis - rest[0])
    for _ in range(count * _TRIES):
        start = int(generator.integers(max(len(joints) - frames, 0) + 1))
        stop, scene = min(start + frames, len(joints)), scenes[generator.integers(len(scenes))]
        given = joints[start:stop], lenses[scene]
        if floors:
            camera = place_on_floor(*given, floors[scene], generator)
        else:
            camera = place_camera(*given, generator)
        if camera:
            is_large = dataset.is_large_motion(clip.pelvis[start:stop], camera)
            shots.append(Shot(scene, start, stop, camera.rotation, camera.position, True, is_large))
        if len(shots) == count:
            break
    return shots
