"""A split's shots as batches, each a pure function of seed and step."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from motion_jax.body.layer import BodyModel
from motion_jax.data.order import batch_indices, step_generator
from motion_jax.data.store import Example
from motion_jax.data.tables import loaded, mapped
from motion_jax.files.errors import InputError, warn
from motion_jax.geometry.camera import centred_camera
from motion_jax.move_in_2d.conditions import measure_extras
from motion_jax.move_in_2d.config import MoveIn2dConfig
from motion_jax.move_in_2d.floor.ground import Floor
from motion_jax.move_in_2d.scene import backdrop
from motion_jax.skeletons.tracking.mean_body import mean_joints, mean_motion
from motion_jax.training.task import Batch, LazyBatch, in_full, stacked

_SHORTENED_SHARE = 0.15  # of windows, for the grounded model, so that it knows short clips too


class Shots:
    def __init__(
        self,
        clips: Sequence[Example],
        scenes: Sequence[Example],
        body: BodyModel,
        config: MoveIn2dConfig,
    ) -> None:
        self.scenes, self.config, self.body = scenes, config, body
        self.representation, rest = config.features, mean_joints(body)

        def with_features(clip: Example) -> Example:
            prepared = self.representation.prepare(clip["poses"], clip["pelvis"], rest, config.fps)
            return {**clip, "prepared": prepared}

        self.clips = mapped(clips, with_features)
        counts = np.array([len(clip["scene"]) for clip in clips], int)
        owners = np.repeat(np.arange(len(counts)), counts)
        # Per shot: its clip, and its number there.
        self.shots = np.stack(
            [owners, np.arange(len(owners)) - (counts.cumsum() - counts)[owners]], 1
        )

    def training_batch(self, step: int, rows: np.ndarray) -> Batch:
        size, seed = self.config.batch_size, self.config.seed
        chosen = batch_indices(len(self.shots), size, seed, step)
        return self._batch(chosen[rows], step_generator(seed, step).random((size, 4))[rows])

    def pools(self, has_scenes: bool = True) -> list[np.ndarray]:
        """The shots with a large motion, and those with a fixed camera."""
        share, pools = self.config.large_motion_share, []
        for key, kind, used in (
            ("is_large", "large motion", share),
            ("is_fixed", "fixed camera", 1 - share),
        ):
            pools.append(np.flatnonzero(np.concatenate([clip[key] for clip in self.clips])))
            if used and not len(pools[-1]) and not has_scenes:
                warn(f"No clip has a {kind}, so the second stage draws on all of them.")
                pools[-1] = np.arange(len(self.shots))
            elif used and not len(pools[-1]):
                raise InputError(
                    f"The second stage draws on clips with a {kind}, and the dataset has none. "
                    "Add some, or skip that stage with --config.large_motion_fraction=0."
                )
        return pools

    def pooled_batch(self, pools: Sequence[np.ndarray], step: int, rows: np.ndarray) -> Batch:
        """For the second stage: each example draws its pool."""
        generator = step_generator(self.config.seed, step)
        draws = generator.random((self.config.batch_size, 6))[rows]
        is_fixed = draws[:, 4] >= self.config.large_motion_share
        chosen = [
            _pick(pools[int(fixed)], at) for fixed, at in zip(is_fixed, draws[:, 5], strict=True)
        ]
        return self._batch(chosen, draws[:, :4])

    def held_out(self, size: int, at_most: int | None = None) -> Iterator[LazyBatch]:
        """Whole windows, from each shot's start."""
        generator = np.random.default_rng(0)
        order = generator.permutation(len(self.shots))[:at_most]
        draws = np.tile([1.0, 0, 0, 0], (len(order), 1))
        draws[:, 3] = generator.random(len(order))

        def batch(first: int, rows: np.ndarray) -> Batch:
            return self._batch(order[first + rows], draws[first + rows])

        for first in range(0, len(order), size):
            yield min(size, len(order) - first), functools.partial(batch, first)

    def each_once(self) -> Iterator[Batch]:
        return in_full(self.held_out(self.config.batch_size))

    def _batch(self, chosen: Any, draws: np.ndarray) -> Batch:
        shots = [(self.clips[clip], shot) for clip, shot in self.shots[chosen]]
        clips = loaded([clip for clip, _ in shots])
        scenes = loaded([self.scenes[clip["scene"][shot]] for clip, shot in shots])
        rows = zip(clips, shots, scenes, draws, strict=True)
        return stacked(
            [
                self._row(clip, shot, *four) | self._seen(clip, shot, scene)
                for clip, (_, shot), scene, four in rows
            ]
        )

    def _seen(self, clip: Example, shot: int, scene: Example) -> Batch:
        seen = {"scene": scene["features"]}
        if self.config.shown.floor:
            seen["floor"] = floor_map(scene, clip["rotation"][shot], clip["position"][shot])
        return seen

    def _row(
        self,
        clip: Example,
        shot: int,
        for_kind: float,
        for_size: float,
        for_start: float,
        for_text: float,
    ) -> Batch:
        """A window of a shot. The last four arguments are draws from 0 to 1."""
        frames = self.config.frames
        start, stop = clip["start"][shot], clip["stop"][shot]
        size = min(stop - start, frames)
        if self.config.representation == "grounded" and for_kind < _SHORTENED_SHARE:
            size = _pick(range(min(frames // 2, size), size + 1), for_size)
        start = _pick(range(start, stop - size + 1), for_start)
        camera = clip["rotation"][shot], clip["position"][shot]
        motion = self.representation.encode(clip["prepared"], slice(start, start + size), *camera)
        extras = {}
        if self.config.extra_conditions:
            window = (clip[key][start : start + size] for key in ("poses", "pelvis"))
            real = mean_motion(next(window), next(window), self.config.fps, self.body)
            extras = measure_extras(self.config.extra_conditions, real, clip)
        return extras | {
            "camera_rotation": camera[0],
            "camera_position": camera[1],
            "motion": motion[np.minimum(np.arange(frames), size - 1)],
            "valid": np.arange(frames) < size,
            "text": _pick(clip["text"], for_text),
        }


def floor_map(scene: Example, rotation: np.ndarray, position: np.ndarray) -> np.ndarray:
    """For a camera that shows a stored scene. It is all open if the dataset has no floors."""
    if "floor" not in scene:
        return backdrop.open_map()
    camera = centred_camera(rotation, position, float(scene["focal"][0]), scene["size"])
    return Floor(scene["floor"], camera).from_above()


def _pick(options: Any, draw: float) -> Any:
    return options[int(draw * len(options))]
