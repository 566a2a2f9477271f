"""Builds the dataset from open material: captioned takes, placed in views cut from panoramas."""

import dataclasses
import functools
import hashlib
import itertools
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from motion_jax.assets import SAMPLE_CLIP
from motion_jax.body.layer import BodyModel
from motion_jax.body.loading import BodyLike, as_body, describe
from motion_jax.data import store
from motion_jax.data.jobs import Job, Parts, Preparation, Shard, Unit
from motion_jax.data.motion_files import as_rates, rates_of
from motion_jax.data.splits import SPLITS, split_groups
from motion_jax.data.store import Example
from motion_jax.data.takes import (
    Content,
    Prepared,
    Skipped,
    Sources,
    found_takes,
    read_each,
    without_copies,
)
from motion_jax.files.arguments import as_number, as_whole
from motion_jax.files.errors import InputError, warn
from motion_jax.files.locations import expanded
from motion_jax.files.schema import as_plain
from motion_jax.move_in_2d.config import MoveIn2dConfig
from motion_jax.move_in_2d.data import captions, dataset, staging
from motion_jax.move_in_2d.data.captions import Label
from motion_jax.move_in_2d.data.dataset import Clip, Contents
from motion_jax.move_in_2d.data.take_clips import LEAST_SECONDS, TakeReader
from motion_jax.move_in_2d.data.unstaged import ReadingOptions, prepare_motions
from motion_jax.move_in_2d.encoders.conditioning import Encoders
from motion_jax.move_in_2d.floor.masks import read_outlines
from motion_jax.move_in_2d.scene import pictures
from motion_jax.move_in_2d.scene.panoramas import read_panorama
from motion_jax.skeletons.clips import MOTION_SUFFIXES, read_motion
from motion_jax.skeletons.fitting import FitOptions, as_options
from motion_jax.skeletons.tracking.mean_body import on_mean_body

_VIEWS_PER_UNIT = 16


@dataclasses.dataclass(frozen=True)
class StagingOptions:
    """How `prepare_staged` places takes in panoramas.

    Attributes:
        field_of_view: In degrees, across the picture.
        views: How many pictures are cut for training.
        shots: How many windows of motion are placed in those pictures.
        val_subjects, test_subjects, val_panoramas, test_panoramas: The names to hold out. By
            default each is a tenth of them.
        mirror: Whether mirrored takes are added, with left and right swapped in their captions.
        text_encoder, scene_encoder: Folders with copies of the config's encoders.
        source_fps: Frame rates that replace the stored ones: a number, or one for each folder.
        floors: A folder with a mask for each panorama, under its name, which is white where the
            floor is free. Takes are then placed only there, and the views' lenses vary.
    """

    field_of_view: float = 60.0
    views: int = 1500
    shots: int = 20_000
    val_subjects: Collection[str] | None = None
    test_subjects: Collection[str] | None = None
    val_panoramas: Collection[str] | None = None
    test_panoramas: Collection[str] | None = None
    mirror: bool = True
    text_encoder: str | Path | None = None
    scene_encoder: str | Path | None = None
    source_fps: Mapping[str, float] = dataclasses.field(default_factory=dict)
    floors: str | Path | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "source_fps", as_rates(self.source_fps))
        for name, check in (("field_of_view", as_number), ("views", as_whole), ("shots", as_whole)):
            object.__setattr__(self, name, check(getattr(self, name), name))
        if not 20 <= self.field_of_view <= 120:
            raise InputError(f"The field of view is {self.field_of_view:g}°. Give 20 to 120.")
        if not (1 <= self.views <= 10**6 and 1 <= self.shots <= 10**7):
            raise InputError("Give from 1 to 1,000,000 views, and from 1 to 10,000,000 shots.")


