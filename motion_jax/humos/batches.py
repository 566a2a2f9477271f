"""Windows of stored clips as HUMOS batches, each a pure function of seed and step."""

from collections.abc import Iterator, Sequence

import numpy as np

from motion_jax.body.joints import GENDERS
from motion_jax.data.order import batch_indices, step_generator
from motion_jax.data.store import Example
from motion_jax.humos.features import NUM_BETAS
from motion_jax.training.task import Batch


class Windows:
    """A split, cut into windows of `frames`. A long take counts once for each window that it fills.

    Target bodies are the batch's own, shuffled, as in the paper. With `random_targets` they are
    instead drawn from the body model's N(0, 1) shapes in those genders.
    """

    def __init__(
        self, clips: Sequence[Example], frames: int, random_targets: Sequence[str] = ()
    ) -> None:
        self.clips, self.frames = clips, frames
        self.target_genders = [GENDERS.index(gender) for gender in random_targets]
        self.windows = [
            (index, start)
            for index, clip in enumerate(clips)
            for start in self._starts(len(clip["poses"]))
        ]

    def _starts(self, length: int) -> list[int]:
        count = max(round(length / self.frames), 1)
        return np.linspace(0, max(length - self.frames, 0), count).round().astype(int).tolist()

    def training_batch(self, batch_size: int, seed: int, step: int) -> Batch:
        """Windows start anywhere within their takes."""
        generator = step_generator(seed, step)
        chosen = batch_indices(len(self.windows), batch_size, seed, step)
        takes = [self.windows[index][0] for index in chosen]
        slack = [max(len(self.clips[take]["poses"]) - self.frames, 0) for take in takes]
        starts = generator.integers(0, slack, endpoint=True)
        return self._batch(list(zip(takes, starts, strict=True)), generator)

    def each_once(self, batch_size: int, at_most: int | None = None) -> Iterator[Batch]:
        """The fixed windows, mixed so that one batch holds several bodies."""
        generator = np.random.default_rng(0)
        order = generator.permutation(len(self.windows))[:at_most]
        for first in range(0, len(order), batch_size):
            yield self._batch(
                [self.windows[i] for i in order[first : first + batch_size]], generator
            )

    def _batch(self, windows: Sequence[tuple[int, int]], generator: np.random.Generator) -> Batch:
        rows = [window(self.clips[take], start, self.frames) for take, start in windows]
        batch = {key: np.stack([row[key] for row in rows]) for key in rows[0]}
        if self.target_genders:
            betas = generator.standard_normal((len(rows), NUM_BETAS), np.float32)
            gender = generator.choice(self.target_genders, len(rows)).astype(np.int32)
        else:
            order = generator.permutation(len(rows))
            betas, gender = batch["betas"][order], batch["gender"][order]
        return batch | {"target_betas": betas, "target_gender": gender}


def window(clip: Example, start: int, size: int) -> Batch:
    """Past the clip's end the last frame repeats, marked as not valid."""
    frames, length = start + np.arange(size), len(clip["poses"])
    held = np.minimum(frames, length - 1)
    return {
        "poses": clip["poses"][held],
        "translation": clip["translation"][held],
        "valid": frames < length,
        "betas": clip["betas"],
        "gender": np.int32(GENDERS.index(clip["gender"])),
    }
