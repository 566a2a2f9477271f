"""Clips onto one target body, with the model loaded and compiled once."""

import dataclasses
import functools
from collections.abc import Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from motion_jax.body.loading import BodyLike
from motion_jax.body.motion import Motion
from motion_jax.body.size import height_and_mass
from motion_jax.clip_files.destination import Destination
from motion_jax.clip_files.outcomes import Outcomes, for_each_overlapped
from motion_jax.clip_files.reading import ClipReader, warnings_naming
from motion_jax.files import caches
from motion_jax.files.alongside import alongside, finished, started
from motion_jax.files.arguments import as_path
from motion_jax.humos.inference import TrainedHumos
from motion_jax.physics import refinement
from motion_jax.physics.metrics import Measurements, compare, measure
from motion_jax.retargeting.pipeline import Method, Plan, Retargeting
from motion_jax.skeletons.fitting import FitOptions, as_options
from motion_jax.skeletons.playback import Playback
from motion_jax.skeletons.rigs.rig import Rig

_LONG_SECONDS = 60  # Such a clip keeps two cores busy by itself, and several would fill the memory.


def retarget_files(
    clips: str | Path,
    out: str | Path,
    *,
    height: float | None = None,
    mass: float | None = None,
    gender: str | None = None,
    betas: Sequence[float] | np.ndarray | None = None,
    method: Method | None = None,
    refine: bool = True,
    model: TrainedHumos | str | Path | None = None,
    format: str | None = None,
    rig: Rig | str | Path | None = None,
    features: bool = False,
    smpl_joints: bool = False,
    body: BodyLike | None = None,
    fit: FitOptions | None = None,
    source_fps: float | None = None,
    track: int | None = None,
    start: float | None = None,
    end: float | None = None,
    keep_scene: bool = False,
    loop: bool = False,
    in_place: bool = False,
    root_motion: bool = False,
) -> Outcomes[dict[str, Any]]:
    """`retarget` for a file or a folder of them, which are read and written as in `convert_files`.

    Each result has the keys "out", "gender", "height" in metres and "mass" in kilograms, and the
    clip's `score` under "before" and "after", without the slow scores of self-contact.
    """
    given, fit = as_path(clips, "clips"), as_options(fit, "fit")
    layout = features, smpl_joints, Playback(loop, in_place, root_motion)
    destination = Destination(given, out, format, rig, *layout, fit.animation, body)
    retargeting = Retargeting.of(
        height, mass, gender, betas, method, refine, model, body, keep_scene
    )
    body = retargeting.body
    if fit.gender is None and "neutral" not in body.genders:
        fit = dataclasses.replace(fit, gender=gender)
    reader = ClipReader(body, fit, source_fps, track, start, end).among(destination.clips.values())
    if given.is_dir():
        retargeting.check_target()
    # The solvers load while the first file is read. Only a command can abandon them if it is bad.
    loading = [started(lambda: refinement.prepare(body))] if refine and caches.is_on() else []

    def begin(clip: Path) -> Future[_Solved]:
        destination.path_for(clip)
        whole = reader.whole(clip)
        frames = reader.frames(whole, clip)
        with warnings_naming(clip):
            plan = retargeting.plan(whole[frames])
        solve = functools.partial(_solved, retargeting, plan, whole[frames], frames.start, loading)
        is_alone = len(destination.clips) == 1 or whole[frames].seconds >= _LONG_SECONDS
        return finished(solve) if is_alone else started(solve)

    def finish(clip: Path, solved: _Solved) -> dict[str, Any]:
        path, motion = destination.path_for(clip), solved.motion
        with warnings_naming(clip):
            destination.write(motion, body, clip, reader, solved.first)
        height, mass = map(float, height_and_mass(body, motion.betas, motion.gender))
        target = {"gender": motion.gender, "height": height, "mass": mass}
        return {"out": path, **target, **solved.scores}

    return for_each_overlapped(given, destination.clips, begin, finish, "Retargeting")


class _Solved(NamedTuple):
    motion: Motion
    first: int  # the frame of its file at which it starts
    scores: dict[str, Any]


def _solved(
    retargeting: Retargeting, plan: Plan, source: Motion, first: int, loading: list[Future]
) -> _Solved:
    body = retargeting.body

    def measure_source() -> Measurements:
        wait(loading)  # Both at once would raise the peak of memory.
        return measure(source.raised(-plan.floor), body)

    motion, before = alongside(plan.solve, measure_source)
    after = measure(motion.raised(-plan.floor * retargeting.keep_scene), body)
    # In a source that glides, the foot that seems planted may be the one that swings.
    reference = before if plan.unglided is None else measure(plan.unglided, body)
    scores = {"before": compare(before, before), "after": compare(after, reference)}
    return _Solved(motion, first, scores)
