"""Builds the dataset from captioned motion that has no scenes.

Every shot shows the same empty floor, so the model learns from the text alone and yet has the
inputs and outputs of any other.
"""

import dataclasses
import functools
import math
import zlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from motion_jax.body.loading import BodyLike, as_body, describe
from motion_jax.data.humanml3d import folder
from motion_jax.data.humanml3d.texts import read_texts
from motion_jax.data.jobs import Job, Preparation, Shard, Unit
from motion_jax.data.motion_files import as_rates, rates_of, warn_of_humanml3d
from motion_jax.data.takes import (
    Content,
    Prepared,
    Skipped,
    Sources,
    Take,
    found_takes,
    without_copies,
)
from motion_jax.files.arguments import as_number
from motion_jax.files.locations import expanded
from motion_jax.files.schema import as_plain
from motion_jax.move_in_2d.config import MoveIn2dConfig
from motion_jax.move_in_2d.data import captions, dataset, staging
from motion_jax.move_in_2d.data.captions import Label
from motion_jax.move_in_2d.data.joining import joined
from motion_jax.move_in_2d.data.take_clips import LEAST_SECONDS, TakeReader
from motion_jax.move_in_2d.encoders.conditioning import Encoders
from motion_jax.move_in_2d.scene import backdrop
from motion_jax.skeletons.clips import MOTION_SUFFIXES
from motion_jax.skeletons.fitting import FitOptions, as_options

_TRAINING_SHOTS = 4  # for each window's length of a clip, each from another side


@dataclasses.dataclass(frozen=True)
class ReadingOptions:
    """How takes are read, and where the encoders are.

    Attributes:
        min_seconds: Shorter clips are skipped.
        source_fps: Frame rates that replace the stored ones: a number, or one for each folder.
        text_encoder, scene_encoder: Folders with copies of the config's encoders.
    """

    min_seconds: float = LEAST_SECONDS
    source_fps: Mapping[str, float] = dataclasses.field(default_factory=dict)
    text_encoder: str | Path | None = None
    scene_encoder: str | Path | None = None

    def __post_init__(self) -> None:
        least = as_number(self.min_seconds, "min_seconds")
        vars(self).update(min_seconds=least, source_fps=as_rates(self.source_fps))


class _Side(NamedTuple):
    name: str
    is_mirrored: bool
    labels: Sequence[Label]


def prepare_motions(
    sources: Sources,
    caption_table: str | Path,
    out: str | Path,
    config: Any = "move_in_2d:small",
    body: BodyLike | None = None,
    options: ReadingOptions | None = None,
    fit: FitOptions | None = None,
    *,
    val_subjects: Collection[str] | None = None,
    test_subjects: Collection[str] | None = None,
    mirror: bool = True,
    shard: Shard = None,
    workers: int | None = None,
) -> Prepared:
    """Stores the captioned motion files of `sources`, of any formats, and splits by subject."""
    builder = _Builder(Preparation(out, shard, workers), config, body, options)
    with found_takes(sources, MOTION_SUFFIXES, fit=fit) as takes:
        warn_of_humanml3d(takes)
        takes = without_copies(takes, builder.preparation.skipped)
        labels = captions.read_labels(expanded(caption_table), takes, builder.preparation.skipped)
        labels = captions.with_splits(
            labels, lambda take: take.subject, val_subjects, test_subjects
        )
        sides = {take: [_Side(take.name, False, own)] for take, own in labels.items()}
        return builder.run(sides, as_options(fit, "fit"), augments=True, mirrors=bool(mirror))


def prepare_humanml3d(
    sources: Sources,
    out: str | Path,
    config: Any = "move_in_2d:small",
    body: BodyLike | None = None,
    options: ReadingOptions | None = None,
    fit: FitOptions | None = None,
    *,
    shard: Shard = None,
    workers: int | None = None,
) -> Prepared:
    """Stores the clips that a HumanML3D folder lists, with its own texts, and adds nothing."""
    builder = _Builder(Preparation(out, shard, workers), config, body, options)
    skipped = builder.preparation.skipped
    sides: dict[Take, list[_Side]] = {}
    with folder.found_entries(sources, skipped) as entries, folder.found_texts(entries) as files:
        for take, root, listed in entries:
            own = []
            for name, split, is_mirrored in listed:
                texts = read_texts(files[root, name], skipped) if (root, name) in files else {}
                subject = listed[0].id  # Its performer is not known.
                labels = [Label(words, "", subject, split, span) for span, words in texts.items()]
                if labels:
                    own.append(_Side(name, is_mirrored, labels))
                else:
                    skipped.add("no caption", name)
            sides |= {take: own} if own else {}
        return builder.run(sides, folder.as_fit(fit), augments=False, mirrors=False)


class _Builder:
    def __init__(
        self,
        preparation: Preparation,
        config: Any,
        body: BodyLike | None,
        options: ReadingOptions | None,
    ) -> None:
        self.preparation, self.config = preparation, MoveIn2dConfig.of(config)
        self.body, self.options = as_body(body or self.config.body), options or ReadingOptions()

    def run(
        self, sides: Mapping[Take, Sequence[_Side]], fit: FitOptions, augments: bool, mirrors: bool
    ) -> Prepared:
        config, options, skipped = self.config, self.options, self.preparation.skipped
        every = (label for own in sides.values() for side in own for label in side.labels)
        skipped.check_some_left([label for label in every if label.split == "train"], "clip")
        rates = rates_of(list(sides), options.source_fps)
        encoders = Encoders(as_plain(config.encoders), options.text_encoder, options.scene_encoder)
        (scene,) = dataset.encode_scenes([backdrop.usual_scene()], encoders)
        choices = options.min_seconds, augments, mirrors
        reader = TakeReader(self.body, config.fps, config.frames, fit, *choices, needs_floor=False)
        job = Job(
            [describe(self.body), config.fps, config.frames, config.seed, vars(fit), choices],
            [
                Unit((take, rates[take], own), [take.name, rates[take], own], take)
                for take, own in sides.items()
            ],
            functools.partial(_read, reader, config.seed),
            functools.partial(
                joined, config, self.body, encoders, backdrop.FIELD_OF_VIEW, skipped, backdrop=scene
            ),
        )
        return self.preparation.run(job)


def _read(
    reader: TakeReader,
    seed: int,
    work: tuple[Take, float | None, Sequence[_Side]],
    skipped: Skipped,
) -> Content:
    take, source_fps, sides = work
    motion, lenses = reader.motion(take, source_fps), {0: backdrop.usual_camera()}
    content: Content = {"clips": [], "summary": []}
    for name, is_mirrored, labels in sides:
        generator = np.random.default_rng([seed, zlib.crc32(name.encode())])
        side = motion.mirrored() if is_mirrored else motion
        for split, clip in reader.clips(side, name, labels, skipped):
            count = math.ceil(len(clip.poses) / reader.frames)
            count = (
                math.ceil(count * _TRAINING_SHOTS * clip.emphasis) if split == "train" else count
            )
            placing = lenses, reader.body, reader.frames, generator
            clip.shots.extend(staging.place_shots(clip, count, *placing))
            if not clip.shots:
                skipped.add("fits in no view", name)
                continue
            content["clips"].append(example := dataset.to_example(clip))
            content["summary"].append(dataset.summary_of(example) | {"split": split})
    return content
