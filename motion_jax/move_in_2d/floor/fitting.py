"""Fits the floor finder to views of panoramas whose floors are outlined."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from PIL import Image
from tqdm.auto import tqdm

from motion_jax.geometry.arrays import Array
from motion_jax.geometry.camera import Camera
from motion_jax.move_in_2d.data.staging import draw_views
from motion_jax.move_in_2d.encoders.conditioning import Encoders
from motion_jax.move_in_2d.floor.finder import CELLS, FloorFinder, apply
from motion_jax.move_in_2d.floor.masks import read_outlines
from motion_jax.move_in_2d.scene import pictures
from motion_jax.move_in_2d.scene.panoramas import read_panorama
from motion_jax.move_in_2d.scene.placing import aimed
from motion_jax.nn.variables import Variables

_PITCHES = np.radians([-35, 25])
_STEEP_SHARE = 0.4  # of the views, whose pitch may be any of those
_BATCH, _RATE, _DECAY, _DROPOUT = 16, 3e-3, 1.0, 0.3
_HORIZON_WEIGHT = 0.01  # for each pixel


class Examples(NamedTuple):
    patches: np.ndarray  # (N, 12, 20, width)
    floor: np.ndarray  # (N, 48, 80), the share of each cell that is floor; NaN beside the picture
    horizon: np.ndarray  # (N,), in pixels below the canvas's middle
    focal: np.ndarray  # (N,), in the same pixels


def draw_examples(
    panoramas: Sequence[Path], floors: Path, count: int, encoders: Encoders, augments: bool
) -> Examples:
    """The more of a place's lower half is something other than floor, the more views it gets."""
    generator = np.random.default_rng(0)
    outlines = list(read_outlines(floors, [path.stem for path in panoramas]).values())
    pixels = [read_panorama(path, 60) for path in panoramas]
    clutter = np.array([1.1 - mask[len(mask) // 2 :].mean() for mask in outlines])
    rows = []
    for view in tqdm(draw_views("train", count, 1, 60, generator, True), unit="view", delay=5):
        place = generator.choice(len(panoramas), p=clutter / clutter.sum())
        view = view._replace(augmentation=view.augmentation if augments else None)
        if generator.random() < _STEEP_SHARE:
            rotation = aimed(generator.uniform(*_PITCHES))
            view = view._replace(lens=dataclasses.replace(view.lens, rotation=rotation))
        patches = encoders.patches([view.cut(pixels[place]).canvas])[0].astype(np.float16)
        horizon = view.lens.project(np.array([0, 1.0, 0]))[1] - view.lens.centre[1]
        floor = _on_cells(view.cut_floor(outlines[place]), view.lens)
        rows.append((patches, floor, horizon, view.lens.focal))
    return Examples(*map(np.stack, zip(*rows, strict=True)))


def fit(examples: Examples, steps: int = 2000) -> Variables:
    """The parameters of a `FloorFinder`. Few places are outlined, so it is regularised hard."""
    optimizer = optax.adamw(optax.cosine_decay_schedule(_RATE, steps), weight_decay=_DECAY)

    def loss(params: Variables, batch: Examples, kept: Array) -> Array:
        logits, horizon = apply(params, batch.patches * kept / (1 - _DROPOUT))
        errors = optax.sigmoid_binary_cross_entropy(logits, jnp.nan_to_num(batch.floor))
        of_floor = jnp.mean(errors, where=~jnp.isnan(batch.floor))
        return of_floor + _HORIZON_WEIGHT * abs(horizon - batch.horizon).mean()

    @jax.jit
    def step(params: Variables, state: Any, batch: Examples, kept: Array) -> tuple:
        updates, state = optimizer.update(jax.grad(loss)(params, batch, kept), state, params)
        return optax.apply_updates(params, updates), state

    generator, width = np.random.default_rng(0), examples.patches.shape[-1]
    params = FloorFinder().init(jax.random.key(0), np.float32(examples.patches[:1]))["params"]
    state = optimizer.init(params)
    for _ in tqdm(range(steps), unit="step", delay=5):
        rows = generator.integers(len(examples.floor), size=_BATCH)
        kept = np.float32(generator.random((_BATCH, 1, 1, width)) > _DROPOUT)
        params, state = step(params, state, Examples(*(part[rows] for part in examples)), kept)
    return params


def scores(params: Variables, examples: Examples) -> dict[str, float]:
    logits, horizon = map(np.asarray, apply(params, np.float32(examples.patches)))
    found, real = (logits > 0) & ~np.isnan(examples.floor), examples.floor > 0.5
    pitches = np.degrees(np.arctan(np.array([horizon, examples.horizon]) / examples.focal))
    return {
        "overlap_percent": 100 * float((found & real).sum() / (found | real).sum()),
        "precision_percent": 100 * float(real[found].mean()),
        "recall_percent": 100 * float(found[real].mean()),
        "pitch_error_degrees": float(abs(pitches[0] - pitches[1]).mean()),
    }


def _on_cells(mask: np.ndarray, lens: Camera) -> np.ndarray:
    canvas = Image.new("F", (pictures.WIDTH, pictures.HEIGHT), np.nan)
    corner = (pictures.WIDTH - lens.width) // 2, (pictures.HEIGHT - lens.height) // 2
    canvas.paste(Image.fromarray(np.float32(mask)).resize((lens.width, lens.height), 0), corner)
    return np.asarray(canvas.resize(CELLS[::-1], Image.Resampling.BOX))