def prepare_staged(
    sources: Sources,
    caption_table: str | Path,
    panoramas: str | Path | None,
    out: str | Path,
    config: Any = "move_in_2d:small",
    body: BodyLike | None = None,
    options: StagingOptions | None = None,
    *,
    shard: Shard = None,
    workers: int | None = None,
    fit: FitOptions | None = None,
) -> Prepared:
    """Places the captioned motion files of `sources` in views cut from `panoramas`.

    Both are folders or archives. With None for `panoramas`, the dataset has no scenes. `config` is
    a name, a file or a loaded config, and gives the encoders, the frame rate and the window. `fit`
    corrects the guesses about the files. The result is the `dataset` in the folder `out`, and what
    was `skipped`. `motion_jax.prepare` explains `shard` and `workers`.
    """
    config, options = MoveIn2dConfig.of(config), options or StagingOptions()
    if panoramas is None:
        given = sources, caption_table, out, config, body
        return prepare_motions(*given, **_unstaged(options), fit=fit, shard=shard, workers=workers)
    body, preparation = as_body(body or config.body), Preparation(out, shard, workers)
    skipped = preparation.skipped
    with (
        tempfile.TemporaryDirectory() as scratch,
        found_takes(sources, MOTION_SUFFIXES, fit=fit) as takes,
    ):
        takes = without_copies(takes, skipped)
        rates = rates_of(takes, options.source_fps)
        places = _decoded(panoramas, options.field_of_view, Path(scratch), skipped)
        place_splits = split_groups(places, options.val_panoramas, options.test_panoramas)
        labels = captions.read_labels(expanded(caption_table), takes, skipped)
        labels = captions.with_splits(
            labels, lambda take: take.subject, options.val_subjects, options.test_subjects
        )
        splits = [
            s for s in SPLITS if any(one.split == s for own in labels.values() for one in own)
        ]
        skipped.check_some_left([split for split in splits if split == "train"], "clip")
        names = {s: [name for name in places if place_splits[name] == s] for s in SPLITS}
        for split in (split for split in splits if not names[split]):
            warn(f"No panorama is left for the {split} split, so it shares those of training.")
        if not names["train"]:
            raise InputError("No panorama is left for training. Hold out fewer.")
        files = {s: [places[name] for name in names[s] or names["train"]] for s in splits}
        outlines = read_outlines(options.floors, places) if options.floors else {}
        floors = {s: [outlines.get(name) for name in names[s] or names["train"]] for s in splits}
        stager = _Stager(config, options, body, floors)
        columns = np.median([np.load(file, mmap_mode="r").shape[1] for file in files["train"]])

        def join(parts: Parts) -> store.Draft:
            clips: dict[str, list[Clip]] = {split: [] for split in SPLITS}
            for row in parts.rows("clips", [p for p in parts.all if p.summary == "take"], "clips"):
                clips[row.pop("split")].append(Clip(**row))
            skipped.check_some_left(clips["train"], "clip")
            scenes = parts.rows("scenes", [p for p in parts.all if p.summary == "views"], "scenes")
            first = next(scenes)
            rows, notes = stager.staged(clips, first, columns, skipped)
            all_scenes = stager.with_floors(itertools.chain([first], scenes))
            notes["panoramas"] = names
            return dataset.make_draft(rows, all_scenes, notes, body, config)

        units = [
            Unit((take, rates[take], own), [take.name, rates[take], own], take)
            for take, own in labels.items()
        ]
        for split, views in stager.views.items():
            for at in range(0, len(views), _VIEWS_PER_UNIT):
                work = [(v, files[split][v.panorama]) for v in views[at : at + _VIEWS_PER_UNIT]]
                units.append(Unit(work, [splits, split, at, len(work)]))
        settings = [describe(body), as_plain(config.encoders), config.fps, config.frames]
        settings += [
            config.seed,
            options.field_of_view,
            options.mirror,
            vars(as_options(fit, "fit")),
        ]
        settings += [str(options.scene_encoder), bool(outlines)]
        settings.append({split: [file.name for file in own] for split, own in files.items()})
        reader = TakeReader(body, config.fps, config.frames, fit, mirrors=bool(options.mirror))
        read = functools.partial(_read, reader)
        encode = functools.partial(dataset.with_scenes_encoded, stager.encoders)
        return preparation.run(Job(settings, units, read, join, encode))


def _unstaged(options: StagingOptions) -> dict[str, Any]:
    """The arguments of `prepare_motions`."""
    for name in ("field_of_view", "views", "shots", "val_panoramas", "test_panoramas", "floors"):
        if getattr(options, name) != getattr(StagingOptions, name):
            warn(f"Without --panoramas there are no scenes, so {name} is not used.")
    folders = options.text_encoder, options.scene_encoder
    named = {name: getattr(options, name) for name in ("val_subjects", "test_subjects", "mirror")}
    return named | {"options": ReadingOptions(LEAST_SECONDS, options.source_fps, *folders)}


def _decoded(
    folder: str | Path, degrees: float, scratch: Path, skipped: Skipped
) -> dict[str, Path]:
    """Each panorama as a .npy file, which all workers can map, under the hash of its content."""
    places = {}
    with found_takes([folder], pictures.SUFFIXES) as files:
        for file, pixels in read_each(files, lambda f: read_panorama(f.path, degrees), skipped):
            places[file.bare_name] = scratch / f"{hashlib.sha1(pixels.tobytes()).hexdigest()}.npy"
            np.save(places[file.bare_name], pixels)
    if not places:
        raise InputError(f"{folder} holds no panorama.\n{skipped.summary()}")
    return places


