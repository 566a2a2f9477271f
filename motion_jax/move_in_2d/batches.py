"""A split's shots as batches, each a pure function of seed and step."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from motion_jax.data.order import batch_indices, step_generator
from motion_jax.data.store import Example
from motion_jax.files.errors import InputError
from motion_jax.move_in_2d.settings import REPRESENTATIONS
from motion_jax.training.task import Batch

_SHORTENED_SHARE = 0.15  # of windows, for the grounded model, so that it knows short clips too


class Shots:
    def __init__(
        self,
        clips: Sequence[Example],
        scenes: Sequence[Example],
        rest: np.ndarray,
        config: Mapping[str, Any],
    ) -> None:
        self.clips, self.scenes, self.config = clips, scenes, config
        self.representation = REPRESENTATIONS[config["representation"]]
        prepare = self.representation.prepare
        self.prepared = [prepare(c["poses"], c["pelvis"], rest, config["fps"]) for c in clips]
        # Per shot: its clip, and its number there.
        self.shots = [(c, s) for c, clip in enumerate(clips) for s in range(len(clip["scene"]))]

    def training_batch(self, step: int) -> Batch:
        size, seed = self.config["batch_size"], self.config["seed"]
        chosen = batch_indices(len(self.shots), size, seed, step)
        return self._batch(chosen, step_generator(seed, step), is_random=True)

    def pools(self) -> list[np.ndarray]:
        """The shots with a large motion, and those with a fixed camera."""
        share, pools = self.config["large_motion_share"], []
        for key, kind, used in (
            ("is_large", "large motion", share),
            ("is_fixed", "fixed camera", 1 - share),
        ):
            pools.append(np.flatnonzero(np.concatenate([clip[key] for clip in self.clips])))
            if used and not len(pools[-1]):
                raise InputError(
                    f"The second stage draws on clips with a {kind}, and the dataset has none. "
                    "Add some, or skip that stage with --config.large_motion_fraction=0."
                )
        return pools

    def pooled_batch(self, pools: Sequence[np.ndarray], step: int) -> Batch:
        """For the second stage: each example draws its pool."""
        generator = step_generator(self.config["seed"], step)
        is_fixed = generator.random(self.config["batch_size"]) >= self.config["large_motion_share"]
        chosen = [generator.choice(pools[int(fixed)]) for fixed in is_fixed]
        return self._batch(chosen, generator, is_random=True)

    def each_once(self, at_most: int | None = None) -> Iterator[Batch]:
        generator, size = np.random.default_rng(0), self.config["batch_size"]
        order = generator.permutation(len(self.shots))[:at_most]
        for first in range(0, len(order), size):
            yield self._batch(order[first : first + size], generator, is_random=False)

    def _batch(self, chosen: Any, generator: np.random.Generator, is_random: bool) -> Batch:
        rows = [self._row(index, generator, is_random) for index in chosen]
        return {key: np.stack([row[key] for row in rows]) for key in rows[0]}

    def _row(self, number: int, generator: np.random.Generator, is_random: bool) -> Batch:
        index, shot = self.shots[number]
        clip, frames = self.clips[index], self.config["frames"]
        start, stop = clip["start"][shot], clip["stop"][shot]
        size = min(stop - start, frames)
        if is_random:
            if (
                self.config["representation"] == "grounded"
                and generator.random() < _SHORTENED_SHARE
            ):
                size = generator.integers(min(frames // 2, size), size, endpoint=True)
            start = generator.integers(start, stop - size, endpoint=True)
        camera = clip["rotation"][shot], clip["position"][shot]
        motion = self.representation.encode(
            self.prepared[index], slice(start, start + size), *camera
        )
        return {
            "motion": motion[np.minimum(np.arange(frames), size - 1)],
            "valid": np.arange(frames) < size,
            "text": generator.choice(clip["text"]),
            "scene": self.scenes[clip["scene"][shot]]["features"],
        }
