"""The denoiser's conditions: standardising them, dropping them, and a user's own."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from motion_jax.body.motion import Motion
from motion_jax.data.store import Example
from motion_jax.files.errors import InputError
from motion_jax.geometry.arrays import Array
from motion_jax.move_in_2d.config import Conditioning
from motion_jax.move_in_2d.floor.ground import MAP_SHAPE
from motion_jax.move_in_2d.model import AnyConditions, Conditions, Directions, ExtendedConditions
from motion_jax.nn.normalisation import Statistics, standardised

# Begins the key of each of a config's `extra_conditions`, in a batch and in the statistics. A row
# of NaN leaves that condition out.
EXTRA = "extra_"


def measure_extras(
    functions: Mapping[str, Callable[..., Any]], motion: Motion, clip: Example
) -> dict[str, np.ndarray]:
    """Each function's value (K,) for `motion`, a window of the stored `clip`."""
    labels = {key: clip[key] for key in ("name", "subject", "action")}
    return {
        EXTRA + name: as_vector(function(motion, labels), name)
        for name, function in functions.items()
    }


def as_vector(value: Any, name: str) -> np.ndarray:
    try:
        vector = np.asarray(value, np.float32).ravel()
    except (TypeError, ValueError):
        vector = np.empty(0, np.float32)
    if not (vector.size and np.isfinite(vector).all()):
        raise InputError(f"The condition '{name}' is {value!r:.60}. It must be finite numbers.")
    return vector


def standard_conditions(batch: Mapping[str, Array], statistics: Statistics) -> AnyConditions:
    """From the "text", "scene" and extra conditions of a batch, or of one example."""
    parts = []
    for key in sorted(key for key in batch if key.startswith(EXTRA)):
        values = standardised(batch[key], statistics, key)
        flagged = jnp.concatenate([values, jnp.ones_like(values[..., :1])], -1)
        parts.append(jnp.where(jnp.isnan(values[..., :1]), 0, flagged))
    text, scene = (standardised(batch[kind], statistics, kind) for kind in ("text", "scene"))
    return (
        ExtendedConditions(text, scene, jnp.concatenate(parts, -1))
        if parts
        else Conditions(text, scene)
    )


def drop_extras(example: dict[str, Array], rate: float, key: Array) -> dict[str, Array]:
    names = sorted(name for name in example if name.startswith(EXTRA))
    is_dropped = jax.random.bernoulli(key, rate, (len(names),))
    return example | {n: jnp.where(is_dropped[i], np.nan, example[n]) for i, n in enumerate(names)}


def drop_conditions(conditions: AnyConditions, settings: Conditioning, key: Array) -> AnyConditions:
    """One example's text and scene, with noise, and with both, one or neither dropped."""
    for_drop, *for_noise = jax.random.split(key, 3)
    limits = np.cumsum([settings.drop_both, settings.drop_text, settings.drop_scene])
    case = (jax.random.uniform(for_drop) >= limits).sum()
    kept = []
    for index, deviation in enumerate((settings.text_noise, settings.scene_noise)):
        values: Array = conditions[index]
        if deviation:
            values += deviation * jax.random.normal(for_noise[index], jnp.shape(values))
        kept.append(jnp.where((case == 0) | (case == index + 1), 0, values))
    return conditions._replace(text=kept[0], scene=kept[1])


def directions_of(
    shown: Conditioning, floor: Array | None, clean: Array, is_known: Array = False
) -> Directions:
    """Those that a model has, for the standardised windows `clean` (..., T, 147)."""
    floor = jnp.zeros((*clean.shape[:-2], *MAP_SHAPE)) if floor is None else floor
    is_known = jnp.broadcast_to(is_known, clean.shape)
    known = (jnp.where(is_known, clean, 0), is_known) if shown.known_share else ()
    return Directions(floor if shown.floor else None, *known)


def example_conditions(
    encoders: Mapping[str, Any], statistics: Statistics
) -> dict[str, np.ndarray]:
    """Zeros in the shapes of one example. `encoders` is that entry of a dataset's manifest."""
    shapes = {
        "text": (encoders["text_width"],),
        "scene": (encoders["rows"], encoders["columns"], encoders["scene_width"]),
    }
    for key, mean in statistics.items():
        if key.startswith(EXTRA) and key.endswith("_mean"):
            shapes[key.removesuffix("_mean")] = mean.shape
    return {key: np.zeros(shape, np.float32) for key, shape in shapes.items()}