class _Stager:
    """`floors` has the mask, or None, of each panorama of each split that has clips."""

    def __init__(
        self,
        config: MoveIn2dConfig,
        options: StagingOptions,
        body: BodyModel,
        floors: Mapping[str, Sequence[np.ndarray | None]],
    ) -> None:
        self.config, self.options, self.body = config, options, body
        folders = options.text_encoder, options.scene_encoder
        self.encoders = Encoders(as_plain(config.encoders), *folders)
        self.streams = {s: np.random.default_rng([config.seed, n]) for n, s in enumerate(floors)}
        self.views = {
            split: staging.draw_views(
                *(split, options.views, len(own), options.field_of_view, self.streams[split]),
                varies_lens=bool(options.floors),
            )
            for split, own in floors.items()
        }
        self._scenes = [(v, floors[s][v.panorama]) for s, own in self.views.items() for v in own]

    @functools.cached_property
    def masks(self) -> dict[int, np.ndarray]:
        """By the number of their scene."""
        scenes = enumerate(self._scenes)
        return {n: view.cut_floor(floor) for n, (view, floor) in scenes if floor is not None}

    def with_floors(self, scenes: Iterable[Example]) -> Iterator[Example]:
        for number, (scene, (view, _)) in enumerate(zip(scenes, self._scenes, strict=True)):
            focal = np.array([view.lens.focal], np.float32)
            yield {**scene, "floor": self.masks[number], "focal": focal} if self.masks else scene

    def staged(
        self, clips: Mapping[str, Sequence[Clip]], scene: Example, columns: float, skipped: Skipped
    ) -> tuple[dict[str, list[Example]], dict[str, Any]]:
        """Each split's stored clips, and the notes. `columns` is the width of a usual panorama."""
        first = 0
        for split, views in self.views.items():
            lenses = {first + number: view.lens for number, view in enumerate(views)}
            first, stream = first + len(views), self.streams[split]
            counts = staging.shot_counts(clips[split], staging.share_of(split) * self.options.shots)
            progress = tqdm(clips[split], "Staging", unit="clip", delay=5)
            for clip, count in zip(progress, counts, strict=True):
                placing = lenses, self.body, self.config.frames, stream, self.masks
                clip.shots.extend(staging.place_shots(clip, count, *placing))
                if not clip.shots:
                    skipped.add("fits in no view", clip.name)
        every = (caption for own in clips.values() for clip in own for caption in clip.captions)
        text, degrees = dataset.encode_captions(every, self.encoders), self.options.field_of_view
        rows = {
            split: [dataset.with_text(text, dataset.to_example(c)) for c in own if c.shots]
            for split, own in clips.items()
        }
        skipped.check_some_left(rows["train"], "clip")
        summaries = {split: list(map(dataset.summary_of, own)) for split, own in rows.items()}
        detail = round(columns * degrees * (staging.LENSES[1] if self.masks else 1) / 360)
        notes = dataset.make_notes(summaries, text, scene, self.encoders, degrees, detail)
        return rows, notes | ({"has_floors": True} if self.masks else {})


def staged_sample(config: MoveIn2dConfig, body: BodyModel) -> Contents:
    """The bundled take under a plain sky. Its last fifth is both validation and test."""
    motion, clips = on_mean_body(read_motion(SAMPLE_CLIP, body), body), {}
    reader = TakeReader(body, config.fps, config.frames)
    for split in SPLITS:
        start, stop = (0, 0.8) if split == "train" else (0.8, 1)
        first, middle, last = np.linspace(start, stop, 3) * motion.seconds
        spans = {"jump": (first, middle), "turn": (middle, last)}  # Only so that classes exist.
        labels = [Label((f"a person {a}s",), a, store.SAMPLE, split, s) for a, s in spans.items()]
        clips[split] = [clip for _, clip in reader.clips(motion, store.SAMPLE, labels, Skipped())]
    sky = np.array([[[150, 190, 240]], [[90, 120, 60]]], np.uint8).repeat(32, 0).repeat(128, 1)
    stager = _Stager(config, StagingOptions(views=30, shots=200), body, {s: [None] for s in SPLITS})
    scenes = [
        scene
        for views in stager.views.values()
        for scene in dataset.encode_scenes([view.cut(sky) for view in views], stager.encoders)
    ]
    rows, notes = stager.staged(clips, scenes[0], sky.shape[1], Skipped())
    return Contents(rows, scenes, notes | {"fps": config.fps})


def _read(reader: TakeReader, work: Any, skipped: Skipped) -> Content:
    """`work` is a take with its rate and labels, or a list of views with their panoramas' files."""
    if isinstance(work, list):
        cut = [view.cut(np.load(file, mmap_mode="r")) for view, file in work]
        return {"pictures": cut, "summary": "views"}
    take, source_fps, labels = work
    clips = reader.clips(reader.motion(take, source_fps), take.name, labels, skipped)
    return {"clips": [vars(clip) | {"split": split} for split, clip in clips], "summary": "take"}
